"""Where pi keeps sessions: <agent folder>/sessions/--<working folder>--/<time>_<id>.jsonl."""

import os
import re
from contextlib import suppress
from functools import cache

from cr.clients.home import Home
from cr.clients.system import folder_spelled, from_environment, names_in, read_json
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
        with suppress(*FAILURES), FileStorage(os.path.join(filed, name)).open() as file:
            header = parse(file.readline(CHUNK)) or {}
            if header.get("type") == "session" and string(header.get("cwd")):
                return string(header["cwd"])
    wanted = os.path.basename(filed)[1:-2]
    return folder_spelled(wanted, _dashed) or os.path.expanduser("~")


def _dashed(folder: str) -> str:
    return re.sub(r"[\\/:]", "-", folder)


class PiHome(Home):
    def roots(self) -> list[str]:
        return [os.path.join(_agent_folder(), "sessions"), *_moved()]

    def holds(self, folder: str) -> bool:
        sessions, name = os.path.split(folder)
        is_filed = name.startswith("--") and os.path.basename(sessions) == "sessions"
        return is_filed or folder in _moved()

    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        return [["pi", "--session", session.path]]

    def place(self, session: Session, opening: Json) -> Json:
        return {"project": string(opening.get("cwd")) or None}
