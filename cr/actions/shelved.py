"""The sessions that only the backup store still has."""

from collections.abc import Container
from contextlib import suppress
from functools import partial

from cr.actions.find import session_at
from cr.errors import FAILURES, explain
from cr.storage.backups import Shelf, shelf_folders
from cr.storage.lines import File, Json
from cr.storage.remains import Remains, what_is_left
from cr.storage.session import DELETED, Session, failed
from cr.storage.storage import Measure
from cr.storage.store import store_folder


def only_in_backups(present: Container[str], client: str | None) -> list[Session]:
    """Of a session that was kept in several places, the copy that was saved last."""
    copies, failures = [], []
    for folder in shelf_folders(store_folder(None)):
        try:
            shelf = Shelf(folder)
        except FAILURES as error:
            failures.append(failed(folder, explain(error)))
            continue
        is_asked_for = client in (None, shelf.index.get("client"))
        is_gone = is_asked_for and shelf.index["session"] not in present
        if is_gone and not _lies_elsewhere(shelf) and (copy := shelf.best(shelf.transcript)):
            copies.append((shelf, copy))
    copies.sort(key=lambda held: held[1]["saved"])
    sessions = {shelf.index["session"]: _session(shelf, copy) for shelf, copy in copies}
    return [*sessions.values(), *failures]


def _lies_elsewhere(shelf: Shelf) -> bool:
    """Any file can be backed up, also one outside the clients' folders."""
    with suppress(*FAILURES):
        session = session_at(shelf.path, shelf.index["session"], shelf.index.get("client"))
        return session.storage.is_there
    return False


def _session(shelf: Shelf, copy: Json) -> Session:
    size = Measure(copy["bytes"], copy.get("modified") or copy["saved"], [])
    left = what_is_left(backup=shelf.path_of(copy))
    remains = Remains(shelf.path, partial(_open, shelf, copy), size, left)
    return Session(remains, shelf.index["session"], shelf.index.get("client"), DELETED)


def _open(shelf: Shelf, copy: Json, _: int) -> File:
    return shelf.open_checked(copy)
