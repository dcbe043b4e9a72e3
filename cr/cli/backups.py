"""The modes of cr-backup that start from the store, where a target need not exist any more."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache, partial

from cr.actions.find import refuse_several, session_at
from cr.actions.move import move
from cr.actions.restore import facts, is_missing, restore, session_on
from cr.cli.input import Target, has_piped_input, has_terminal_input, read_targets
from cr.cli.output import Output, attempt
from cr.errors import FAILURES, BadUsage, Trouble, explain
from cr.render.safe import shell_command
from cr.storage.backups import INDEX, Shelf, shelf_folders, store_folder
from cr.storage.lines import Json, mapping, string
from cr.storage.session import Session, failed


@cache
def _all_shelves(store: str) -> tuple[list[Shelf], list[Json]]:
    """Those that can be read, and a report for each that cannot."""
    shelves, failures = [], []
    for folder in shelf_folders(store):
        try:
            shelves.append(Shelf(folder))
        except FAILURES as error:
            failures.append(_failure(folder, explain(error)))
    return shelves, failures


def _failure(name: str, why: str) -> Json:
    return failed(name, why).identity() | {"action": "failed", "backup": None, "error": why}


@cache
def _by_path(store: str) -> dict[str, list[Shelf]]:
    found: dict[str, list[Shelf]] = {}
    for shelf in _all_shelves(store)[0]:
        found.setdefault(shelf.path, []).append(shelf)
    return found


def shelves_named(store: str, name: str) -> list[Shelf]:
    """By the session's path, a folder above it, or the start of its id."""
    path = os.path.realpath(name)
    if shelves := _by_path(store).get(path):
        return shelves
    folder = os.path.join(path, "")
    below = [s for held, group in _by_path(store).items() if held.startswith(folder) for s in group]
    if below:
        return below
    found = [shelf for shelf in _all_shelves(store)[0] if shelf.index["session"].startswith(name)]
    if len({shelf.index["session"] for shelf in found}) > 1:
        refuse_several([(shelf.index["session"], shelf.path) for shelf in found])
    return found


def why_gone(name: str, store: str | None) -> str | None:
    """What to say of a target that names no session, if it names a backup."""
    if not name or "\0" in name or not shelves_named(store_folder(store), name):
        return None
    command = ["cr-backup", "--restore", *(["--backup-dir", store] if store else []), name]
    return f"the session is gone, but it has a backup. Bring it back with: {shell_command(command)}"


def _resolve(store: str, target: Target) -> list[tuple[Shelf, Json | None]]:
    """The shelves that a target names, each with the copy that it picks, if it picks one."""
    name, report = target
    backup = string(report.get("backup")) or (name if name.endswith(".bak") else "")
    if backup and (backup != name or os.path.exists(name)):
        if not os.path.exists(os.path.join(os.path.dirname(backup), INDEX)):
            raise Trouble(f"no {INDEX} says where {backup} belongs. It is a plain copy: use cp")
        shelf = Shelf(os.path.dirname(os.path.abspath(backup)))
        copies = [
            c for c in shelf.copies(shelf.transcript) if c["name"] == os.path.basename(backup)
        ]
        if not copies:
            raise Trouble(f"{backup} is not, or is no longer, a copy of a session")
        return [(shelf, copies[0])]
    shelves = shelves_named(store, name) if name and "\0" not in name else []
    if name.endswith(".sqlite") and report.get("session"):
        shelves = [shelf for shelf in shelves if shelf.index["session"] == report["session"]]
    if not shelves:
        damaged = [
            f["error"] for f in _all_shelves(store)[1] if os.path.basename(name)[:8] in f["path"]
        ]
        raise Trouble(damaged[0] if damaged else f"no backup of it in {store}")
    # A session that was moved has a shelf for each place; the one last saved to is the session.
    latest = {(s.index["session"], s.transcript): s for s in sorted(shelves, key=_last_saved)}
    return [(shelf, None) for shelf in latest.values()]


def _last_saved(shelf: Shelf) -> tuple[bool, int]:
    saved = [copy["saved"] for copy in shelf.copies(shelf.transcript)]
    return os.path.exists(shelf.path), max(saved, default=0)


