"""Bring a session back from its shelf in the backup store."""

from __future__ import annotations

import os
from contextlib import suppress

from cr.clients import find
from cr.clients.session import Session
from cr.clients.source import Source, stored
from cr.clients.write import Replacement, refuse_if_running
from cr.errors import FAILURES, Trouble
from cr.files import Draft, clear_draft, make_folders, starts_with
from cr.lines import File, Json, chunks
from cr.records import ASSISTANT
from cr.store import ROUTINE, Shelf


def session_on(shelf: Shelf) -> Session:
    return Session(shelf.path, shelf.index["session"], shelf.index.get("client"))


def is_missing(shelf: Shelf, best: Json) -> bool:
    """Gone and not merely moved, or overwritten by a file that holds no reply."""
    session = session_on(shelf)
    if not os.path.exists(session.path):
        return session.kind != "session" or not any(
            other.id == session.id for other in find.with_id(session.id)
        )
    if not session.in_database and os.path.getsize(session.path) >= best["bytes"]:
        return False
    with suppress(*FAILURES), Source(session) as source:
        return not any(record.kind == ASSISTANT for record in source.transcript().records)
    return True


def restore(shelf: Shelf, chosen: Json | None, dry_run: bool, session: Session) -> Json:
    copy = chosen or shelf.best(shelf.transcript)
    if not copy:
        raise Trouble("no copy of it is left")
    fields = {"action": "unchanged", "backup": shelf.path_of(copy)}
    for name in () if dry_run else shelf.index["files"]:
        clear_draft(shelf.original(name))
    with shelf.open_checked(copy) as file:
        is_needed = not _is_there(session, file, exactly=bool(chosen) or copy["reason"] != ROUTINE)
        sides = _missing_side_files(shelf)
        if dry_run or not (is_needed or sides):
            return fields | {"action": "would-restore"} if is_needed or sides else fields
        if is_needed and os.path.exists(session.path):
            fields |= _replace(shelf, session, file, copy)
        elif is_needed and session.in_database:
            raise Trouble("the database is gone. To import the copy, see cr-transcripts(5)")
        elif is_needed:
            refuse_if_running(session)
            _create(session.path, file, copy)
    for path, side in sides:
        with shelf.open_checked(side) as file:
            _create(path, file, side)
    return fields | {"action": "restored"}


def _is_there(session: Session, copy: File, exactly: bool) -> bool:
    """Unless a version was asked for, a session that has only grown since is not set back."""
    if not os.path.exists(session.path):
        return False
    with stored(session) as present:
        return starts_with(present, chunks(copy)) and not (exactly and present.read(1))


def _missing_side_files(shelf: Shelf) -> list[tuple[str, Json]]:
    names = (name for name in shelf.index["files"] if name != shelf.transcript)
    found = ((shelf.original(name), shelf.best(name)) for name in names)
    return [(path, copy) for path, copy in found if copy and not os.path.lexists(path)]


def _replace(shelf: Shelf, session: Session, file: File, copy: Json) -> Json:
    def stamp(path: str) -> None:
        os.chmod(path, copy["mode"])
        os.utime(path)  # now: out of the clean-up's reach

    with stored(session) as present:
        store = os.path.dirname(shelf.folder)
        replacement = Replacement(session, present, os.fstat(present.fileno()), store)
        replacement.write(chunks(file), "restore", stamp=stamp)
    return {"replaced": replacement.fields.pop("backup"), **replacement.fields}


def _create(path: str, file: File, copy: Json) -> None:
    make_folders(os.path.dirname(path))
    with Draft(path) as draft:
        draft.write(chunks(file))
        os.chmod(draft.path, copy["mode"])
        draft.create()
