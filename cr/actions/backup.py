"""Keep a copy of a session and of the files beside it, unless the store has them already."""

from __future__ import annotations

import os
from collections.abc import Iterator

from cr.actions.replace import shelf_of
from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.errors import Trouble
from cr.storage.backups import ROUTINE, Shelf
from cr.storage.lines import Json
from cr.storage.session import SESSION, Session
from cr.storage.storage import FileStorage, Storage


def back_up(store: str, dry_run: bool, session: Session) -> Json:
    if session.error or not session.client:  # only its content can show it to be a transcript
        Source(session, 1).close()
    if session.path.startswith(os.path.join(os.path.realpath(store), "")):
        raise Trouble("it is a backup itself")
    shelf = shelf_of(store, session)
    signature = session.storage.measure().signature
    has_changed = not shelf.is_current(shelf.transcript, signature)
    sides = dict(_changed_side_files(session, shelf, has_changed))
    action = "unchanged"
    if has_changed or sides:
        action = "would-save" if dry_run else "saved"
    if action == "saved" or (shelf.leftovers() and not dry_run):
        with shelf.changing():
            if has_changed:
                _keep(shelf, shelf.transcript, session.storage, signature)
            for name, side in sides.items():
                _keep(shelf, name, side, side.measure().signature)
    copies = shelf.copies(shelf.transcript)
    return {"action": action, "backup": shelf.path_of(copies[-1]) if copies else None}


def _changed_side_files(
    session: Session, shelf: Shelf, has_changed: bool
) -> Iterator[tuple[str, Storage]]:
    if session.kind != SESSION:
        return
    folder = os.path.dirname(session.path)
    paths = set(client_named(session.client).home.side_files(session, has_changed))
    paths.update(shelf.original(name) for name in shelf.index["files"] if name != shelf.transcript)
    for path in sorted(paths):
        # A link could lead anywhere, such as to credentials.
        if os.path.isfile(path) and not os.path.islink(path):
            name = os.path.relpath(path, folder).replace(os.sep, "/")
            if not shelf.is_current(name, (side := FileStorage(path)).measure().signature):
                yield name, side


def _keep(shelf: Shelf, name: str, storage: Storage, signature: list[int]) -> None:
    with storage.open() as file:
        shelf.keep(name, file, os.fstat(file.fileno()).st_mode, ROUTINE, signature)
