"""Codex's home: its rollouts, their names and their relatives."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache
from time import time
from typing import TYPE_CHECKING

from cr.clients.codex import lineage, locks, places
from cr.clients.codex.items import payload_of
from cr.clients.codex.places import home_of, name_of, own_home
from cr.clients.home import Home
from cr.errors import FAILURES
from cr.model.times import seconds, timestamp
from cr.storage.joined import MISSING, Stretch
from cr.storage.lines import File, Json, encode_line, mapping, string
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session
from cr.storage.step import Step
from cr.storage.storage import FileStorage

if TYPE_CHECKING:
    from cr.clients.codex.steps import Steps

_SHARED = ("history.jsonl", places.NAMES, "memories")
_SOURCE_WITHIN = 4096  # bytes of the header; the long instructions come later


class CodexHome(Home):
    def roots(self) -> list[str]:
        return places.roots_of(own_home())

    def holds(self, folder: str) -> bool:
        return bool(places.home_at(folder))

    def kind_of(self, path: str) -> str | None:
        if not home_of(path):
            return super().kind_of(path)
        is_stale = path.endswith(".zst") and os.path.exists(path.removesuffix(".zst"))
        if is_stale or places.is_superseded(path):
            return ARCHIVE
        return SUBAGENT if _is_subagent(path) else SESSION

    def id_in(self, name: str) -> str:
        return parts.thread if (parts := name_of(name)) else super().id_in(name)

    def file_name(self, id: str, opening: Json) -> str:
        began = timestamp(seconds(string(opening.get("timestamp"))) or 0)
        return f"rollout-{began[:19].replace(':', '-')}-{id}.jsonl"

    def title(self, session: Session) -> str:
        return places.titles(home_of(session.path) or own_home()).get(session.id, "")

    def place(self, session: Session, opening: Json) -> Json:
        return {"project": string(payload_of(opening).get("cwd")) or None}

    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        project, home = string(payload_of(opening).get("cwd")), home_of(session.path)
        is_there = project.isprintable() and os.path.isabs(project) and os.path.isdir(project)
        commands = [["cd", project]] if is_there else []
        codex = ["env", f"CODEX_HOME={home}", "codex"] if home and home != own_home() else ["codex"]
        if places.is_archived(session.path):
            commands.append([*codex, "unarchive", session.id])
        return [*commands, [*codex, "resume", session.id]]

    def running(self, session: Session) -> int | None:
        return locks.holder(session.path)

    def lock(self, session: Session) -> AbstractContextManager[None]:
        return _steps(session).ready()

    def steps_for(self, session: Session, new: File) -> list[Step]:
        return _steps(session).after(new) if home_of(session.path) else []

    def take(self, session: Session, step: Step) -> None:
        _steps(session).take(step)

    def is_elsewhere(self, path: str) -> bool:
        name = name_of(path)
        return bool(name and places.find_rollout(name.rollout, path) not in (None, "", path))

    def shared_files(self, path: str) -> list[str]:
        home = home_of(path)
        return [os.path.join(home, name) for name in _SHARED] if home else []

    def listing(self, session: Session) -> Json:
        return {"name": name} if home_of(session.path) and (name := self.title(session)) else {}

    def relist(self, session: Session, listing: Json) -> None:
        places.titles.cache_clear()  # the restore may have brought the names back too
        if (home := home_of(session.path)) and listing.get("name") and not self.title(session):
            entry = {"id": session.id, "thread_name": listing["name"]}
            with open(os.path.join(home, places.NAMES), "a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                is_open = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * is_open + encode_line(entry | {"updated_at": timestamp(time())}))
            places.titles.cache_clear()

    def destination(self, session: Session, project: str | None) -> str:
        return session.path  # rollouts are filed by their date

    def refiled(self, opening: Json, project: str) -> Json | None:
        """The picker goes by the header, and a resume by the last record of the settings."""
        payload = payload_of(opening)
        if opening.get("type") == "session_meta":
            moved = _under(payload, project)
        else:
            settings = _under(mapping(payload.get("thread_settings")), project)
            moved = settings and payload | {"thread_settings": settings}
        return opening | {"payload": moved} if moved else None

    def refiling_steps(self, session: Session, project: str) -> list[Step]:
        return _steps(session).refiling(project)

    def inherited(self, session: Session, opening: Json, stack: ExitStack) -> list[Stretch]:
        found, oldest = [], opening
        for path, base in lineage.ancestors(session.path, opening):
            file = stack.enter_context(lineage.opened(path))
            found.append(Stretch(file, lineage.cut_in(file, base.ordinal, base.offset)))
            oldest = lineage.header_in(file)
        return ([MISSING] if lineage.base_of(oldest) else []) + found[::-1]

    def subagents(self, session: Session) -> list[str]:
        home = home_of(session.path)
        return _below(_subagents(home), session.id) if home else []

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        yield from super().side_files(session, has_changed)
        if has_changed and home_of(session.path):
            yield from self.subagents(session)
            with suppress(*FAILURES):
                for path, _ in lineage.ancestors(session.path, lineage.header_at(session.path)):
                    yield path


def _under(settings: Json, project: str) -> Json | None:
    old, key = settings.get("cwd", project), "runtime_workspace_roots"
    if old == project:
        return None
    if type(roots := settings.get(key)) is list:
        settings = settings | {key: [project if root == old else root for root in roots]}
    return settings | {"cwd": project}


@cache
def _subagents(home: str) -> dict[str, list[str]]:
    """Their rollouts, by the thread that started them."""
    found: dict[str, list[str]] = {}
    for path in filter(_is_subagent, places.rollouts(home).values()):
        with suppress(*FAILURES):
            header = payload_of(lineage.header_at(path))
            spawn = mapping(mapping(header.get("source")).get("subagent")).get("thread_spawn")
            parent = header.get("parent_thread_id") or mapping(spawn).get("parent_thread_id")
            found.setdefault(string(parent), []).append(path)
    return found


def _below(subagents: dict[str, list[str]], thread: str) -> list[str]:
    """A subagent may start others."""
    paths = list(subagents.get(thread, ()))
    for path in paths:
        name = name_of(path)
        paths += set(subagents.get(name.thread, ()) if name else ()).difference(paths)
    return paths


def _is_subagent(path: str) -> bool:
    if path.endswith(".zst"):
        return "subagent" in str(payload_of(lineage.header_at(path)).get("source"))
    with suppress(*FAILURES), FileStorage(path).open() as file:
        start = os.read(file.fileno(), _SOURCE_WITHIN).partition(b"\n")[0]
        return b'"subagent"' in start and bool(re.search(rb'"source": *\{ *"subagent"', start))
    return False


def _steps(session: Session) -> Steps:
    """Only a write needs SQLite and TOML."""
    from cr.clients.codex.steps import Steps

    return Steps(session.path)
