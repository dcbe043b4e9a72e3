"""Where Claude Code keeps sessions: <config>/projects/<slug of the working folder>/<id>.jsonl."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache

from cr.blocks import string
from cr.clients.home import Home, from_environment, is_alive, names_in, read_json
from cr.clients.session import Session, is_uuid
from cr.lines import Json, parse

MAX_SLUG = 200
_DASHES = bytes(byte if bytes([byte]).isalnum() else ord("-") for byte in range(256))


@cache
def config() -> str:
    return os.path.realpath(from_environment("CLAUDE_CONFIG_DIR", os.path.join("~", ".claude")))


@cache
def own_projects() -> str:
    return os.path.realpath(os.path.join(config(), "projects"))


def projects_root(path: str) -> str | None:
    """The projects folder that holds this transcript, if one does."""
    root = os.path.dirname(os.path.dirname(path))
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


@cache
def folder_with_slug(wanted: str, start: str = os.sep) -> str | None:
    """A slug cannot be decoded, but the folder that gives it can be looked for."""
    for name in names_in(start):
        path = os.path.join(start, name)
        plain = _plain(path)
        if plain[:MAX_SLUG] == wanted[:MAX_SLUG] and slug(path) == wanted and os.path.isdir(path):
            return path
        is_above = wanted.startswith(f"{plain}-"[:MAX_SLUG]) and not os.path.islink(path)
        if is_above and (found := folder_with_slug(wanted, path)):
            return found
    return None


def project_of(path: str, cwd: str) -> str:
    """The working folder that a session is filed under. `cwd` is where it began."""
    filed = os.path.basename(os.path.dirname(path))
    if not projects_root(path) or (cwd and filed in (slug(cwd), _plain(cwd))):
        return cwd
    return folder_with_slug(filed) or cwd


class ClaudeHome(Home):
    name = "claude"

    def roots(self) -> list[str]:
        return [own_projects()]

    def holds(self, folder: str) -> bool:
        return bool(projects_root(os.path.join(folder, "name")))

    def running(self, session: Session) -> int | None:
        root = projects_root(session.path) or own_projects()
        registry = os.path.join(config() if root == own_projects() else root + "/..", "sessions")
        for name in names_in(registry):
            entry = read_json(os.path.join(registry, name)) if name.endswith(".json") else {}
            pid = entry.get("pid")
            if entry.get("sessionId") == session.id and is_alive(pid, entry.get("procStart")):
                return pid if _is_filed(session) else None
        return None

    def resume(self, session: Session, first: Json) -> list[list[str]]:
        project = project_of(session.path, string(first.get("cwd")))
        is_there = project.isprintable() and os.path.isabs(project) and os.path.isdir(project)
        is_filed = is_uuid(session.id) and _is_filed(session)
        resume = ["claude", "--resume", session.id if is_filed else session.path]
        return [["cd", project], resume] if is_there else [resume]

    def place(self, session: Session, first: Json) -> Json:
        return {"project": project_of(session.path, string(first.get("cwd"))) or None}

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        yield from super().side_files(session, has_changed)
        folder = os.path.dirname(session.path)
        if is_uuid(session.id) or projects_root(session.path):
            for parent, _, names in os.walk(session.path.removesuffix(".jsonl")):
                yield from (os.path.join(parent, name) for name in names)
        if has_changed:
            yield from _subagents_beside(folder).get(session.id, ())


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
            with open(path, "rb") as file:
                owner = (parse(file.readline(1 << 24)) or {}).get("sessionId")
            found.setdefault(string(owner), []).append(path)
    return found


HOME = ClaudeHome()
