"""Which sessions cr-fix takes, and their reports."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from cr.actions.find import newest_first
from cr.actions.repair import Repair, RepairOptions
from cr.actions.scan import scan
from cr.cli.checking import check_report
from cr.cli.input import has_piped_input
from cr.cli.output import Output, attempt
from cr.cli.targets import each_session, recent
from cr.repair.case import Wishes
from cr.storage.lines import Json
from cr.storage.session import Session

_UNREAD: Json = {"status": "unreadable", "problems": [], "changes": [], "backup": None}


def fix(session: Session, options: RepairOptions, output: Output) -> Json:
    repair = Repair(options)
    report = attempt(session, repair.run, action="failed", **_UNREAD)
    is_only_moved = options.move_to and not any(options.wishes)
    output.emit(report, int(report["status"] == "broken" and not is_only_moved))
    for part in repair.parts:
        fix(part, options._replace(wishes=Wishes(options.wishes.tidy), move_to=None), output)
    return report


def agrees_to(session: Session, options: RepairOptions) -> bool:
    """For a session that was picked from a list: show its plan, and ask."""
    from cr.cli.screen import confirm

    preview = Repair(options._replace(dry_run=True, diff=True))
    report = attempt(session, preview.run, action="failed", **_UNREAD)
    return report["action"] != "would-fix" or confirm(scan(session) | report, "Repair it?")


def latest_broken(options: Json, output: Output) -> list[Session]:
    """Among the targets. Only where there can be none, such as in cron, among all sessions."""
    is_given = options["TARGET"] or has_piped_input()
    among = newest_first(each_session(options, list)) if is_given else recent()
    return list(islice(broken_among(among, output), 1))


def broken_among(sessions: list[Session], output: Output) -> Iterator[Session]:
    """Those that a repair can help, and targets that name nothing."""
    is_found = False
    for session in sessions:
        report = check_report(False, session)
        codes = {problem["code"] for problem in report["problems"]}
        if session.error or (report["status"] == "broken" and "no-messages" not in codes):
            is_found = True
            yield session
    if not is_found:
        output.remark(f"no broken session among {len(sessions)}")
