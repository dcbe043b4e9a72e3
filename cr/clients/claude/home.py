"""Where Claude Code keeps sessions: <config>/projects/<slug of the working folder>/<id>.jsonl."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from cr.clients.home import Home
from cr.clients.system import (
    at_work_in,
    files_below,
    folder_spelled,
    from_environment,
    is_alive,
    names_in,
    read_json,
)
from cr.model.transcript import derived_id
from cr.storage.lines import Json, chunks, parse, string
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session, is_uuid

MAX_SLUG = 200
CLEANUP_DAYS = 30
_DASHES = bytes(byte if bytes([byte]).isalnum() else ord("-") for byte in range(256))


@cache
def config() -> str:
    return os.path.realpath(from_environment("CLAUDE_CONFIG_DIR", os.path.join("~", ".claude")))


@cache
def own_projects() -> str:
    return os.path.realpath(os.path.join(config(), "projects"))


@lru_cache(1)
def projects_root(path: str) -> str | None:
    """The projects folder that holds this transcript, if one does."""
    return _root_above(os.path.dirname(path))


@cache
def _root_above(folder: str) -> str | None:
    root = os.path.dirname(folder)
    return root if os.path.basename(root) == "projects" or root == own_projects() else None


@cache
def _plain(name: str) -> str:
    """A dash for each UTF-16 unit that is no ASCII letter or digit."""
    if not name.isascii():
        name = "".join("--" if char > "\uffff" else char for char in name)
    return name.encode("ascii", "replace").translate(_DASHES).decode()


@cache
def slug(project: str) -> str:
    plain = _plain(project)
    if len(plain) <= MAX_SLUG:
        return plain
    digest = 0
    for unit in memoryview(project.encode("utf-16", "surrogatepass")).cast("H")[1:]:
        digest = (digest * 31 + unit) & 0xFFFFFFFF
    digest, suffix = min(digest, (1 << 32) - digest), ""
    while digest:
        digest, digit = divmod(digest, 36)
        suffix = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + suffix
    return f"{plain[:MAX_SLUG]}-{suffix}"


def folder_for(project: str) -> str:
    """The name of the folder that a project's sessions are filed in."""
    return os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME") or slug(project)


def _config_of(path: str) -> str:
    root = projects_root(path)
    return config() if root in (None, own_projects()) else os.path.dirname(str(root))


@lru_cache(1)  # a report asks several times
def project_of(path: str, cwd: str) -> str:
    """The working folder that a session is filed under. `cwd` is where it began."""
    filed = os.path.basename(os.path.dirname(path))
    if not projects_root(path) or (cwd and filed in (slug(cwd), _plain(cwd), folder_for(cwd))):
        return cwd
    return folder_spelled(filed, slug) or cwd


