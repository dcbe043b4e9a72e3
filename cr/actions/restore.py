"""Bring a session back from its shelf in the backup store."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial

from cr.actions.backup import partly
from cr.actions.find import session_at
from cr.actions.history import History, lost_from
from cr.actions.replace import Replacement, refuse_if_running
from cr.actions.shelves import may_hold_its_start, place_of
from cr.actions.undo import last_run, steps_back, undo
from cr.actions.versions import Line, Versions
from cr.clients.registry import client_named
from cr.errors import FAILURES, Refusal, Trouble, explain
from cr.model.times import report_time
from cr.safe import shell_command
from cr.storage.backups import SHARED, Shelf
from cr.storage.index import RESTORE, adopt_unlabelled
from cr.storage.joined import is_packed, packed, unpacked
from cr.storage.lines import File, Json, chunks, spool
from cr.storage.session import Session
from cr.storage.store import local
from cr.storage.writes import Draft, clear_draft, make_folders, starts_with

_DAY = 86400
_shared_done: set[str] = set()


def facts(shelf: Shelf, copy: Json) -> Json:
    where = {"backup": shelf.path_of(copy), "saved": report_time(copy["saved"])}
    return where | {"bytes": copy["bytes"], "reason": copy["reason"]}


def session_on(shelf: Shelf) -> Session:
    """Where a restore puts it. A session that its database has lost becomes a file."""
    session = place_of(shelf)
    home = client_named(session.client).home
    if session.storage.is_file or session.storage.is_there or home.why_absent(session.id):
        return session
    path, command = home.stand_in(session)
    session = session_at(path, session.id, session.client)
    session.fields = {"command": shell_command(command)}
    return session


def missing(shelf: Shelf, session: Session) -> Json | None:
    """The fields of a report if it is gone, or has lost messages that its copies hold."""
    best = shelf.best(shelf.transcript)
    if not (session.storage.is_file or session.storage.is_there):  # its client has put it away
        return None
    if not best or not session.storage.is_there or may_hold_its_start(shelf, session):
        return best and facts(shelf, best)
    signature = session.storage.measure().signature
    if "intact" in shelf.index and shelf.is_current(shelf.transcript, signature):
        return None
    with session.open() as file:
        lost = lost_from(shelf, file)
    return facts(shelf, best) | {"recovered": lost} if lost else None


class Restore(ExitStack):
    def __init__(self, shelf: Shelf, dry_run: bool) -> None:
        super().__init__()
        self.shelf, self.dry_run = shelf, dry_run
        self.home = client_named(shelf.index.get("client")).home
        self.fields: Json = {}
        self.errors: list[str] = []
        self.is_needed = self.is_created = False

    def run(self, chosen: Json | None, may_undo: bool, session: Session) -> Json:
        """`chosen` is a version to go back to. Without one, nothing that is there is lost."""
        shelf, self.session = self.shelf, session
        best = chosen or shelf.best(shelf.transcript)
        if not best:
            raise Trouble("no copy of it is left")
        self.fields = facts(shelf, best)
        if not self.dry_run:
            clear_draft(session.path)
        with self:
            if chosen:
                self._go_back_to(chosen)
            else:
                self._join()
        adopt_unlabelled(shelf.folder, shelf.index, partial(self.home.side_place, session))
        sides = [name for name in shelf.index["files"] if name != shelf.transcript]
        self._fill_in(shelf, sides, session.path)
        if may_undo and not self.is_needed:
            self._undo_fresh_repair()
        self._fill_in_shared()
        if not self.dry_run:
            self._relist()
        action = "would-restore" if self.dry_run else "restored"
        self.fields["action"] = action if self.is_needed else "unchanged"
        return self.fields | partly("restored", self.errors)

    def _relist(self) -> None:
        session = self.session
        self.home.relist(session, self.shelf.index.get("listing", {}))
        if self.is_created:
            with session.open() as file:
                steps = self.home.steps_for(session, file)
            for step in steps:
                self.home.take(session, step)

    def _present(self) -> File | None:
        if not self.session.storage.is_there:
            if not self.session.storage.is_file:
                raise Trouble(self.home.why_absent(self.session.id))
            return None
        file = self.enter_context(self.session.open())
        self.seen = os.fstat(file.fileno())
        return file

    def _join(self) -> None:
        shelf, present = self.shelf, self._present()
        copies = shelf.copies()
        if present and not lost_from(shelf, present):
            for copy in copies:  # a larger one that cannot be read may hold what is wanted
                if copy["bytes"] > self.seen.st_size and not shelf.is_sound(copy):
                    self.errors.append(f"the backup {shelf.path_of(copy)} is damaged")
            return
        if not present and len(copies) == 1:
            self._write(None, self._bytes_of(copies[0]), copies[0])
            return
        history = self.enter_context(History(shelf))
        self.errors += history.damage
        copy = history.last or shelf.best(shelf.transcript) or copies[-1]
        self.fields |= facts(shelf, copy)
        lines, has_own = history.lines, False
        if present:
            lines, self.fields["recovered"], has_own = history.joined_with(present)
        is_exact = history.is_exact and lines is history.lines
        pieces = self._bytes_of(copy) if is_exact else self._spelled(lines)
        self._write(present, pieces, copy | {"modified": self.seen.st_mtime} if has_own else copy)

    def _bytes_of(self, copy: Json) -> Iterator[bytes]:
        return chunks(self._open(copy))

    def _open(self, copy: Json) -> File:
        """The client may have packed or unpacked the session since."""
        file = self.enter_context(self.shelf.open_checked(copy))
        if self.session.path.endswith(".zst") == self.shelf.transcript.endswith(".zst"):
            return file
        other = unpacked(file) if is_packed(file) else spool(packed(chunks(file)))
        return self.enter_context(other)

    def _spelled(self, lines: list[Line]) -> Iterator[bytes]:
        pieces = map(Line.read, lines)
        return packed(pieces) if self.session.path.endswith(".zst") else pieces

    def _go_back_to(self, copy: Json) -> None:
        shelf, present = self.shelf, self._present()
        file = self._open(copy)
        # The repairs that came after this copy, last first.
        at = next((n for n, e in enumerate(shelf.log) if e.get("copy") == copy["sha256"]), None)
        later = [] if at is None else [e for e in shelf.log[at:][::-1] if "copy" in e]
        size = file.seek(0, os.SEEK_END)
        if present and self.seen.st_size == size and starts_with(present, chunks(file)):
            self.is_needed = bool(steps_back(later))
            for step in () if self.dry_run else steps_back(later):
                self.home.take(self.session, step)
        else:
            with Versions(self.session.client) as versions:
                dropped = versions.dropped_between(present, file) if present else set()
            self._write(present, chunks(file), copy, dropped, later)
        if later and not self.dry_run:
            with shelf.changing():
                shelf.index["log"] = [entry for entry in shelf.log if entry not in later]

    def _write(
        self,
        present: File | None,
        pieces: Iterable[bytes],
        copy: Json,
        dropped: Iterable[str] = (),
        undone: list[Json] | None = None,
    ) -> None:
        session, self.is_needed = self.session, True
        refuse_if_running(session)
        if self.dry_run:
            return
        if not present:
            self._create(session.path, pieces, copy)
            self.is_created = True
            for step in steps_back(undone or []):
                self.home.take(session, step)
            return
        replacement = Replacement(session, present, self.seen, os.path.dirname(self.shelf.folder))
        replacement.dropped = set(dropped)
        replacement.write(
            pieces,
            RESTORE,
            stamp=lambda path: self._stamp(path, copy),
            steps=steps_back(undone or []),
        )
        self.fields |= {"replaced": replacement.fields.pop("backup"), **replacement.fields}

    def _undo_fresh_repair(self) -> None:
        """If the newest copy is from before a repair, that is the version to bring back."""
        shelf = self.shelf
        repairs = [entry for entry in last_run(shelf) if "copy" in entry]
        if not repairs or repairs[0]["copy"] != shelf.copies()[-1]["sha256"]:
            return
        if self.session.storage.measure().size > repairs[0]["size"]:
            command = shell_command(["cr-fix", "--undo", self.session.id])
            raise Refusal(f"it has gone on since the repair. To undo only the repair: {command}")
        self.fields |= facts(shelf, shelf.copies()[-1])
        self.fields["replaced"] = undo(shelf, self.dry_run, self.session)["backup"]
        self.is_needed = True

    def _fill_in(self, shelf: Shelf, names: Iterable[str], beside: str) -> None:
        """Only files that are gone or empty: one that is there is newer."""
        for name in names:
            path, copy = shelf.original(name, beside), shelf.best(name)
            try:
                if not self.dry_run:
                    clear_draft(path)
                is_gone = not (os.path.lexists(path) or self.home.is_elsewhere(path))
                if copy and (is_gone or (copy["bytes"] and _is_empty(path))):
                    with shelf.open_checked(copy) as file:
                        self.is_needed = True
                        if not self.dry_run:
                            self._create(path, chunks(file), copy)
            except FAILURES as error:
                self.errors.append(explain(error))

    def _fill_in_shared(self) -> None:
        """From the shelves for the session's last place that has one."""
        shelf, store = self.shelf, os.path.dirname(self.shelf.folder)
        places = [shelf.path, *(local(e["from"]) for e in reversed(shelf.log) if "from" in e)]
        for at, path in enumerate(self.home.shared_files(self.session.path)):
            if path in _shared_done:
                continue
            _shared_done.add(path)
            olds = (old for place in places for old in self.home.shared_files(place)[at : at + 1])
            found = (Shelf.of(store, os.path.realpath(old), None, SHARED) for old in olds)
            if shared := next((each for each in found if each.index["files"]), None):
                files = shared.index["files"]
                self._fill_in(shared, [name for name in files if not files[name].get("gone")], path)

    def _create(self, path: str, pieces: Iterable[bytes], copy: Json) -> None:
        make_folders(os.path.dirname(path))
        with Draft(path) as draft:
            draft.write(pieces)
            self._stamp(draft.path, copy)
            if _is_empty(path):
                draft.replace()
            else:
                draft.create()

    def _stamp(self, path: str, copy: Json) -> None:
        modified: float = copy.get("modified") or copy["saved"]
        if lifetime := self.home.lifetime(self.session):
            modified = _out_of_reach(modified, lifetime)
        os.utime(path, (time.time(), modified))
        os.chmod(path, copy["mode"])


def _is_empty(path: str) -> bool:
    """Or all zeros, as a crash leaves a file."""
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return not any(chunk.strip(b"\0") for chunk in chunks(file))


def _out_of_reach(modified: float, lifetime: float) -> float:
    """A time that the clean-up spares for a while, and that keeps sessions in their order.

    Ages up to half the lifetime stay. All greater ones are squeezed into the next quarter.
    """
    grain = min(_DAY, lifetime / 30)
    now = time.time() // grain * grain  # the same for restores that follow each other
    age, half = now - modified, lifetime / 2
    return modified if age <= half else now - half * (1.5 - half / age / 2)
