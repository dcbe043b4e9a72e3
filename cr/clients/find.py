"""Find sessions by folder, path or id. Only a file in an unfamiliar place is opened for that."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from cr.clients import known
from cr.clients.session import ARCHIVE, DATABASE, SESSION, SUBAGENT, Session, is_uuid, kind_of
from cr.errors import FAILURES, Trouble, explain


def everywhere(every_kind: bool = False, client: str | None = None) -> Iterator[Session]:
    for home in known.homes() if client is None else [known.home(client)]:
        for root in home.roots():
            if os.path.isdir(root):
                yield from below(os.path.realpath(root), every_kind)


def below(folder: str, every_kind: bool = False) -> Iterator[Session]:
    """`folder` is a real path. Links to folders are followed, each folder once."""
    folders: list[tuple[str, str | None]] = [(folder, None)]
    seen = {folder}
    for folder, owner in folders:
        client = known.client_at(folder)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield failed(folder, explain(error, folder))
            continue
        for entry in entries:
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if entry.is_dir():
                # A client's own folder has only subagents and archives below it.
                if path not in seen and (every_kind or not client):
                    seen.add(path)
                    folders.append((path, client or owner))
            elif entry.name == DATABASE:
                yield from in_database(path, every_kind)
            elif (kind := kind_of(entry.path)) and (every_kind or kind == SESSION):
                guess = client or (owner if kind == SUBAGENT else None)
                session = _session(entry.path, path, None, guess)
                if entry.is_file() and _is_transcript(session):
                    yield session


def _session(named: str, real: str, id: str | None, client: str | None) -> Session:
    """A link gives a session its id, but says nothing about what it leads to."""
    session = Session(named, id, client if named == real else None)
    session.path = real
    return session


def _is_transcript(session: Session) -> bool:
    if session.id.startswith("unknown"):  # what cr-split could not place
        return False
    if session.client:
        return True
    from cr.clients.source import Source

    try:
        Source(session).close()
    except FAILURES:
        return is_uuid(session.id)
    return True


def in_database(path: str, every_kind: bool = False) -> Iterator[Session]:
    from cr.clients.openclaw.database import sessions

    try:
        for name, _, is_current, _ in sessions(path):
            session = Session(path, name, "openclaw")
            session.kind = SESSION if is_current else ARCHIVE
            if is_current or every_kind:
                yield session
    except FAILURES as error:
        yield failed(path, explain(error, path))


_real_folder = cache(os.path.realpath)


def at(path: str, id: str | None = None) -> Iterator[Session]:
    """The sessions that an existing path stands for. `id` picks one of a database's."""
    if os.path.isdir(path):
        yield from below(os.path.realpath(path))
        return
    folder, name = os.path.split(path)
    named = os.path.join(_real_folder(folder), name)
    real = os.path.realpath(named) if os.path.islink(named) else named
    if real.endswith(".sqlite"):
        found = [s for s in in_database(real, bool(id)) if id in (None, s.id) or s.error]
        yield from found or [failed(real, f"it holds no session {id or ''}".rstrip())]
    else:
        client = known.client_at(os.path.dirname(named)) if kind_of(named) else None
        yield _session(named, real, id, client)


@cache
def _by_id() -> list[Session]:
    return sorted((s for s in everywhere() if not s.error), key=lambda session: session.id)


def with_id(prefix: str) -> list[Session]:
    sessions = _by_id()
    start = bisect_left(sessions, prefix, key=lambda session: session.id)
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


def failed(name: str, why: str) -> Session:
    session = Session(name)
    session.error = why
    return session
