"""The one routine that replaces a stored session, for a repair and for a restore alike."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

from cr.clients.home import SOME_PROCESS
from cr.clients.registry import client_named
from cr.errors import Refusal
from cr.storage.backups import Shelf, store_folder
from cr.storage.lines import File, Json
from cr.storage.session import Session
from cr.storage.step import Step


def refuse_if_running(session: Session) -> None:
    is_known = session.client and session.storage.is_kept
    if is_known and (pid := client_named(session.client).home.running(session)):
        what = "it" if session.storage.is_file else "its database"
        where = "another process" if pid == SOME_PROCESS else f"process {pid}"
        raise Refusal(f"{what} is open in {where}. Stop that first")


def refuse_if_unsafe(session: Session, seen: os.stat_result) -> None:
    refuse_if_running(session)
    session.storage.check_writable(seen)


def shelf_of(store: str, session: Session) -> Shelf:
    return Shelf.of(store, session.path, session.client, session.id)


class Replacement:
    """`old` is the stored session, still open, and `seen` how it was before it was read."""

    def __init__(
        self, session: Session, old: File, seen: os.stat_result, store: str | None
    ) -> None:
        self.session, self.old, self.seen, self.store = session, old, seen, store
        self.fields: Json = {"backup": None}

    def write(
        self,
        pieces: Iterable[bytes] | None,
        reason: str | None,
        verify: Callable[[File], None] = lambda _: None,
        stamp: Callable[[str], None] | None = None,
        steps: Sequence[Step] = (),
    ) -> None:
        """`reason` is that for the backup, if any. Without `pieces`, there are only `steps`.

        The copy and its steps are stored first, so that a kill at any moment can be undone.
        """
        session, home = self.session, client_named(self.session.client).home
        steps = list(steps)

        def before_swap(new: File) -> None:
            verify(new)
            steps.extend(home.steps_for(session, new))
            if reason and session.storage.is_kept:
                self.fields["backup"] = self._save(reason, new, steps)
            refuse_if_running(session)

        with home.lock(session) if session.storage.is_kept else nullcontext():
            refuse_if_unsafe(session, self.seen)
            if pieces is not None:
                session.storage.replace(self.old, self.seen, pieces, before_swap, stamp)
            elif reason:
                self.fields["backup"] = self._save(reason, self.old, steps)
            for step in steps:
                home.take(session, step)
        if not self.old.closed and os.fstat(self.old.fileno()).st_size > self.seen.st_size:
            self.fields["appended"] = self._save("appended")

    def _save(self, reason: str, new: File | None = None, steps: Sequence[Step] = ()) -> str:
        """Pin a copy of the session as it is, before `new` takes over. Returns its path."""
        shelf = shelf_of(store_folder(self.store), self.session)
        with shelf.changing():
            mode = os.fstat(self.old.fileno()).st_mode
            copy = shelf.keep(shelf.transcript, self.old, mode, reason, [])
            if new:  # so that a file which a repair made small is not taken for a stub
                copy["became"] = new.seek(0, os.SEEK_END)
            if steps:
                copy["steps"] = [step._asdict() for step in steps]
        return shelf.path_of(copy)
