"""What each client says about the place where it keeps sessions."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from cr.clients.session import ARCHIVE, Session, id_in, kind_of
from cr.lines import Json, parse


class Home(ABC):
    name: str

    @abstractmethod
    def roots(self) -> list[str]:
        """The folders to search when none is given."""

    @abstractmethod
    def holds(self, folder: str) -> bool:
        """Whether the client keeps its sessions in this very folder."""

    @abstractmethod
    def running(self, session: Session) -> int | None:
        """The process that has the session open."""

    @abstractmethod
    def resume(self, session: Session, first: Json) -> list[list[str]]:
        """The commands that resume it. `first` is its first record."""

    @abstractmethod
    def place(self, session: Session, first: Json) -> Json:
        """Report fields on where it belongs."""

    def lock(self, session: Session) -> AbstractContextManager[None]:
        return nullcontext()

    def clear_leftovers(self, session: Session) -> None:
        from cr.files import clear_draft

        clear_draft(session.path)

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        """Its archives and the like. Without `has_changed`, no file is opened to find them."""
        folder, name = os.path.split(session.path)
        yield from (os.path.join(folder, other) for other in archives_in(folder).get(session.id, ())
                    if other != name)  # fmt: skip


@cache
def archives_in(folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        if kind_of(name) == ARCHIVE:
            found.setdefault(id_in(name), []).append(name)
    return found


def from_environment(name: str, default: str = "") -> str:
    return os.path.expanduser(os.environ.get(name) or default)


def read_json(path: str) -> Json:
    """Empty if the file is absent or half written, as locks and registries often are."""
    try:
        with open(path, "rb") as file:
            return parse(file.read()) or {}
    except OSError:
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
