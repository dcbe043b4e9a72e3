"""Which sessions cr-fix takes, and their reports."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from cr.actions.check import check
from cr.actions.find import everywhere, newest_first
from cr.actions.repair import Repair, RepairOptions
from cr.actions.scan import scan
from cr.actions.shelves import all_shelves, place_of, shelf_with_log
from cr.actions.source import Source
from cr.actions.undo import undo
from cr.cli.checking import check_report
from cr.cli.input import has_piped_input
from cr.cli.output import Output, attempt
from cr.cli.targets import each_session, recent
from cr.clients.registry import all_clients
from cr.errors import BadUsage, Refusal, Trouble
from cr.repair.case import Wishes
from cr.storage.lines import Json
from cr.storage.session import Session
from cr.storage.store import store_folder

_UNREAD: Json = {"status": "unreadable", "problems": [], "changes": [], "backup": None}


def fix(session: Session, options: RepairOptions, output: Output) -> Json:
    repair = Repair(options)
    report = attempt(session, repair.run, action="failed", **_UNREAD)
    is_only_moved = options.move_to and not options.wishes.are_any
    output.emit(report, int(report["status"] == "broken" and not is_only_moved))
    for part in repair.parts:
        fix(part, options._replace(wishes=Wishes(options.wishes.tidy), move_to=None), output)
    return report


def take_back(session: Session, options: RepairOptions, output: Output) -> Json:
    report = attempt(session, partial(_undone, options), action="failed", **_UNREAD)
    output.emit(report)
    return report


def _undone(options: RepairOptions, session: Session) -> Json:
    if session.error:
        raise Trouble(session.error)
    with suppress(Trouble):  # outside a client's folder, only its content tells its id
        Source(session, 1).close()
    shelf = shelf_with_log(store_folder(options.store), session)
    session.client = session.client or shelf.index.get("client")
    # A report of cr-fix stands for what it did, which may be nothing.
    is_idle = "changes" in session.fields and session.fields.get("action") != "fixed"
    fields: Json = {"action": "unchanged", "changes": [], "backup": None, "undone": []}
    if shelf.log and not is_idle:
        fields |= undo(shelf, options.dry_run, session)
        fields["action"] = "would-undo" if options.dry_run else "undone"
    elif not session.fields:
        raise Refusal("there is no repair or move of it to undo")
    session.fields = {}
    with suppress(Trouble):
        return fields | check(False, session, options.store)
    return _UNREAD | fields


def latest_changed(options: RepairOptions, output: Output) -> list[Session]:
    """Offer to undo what the last run of cr-fix did."""
    shelves = [shelf for shelf in all_shelves(store_folder(options.store))[0] if shelf.log]
    last = max((shelf.log[-1]["at"] for shelf in shelves), default=0)
    sessions = [place_of(shelf) for shelf in shelves if shelf.log[-1]["at"] == last]
    if not sessions:
        output.remark("there is no repair or move to undo")
    if options.dry_run or not sessions:
        return sessions
    preview = partial(_undone, options._replace(dry_run=True))
    report = attempt(sessions[0], preview, action="failed", **_UNREAD)
    more = f", and the {len(sessions) - 1:,} more of that run" * (len(sessions) > 1)
    is_hopeless = "error" in report and not more  # the real try will say why
    return sessions if is_hopeless or _confirm(sessions[0], report, f"Undo it{more}?") else []


def _confirm(session: Session, report: Json, question: str) -> bool:
    from cr.cli.screen import confirm

    return confirm(scan(session) | report, question)


def main_sessions(agent: str) -> list[Session]:
    homes = {client.name: client.home for client in all_clients() if client.home.has_agents}
    found = [(s, homes[name].place(s, {})) for name in homes for s in everywhere(False, name)]
    mains = [(session, place["project"]) for session, place in found if place.get("main")]
    if chosen := [session for session, name in mains if name == agent]:
        return newest_first(chosen)[:1]
    known = ", ".join(sorted({name for _, name in mains})) or "none"
    raise BadUsage(f"no agent named {agent!r} has a main session. Those that have one: {known}")


def agrees_to(session: Session, options: RepairOptions) -> bool:
    """For a session that was picked from a list: show its plan, and ask."""
    preview = Repair(options._replace(dry_run=True, diff=True))
    report = attempt(session, preview.run, action="failed", **_UNREAD)
    return report["action"] != "would-fix" or _confirm(session, report, "Repair it?")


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
        faults = {p["code"] for p in report["problems"] if p["effect"] != "note"} - {"lost-history"}
        if session.error or (faults and "no-messages" not in codes):
            is_found = True
            yield session
    if not is_found:
        output.remark(f"no broken session among {len(sessions)}")
