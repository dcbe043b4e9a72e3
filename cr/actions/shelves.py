"""Find shelves in the store, and the session that each one belongs to."""

import os
from contextlib import suppress
from functools import cache

from cr.actions.find import everywhere, refuse_several, session_at
from cr.actions.history import History, lost_from
from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.errors import FAILURES, Trouble, explain
from cr.storage.backups import SHARED, Shelf, folder_name
from cr.storage.copies import name_in
from cr.storage.index import new_index
from cr.storage.joined import MISSING
from cr.storage.lines import File
from cr.storage.session import SESSION, Session
from cr.storage.store import folders_by_id, folders_of, portable


def shelf_of(store: str, session: Session) -> Shelf:
    return Shelf.of(store, session.path, session.client, session.id)


def shelf_with_log(store: str, session: Session) -> Shelf:
    """Its own or, if the client has moved the file since, that of its old place."""
    own = shelf_of(store, session)
    others = () if own.log else map(Shelf, folders_of(store, session.id))
    return next((s for s in others if s.log and place_of(s).path == session.path), own)


def open_shelf(folder: str) -> Shelf:
    """Without an index or a label, the plain copies themselves must say where they belong."""
    shelf = Shelf(folder)
    if shelf.path:
        return shelf
    names = [name for name in sorted(os.listdir(folder)) if name_in(name)]
    for name in (name for name in names if name.endswith(".bak")):
        with suppress(*FAILURES), Source(session_at(os.path.join(folder, name))) as source:
            client = source.client.name
            for path in _possible_places(source, str(name_in(name)), shelf.id):
                if folder_name(shelf.id, portable(path)) == os.path.basename(folder):
                    return Shelf(folder, new_index(portable(path), client, shelf.id))
    if names:
        raise Trouble("its index is damaged or lost, and no copy in it says where it belongs")
    return shelf


def _possible_places(source: Source, name: str, id: str) -> list[str]:
    home, folder = source.home, source.envelope.folder
    places = [session.path for session in _by_name(source.client.name).get(name, ())]
    for root in map(os.path.realpath, home.roots()):
        places += [os.path.join(parent, name) for parent, _, _ in os.walk(root)]
    with suppress(Trouble):
        loose = session_at(os.path.join(os.sep, name), id, source.client.name)
        places.append(home.destination(loose, folder))
    return places


@cache
def all_shelves(store: str) -> tuple[list[Shelf], dict[str, str]]:
    """Those that can be read, and for each folder that cannot, why."""
    shelves, failures = [], {}
    for folders in folders_by_id(store).values():
        for folder in folders:
            try:
                shelves.append(open_shelf(folder))
            except FAILURES as error:
                failures[folder] = explain(error)
    return [shelf for shelf in shelves if shelf.path], failures


@cache
def _by_path(store: str) -> dict[str, list[Shelf]]:
    found: dict[str, list[Shelf]] = {}
    for shelf in all_shelves(store)[0]:
        if shelf.id != SHARED:
            found.setdefault(shelf.path, []).append(shelf)
    return found


def shelves_named(store: str, name: str) -> list[Shelf]:
    """By the session's path, now or then; a folder above it; or the start of its id."""
    if not name or "\0" in name:
        return []
    path, by_path = os.path.realpath(name), _by_path(store)
    if shelves := by_path.get(path):
        return shelves
    if below := [s for held in by_path if held.startswith(path + os.sep) for s in by_path[held]]:
        return below
    every = [shelf for group in by_path.values() for shelf in group]
    if os.path.basename(name) != name:
        alike = (shelf for shelf in every if shelf.transcript == os.path.basename(name))
        return [shelf for shelf in alike if place_of(shelf).path == path]
    found = [shelf for shelf in every if shelf.id.startswith(name)]
    found = [shelf for shelf in found if shelf.id == name] or found
    if len({shelf.id for shelf in found}) > 1:
        refuse_several([(shelf.id, shelf.path) for shelf in found])
    return found


