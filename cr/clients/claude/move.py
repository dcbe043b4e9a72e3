"""File a session, with its side folder and archives, under another project or name."""

import os

from cr.clients import find
from cr.clients.claude.home import HOME, own_projects, projects_root, slug
from cr.clients.session import SESSION, Session, is_uuid
from cr.clients.write import refuse_if_running
from cr.errors import Refusal
from cr.files import make_folders
from cr.files import move as move_file
from cr.transcript import derived_id


def destination(session: Session, project: str | None) -> str:
    """Where the picker would list it. With no project, only its name changes."""
    root = projects_root(session.path)
    if session.client != "claude" or session.kind != SESSION or not (root or project):
        if project:
            raise Refusal("--move-to is for Claude Code's own sessions only")
        return session.path
    folder = os.path.dirname(session.path)
    if project:
        folder = os.path.join(root or own_projects(), slug(os.path.realpath(project)))
    name = session.id if is_uuid(session.id) else derived_id(session.path)
    return os.path.join(folder, f"{name}.jsonl")


def move(session: Session, path: str, dry_run: bool) -> None:
    """The transcript goes last, so that a move that was cut short can be run again."""
    refuse_if_running(session)
    old_folder, new_folder = os.path.dirname(session.path), os.path.dirname(path)
    beside = [p for p in HOME.side_files(session, True) if os.path.dirname(p) == old_folder]
    moves = {old: os.path.join(new_folder, os.path.basename(old)) for old in beside}
    side_folder = session.path.removesuffix(".jsonl")
    if os.path.isdir(side_folder) and (is_uuid(session.id) or projects_root(session.path)):
        moves[side_folder] = path.removesuffix(".jsonl")
    moves = {old: new for old, new in moves.items() if old != new} | {session.path: path}
    taken = [new for old, new in moves.items() if os.path.lexists(new) and not _is_same(old, new)]
    taken += [s.path for s in find.with_id(Session(path).id) if s.path not in (session.path, path)]
    if taken:
        raise Refusal(f"the name is taken: {taken[0]}")
    if dry_run:
        return
    make_folders(new_folder)
    for old, new in moves.items():
        if os.path.isdir(old):
            os.rename(old, new)
        elif os.path.lexists(new):
            os.unlink(old)
        else:
            move_file(old, new)
    session.path, session.id = path, Session(path).id


def _is_same(old: str, new: str) -> bool:
    """A move that was cut short leaves one file under both names."""
    return os.path.samestat(os.lstat(old), os.lstat(new)) and os.lstat(old).st_nlink > 1
