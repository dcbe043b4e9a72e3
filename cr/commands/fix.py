import os
import sys
from collections.abc import Iterator

from cr.clients import find
from cr.clients.repair import Repair
from cr.clients.session import STDIN, Session
from cr.commands import options as values
from cr.commands import targets
from cr.commands.check import report_on
from cr.commands.output import Output, attempt
from cr.errors import BadUsage
from cr.lines import Json
from cr.rules.case import Wishes

USAGE = """\
Repair sessions in place. A backup is kept; a healthy session is not written.

Usage:
  cr-fix [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one. With none,
targets are the lines of standard input or, on a terminal, you pick one.
With -, a transcript goes from standard input to standard output.

Options:
  -n, --dry-run     Show the plan and its risk, and write nothing.
  --latest          Take the newest broken session, without asking.
  --tidy            Also answer open calls, and drop what is never sent.
  --fit TOKENS      Shorten the conversation to about this size.
  --keep-turns N    Keep the last N turns, and summarise the rest.
  --leaf ID         Resume from this record, or from the end of its branch
                    if that was abandoned.
  --move-to DIR     File the session under the project in DIR.
  --unhide          Make the session show in the picker.
  --no-backup       Keep no copy of the original.
  --backup-dir DIR  Keep the copy in DIR.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble, as paths and codes.
"""


def main(options: Json) -> int:
    wishes = Wishes(
        tidy=options["--tidy"],
        fit=values.count(options, "--fit", least=1000),
        keep_turns=values.count(options, "--keep-turns"),
        leaf=options["--leaf"],
        unhide=options["--unhide"],
    )
    is_filter = STDIN in options["TARGET"]
    if is_filter and (len(options["TARGET"]) > 1 or options["--move-to"] or options["--latest"]):
        raise BadUsage("- goes with no other target, and not with --move-to or --latest")
    if options["--move-to"] is not None and not os.path.isdir(options["--move-to"]):
        raise BadUsage(f"--move-to {options['--move-to']}: no such folder")
    with Output("fix", options, sys.stderr if is_filter else None) as output:
        for batch in _batches(options, output):
            output.expect(batch)
            for session in batch:
                _fix(session, wishes, options, output)
    return output.status


def _fix(session: Session, wishes: Wishes, options: Json, output: Output) -> None:
    repair = Repair(
        wishes, options["--dry-run"], options["--backup-dir"], not options["--no-backup"]
    )
    repair.move_to = options["--move-to"]
    unread: Json = {"status": "unreadable", "problems": [], "changes": [], "backup": None}
    report = attempt(session, repair.run, action="failed", **unread)
    output.emit(report, int(report["status"] == "broken"))
    for part in repair.parts:
        _fix(part, Wishes(wishes.tidy), options | {"--move-to": None}, output)


def _batches(options: Json, output: Output) -> Iterator[list[Session]]:
    if options["--latest"]:
        among = list(targets.each(options, list)) or find.everywhere()
        latest = next(_broken(targets.newest_first(among), output), None)
        yield [latest] if latest else []
        return
    has_wish = any(options[name] for name in ("--tidy", "--fit", "--keep-turns", "--leaf"))
    has_wish |= bool(options["--move-to"] or options["--unhide"])

    def unasked() -> list[Session]:
        recent = targets.newest_first(find.everywhere())
        return targets.pick(recent if has_wish else _broken(recent, output), "Repair which?")

    yield from targets.sessions(options, unasked)


def _broken(sessions: list[Session], output: Output) -> Iterator[Session]:
    """Those that a repair can help, and targets that name nothing."""
    is_found = False
    for session in sessions:
        report = report_on(False, session)
        codes = {problem["code"] for problem in report["problems"]}
        if session.error or (report["status"] == "broken" and "no-messages" not in codes):
            is_found = True
            yield session
    if not is_found:
        output.remark(f"no broken session among {len(sessions)}")
