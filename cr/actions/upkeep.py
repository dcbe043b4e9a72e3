"""Look after the store: verify its copies, prune them, and forget a session."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from cr.actions.backup import store_transcript
from cr.actions.shelves import all_shelves, is_superseded, place_of
from cr.actions.versions import Versions, fingerprint
from cr.clients.system import names_in
from cr.errors import FAILURES
from cr.storage.backups import SHARED, Shelf, shelf_folders
from cr.storage.index import ROUTINE
from cr.storage.lines import Json, spool
from cr.storage.session import SUBAGENT
from cr.storage.storage import FileStorage
from cr.storage.store import INDEX, folders_of
from cr.storage.writes import clear_draft


def verify(shelf: Shelf, dry_run: bool) -> list[tuple[str, Json, bool]]:
    """Each damaged copy, with its file's name and whether it was stored again."""
    damaged = [(name, copy) for name, copy in shelf.every_copy() if not shelf.is_sound(copy)]
    if dry_run or (shelf.has_index and not (damaged or shelf.is_untidy())):
        return [(name, copy, False) for name, copy in damaged]
    with shelf.changing():
        for name in dict(damaged):
            with suppress(*FAILURES):  # the original is gone too
                _store_again(shelf, name)
    left = {copy["name"] for _, copy in shelf.every_copy()}
    return [(n, c, c["name"] not in left or shelf.is_sound(c)) for n, c in damaged]


def _store_again(shelf: Shelf, name: str) -> None:
    session = None if shelf.id == SHARED else place_of(shelf)
    if session and name == shelf.transcript:
        if session.storage.is_there:
            store_transcript(shelf, session)
    elif not os.path.islink(path := shelf.original(name, session.path if session else None)):
        signature = (original := FileStorage(path)).measure().signature
        with original.open() as file:
            shelf.keep(name, file, ROUTINE, signature)


def prune(shelf: Shelf, before: float, dry_run: bool) -> list[tuple[str, Json]]:
    pruned = [(name, copy) for name in shelf.index["files"] for copy in _spare(shelf, name, before)]
    if dry_run or not (pruned or shelf.is_untidy()):
        return pruned
    known = shelf.every_copy()
    with shelf.changing():
        pruned = pruned if shelf.every_copy() == known else []  # another run came between
        for name, copy in pruned:
            shelf.remove(name, copy)
        gone = {copy["sha256"] for _, copy in pruned}
        shelf.index["log"] = [entry for entry in shelf.log if entry.get("copy") not in gone]
    return pruned


def _spare(shelf: Shelf, name: str, before: float) -> Iterator[Json]:
    """The old copies that hold no message which the others lack. Newer ones are kept first."""
    copies = shelf.copies(name)
    largest = max(copies, key=lambda copy: copy["bytes"], default=None)
    kept = (*copies[-1:], largest, shelf.best(name))
    old = [copy for copy in copies if copy["saved"] < before and copy not in kept]
    held: set[str] = set()
    for copy in (copy for copy in copies if old and copy not in old):
        held |= _contents(shelf, name, copy) or set()
    for copy in reversed(old):
        contents = _contents(shelf, name, copy)
        if contents is not None and contents <= held:
            yield copy
        held |= contents or set()


def _contents(shelf: Shelf, name: str, copy: Json) -> set[str] | None:
    """None if it cannot be read. Any version of a file that is no transcript does for another."""
    with suppress(*FAILURES), shelf.open_checked(copy) as file:
        if name == shelf.transcript and shelf.id != SHARED:
            with Versions(shelf.index.get("client")) as versions:
                return versions.contents(file)
        return set(map(fingerprint, file)) if ".jsonl" in name else {"a version"}
    return None


def forget(shelf: Shelf, dry_run: bool) -> int:
    """How many copies go. Subagents and archives may have shelves of their own, and a fork's
    shelf may hold the file that it continues."""
    store = os.path.dirname(shelf.folder)
    namesakes = map(Shelf, {shelf.folder, *folders_of(store, shelf.id)})
    own = [other for other in namesakes if _is_of_one_session(shelf, other)]
    paths = {each.path for each in own}
    sides = {each.original(name) for each in own for name in each.index["files"]} - paths
    count = 0
    for other in all_shelves(store)[0]:
        if other.id in (shelf.id, SHARED) or not os.path.isdir(other.folder):
            continue
        if other.path in sides and place_of(other).kind == SUBAGENT:
            own.append(other)
            continue
        held = [(name, copy) for name, copy in other.every_copy() if shelf.id in name]
        held = [(name, copy) for name, copy in held if other.original(name) in paths]
        count += len(held)
        if held and not dry_run:
            with other.changing():
                for name in dict(held):
                    for copy in other.copies(name):
                        other.remove(name, copy)
    count += sum(len(each.every_copy()) for each in own)
    for each in () if dry_run else own:
        each.erase()
    return count


def _is_of_one_session(shelf: Shelf, other: Shelf) -> bool:
    """An archive of it, or its shelf from before a move. Other projects may use the id too."""
    if not other.path or os.path.dirname(other.path) == os.path.dirname(shelf.path):
        return True
    return is_superseded(other) or place_of(other).key == place_of(shelf).key


def clear_empty_shelves(store: str) -> None:
    """A killed run may have left a folder with only a draft in it."""
    for folder in shelf_folders(store):
        if all(name.startswith(".") for name in names_in(folder)):
            clear_draft(os.path.join(folder, INDEX))
            with suppress(OSError):
                os.rmdir(folder)


def forget_prompts(store: str, ids: set[str]) -> None:
    """Take these sessions' lines out of the copies of files that all sessions share."""
    names = [f'"{id}"'.encode() for id in ids]
    for shelf in all_shelves(store)[0]:
        if shelf.id == SHARED and shelf.transcript.endswith(".jsonl"):
            _without(shelf, names)


def _without(shelf: Shelf, names: list[bytes]) -> None:
    """All copies are stored anew, so that the newest is still the last."""
    with ExitStack() as stack, shelf.changing():
        rests = []
        for copy in shelf.copies():
            with shelf.open_checked(copy) as file:
                lines = (line for line in file if not any(name in line for name in names))
                rests.append((copy, stack.enter_context(spool(lines))))
        if all(rest.seek(0, os.SEEK_END) == copy["bytes"] for copy, rest in rests):
            return
        seen = shelf.index["files"][shelf.transcript].get("seen", [])
        for copy, _ in rests:
            shelf.remove(shelf.transcript, copy)
        for copy, rest in rests:
            shelf.keep(shelf.transcript, rest, ROUTINE, seen, copy.get("modified"))
