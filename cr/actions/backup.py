"""Keep a copy of a session and of the files beside it, unless the store has them already."""

import os
import stat
from collections.abc import Iterable

from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.clients.system import files_below
from cr.errors import FAILURES, Trouble, explain
from cr.storage.backups import SHARED, Shelf
from cr.storage.index import ROUTINE
from cr.storage.lines import Json
from cr.storage.session import SESSION, Session
from cr.storage.storage import FileStorage
from cr.storage.store import outline


def back_up(store: str, dry_run: bool, session: Session) -> Json:
    if session.error or not session.client:  # only its content can show it to be a transcript
        Source(session, 1).close()
    if session.path.startswith(os.path.join(os.path.realpath(store), "")):
        raise Trouble("it is a backup itself")
    shelf = Shelf.of(store, session.path, session.client, session.id)
    home, measure = client_named(session.client).home, session.storage.measure()
    has_changed = not shelf.is_current(shelf.transcript, measure.signature)
    known = [shelf.original(name) for name in shelf.index["files"] if name != shelf.transcript]
    paths = [*home.side_files(session, has_changed), *known] if session.kind == SESSION else []
    sides = _Files(shelf, paths)
    listing = {"listing": found} if (found := home.listing(session)) else {}
    is_listed = all(shelf.index.get(key) == value for key, value in listing.items())
    is_due = has_changed or bool(sides.changed)
    if not dry_run and (is_due or shelf.is_untidy() or not is_listed):
        with shelf.changing():
            if has_changed:
                store_transcript(shelf, session)
            sides.keep()
            shelf.index |= listing
    copies = shelf.copies()
    action = ("would-save" if dry_run else "saved") if is_due else "unchanged"
    return {"action": action, "backup": shelf.path_of(copies[-1]) if copies else None} | sides.error


def store_transcript(shelf: Shelf, session: Session) -> None:
    """Inside `changing`."""
    measure = session.storage.measure()
    modified, signature = measure.changed, measure.signature
    with session.open() as file:
        if shelf.copies():
            from cr.actions.history import keep_version

            keep_version(shelf, file, ROUTINE, signature, modified)
        else:  # there is no history to compare it with, and no need to load the code for that
            copy, _ = shelf.keep(shelf.transcript, file, ROUTINE, signature, modified)
            shelf.index["intact"] = outline(file, copy["bytes"])


def back_up_shared(store: str, client: str, path: str) -> Json:
    """A file or folder that belongs to no one session, such as a project's memory."""
    if not os.path.lexists(path):
        return {}
    shelf = Shelf.of(store, os.path.realpath(path), client, SHARED)
    files = _Files(shelf, [] if os.path.islink(path) else [path])
    # A file that is gone from among untouched ones was deleted on purpose, and is not to come back.
    entries = shelf.index["files"]
    gone = [name for name in entries if name not in files.there and not entries[name].get("gone")]
    gone = gone if files.there - files.changed.keys() and not files.errors else []
    if files.changed or gone or shelf.is_untidy():
        with shelf.changing():
            files.keep()
            for name in gone:
                shelf.index["files"][name]["gone"] = True
    return files.error


class _Files:
    """Those at or below some paths. One that cannot be read is named, and costs no other."""

    def __init__(self, shelf: Shelf, paths: Iterable[str]) -> None:
        self.shelf = shelf
        self.errors: list[str] = []
        self.there: set[str] = set()
        self.changed: dict[str, FileStorage] = {}
        folder = os.path.dirname(shelf.path)
        for path in sorted({file for top in paths for file in files_below(top, self._note)}):
            try:
                if stat.S_ISREG(os.lstat(path).st_mode):
                    self._look_at(os.path.relpath(path, folder).replace(os.sep, "/"), path)
            except FileNotFoundError, NotADirectoryError:
                continue
            except OSError as error:
                self._note(error)

    def _look_at(self, name: str, path: str) -> None:
        self.there.add(name)
        if not self.shelf.is_current(name, (file := FileStorage(path)).measure().signature):
            self.changed[name] = file

    def _note(self, error: BaseException) -> None:
        self.errors.append(explain(error))

    def keep(self) -> None:
        for name, storage in self.changed.items():
            try:
                signature = storage.measure().signature
                with storage.open() as file:
                    self.shelf.keep(name, file, ROUTINE, signature)
            except FileNotFoundError:
                continue
            except FAILURES as error:
                self._note(error)

    @property
    def error(self) -> Json:
        return partly("kept", self.errors)


def partly(done: str, errors: list[str]) -> Json:
    """The report's `error`, if some files failed."""
    more = f"; and {len(errors) - 3} more" * (len(errors) > 3)
    return {"error": f"not all was {done}: {'; '.join(errors[:3])}{more}"} if errors else {}
