"""The modes of cr-backup that start from the store, where a target need not exist any more."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cache, partial

from cr.blocks import string
from cr.clients import find, put_back
from cr.clients.glance import iso_time
from cr.commands.output import Output, attempt
from cr.errors import FAILURES, BadUsage, Trouble, explain
from cr.lines import Json
from cr.pipe import Target, has_terminal_input, read_targets
from cr.store import INDEX, Shelf, shelf_folders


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
    return find.failed(name, why).identity() | {"action": "failed", "backup": None, "error": why}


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
        find.refuse_several([(shelf.index["session"], shelf.path) for shelf in found])
    return found


def _resolve(store: str, target: Target) -> list[tuple[Shelf, Json | None]]:
    """The shelves that a target names, each with the copy that it picks, if it picks one."""
    name, report = target
    backup = string(report.get("backup")) or (name if name.endswith(".bak") else "")
    if backup and (backup != name or os.path.exists(os.path.join(os.path.dirname(name), INDEX))):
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


def _chosen(store: str, options: Json, output: Output) -> Iterator[Shelf]:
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
    if not has_targets:
        shelves, failures = _all_shelves(store)
        for failure in failures:
            output.emit(failure)
        yield from sorted(shelves, key=lambda shelf: -_last_saved(shelf)[1])


def _row(shelf: Shelf, copy: Json, action: str) -> Json:
    fields = {"action": action, "backup": shelf.path_of(copy), "saved": iso_time(copy["saved"])}
    fields |= {"bytes": copy["bytes"], "reason": copy["reason"]}
    return put_back.session_on(shelf).identity() | fields


def list_all(store: str, options: Json, output: Output) -> None:
    offered = set()
    for shelf in _chosen(store, options, output):
        best = shelf.best(shelf.transcript)
        key = shelf.index["session"], shelf.transcript
        if not options["--missing"]:
            for copy in reversed(shelf.copies(shelf.transcript)):
                output.emit(_row(shelf, copy, "listed"))
        elif best and key not in offered and put_back.is_missing(shelf, best):
            offered.add(key)
            output.emit(_row(shelf, best, "missing"))


def prune_all(store: str, before: float, options: Json, output: Output) -> None:
    for shelf in _chosen(store, options, output):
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
    seen = set()
    for name, report in _targets(options):
        if "changes" in report and not report.get("backup"):  # from cr-fix, which kept no copy
            if report.get("action") == "fixed":
                output.emit(_failure(name, "cr-fix kept no backup of it"))
            continue
        try:
            chosen = _resolve(store, (name, report))
        except FAILURES as error:
            output.emit(_failure(name, explain(error, name)))
            continue
        for shelf, copy in chosen:
            if shelf.folder not in seen:
                seen.add(shelf.folder)
                work: Callable[..., Json] = partial(
                    put_back.restore, shelf, copy, options["--dry-run"]
                )
                output.emit(attempt(put_back.session_on(shelf), work, action="failed", backup=None))