class ClaudeHome(Home):
    def roots(self) -> list[str]:
        return [own_projects()]

    def holds(self, folder: str) -> bool:
        return bool(projects_root(os.path.join(folder, "name")))

    def is_filed_under(self, path: str, project: str) -> bool:
        return not os.path.isdir(project) and os.path.dirname(path).endswith(os.sep + slug(project))

    def kind_of(self, path: str) -> str | None:
        kind = super().kind_of(path)
        folder, name = os.path.split(path)
        if kind != SESSION or ".orphaned-" in name:
            return kind and ARCHIVE
        is_subagent = name.startswith("agent-") or os.path.basename(folder) == "subagents"
        return SUBAGENT if is_subagent else SESSION

    def is_live(self, session: Session) -> bool:
        return session.id in _registered(_config_of(session.path)) and super().is_live(session)

    def running(self, session: Session) -> int | None:
        for path, entry in _registry(_config_of(session.path)):
            pid = entry.get("pid")
            if entry.get("sessionId") == session.id and is_alive(pid, entry.get("procStart"), path):
                return pid if _is_filed(session) else None
        return None

    def suspect(self, session: Session) -> int | None:
        """Before 2.1 there is no registry."""
        home = _config_of(session.path)
        filed = os.path.basename(os.path.dirname(session.path))
        project = projects_root(session.path) and folder_spelled(filed, slug)
        registered = {entry.get("pid") for _, entry in _registry(home)}
        for process in at_work_in(project, "claude", "claude-code") if project else ():
            is_ours = process.folder("CLAUDE_CONFIG_DIR", ".claude") == home
            is_silent = is_ours and process.pid not in registered
            if is_silent and process.may_hold(session.path, session.id):
                return process.pid
        return None

    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        project = project_of(session.path, string(opening.get("cwd")))
        is_there = project.isprintable() and os.path.isabs(project) and os.path.isdir(project)
        is_filed = is_uuid(session.id) and _is_filed(session)
        resume = ["claude", "--resume", session.id if is_filed else session.path]
        return [["cd", project], resume] if is_there else [resume]

    def place(self, session: Session, opening: Json) -> Json:
        return {"project": project_of(session.path, string(opening.get("cwd"))) or None}

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        yield from self._beside(session, has_changed)
        if is_uuid(session.id) or projects_root(session.path):
            yield session.path.removesuffix(".jsonl")
        if is_uuid(session.id) and projects_root(session.path):
            home = _config_of(session.path)
            yield from (os.path.join(home, name, session.id) for name in ("file-history", "tasks"))
            yield os.path.join(home, "todos", f"{session.id}-agent-{session.id}.json")
            if has_changed:
                yield from _plans(os.path.join(home, "plans"), session)

    def _beside(self, session: Session, has_changed: bool) -> Iterator[str]:
        yield from super().side_files(session, has_changed)
        if has_changed:
            yield from _subagents_beside(os.path.dirname(session.path)).get(session.id, ())

    def subagents(self, session: Session) -> list[str]:
        below = files_below(os.path.join(session.path.removesuffix(".jsonl"), "subagents"))
        beside = _subagents_beside(os.path.dirname(session.path)).get(session.id, [])
        return beside + [path for path in below if re.search(r"agent-[^/]*\.jsonl$", path)]

    def side_place(self, session: Session, name: str) -> str | None:
        if name.startswith("agent-"):
            return f"{session.id}/subagents/{name}"
        if ".jsonl" in name:
            return super().side_place(session, name)
        return f"{session.id}/tool-results/{name}"

    def shared_files(self, path: str) -> list[str]:
        if not projects_root(path):
            return []
        return [_memory(path), os.path.join(_config_of(path), "history.jsonl")]

    def lifetime(self, session: Session) -> float:
        settings = read_json(os.path.join(_config_of(session.path), "settings.json"))
        days = settings.get("cleanupPeriodDays")
        return 86400 * (days if type(days) is int and days > 0 else CLEANUP_DAYS)

    def destination(self, session: Session, project: str | None) -> str:
        root = projects_root(session.path)
        if not (root or project):
            return session.path
        new = os.path.dirname(session.path)
        if project:
            new = os.path.join(root or own_projects(), folder_for(project))
        name = session.id if is_uuid(session.id) else derived_id(session.path)
        return os.path.join(new, f"{name}.jsonl")

    def moves(self, session: Session, path: str) -> dict[str, str]:
        new, beside = os.path.dirname(path), self._beside(session, True)
        moves = {side: os.path.join(new, os.path.basename(side)) for side in beside}
        side_folder = session.path.removesuffix(".jsonl")
        if os.path.isdir(side_folder) and (is_uuid(session.id) or projects_root(session.path)):
            moves[side_folder] = path.removesuffix(".jsonl")
        return moves | {session.path: path}

    def project_moves(self, session: Session, path: str) -> dict[str, str]:
        old, new = _memory(session.path), _memory(path)
        files = files_below(old) if os.path.isdir(old) and projects_root(session.path) else []
        return {file: new + file[len(old) :] for file in files}


def _memory(transcript: str) -> str:
    return os.path.join(os.path.dirname(transcript), "memory")


@cache
def _registered(home: str) -> set[str]:
    return {string(entry.get("sessionId")) for _, entry in _registry(home)}


def _registry(home: str) -> Iterator[tuple[str, Json]]:
    """A file for each running client."""
    folder = os.path.join(home, "sessions")
    paths = (os.path.join(folder, name) for name in names_in(folder) if name.endswith(".json"))
    return ((path, read_json(path)) for path in paths)


_plan_names = cache(names_in)


def _plans(folder: str, session: Session) -> Iterator[str]:
    """A plan is named after the `slug` in the records, with an ending if it is a subagent's."""
    if not _plan_names(folder):
        return
    slugs: set[bytes] = set()
    with session.open() as file:
        for chunk in chunks(file):
            slugs.update(re.findall(rb'"slug": ?"([\w-]+)"', chunk))
            slugs.update(re.findall(rb'plans(?:/|\\\\)([\w-]+)\.md"', chunk))
    for name in _plan_names(folder):
        if os.fsencode(name.removesuffix(".md").partition("-agent-")[0]) in slugs:
            yield os.path.join(folder, name)


def _is_filed(session: Session) -> bool:
    """Whether its id leads the client to this very file: to a copy elsewhere it does not."""
    if projects_root(session.path):
        return os.path.basename(session.path) == f"{session.id}.jsonl"
    root = own_projects()
    places = (os.path.join(root, name, f"{session.id}.jsonl") for name in names_in(root))
    return session.path in map(os.path.realpath, places)


@cache
def _subagents_beside(folder: str) -> dict[str, list[str]]:
    """2.0 keeps them in the project's folder, and only their records say whose they are."""
    found: dict[str, list[str]] = {}
    for name in names_in(folder):
        path = os.path.join(folder, name)
        if name.startswith("agent-") and name.endswith(".jsonl") and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                owner = (parse(file.readline(1 << 24)) or {}).get("sessionId")
                found.setdefault(string(owner), []).append(path)
    return found
