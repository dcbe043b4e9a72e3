import os
from collections.abc import Iterator

from cr.clients import find, known
from cr.clients.divide import Divider
from cr.clients.glance import glance
from cr.clients.session import ARCHIVE, STDIN, Session
from cr.clients.source import Source
from cr.commands import targets
from cr.commands.output import Output, attempt
from cr.errors import Trouble
from cr.lines import Json
from cr.parts import by_branch, by_session

USAGE = """\
Write each session, or each abandoned branch, of a file as a session of its own.

Usage:
  cr-split [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, you pick one. The source stays as it is.

Options:
  -o, --output DIR  Write into DIR, and not beside the source.
  --branches        One session for each abandoned branch.
  -n, --dry-run     Show what would be written.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble.
"""


def main(options: Json) -> int:
    def unasked() -> list[Session]:
        return targets.pick(targets.newest_first(find.everywhere()), "Split which?")

    def work(session: Session) -> Json:
        before = output.count
        with Source(session) as source:
            for part in _parts(source, options):
                output.emit(attempt(part, lambda part: _describe(part, source)))
        if output.count == before:
            held = "no abandoned branch" if options["--branches"] else "one session"
            output.remark(f"{session.path}: nothing to split; it holds {held}")
        return {}

    with Output("split", options) as output:
        for session in targets.each(options, unasked):
            if "error" in (report := attempt(session, work)):
                output.emit(report)
    return output.status


def _parts(source: Source, options: Json) -> Iterator[Session]:
    session, transcript = source.session, source.transcript()
    divider = Divider(source, transcript, _folder(session, options), options["--dry-run"])
    if options["--branches"]:
        for tip, records in by_branch(transcript):
            yield divider.write(tip.session or session.id, records, tip.id or "")
        return
    parts, rest = by_session(transcript)
    is_itself = session.kind != ARCHIVE and [*parts] == [session.id]
    if not parts:
        raise Trouble("it holds no message of any session")
    if is_itself and not options["--output"]:
        return
    for name, records in parts.items():
        yield divider.write(name, records)
    if any(transcript.bytes_of(record).strip() for record in rest):
        yield divider.write_rest(rest)


def _folder(session: Session, options: Json) -> str:
    if folder := options["--output"]:
        return str(os.path.realpath(folder))
    if session.path == STDIN or session.in_database or session.path.endswith(".bak"):
        raise Trouble("say with --output where its parts are to go")
    return os.path.dirname(session.path)


def _describe(part: Session, source: Source) -> Json:
    is_rest = part.id.startswith("unknown")
    fields = glance(part) if os.path.exists(part.path) else {"kind": part.kind}
    if is_rest:
        return fields | {"session": None, "kind": "unknown"}
    return fields | {"resume": known.resume_command(part, source.first)}