def _targets(options: Json) -> Iterator[Target]:
    if options["TARGET"] or not has_terminal_input():
        for batch in read_targets(options["TARGET"], options["--null"]):
            yield from batch


def _chosen(store: str, options: Json, output: Output, or_all: bool = True) -> Iterator[Shelf]:
    """The targets' shelves or, with no target, all."""
    seen: set[str] = set()
    has_targets = False
    for name, report in _targets(options):
        has_targets = True
        try:
            shelves = [shelf for shelf, _ in _resolve(store, (name, report))]
        except FAILURES as error:
            if not report:
                output.emit(_failure(name, explain(error, name)))
            continue
        yield from (shelf for shelf in shelves if shelf.folder not in seen)
        seen.update(shelf.folder for shelf in shelves)
    if not has_targets and not or_all:
        output.say("nothing was pruned: the input is empty. For all sessions, add </dev/null")
    elif not has_targets:
        if options["--backup-dir"] and not os.path.isdir(store):
            output.remark(f"{store}: no such folder")
        shelves, failures = _all_shelves(store)
        for failure in failures:
            output.emit(failure)
        yield from sorted(shelves, key=lambda shelf: -_last_saved(shelf)[1])


def _row(shelf: Shelf, copy: Json, action: str) -> Json:
    return session_on(shelf).identity() | {"action": action} | facts(shelf, copy)


def list_all(store: str, options: Json, output: Output) -> None:
    offered = set()
    for shelf in _chosen(store, options, output):
        best = shelf.best(shelf.transcript)
        key = shelf.index["session"], shelf.transcript
        if not options["--missing"]:
            for copy in reversed(shelf.copies(shelf.transcript)):
                output.emit(_row(shelf, copy, "listed"))
        elif best and key not in offered and is_missing(session_on(shelf), best):
            offered.add(key)
            output.emit(_row(shelf, best, "missing"))


def prune_all(store: str, before: float, options: Json, output: Output) -> None:
    for shelf in _chosen(store, options, output, or_all=not has_piped_input()):
        pruned = shelf.prunable(before)
        if pruned and not options["--dry-run"]:
            with shelf.changing():
                pruned = shelf.prunable(before)
                for name, copy in pruned:
                    shelf.remove(name, copy)
        for _, copy in pruned:
            output.emit(_row(shelf, copy, "would-prune" if options["--dry-run"] else "pruned"))


def restore_all(store: str, options: Json, output: Output) -> None:
    if not options["TARGET"] and has_terminal_input():
        raise BadUsage(
            "say what to restore. For all that is gone: cr-backup --missing | cr-backup --restore"
        )
    seen: set[str] = set()
    for name, report in _targets(options):
        # A report of cr-fix stands for what it did, which may be nothing.
        is_repair = "changes" in report
        if is_repair and report.get("action") != "fixed":
            continue
        was_moved = is_repair and any(mapping(c).get("code") == "moved" for c in report["changes"])
        try:
            if is_repair and not (report.get("backup") or was_moved):
                raise Trouble("cr-fix kept no backup of it")
            chosen = (
                _resolve(store, (name, report)) if report.get("backup") or not is_repair else []
            )
        except FAILURES as error:
            output.emit(_failure(name, explain(error, name)))
            continue
        done = [
            _restored(shelf, copy, options) for shelf, copy in chosen if shelf.folder not in seen
        ]
        seen.update(shelf.folder for shelf, _ in chosen)
        if was_moved and not any("error" in fields for fields in done):
            work = partial(_move_back, string(report.get("source")), options["--dry-run"])
            moved = attempt(session_at(name, None, report.get("client")), work, action="failed")
            done = [{"backup": None} | (done[0] if done else {}) | moved]
        for fields in done:
            output.emit(fields)


def _restored(shelf: Shelf, copy: Json | None, options: Json) -> Json:
    work = partial(restore, shelf, copy, options["--dry-run"])
    return attempt(session_on(shelf), work, action="failed", backup=None)


def _move_back(path: str, dry_run: bool, session: Session) -> Json:

    move(session, path, dry_run)
    return {"action": "would-restore" if dry_run else "restored"}
