"""What the clients' homes ask of the system: variables, small files, folders and processes."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from cr.errors import FAILURES
from cr.storage.lines import Json, parse
from cr.storage.storage import FileStorage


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


def is_alive(pid: object, start: object = None) -> bool:
    """`start` tells a process from a later one with the same id, where the system says."""
    if type(pid) is not int or not 0 < pid < 1 << 31:
        return False
    if not os.path.exists("/proc/self/stat"):
        import psutil

        return psutil.pid_exists(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return False
    return fields[0] != b"Z" and (start is None or str(start) == fields[19].decode())


@cache
def folder_spelled(wanted: str, spell: Callable[[str], str], start: str = os.sep) -> str | None:
    """Clients spell a folder with dashes. That cannot be decoded, but it can be looked for."""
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
