"""Find sessions by folder, path or id. Only a file in an unfamiliar place is opened for that."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from operator import attrgetter

from cr.actions.source import Source
from cr.clients.client import Client
from cr.clients.home import Home
from cr.clients.registry import all_clients, client_at, client_named
from cr.errors import FAILURES, Trouble, explain
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session, failed, is_uuid
from cr.storage.storage import STDIN, FileStorage, PipeStorage

_LEFT_OVER = r"unknown(-\d+)?"  # the lines that cr-split could not place


def everywhere(every_kind: bool = False, client: str | None = None) -> Iterator[Session]:
    for each in all_clients() if client is None else [client_named(client)]:
        for root in each.home.roots():
            if os.path.isdir(root):
                yield from below(os.path.realpath(root), every_kind)


def below(folder: str, every_kind: bool = False) -> Iterator[Session]:
    """`folder` is a real path. Links to folders are followed, each folder once."""
    folders: list[tuple[str, Client | None]] = [(folder, None)]
    seen = {folder}
    for folder, owner in folders:
        client = client_at(folder)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            yield failed(folder, explain(error, folder))
            continue
        for entry in entries:
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            # A link may lead nowhere, or round in a circle.
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):
                yield from _in_file(entry, path, client, owner, every_kind)
            # A client's own folder has only subagents and archives below it.
            elif path not in seen and (every_kind or not client):
                seen.add(path)
                folders.append((path, client or owner))


def _in_file(
    entry: os.DirEntry[str],
    real: str,
    client: Client | None,
    owner: Client | None,
    every_kind: bool,
) -> Iterator[Session]:
    """`client` keeps sessions in the file's folder; `owner` does in one further up."""
    named = entry.path
    if keeper := _keeper_of_database(named):
        yield from in_database(keeper, real, every_kind)
    elif (kind := _kind_of(named, client or owner)) and (every_kind or kind == SESSION):
        session = _session(named, real, client or (owner if kind == SUBAGENT else None), kind)
        is_file = os.path.isfile(real) if entry.is_symlink() else entry.is_file()
        if is_file and _is_transcript(session):
            yield session


def _homes(client: Client | None) -> list[Home]:
    return [each.home for each in ([client] if client else all_clients())]


def _kind_of(path: str, client: Client | None) -> str | None:
    """In an unfamiliar place, a name means what it does to the client that knows it best."""
    kinds = [home.kind_of(path) for home in _homes(client)]
    return next((kind for kind in kinds if kind != SESSION), SESSION)


def _session(named: str, real: str, client: Client | None, kind: str) -> Session:
    """A link gives a session its id, but says nothing about what it leads to."""
    name = min((home.id_in(os.path.basename(named)) for home in _homes(client)), key=len)
    return Session(FileStorage(real), name, client.name if client and named == real else None, kind)


def _is_transcript(session: Session) -> bool:
    if session.id.startswith("unknown") and re.fullmatch(_LEFT_OVER, session.id):
        return False
    if session.client:
        return True
    try:
        Source(session).close()
    except FAILURES:
        return is_uuid(session.id)
    return True


def _keeper_of_database(path: str, is_named: bool = False) -> Client | None:
    """A database that the user names may be a copy, under any name."""
    if not path.endswith(".sqlite"):
        return None
    keeper = next((client for client in all_clients() if client.home.is_database(path)), None)
    if keeper or not is_named:
        return keeper
    return next((client for client in all_clients() if client.home.in_database(path)), None)


def in_database(keeper: Client, path: str, every_kind: bool = False) -> Iterator[Session]:
    try:
        yield from (s for s in keeper.home.in_database(path) if every_kind or s.kind == SESSION)
    except FAILURES as error:
        yield failed(path, explain(error, path))


def session_at(path: str, id: str | None = None, client: str | None = None) -> Session:
    """The session that is, was or will be at this path. A database needs `id` and `client`."""
    known = client_named(client) if client else client_at(os.path.dirname(path))
    if known and id and path.endswith(".sqlite"):
        return known.home.in_database(path, id)[0]
    kind = _kind_of(path, known)
    session = _session(path, path, known if kind or client else None, kind or SESSION)
    session.kind = ARCHIVE if not kind and ".bak" in os.path.basename(path) else session.kind
    session.id = id or session.id
    return session


_real_folder = cache(os.path.realpath)


def named_by(path: str, id: str | None = None, every_kind: bool = False) -> list[Session]:
    """The sessions that an existing path stands for. `id` picks one of a database's."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        return list(below(os.path.realpath(path), every_kind))
    if stat.S_ISFIFO(mode) and path.startswith(("/dev/", "/proc/")):  # <(...) in a shell
        return [Session(PipeStorage(path), STDIN, None)]
    folder, name = os.path.split(path)
    named = os.path.join(_real_folder(folder), name)
    real = os.path.realpath(named) if os.path.islink(named) else named
    if real.endswith(".sqlite"):
        return _in_named_database(real, id, every_kind)
    session = session_at(named, id)
    if real != named:
        session.storage, session.client = FileStorage(real), None
    return [session]


def _in_named_database(path: str, id: str | None, every_kind: bool) -> list[Session]:
    found: list[Session] = []
    if keeper := _keeper_of_database(path, is_named=True):
        found = (
            keeper.home.in_database(path, id) if id else [*in_database(keeper, path, every_kind)]
        )
    found = [session for session in found if session.error or session.storage.is_there]
    return found or [failed(path, f"it holds no session {id or ''}".rstrip())]


def newest_first(found: Iterable[Session]) -> list[Session]:
    return sorted(found, key=lambda session: -session.measure.changed)


@cache
def _by_id() -> list[Session]:
    return sorted((s for s in everywhere() if not s.error), key=attrgetter("id"))


def with_id(prefix: str) -> list[Session]:
    from bisect import bisect_left

    sessions = _by_id()
    start = bisect_left(sessions, prefix, key=attrgetter("id"))
    following = (sessions[at] for at in range(start, len(sessions)))
    found = {s.path + s.id: s for s in takewhile(lambda s: s.id.startswith(prefix), following)}
    return [s for s in found.values() if s.id == prefix] or [*found.values()]


def refuse_several(found: list[tuple[str, str]]) -> None:
    """Refuse a prefix that fits several of these ids and paths."""
    if len(found) > 1:
        same_id = len({name for name, _ in found}) == 1
        shown = [path if same_id else name for name, path in found[:4]]
        more = ", ..." if len(found) > len(shown) else ""
        raise Trouble(f"{len(found)} sessions have an id that starts so: {', '.join(shown)}{more}")
