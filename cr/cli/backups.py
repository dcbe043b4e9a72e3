"""The modes of cr-backup that start from the store, where a target need not exist any more."""

import os
from collections.abc import Iterator
from functools import partial

from cr.actions.find import session_at
from cr.actions.move import Route, move
from cr.actions.restore import Restore, facts, missing, session_on
from cr.actions.shelves import (
    all_shelves,
    is_superseded,
    last_saved,
    open_shelf,
    place_of,
    shelf_of,
    shelves_named,
)
from cr.actions.undo import last_run, undo
from cr.actions.upkeep import clear_empty_shelves, forget, forget_prompts, prune, verify
from cr.cli.input import Target, has_piped_input, has_terminal_input, read_targets
from cr.cli.output import Output, attempt
from cr.clients.registry import all_clients
from cr.errors import FAILURES, BadUsage, Trouble, explain
from cr.safe import shell_command
from cr.storage.backups import SHARED, Shelf
from cr.storage.copies import name_in
from cr.storage.lines import Json, mapping, string
from cr.storage.session import Session, failed
from cr.storage.store import store_folder


def _failure(name: str, why: str) -> Json:
    return failed(name, why).identity() | {"action": "failed", "backup": None, "error": why}


def why_gone(name: str, store: str | None) -> str | None:
    """What to say of a target that names no session, if it names a backup or the like."""
    if why := next(filter(None, (c.home.why_absent(name) for c in all_clients() if name)), None):
        return why
    if not any(shelf.copies() for shelf in shelves_named(store_folder(store), name)):
        return None
    command = ["cr-backup", "--restore", *(["--backup-dir", store] if store else []), name]
    return f"the session is gone, but it has a backup. Bring it back with: {shell_command(command)}"


def _named(store: str, target: Target) -> list[tuple[Shelf, Json | None]]:
    """The shelves that a target names, each with the copy that it picks, if it picks one."""
    name, report = target
    backup = string(report.get("backup")) or (name if name_in(os.path.basename(name)) else "")
    if backup and os.path.isdir(folder := os.path.dirname(os.path.abspath(backup))):
        shelf = open_shelf(folder)
        if report.get("action") in ("saved", "unchanged", "missing", "restored", "verified"):
            return [(shelf, None)]
        # Its checksum names it, whether it is now plain or packed.
        digits = backup.removesuffix(".zst")[-20:-4]
        copies = [copy for copy in shelf.copies() if copy["sha256"][:16] == digits]
        if not copies:
            raise Trouble(f"{backup} is not, or is no longer, a copy of a session")
        return [(shelf, copies[0])]
    shelves = shelves_named(store, name)
    if name.endswith(".sqlite") and report.get("session"):
        shelves = [shelf for shelf in shelves if shelf.id == report["session"]]
    if not shelves:
        start, failures = os.path.basename(name)[:8], all_shelves(store)[1]
        damaged = (f"{folder}: {why}" for folder, why in failures.items() if start in folder)
        raise Trouble(next(damaged, f"no backup of it in {store}"))
    return [(shelf, None) for shelf in sorted(shelves, key=last_saved, reverse=True)]


def _targets(options: Json) -> Iterator[Target]:
    if options["TARGET"] or not has_terminal_input():
        for batch in read_targets(options["TARGET"], options["--null"], lambda target: [target]):
            yield from batch


def _chosen(store: str, options: Json, output: Output, or_all: bool = True) -> Iterator[Shelf]:
    """The targets' shelves or, with no target and `or_all`, all."""
    seen: set[str] = set()
    has_targets = False
    for name, report in _targets(options):
        has_targets = True
        try:
            shelves = [shelf for shelf, _ in _named(store, (name, report))]
        except FAILURES as error:
            if not report:
                output.emit(_failure(name, explain(error, name)))
            continue
        yield from (shelf for shelf in shelves if shelf.folder not in seen)
        seen.update(shelf.folder for shelf in shelves)
    if not has_targets and not or_all:
        way_out = "Name the sessions" if options["--forget"] else "For all sessions, add </dev/null"
        output.say(f"nothing was removed: the input is empty. {way_out}")
    elif not has_targets:
        if options["--backup-dir"] and not os.path.isdir(store):
            output.remark(f"{store}: no such folder")
        shelves, failures = all_shelves(store)
        for folder, why in failures.items():
            output.emit(_failure(folder, why))
        yield from sorted(shelves, key=lambda shelf: -last_saved(shelf)[1])


def _identity(shelf: Shelf) -> Json:
    if shelf.id == SHARED:
        return {"path": shelf.path, "client": shelf.index.get("client"), "session": None}
    return place_of(shelf).identity()


