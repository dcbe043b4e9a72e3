"""Where pi keeps sessions: <agent folder>/sessions/--<working folder>--/<time>_<id>.jsonl."""

import os
import re
import sys
from contextlib import suppress
from functools import cache

from cr.clients.home import Home
from cr.clients.system import at_work_in, folder_spelled, from_environment, names_in, read_json
from cr.errors import FAILURES
from cr.storage.lines import CHUNK, Json, parse, string
from cr.storage.session import Session
from cr.storage.storage import FileStorage


@cache
def _agent_folder() -> str:
    return from_environment("PI_CODING_AGENT_DIR", os.path.join("~", ".pi", "agent"))


@cache
def _moved() -> list[str]:
    """The folders that pi is told to keep all sessions in."""
    setting = read_json(os.path.join(_agent_folder(), "settings.json")).get("sessionDir")
    named = from_environment("PI_CODING_AGENT_SESSION_DIR"), os.path.expanduser(string(setting))
    return [os.path.realpath(folder) for folder in named if folder]


def folder_of(path: str) -> str:
    """The working folder of a session that has lost its header, in which its tools will run."""
    filed = os.path.dirname(path)
    for name in names_in(filed) if os.path.basename(filed).startswith("--") else ():
        if project := string(_header(os.path.join(filed, name)).get("cwd")):
            return project
    wanted = os.path.basename(filed)[2 if sys.platform == "win32" else 1 : -2]
    return folder_spelled(wanted, _dashed) or os.path.expanduser("~")


def _header(path: str) -> Json:
    with suppress(*FAILURES), FileStorage(path).open() as file:
        first = parse(file.readline(CHUNK)) or {}
        return first if first.get("type") == "session" else {}
    return {}


def _dashed(folder: str) -> str:
    return re.sub(r"[\\/:]", "-", folder)


class PiHome(Home):
    def roots(self) -> list[str]:
        return [os.path.join(_agent_folder(), "sessions"), *_moved()]

    def holds(self, folder: str) -> bool:
        sessions, name = os.path.split(folder)
        is_filed = name.startswith("--") and os.path.basename(sessions) == "sessions"
        return is_filed or folder in _moved()

    def suspect(self, session: Session) -> int | None:
        """pi takes no lock."""
        folder = os.path.dirname(session.path)
        project = string(_header(session.path).get("cwd")) or folder_of(session.path)
        for process in at_work_in(project, "pi", "pi-coding-agent"):
            agent = process.folder("PI_CODING_AGENT_DIR", ".pi", "agent")
            is_ours = os.path.dirname(folder) == os.path.join(agent, "sessions") or (
                folder in _moved() and agent == os.path.realpath(_agent_folder())
            )
            if is_ours and process.may_hold(session.path, session.id):
                return process.pid
        return None

    def destination(self, session: Session, project: str | None) -> str:
        folder, name = os.path.split(session.path)
        if not project or folder in _moved():
            return session.path
        root = os.path.dirname(folder) if self.holds(folder) else os.path.realpath(self.roots()[0])
        return os.path.join(root, f"--{_dashed(project).removeprefix('-')}--", name)

    def refiled(self, opening: Json, project: str) -> Json | None:
        """Tools run in the header's folder."""
        is_stale = opening.get("type") == "session" and opening.get("cwd") != project
        return opening | {"cwd": project} if is_stale else None

    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        return [["pi", "--session", session.path]]

    def place(self, session: Session, opening: Json) -> Json:
        return {"project": string(opening.get("cwd")) or None}
