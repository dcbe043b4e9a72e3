"""What the clients' homes ask of the system: variables, small files, folders and processes."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from cr.errors import FAILURES
from cr.storage.lines import Json, parse
from cr.storage.storage import FileStorage

_SLACK = 2  # seconds by which the clocks of files and processes may differ


def from_environment(name: str, default: str = "") -> str:
    return os.path.expanduser(os.environ.get(name) or default)


def read_json(path: str) -> Json:
    """Empty if the file is absent or half written, as locks and registries often are."""
    with suppress(*FAILURES), FileStorage(path).open() as file:
        return parse(file.read()) or {}
    return {}


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def files_below(path: str, on_error: Callable[[OSError], None] | None = None) -> list[str]:
    """A folder's files, or the path itself. No link is followed: it could lead to credentials."""
    if os.path.islink(path) or not os.path.isdir(path):
        return [path]
    walk = os.walk(path, onerror=on_error)
    return [os.path.join(parent, name) for parent, _, names in walk for name in names]


def is_alive(pid: object, start: object = None, sign: str = "") -> bool:
    """A later process may have the same id.

    Linux tells them apart by `start`. Elsewhere, it is younger than the file `sign` that names it.
    """
    if type(pid) is not int or not 0 < pid < 1 << 31:
        return False
    if sys.platform != "linux":
        import psutil

        try:
            return not sign or psutil.Process(pid).create_time() < os.path.getmtime(sign) + _SLACK
        except psutil.Error, OSError:
            return psutil.pid_exists(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return False
    return fields[0] != b"Z" and (start is None or str(start) == fields[19].decode())


class Process:
    def __init__(
        self, pid: int, words: list[str], variables: dict[str, str], started: float
    ) -> None:
        self.pid, self.words, self.variables, self.started = pid, words, variables, started

    def folder(self, variable: str, *default: str) -> str:
        """The folder that it takes from a variable, or else below its home."""
        home = self.variables.get("HOME") or self.variables.get("USERPROFILE") or ""
        named = self.variables.get(variable) or os.path.join(home, *default)
        return os.path.realpath(home + named[1:] if named.startswith("~") else named)

    def may_hold(self, path: str, id: str) -> bool:
        """It has written to the file or was told to open it, or the file is the one to continue."""
        folder, changed = os.path.dirname(path), os.path.getmtime(path)
        if changed > self.started or any(id in word for word in self.words):
            return True
        names = (n for n in names_in(folder) if n.endswith(".jsonl") and not n.startswith("agent-"))
        others = (os.path.join(folder, name) for name in names)
        return all(os.path.getmtime(other) <= changed for other in others if os.path.isfile(other))


@cache
def at_work_in(folder: str, program: str, package: str) -> list[Process]:
    """The runs of a program in a working folder. Of other processes, only that folder is read."""
    if not os.path.isdir(folder):
        return []
    import psutil

    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.path.samefile(process.cwd(), folder) and _runs(
                process.cmdline(), program, package
            ):
                found.append(
                    Process(pid, process.cmdline(), process.environ(), process.create_time())
                )
    return found


def _runs(words: list[str], program: str, package: str) -> bool:
    """By its own name, or as a script of node's."""
    names = [os.path.basename(word).strip().removesuffix(".exe") for word in words[:2]]
    if names[:1] in (["node"], ["bun"]):
        return names[-1] == program or package in words[len(names) - 1]
    return names[:1] == [program]


@cache
def folder_spelled(wanted: str, spell: Callable[[str], str], start: str = "") -> str | None:
    """Clients spell a folder with dashes. That cannot be decoded, but it can be looked for."""
    start = start or (f"{wanted[:1]}:{os.sep}" if sys.platform == "win32" else os.sep)
    for name in names_in(start):
        path = os.path.join(start, name)
        spelled = spell(path)
        if spelled == wanted and os.path.isdir(path):
            return path
        # Of a very long name only the start is spelled out.
        is_above = wanted.startswith(f"{spelled}-"[:200]) and not os.path.islink(path)
        if is_above and (found := folder_spelled(wanted, spell, path)):
            return found
    return None
