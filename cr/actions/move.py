"""File a session, with its side folder and archives, under another project or name."""

import os

from cr.actions.find import session_at, with_id
from cr.actions.replace import refuse_if_running
from cr.clients.registry import client_named
from cr.errors import Refusal
from cr.storage.session import SESSION, Session
from cr.storage.writes import make_folders, rename


def destination(session: Session, project: str | None) -> str:
    """Where the picker would list it. With no project, only its name changes."""
    if session.kind != SESSION:
        if project:
            raise Refusal(f"an {session.kind} moves only along with its session")
        return session.path
    return client_named(session.client).home.destination(session, project)


def move(session: Session, path: str, dry_run: bool) -> None:
    """The transcript goes last, so that a move that was cut short can be run again."""
    refuse_if_running(session)
    moves = client_named(session.client).home.moves(session, path)
    moves = {old: new for old, new in moves.items() if old != new}
    moved = session_at(path, None, session.client)
    taken = [new for old, new in moves.items() if os.path.lexists(new) and not _is_same(old, new)]
    taken += [s.path for s in with_id(moved.id) if s.path not in (session.path, path)]
    if taken:
        raise Refusal(f"the name is taken: {taken[0]}")
    if dry_run:
        return
    make_folders(os.path.dirname(path))
    for old, new in moves.items():
        if os.path.isdir(old):
            os.rename(old, new)
        elif os.path.lexists(new):
            os.unlink(old)
        else:
            rename(old, new)
    session.storage, session.id = moved.storage, moved.id


def _is_same(old: str, new: str) -> bool:
    """A move that was cut short leaves one file under both names."""
    return os.path.samestat(os.lstat(old), os.lstat(new)) and os.lstat(old).st_nlink > 1