def each_shelf(store: str, before: float | None, options: Json, output: Output) -> None:
    """--list, --missing, --verify, --prune or --forget. One bad shelf never stops the others."""
    dry_run = options["--dry-run"]
    if options["--forget"] and not options["TARGET"] and not has_piped_input():
        raise BadUsage("say which sessions to forget. cr-backup --list shows them")
    or_all = not options["--forget"] and (before is None or not has_piped_input())
    forgotten: set[str] = set()
    if output.screen:
        output.screen.folds = not options["TARGET"] and not has_piped_input()
    for shelf in _chosen(store, options, output, or_all):
        try:
            if options["--forget"]:
                rows = [] if shelf.id in forgotten else [_forgotten(shelf, dry_run)]
                forgotten.add(shelf.id)
            elif options["--verify"]:
                rows = _verified(shelf, dry_run)
            elif before is not None:
                action = {"action": "would-prune" if dry_run else "pruned"}
                rows = [action | facts(shelf, c) for _, c in prune(shelf, before, dry_run)]
            elif shelf.id == SHARED:
                rows = []
            elif options["--missing"]:
                lost = None if is_superseded(shelf) else missing(shelf, session_on(shelf))
                rows = [{"action": "missing"} | lost] if lost else []
            else:
                rows = [{"action": "listed"} | facts(shelf, c) for c in reversed(shelf.copies())]
            identity = _identity(shelf) if rows else {}
        except FAILURES as error:
            identity, rows = {}, [_failure(shelf.path, explain(error, shelf.path))]
        for row in rows:
            output.emit(identity | row, int(row["action"] == "damaged"))
            if row["action"] == "damaged" and output.quiet and not output.json:
                output.say(f"{row['backup']}: damaged{', and stored again' * row['renewed']}")
    if options["--forget"] and not dry_run:
        clear_empty_shelves(store)
    if forgotten and not dry_run:
        forget_prompts(store, forgotten)
    if output.screen:
        output.screen.facts = _summary_facts(store, options)


def _summary_facts(store: str, options: Json) -> Json:
    if options["--forget"]:
        return {}
    if not all_shelves(store)[0]:
        return {"if_none": f"There is no backup in {store}. Make one with: cr-scan | cr-backup"}
    if options["--missing"]:
        return {"if_none": "No session that has a backup is gone, or has lost messages."}
    if options["--prune"]:
        return {"if_none": "Nothing to remove: every copy is newer than that, or still needed."}
    return _totals(store) if options["--list"] else {}


def _verified(shelf: Shelf, dry_run: bool) -> list[Json]:
    rows = [
        {"action": "damaged", "file": shelf.original(name), "renewed": is_renewed}
        | facts(shelf, copy)
        for name, copy, is_renewed in verify(shelf, dry_run)
    ]
    is_sound = not rows and shelf.id != SHARED and shelf.copies()
    return [{"action": "verified"} | facts(shelf, shelf.copies()[-1])] if is_sound else rows


def _forgotten(shelf: Shelf, dry_run: bool) -> Json:
    count = forget(shelf, dry_run) if os.path.isdir(shelf.folder) else 0
    return {"action": "would-forget" if dry_run else "forgotten", "backup": None, "copies": count}


def _totals(store: str) -> Json:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(store) for name in names)
    saved = (copy["saved"] for shelf in all_shelves(store)[0] for _, copy in shelf.every_copy())
    return {"store": store, "size": sum(map(os.path.getsize, files)), "last": max(saved, default=0)}


def restore_all(store: str, options: Json, output: Output) -> None:
    if not options["TARGET"] and has_terminal_input():
        raise BadUsage(
            "say what to restore. For all that is gone: cr-backup --missing | cr-backup --restore"
        )
    seen: set[object] = set()
    dry_run = options["--dry-run"]
    for name, report in _targets(options):
        # A report of cr-fix stands for what it did, which may be nothing.
        if "changes" in report and report.get("action") == "fixed":
            session = session_at(name, report.get("session"), report.get("client"))
            work = partial(_take_back, store, report, dry_run)
            output.emit(attempt(session, work, action="failed", backup=None))
            continue
        is_backups = report.get("backup") and "error" not in report
        if "changes" in report and not is_backups:
            continue
        try:
            chosen = [(s, c) for s, c in _named(store, (name, report)) if c or not is_superseded(s)]
            places = [session_on(shelf) for shelf, _ in chosen]
        except FAILURES as error:
            output.emit(_failure(name, explain(error, name)))
            continue
        is_named = not report and len(chosen) == 1 and not os.path.isdir(name)
        for (shelf, copy), session in zip(chosen, places, strict=True):
            if session.key not in seen:
                seen.add(session.key)
                work = partial(Restore(shelf, dry_run).run, copy, is_named)
                output.emit(attempt(session, work, action="failed", backup=None))
    if output.screen:
        output.screen.facts = {"if_none": "Nothing to restore."}


def _take_back(store: str, report: Json, dry_run: bool, session: Session) -> Json:
    """What a report of cr-fix says was done."""
    was_moved = any(mapping(change).get("code") == "moved" for change in report["changes"])
    if not (report.get("backup") or was_moved):
        raise Trouble("cr-fix kept no backup of it")
    shelf, copy = shelf_of(store, session), None
    if report.get("backup"):
        shelf, copy = _named(store, (session.path, report))[0]
    fields = {"action": "would-restore" if dry_run else "restored", "backup": None}
    fields |= facts(shelf, copy) if copy else {}
    copies = [entry["copy"] for entry in last_run(shelf) if "copy" in entry]
    is_last = shelf.log and copies[:1] == ([copy["sha256"]] if copy else [])
    if is_last and session.storage.is_there:
        return fields | {"replaced": undo(shelf, dry_run, session)["backup"]}
    if copy:
        fields |= Restore(shelf, dry_run).run(copy, False, session)
    if was_moved:
        move(session, string(report.get("source")), shelf, Route(None, None, store, False, dry_run))
    return fields
