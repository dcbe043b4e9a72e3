import os

from cr.actions.export import ENDINGS, ExportOptions
from cr.cli.exporting import to_file, to_stdout
from cr.cli.options import choice
from cr.cli.output import Output
from cr.cli.targets import batches, pick, recent
from cr.errors import BadUsage
from cr.storage.lines import Json

USAGE = """\
Write what was said in sessions, or the files that they wrote, however damaged
the transcripts are.

Usage:
  cr-export [options] [--file PATH]... [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, you pick one.

Options:
  -f, --format NAME  text, markdown, html, jsonl, handoff or files. The default
                     is text, or what the output file's name ends in.
  --replay           Only what a resume sends, in that order.
  --tools            Include tool calls and their results.
  --thinking         Include thinking.
  --file PATH        Rebuild only the file whose path ends so. Repeatable.
  --at TIME          Rebuild files as they were at a UTC time, an age such as
                     2h, or start: before the first edit.
  -o, --output PATH  Write to a new file or, for DIR/, one for each session.
  -0, --null         Targets on standard input end in NUL.
  --json             Write the reports of files as JSONL, also on a terminal.
  -q, --quiet        Print only trouble, and no counts.
"""


def main(options: Json) -> int:
    path = "" if options["--output"] == "-" else options["--output"] or ""
    by_ending = {".md": "markdown", ".html": "html", ".jsonl": "jsonl"}.get(
        os.path.splitext(path)[1]
    )
    is_for_files = options["--file"] or options["--at"] is not None
    name = choice(options, "--format", (*ENDINGS, "files"))
    name = name or ("files" if is_for_files else by_ending or "text")
    if is_for_files and name != "files":
        raise BadUsage(f"--file and --at are for --format files, not {name}")
    how = ExportOptions(
        name, options["--replay"], options["--tools"], options["--thinking"], bool(path)
    )
    groups = batches(options, lambda: pick(recent(), "Export which?"))
    sessions = (session for group in groups for session in group)
    with Output("export", options if path else options | {"--json": True}) as output:
        if name == "files":
            from cr.cli.recovering import recover

            recover(options, path, groups, output)
            return output.status
        if not path:
            to_stdout(sessions, how, output)
            return output.status
        is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
        for group in ([session] for session in sessions) if is_folder else [sessions]:
            for report in to_file(group, os.path.abspath(path), how, is_folder):
                output.emit(report)
    return output.status
