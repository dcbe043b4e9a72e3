import os
from collections.abc import Iterable, Iterator

from cr.actions.export import ENDINGS, FOR_OTHERS, ExportOptions
from cr.cli.exporting import Exporter, as_one_file
from cr.cli.options import choice
from cr.cli.output import Output
from cr.cli.picking import pick
from cr.cli.targets import batches, recent
from cr.errors import BadUsage
from cr.storage.lines import Json
from cr.storage.session import Session

USAGE = """\
Write what was said in sessions, or the files that they wrote, however damaged
the transcripts are.

Usage:
  cr-export [options] [--hide TEXT]... [--file PATH]... [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, you pick one.

Options:
  -f, --format NAME  text, markdown, html, jsonl, handoff or files. The default
                     is text, or what the output file's name ends in.
  --replay           Only what a resume sends, in that order.
  --tools            Include tool calls and their results.
  --thinking         Include thinking.
  --redact           Mask keys, tokens and passwords, as markdown, html and
                     handoff do by default.
  --no-redact        Keep them.
  --hide TEXT        Mask this text too. Repeatable.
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
    _refuse_contradictions(options, name)
    groups = batches(options, lambda: pick(recent(), "Export which?"), deleted=True)
    with Output("export", options if path else options | {"--json": True}) as output:
        if name == "files":
            from cr.cli.recovering import recover

            recover(options, path, groups, output)
            return output.status
        redact = options["--redact"] or (name in FOR_OTHERS and not options["--no-redact"])
        how = ExportOptions(
            name, options["--replay"], options["--tools"], options["--thinking"], bool(path),
            redact, options["--hide"],
        )  # fmt: skip
        exporter = Exporter(_expected(groups, output), how)
        if not path:
            exporter.to_stdout(output)
            return output.status
        is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
        write = exporter.to_folder if is_folder else exporter.to_file
        reports = write(os.path.abspath(path))
        for report in as_one_file(reports) if output.screen and not is_folder else reports:
            output.emit(report)
    return output.status


def _expected(groups: Iterable[list[Session]], output: Output) -> Iterator[list[Session]]:
    for group in groups:
        output.expect(group)
        yield group


def _refuse_contradictions(options: Json, name: str) -> None:
    if options["--redact"] and options["--no-redact"]:
        raise BadUsage("give --redact or --no-redact, not both")
    if not all(map(str.strip, options["--hide"])):
        raise BadUsage("--hide takes the text to mask, which cannot be blank")
    for option in ("--redact", "--hide", "--replay") if name == "files" else ():
        if options[option]:
            raise BadUsage(f"files come back as they were written, so {option} does not apply")
    if name != "files" and (options["--file"] or options["--at"] is not None):
        raise BadUsage(f"--file and --at are for --format files, not {name}")
