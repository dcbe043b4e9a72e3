"""The one routine that replaces a stored session, for a repair and for a restore alike."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable

from cr.clients import known
from cr.clients.session import Session
from cr.errors import Refusal
from cr.files import Draft
from cr.lines import File, Json, spool
from cr.store import Shelf


def refuse_if_running(session: Session) -> None:
    if pid := known.home(session.client).running(session):
        what = "OpenClaw owns the database" if session.in_database else "it is open"
        raise Refusal(f"{what} in process {pid}. Stop that first")


def shelf_of(store: str, session: Session) -> Shelf:
    return Shelf.of(store, session.path, session.client, session.id)


def save(store: str, session: Session, file: File, reason: str, new: File | None = None) -> str:
    """Pin a copy of the session as `file` has it, before `new` takes over. Returns its path."""
    shelf = shelf_of(store, session)
    with shelf.changing():
        copy = shelf.keep(shelf.transcript, file, os.fstat(file.fileno()).st_mode, reason, [])
        if new:  # so that a file which a repair made small is not taken for a stub
            copy["became"] = new.seek(0, os.SEEK_END)
    return shelf.path_of(copy)


class Replacement:
    """`old` is the stored session, still open, and `seen` how it was before it was read."""

    def __init__(self, session: Session, old: File, seen: os.stat_result, store: str) -> None:
        self.session, self.old, self.seen, self.store = session, old, seen, store
        self.fields: Json = {"backup": None}

    def refuse_if_unsafe(self) -> None:
        session, seen = self.session, self.seen
        refuse_if_running(session)
        if session.in_database:
            from cr.clients.openclaw import database

            with database.connect(session.path) as db:
                database.check_writable(db)
            return
        now = os.stat(session.path)
        if any(getattr(now, f) != getattr(seen, f) for f in ("st_ino", "st_size", "st_mtime_ns")):
            raise Refusal("it changed in the meantime. Is a client writing to it?")
        if now.st_nlink > 1:
            raise Refusal("it has other hard links, which would keep the old content")

    def write(
        self,
        pieces: Iterable[bytes],
        reason: str | None,
        verify: Callable[[File], None] = lambda _: None,
        stamp: Callable[[str], None] | None = None,
    ) -> None:
        """`reason` is that for the backup, if any. `stamp` may set the new file's time and mode."""
        session = self.session
        if session.in_database:
            from cr.clients.openclaw import database

            self.refuse_if_unsafe()
            with spool(pieces) as new:
                verify(new)
                self._back_up(reason, new)
                self.refuse_if_unsafe()
                database.replace(session.path, session.id, self.old, new)
            return
        with Draft(session.path) as draft, known.home(session.client).lock(session):
            self.refuse_if_unsafe()
            draft.write(pieces)
            verify(draft.file)
            self._back_up(reason, draft.file)
            draft.copy_owner_and_mode(self.seen)
            # A second later: the picker's order stays, and sync tools still notice.
            os.utime(draft.path, ns=(self.seen.st_atime_ns, self.seen.st_mtime_ns + 10**9))
            if stamp:
                stamp(draft.path)
            self.refuse_if_unsafe()
            if sys.platform == "win32":
                self.old.close()
            draft.replace()
        if not self.old.closed and os.fstat(self.old.fileno()).st_size > self.seen.st_size:
            self.fields["appended"] = save(self.store, session, self.old, "appended")

    def _back_up(self, reason: str | None, new: File) -> None:
        if reason:
            self.fields["backup"] = save(self.store, self.session, self.old, reason, new)
