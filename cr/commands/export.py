import os

from cr.actions.export import ENDINGS, ExportOptions
from cr.cli.exporting import to_file, to_stdout
from cr.cli.options import choice
from cr.cli.output import Output
from cr.cli.targets import each_session, pick, recent
from cr.storage.lines import Json

USAGE = """\
Write the readable content of transcripts, however damaged they are.

Usage:
  cr-export [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, you pick one.

Options:
  -f, --format NAME  text, markdown, html, jsonl or handoff. The default is
                     text, or what the output file's name ends in.
  --replay           Only what a resume sends, in that order.
  --tools            Include tool calls and their results.
  --thinking         Include thinking.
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
    name = choice(options, "--format", tuple(ENDINGS)) or by_ending or "text"
    how = ExportOptions(
        name, options["--replay"], options["--tools"], options["--thinking"], bool(path)
    )
    sessions = each_session(options, lambda: pick(recent(), "Export which?"))
    with Output("export", options if path else options | {"--json": True}) as output:
        if not path:
            to_stdout(sessions, how, output)
            return output.status
        is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
        for group in ([session] for session in sessions) if is_folder else [sessions]:
            for report in to_file(group, os.path.abspath(path), how, is_folder):
                output.emit(report)
    return output.status
