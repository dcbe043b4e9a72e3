"""Bring a session back from its shelf in the backup store."""

from __future__ import annotations

import os
from contextlib import suppress

from cr.actions.find import session_at, with_id
from cr.actions.replace import Replacement, refuse_if_running
from cr.actions.source import Source
from cr.errors import FAILURES, Refusal, Trouble
from cr.model.record import ASSISTANT
from cr.model.times import report_time
from cr.storage.backups import Shelf
from cr.storage.lines import File, Json, chunks
from cr.storage.session import SESSION, Session
from cr.storage.writes import Draft, clear_draft, make_folders, starts_with


def session_on(shelf: Shelf) -> Session:
    """Where it is now, if it has moved."""
    session = session_at(shelf.path, shelf.index["session"], shelf.index.get("client"))
    if session.kind != SESSION or os.path.exists(session.path):
        return session
    moved = (s for s in with_id(session.id) if s.id == session.id and s.client == session.client)
    return next(moved, session)


def facts(shelf: Shelf, copy: Json) -> Json:
    where = {"backup": shelf.path_of(copy), "saved": report_time(copy["saved"])}
    return where | {"bytes": copy["bytes"], "reason": copy["reason"]}


def is_missing(session: Session, best: Json) -> bool:
    """Gone, or overwritten by a file that holds no reply."""
    if not os.path.exists(session.path):
        return True
    if session.storage.is_file and os.path.getsize(session.path) >= best["bytes"]:
        return False
    with suppress(*FAILURES), Source(session) as source:
        return not any(record.kind is ASSISTANT for record in source.transcript().records)
    return True


def restore(shelf: Shelf, chosen: Json | None, dry_run: bool, session: Session) -> Json:
    copy = chosen or shelf.best(shelf.transcript)
    if not copy:
        raise Trouble("no copy of it is left")
    fields = {"action": "unchanged"} | facts(shelf, copy)
    for name in () if dry_run else shelf.index["files"]:
        clear_draft(shelf.original(name, session.path))
    with shelf.open_checked(copy) as file:
        is_needed = _is_needed(session, file, copy, bool(chosen))
        sides = _lost_side_files(shelf, session)
        if dry_run or not (is_needed or sides):
            return fields | {"action": "would-restore"} if is_needed or sides else fields
        if is_needed and os.path.exists(session.path):
            fields |= _replace(shelf, session, file, copy)
        elif is_needed and not session.storage.is_file:
            raise Trouble("the database is gone. To import the copy, see cr-transcripts(5)")
        elif is_needed:
            refuse_if_running(session)
            _create(session.path, file, copy)
    for path, side in sides:
        with shelf.open_checked(side) as file:
            _create(path, file, side)
    return fields | {"action": "restored"}


def _is_needed(session: Session, file: File, copy: Json, is_chosen: bool) -> bool:
    """Unless a version was asked for, a session that has gone on since is not set back."""
    if not os.path.exists(session.path):
        return True
    with session.open() as present:
        size = present.seek(0, os.SEEK_END)
        holds_all = starts_with(present, chunks(file))
    is_untouched_since = size == copy.get("became")
    if is_chosen or is_untouched_since:
        return not (holds_all and size == copy["bytes"])
    if not holds_all and size > copy.get("became", size):
        raise Refusal("it has gone on since the repair. To undo both, name a copy from --list")
    return not holds_all


def _lost_side_files(shelf: Shelf, session: Session) -> list[tuple[str, Json]]:
    names = (name for name in shelf.index["files"] if name != shelf.transcript)
    found = ((shelf.original(name, session.path), shelf.best(name)) for name in names)
    return [
        (path, copy)
        for path, copy in found
        if copy and (not os.path.lexists(path) or (copy["bytes"] and not os.lstat(path).st_size))
    ]


def _replace(shelf: Shelf, session: Session, file: File, copy: Json) -> Json:
    def stamp(path: str) -> None:
        os.chmod(path, copy["mode"])
        os.utime(path)  # now: out of the clean-up's reach

    with session.open() as present:
        store = os.path.dirname(shelf.folder)
        replacement = Replacement(session, present, os.fstat(present.fileno()), store)
        replacement.write(chunks(file), "restore", stamp=stamp)
    return {"replaced": replacement.fields.pop("backup"), **replacement.fields}


def _create(path: str, file: File, copy: Json) -> None:
    make_folders(os.path.dirname(path))
    with Draft(path) as draft:
        draft.write(chunks(file))
        os.chmod(draft.path, copy["mode"])
        if os.path.isfile(path) and not os.lstat(path).st_size:
            draft.replace()
        else:
            draft.create()
