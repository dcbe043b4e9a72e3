import os
import sys
from collections.abc import Iterable, Iterator

from cr.clients import find
from cr.clients.document import ENDINGS, Document
from cr.clients.session import Session
from cr.commands import options as values
from cr.commands import targets
from cr.commands.output import Output, attempt
from cr.errors import FAILURES, explain
from cr.lines import Json
from cr.render.entries import counts_in_words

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
    name = values.choice(options, "--format", tuple(ENDINGS)) or by_ending or "text"
    options = options | {"--format": name, "--output": path}
    sessions = targets.each(
        options, lambda: targets.pick(targets.newest_first(find.everywhere()), "Export which?")
    )
    with Output("export", options if path else options | {"--json": True}) as output:
        if not path:
            _to_stdout(sessions, options, output)
        elif path.endswith(("/", os.sep)) or os.path.isdir(path):
            for session in sessions:
                _to_file([session], os.path.abspath(path), options, output, is_folder=True)
        else:
            _to_file(sessions, os.path.abspath(path), options, output)
    return output.status


def _document(options: Json) -> Document:
    replay, tools, thinking = options["--replay"], options["--tools"], options["--thinking"]
    return Document(options["--format"], replay, tools, thinking, bool(options["--output"]))


def _to_stdout(sessions: Iterable[Session], options: Json, output: Output) -> None:
    document, stream = _document(options), sys.stdout.buffer
    for session in sessions:
        report = attempt(session, lambda session: document.add(session, stream))
        stream.flush()
        if "error" in report:
            output.emit(report, show=False)
        elif "counts" in report:
            output.remark(f"{session.path}: {counts_in_words(report['counts'])}")
    document.finish(stream)
    stream.flush()


def _to_file(
    sessions: Iterable[Session], path: str, options: Json, output: Output, is_folder: bool = False
) -> None:
    reports: list[Json] = []
    try:
        path = _write(iter(sessions), path, options, reports, is_folder)
        outcome = {"output": path}
    except FAILURES as error:
        if not reports:
            raise
        outcome = {"error": explain(error)}
    for report in reports:
        output.emit(report if "error" in report else report | outcome)


def _write(
    sessions: Iterator[Session], path: str, options: Json, reports: list[Json], is_folder: bool
) -> str:
    from cr.files import Draft, make_folders, refuse_taken

    document = _document(options)
    if is_folder:
        make_folders(path)
    with Draft(os.path.join(path, "export") if is_folder else path) as draft:
        if not is_folder:
            refuse_taken(path)
        for session in sessions:
            start = draft.file.tell()
            reports.append(attempt(session, lambda session: document.add(session, draft.file)))
            if "error" in reports[-1] and draft.file.tell() > start:
                raise OSError(reports[-1]["error"])
        if any("error" not in report for report in reports):
            document.finish(draft.file)
            draft.write(())
            if is_folder:
                draft.target = os.path.join(path, document.file_name(session))
            draft.create()
        return draft.target