@cache
def _by_name(client: str | None) -> dict[str, list[Session]]:
    """A client may pack a transcript, or set it aside in another folder, under the same name."""
    found: dict[str, list[Session]] = {}
    for session in everywhere(True, client):
        name = os.path.basename(session.path).removesuffix(".zst")
        found.setdefault(name, []).append(session)
    return found


def place_of(shelf: Shelf) -> Session:
    """Where the session is, or else where its client would now look for it."""
    client = shelf.index.get("client")
    session = session_at(shelf.path, shelf.id, client)
    if session.storage.is_there:
        return session
    plain = shelf.path.removesuffix(".zst")
    if repacked := next(filter(os.path.isfile, (plain, f"{plain}.zst")), None):
        return session_at(repacked, shelf.id, client)
    if session.kind == SESSION and session.storage.is_file:
        for other in _by_name(client).get(os.path.basename(plain), ()):
            if other.id == shelf.id and _is_same_session(shelf, other):
                return other
    return session_at(_rehomed(shelf), shelf.id, client)


def _is_same_session(shelf: Shelf, other: Session) -> bool:
    """A twin in another project, which has gone its own way, is not written to."""
    with suppress(*FAILURES), other.open() as file:
        if not lost_from(shelf, file):
            return True
        with History(shelf) as history:
            return not history.joined_with(file).has_own
    return False


def is_superseded(shelf: Shelf) -> bool:
    """Its session was moved by other means, and the shelf of the new place holds all of it."""
    store = os.path.dirname(shelf.folder)
    others = [folder for folder in folders_of(store, shelf.id) if folder != shelf.folder]
    if not others or os.path.exists(shelf.path):
        return False
    for heir in map(Shelf, others):
        is_alike = heir.transcript.removesuffix(".zst") == shelf.transcript.removesuffix(".zst")
        is_later = is_alike and last_saved(heir) > last_saved(shelf)
        for copy in heir.copies() if is_later else ():
            with suppress(*FAILURES), heir.open_checked(copy) as file:
                if not lost_from(shelf, file):
                    return True
    return False


def last_saved(shelf: Shelf) -> tuple[bool, float, list[int], str]:
    saved = max((copy["saved"] for copy in shelf.copies()), default=0)
    # The copy's own time tells apart two that were saved in the same second.
    stored = shelf.index["files"].get(shelf.transcript, {}).get("stored", [])
    return os.path.exists(shelf.path), saved, stored[1:], shelf.folder


def _rehomed(shelf: Shelf) -> str:
    """If the client's folder is gone and it now has another, the same place in that one."""
    client, path = shelf.index.get("client"), shelf.path
    for root in map(os.path.realpath, client_named(client).home.roots()[:1]):
        old, name, rest = path.rpartition(os.sep + os.path.basename(root) + os.sep)
        is_gone = name and not os.path.isdir(old)
        # With shelves for both, they are two profiles, and each gets its own sessions back.
        if is_gone and not _has_shelves_below(os.path.dirname(shelf.folder), root):
            return os.path.join(root, rest)
    return path


@cache
def _has_shelves_below(store: str, root: str) -> bool:
    return any(path.startswith(root + os.sep) for path in _by_path(store))


def may_hold_its_start(shelf: Shelf, session: Session) -> bool:
    """Whether it continues a file that is gone, and the shelf has such a file to give back."""
    sides = (name for name in shelf.index["files"] if name != shelf.transcript and shelf.best(name))
    gone = [path for path in map(shelf.original, sides) if not os.path.lexists(path)]
    if not gone:
        return False
    with suppress(*FAILURES), Source(session, 1) as source:
        is_cut_off = MISSING in source.home.inherited(session, source.opening, source)
        return is_cut_off and not all(map(source.home.is_elsewhere, gone))
    return False


def lost_by(store: str, session: Session, file: File) -> int:
    """How many messages the store holds that this session has lost."""
    shelves = [s for s in map(Shelf, folders_of(store, session.id)) if s.copies()]
    if (own := shelf_of(store, session)).copies():
        return lost_from(own, file)
    moved = (shelf for shelf in shelves if place_of(shelf).key == session.key)
    return max((lost_from(shelf, file) for shelf in moved), default=0)
