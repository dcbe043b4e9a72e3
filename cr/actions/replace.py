"""The one routine that replaces a stored session, for a repair and for a restore alike."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

from cr.actions.history import keep_version
from cr.actions.shelves import shelf_of
from cr.clients.home import SOME_PROCESS
from cr.clients.registry import client_named
from cr.errors import Refusal
from cr.storage.backups import Shelf
from cr.storage.index import REPAIR
from cr.storage.lines import File, Json
from cr.storage.session import Session
from cr.storage.step import Step
from cr.storage.store import outline, store_folder

RUN = time.time()  # what one run does to a session is undone as one


def refuse_if_running(session: Session) -> None:
    if not (session.client and session.storage.is_kept):
        return
    home = client_named(session.client).home
    if pid := home.running(session):
        what = "it" if session.storage.is_file else "its database"
        where = "another process" if pid == SOME_PROCESS else f"process {pid}"
        raise Refusal(f"{what} is open in {where}. Stop that first")
    if os.path.exists(session.path) and (pid := home.suspect(session)):
        raise Refusal(f"it may be open in process {pid}, which runs in its folder. Stop that first")


def refuse_if_unsafe(session: Session, seen: os.stat_result) -> None:
    refuse_if_running(session)
    session.storage.check_writable(seen)


class Replacement:
    """`old` is the stored session, still open, and `seen` how it was before it was read."""

    def __init__(
        self, session: Session, old: File, seen: os.stat_result, store: str | None
    ) -> None:
        self.session, self.old, self.seen, self.store = session, old, seen, store
        self.fields: Json = {"backup": None}
        self.dropped: set[str] = set()  # the keys of the messages that go on purpose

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
            elif self.dropped and session.storage.is_kept:
                self._note_dropped()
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
            copy = keep_version(shelf, self.old, reason, [], self.session.storage.measure().changed)
            copy["dropped"] = sorted(self.dropped)
            if not new:
                shelf.index.pop("intact", None)
                return shelf.path_of(copy)
            result = outline(new)
            copy["became"] = result[0]
            if "intact" in shelf.index:
                shelf.index["intact"] = result
            if reason == REPAIR:
                _log(shelf, copy["sha256"], result, [step._asdict() for step in steps])
        return shelf.path_of(copy)

    def _note_dropped(self) -> None:
        """With no copy made, older ones must still not be taken for lost history."""
        shelf = shelf_of(store_folder(self.store), self.session)
        if shelf.copies():
            with shelf.changing():
                last = shelf.copies()[-1]
                last["dropped"] = sorted(self.dropped.union(last.get("dropped", ())))


def _log(shelf: Shelf, copy: str, result: list[int], steps: list[Json]) -> None:
    if shelf.log and shelf.log[-1].get("copy") == copy:  # a try that was cut short
        earlier = shelf.log.pop().get("steps", [])
        steps = earlier + [step for step in steps if step not in earlier]
    shelf.log.append({"at": RUN, "copy": copy, "size": result[0], "result": result, "steps": steps})
