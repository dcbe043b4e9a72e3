"""File a session, with its side folder and archives, under another project or name."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cr.actions.find import session_at, with_id
from cr.actions.replace import RUN, Replacement, refuse_if_running
from cr.actions.shelves import shelf_of
from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.errors import Refusal
from cr.storage.backups import Shelf, folder_name
from cr.storage.index import REPAIR
from cr.storage.lines import Json, encode, parse, read_lines
from cr.storage.session import SESSION, Session
from cr.storage.store import folders_by_id, portable, store_folder
from cr.storage.writes import make_folders, rename

# By the folder that they left, the project's own files that this run has taken along.
_taken_along: dict[str, dict[str, str]] = {}


class Route(NamedTuple):
    to: str | None  # the project's folder. With none, only the session's name changes
    start: str | None = None  # given if a whole project moves: where it was
    store: str | None = None  # the value of --backup-dir
    is_logged: bool = True
    dry_run: bool = False


def refile(session: Session, route: Route) -> Json:
    """The fields of the report. Empty if the session is where it should be."""
    shelf = shelf_of(store_folder(route.store), session)
    with Source(session, 1) as source:
        home, opening = source.home, source.opening
    project = os.path.realpath(route.to) if route.to else None
    if project and route.start:
        logged = [entry["project"] for entry in shelf.log if entry.get("project")]
        was = [home.place(session, opening)["project"] or "", *logged[-1:]]
        below = (_matching(folder, route.start, project) for folder in was)
        if (
            home.has_agents
            or session.kind != SESSION
            or not (project := next(filter(None, below), ""))
        ):
            return {}
    if session.kind != SESSION and project:
        raise Refusal(f"an {session.kind} moves only along with its session")
    path = home.destination(session, project) if session.kind == SESSION else session.path
    is_stale = project and (home.refiled(opening, project) or home.refiling_steps(session, project))
    if path == session.path and not is_stale:
        return {}
    fields: Json = (
        {"source": session.path, "project": project} if project else {"source": session.path}
    )
    refuse_if_running(session)
    if path != session.path:
        along = home.project_moves(session, path) if route.start else {}
        clashes = [old for old, new in along.items() if _is_taken(old, new)]
        fields |= {"left": clashes} if clashes else {}
        along = {old: new for old, new in along.items() if old not in clashes}
        move(session, path, shelf, route, along, project)
    if project and is_stale and not route.dry_run:
        fields |= _rewrite_opening(session, project, route)
    return fields | {"destination": path}


def _matching(folder: str, old: str, new: str) -> str | None:
    """The folder below `new` that stands for one below `old`, perhaps on another kind of system."""
    is_foreign = old[1:2] == ":" or old.startswith("\\\\")
    is_windows = is_foreign or sys.platform == "win32"

    def parts(path: str) -> list[str]:
        return [
            part for part in (path.replace("\\", "/") if is_windows else path).split("/") if part
        ]

    def is_below(top: str) -> bool:
        spell = str.lower if is_windows else str
        return parts(spell(folder))[: len(parts(top))] == parts(spell(top))

    olds = [os.path.abspath(old), os.path.realpath(old)] * (not is_foreign)
    olds += [old] * (is_foreign or old.startswith("/"))
    top = next(filter(is_below, olds), None)
    has_arrived = top and is_below(new) and len(parts(new)) > len(parts(top))
    if not (folder and top) or has_arrived:
        return None
    return os.path.realpath(os.path.join(new, *parts(folder)[len(parts(top)) :]))


def move(
    session: Session,
    path: str,
    shelf: Shelf,
    route: Route,
    along: dict[str, str] | None = None,
    project: str | None = None,
) -> None:
    """The shelf is told first and the transcript goes last, so that it can be run again."""
    refuse_if_running(session)
    moves = (along or {}) | client_named(session.client).home.moves(session, path)
    moves = {old: new for old, new in moves.items() if old != new}
    moved = session_at(path, None, session.client)
    taken = [new for old, new in moves.items() if _is_taken(old, new)]
    twins = (
        s for s in with_id(moved.id) if s.id == moved.id and s.path not in (session.path, path)
    )
    taken += [
        s.path
        for s in twins
        if os.path.basename(s.path) == os.path.basename(path) and os.path.exists(s.path)
    ]
    if taken:
        raise Refusal(f"the name is taken: {taken[0]}")
    if route.dry_run:
        return
    if route.is_logged or shelf.has_index:
        with shelf.changing():
            if route.is_logged:
                _log(shelf, session, along or {}, project)
            shelf.follow(path, moved.id)
        if moved.id != session.id:
            _rename_shelf(shelf)
    for old, new in moves.items():
        make_folders(os.path.dirname(new))
        if os.path.isdir(old):
            os.rename(old, new)
        elif os.path.lexists(new):
            os.unlink(old)
        else:
            rename(old, new)
        if old in (along or ()):
            remove_if_empty(os.path.dirname(old))
    session.storage, session.id = moved.storage, moved.id


def remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _log(shelf: Shelf, session: Session, along: dict[str, str], project: str | None) -> None:
    gone = _taken_along.setdefault(os.path.dirname(session.path), {})
    gone |= {portable(old): portable(new) for old, new in along.items()}
    if shelf.log and shelf.log[-1].get("from") == portable(session.path):  # it was cut short
        gone |= shelf.log.pop()["along"]
    shelf.log.append({"at": RUN, "from": portable(session.path), "project": project, "along": gone})


def _rename_shelf(shelf: Shelf) -> None:
    """Shelves are found by their session's id."""
    folder = os.path.join(os.path.dirname(shelf.folder), folder_name(shelf.id, shelf.index["path"]))
    if not os.path.exists(folder):
        os.rename(shelf.folder, folder)
        shelf.folder = folder
        folders_by_id.cache_clear()


def _is_taken(old: str, new: str) -> bool:
    """A move that was cut short leaves one file under both names."""
    if not os.path.lexists(new):
        return False
    if os.path.realpath(old) == os.path.realpath(new):  # one name, seen through a linked folder
        return True
    return not (os.path.samestat(os.lstat(old), os.lstat(new)) and os.lstat(old).st_nlink > 1)


def _rewrite_opening(session: Session, project: str, route: Route) -> Json:
    folders_by_id.cache_clear()  # the move may have made its shelf
    with Source(session) as source:
        is_stale = source.home.refiled(source.opening, project)
        if is_stale and source.file is not source.stored:
            raise Refusal("it is packed or not UTF-8, so its folder cannot be changed in it")
        replacement = Replacement(session, source.stored, source.stat, route.store)
        replacement.write(
            _refiled(source, project) if is_stale else None,
            REPAIR if route.is_logged else None,
            steps=source.home.refiling_steps(session, project),
        )
    if replacement.fields["backup"]:
        shelf = shelf_of(store_folder(route.store), session)
        with shelf.changing():
            shelf.log[-1]["is_move"] = True  # it is undone like a repair, but is not called one
    return replacement.fields


def _refiled(source: Source, project: str) -> Iterator[bytes]:
    source.file.seek(0)
    for _, line, data in read_lines(source.file):
        is_candidate = not data or source.home.refiled(data, project)
        if is_candidate and (new := source.home.refiled(parse(line) or {}, project)):
            line = encode(new) + line[len(line.rstrip(b"\r\n")) :]
        yield line
