"""Where rollouts lie: <home>/sessions/YYYY/MM/DD/rollout-<time>-<thread>[_<page>].jsonl.

A revert goes on in a new file of the same thread, here called a page.
"""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cr.clients.system import from_environment, names_in
from cr.errors import FAILURES
from cr.storage.lines import read_lines, string
from cr.storage.storage import FileStorage

ARCHIVED, NAMES = "archived_sessions", "session_index.jsonl"


class Name(NamedTuple):
    thread: str
    page: str  # empty for a thread's first file

    @property
    def rollout(self) -> str:
        """The id by which forks and the history database name this one file."""
        return self.page or self.thread


def name_of(path: str) -> Name | None:
    name = os.path.basename(path)
    found = name.startswith("rollout-") and re.match(r".{28}([\w-]{36})(?:_([\w-]{36}))?\.", name)
    return Name(found[1], found[2] or "") if found else None


@cache
def own_home() -> str:
    return os.path.realpath(from_environment("CODEX_HOME", os.path.join("~", ".codex")))


def roots_of(home: str) -> list[str]:
    return [os.path.join(home, "sessions"), os.path.join(home, ARCHIVED)]


@cache
def home_at(folder: str) -> str | None:
    """The home that keeps rollouts in this very folder."""
    root, *date = folder.rsplit(os.sep, 3)
    if len(date) != 3 or not all(map(str.isdecimal, date)):
        root = folder if os.path.basename(folder) == ARCHIVED else ""
    if root and root in map(os.path.realpath, roots_of(own_home())):  # it may be a link
        return own_home()
    return os.path.dirname(root) if os.path.basename(root) in ("sessions", ARCHIVED) else None


def home_of(path: str) -> str | None:
    """None for a file that the client would not find, such as a copy."""
    is_rollout = name_of(path) and path.endswith((".jsonl", ".jsonl.zst"))
    return home_at(os.path.dirname(path)) if is_rollout else None


def is_archived(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == ARCHIVED


@cache
def rollouts(home: str) -> dict[str, str]:
    """The path of each, by its id. A plain file wins over its compressed self."""
    found: dict[str, str] = {}
    for root in roots_of(home):
        for folder, _, names in os.walk(os.path.realpath(root)):
            found = _named(folder, names) | found if names else found
    return found


def _named(folder: str, names: list[str]) -> dict[str, str]:
    return {
        name.rollout: os.path.join(folder, each)
        for each in sorted(names, reverse=True)
        if each.endswith((".jsonl", ".jsonl.zst")) and (name := name_of(each))
    }


def find_rollout(rollout: str, near: str) -> str | None:
    """For a file outside any home, it is looked for beside that file, then in the user's home."""
    home, folder = home_of(near), os.path.dirname(near)
    beside = None if home else _named(folder, names_in(folder)).get(rollout)
    if not beside and rollout not in rollouts(home or own_home()):
        rollouts.cache_clear()  # it may have been restored since
    return beside or rollouts(home or own_home()).get(rollout)


@cache
def _last_pages(home: str) -> dict[str, str]:
    """By thread. The ids of pages begin with their time."""
    return dict(sorted(n for path in rollouts(home).values() if (n := name_of(path)) and n.page))


def is_superseded(path: str) -> bool:
    """Whether its thread was reverted, and goes on in a later page."""
    home, name = home_of(path), name_of(path)
    return bool(home and name and name.page < _last_pages(home).get(name.thread, ""))


@cache
def titles(home: str) -> dict[str, str]:
    """The names that the user gave to threads. The last one counts."""
    with suppress(*FAILURES), FileStorage(os.path.join(home, NAMES)).open() as file:
        entries = [data for _, _, data in read_lines(file) if data]
        return {string(entry.get("id")): string(entry.get("thread_name")) for entry in entries}
    return {}
