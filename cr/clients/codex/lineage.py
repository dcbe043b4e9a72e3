"""A fork holds only its new turns. Its header names the rollout that it continues, and a cut:

    parent   0 1 2 3 | 4 5         the cut is an ordinal, 4, and the byte offset of that line
    fork             4 5 6         a resume sends 0 1 2 3 of the parent, then the fork

An edit to the parent moves the offset. It never changes an ordinal, so the cut can be found again.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from cr.clients.codex.items import payload_of
from cr.clients.codex.places import find_rollout, home_of, name_of, rollouts
from cr.errors import FAILURES, Trouble
from cr.storage.joined import unpacked
from cr.storage.lines import MAX_LINE, File, Json, mapping, parse, read_lines, search_back, string
from cr.storage.storage import FileStorage


class Base(NamedTuple):
    rollout: str
    ordinal: int
    offset: int


def base_of(header: Json) -> Base | None:
    base = mapping(payload_of(header).get("history_base"))
    ordinal, offset = base.get("end_ordinal_exclusive"), base.get("end_byte_offset")
    if type(ordinal) is not int or type(offset) is not int:
        return None
    return Base(string(base.get("thread_id")), ordinal, offset)


@contextmanager
def opened(path: str) -> Iterator[File]:
    with FileStorage(path).open() as stored, unpacked(stored) as file:
        yield file


def header_in(file: File) -> Json:
    file.seek(0)
    data = parse(file.readline(MAX_LINE)) or {}
    return data if data.get("type") == "session_meta" else {}


def header_at(path: str) -> Json:
    with suppress(*FAILURES), FileStorage(path).open() as stored, unpacked(stored, 1) as file:
        return header_in(file)
    return {}


def ancestors(path: str, header: Json) -> Iterator[tuple[str, Base]]:
    """The parent, its parent and so on, as far as they are there."""
    seen = {path}
    while (base := base_of(header)) and (parent := find_rollout(base.rollout, path)):
        if parent in seen:
            raise Trouble(f"its forks continue each other in a circle, through {parent}")
        seen.add(parent)
        yield parent, base
        path, header = parent, header_at(parent)


def forks_of(path: str) -> list[str]:
    home, name = home_of(path), name_of(path)
    return _forks(home).get(name.rollout, []) if home and name else []


@cache
def _forks(home: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in rollouts(home).values():
        if base := base_of(header_at(path)):
            found.setdefault(base.rollout, []).append(path)
    return found


def descendants(path: str) -> list[str]:
    found = [path]
    for each in found:
        found += [fork for fork in forks_of(each) if fork not in found]
    return found[1:]


def ordinal_in(data: Json | None) -> int | None:
    ordinal = data.get("ordinal") if data else None
    return ordinal if type(ordinal) is int else None


def last_ordinal(file: File, end: int | None = None) -> int:
    """Of the lines before `end`; 0 if none has one."""
    lines = search_back(file, b'"ordinal"', file.seek(0, os.SEEK_END) if end is None else end)
    return next((n for _, data in lines if (n := ordinal_in(data)) is not None), 0)


def is_cut(file: File, offset: int, ordinal: int, slack: int = 0) -> bool:
    """Whether the lines before `offset` are those before `ordinal`, give or take `slack`."""
    if not 0 < offset <= file.seek(0, os.SEEK_END):
        return False
    file.seek(offset - 1)
    end, following = file.read(1), file.readline(MAX_LINE)
    if end != b"\n" and following:
        return False
    before, after = last_ordinal(file, offset), ordinal_in(parse(following))
    # A resume may use the last ordinal again, and so the same one can stand on both sides.
    is_repeat = before == after == ordinal - 1
    return before < ordinal + slack and (is_repeat or after is None or after >= ordinal)


def cut_in(file: File, ordinal: int, recorded: int) -> int:
    """The offset at which `ordinal` begins. It is the `recorded` one unless lines have moved."""
    if is_cut(file, recorded, ordinal):
        return recorded
    return offsets_in(file, [ordinal])[ordinal]


def offsets_in(file: File, ordinals: list[int]) -> dict[int, int]:
    """For each, the offset of the first line that has it or a higher one; else the file's end."""
    wanted, found, offset = sorted(set(ordinals), reverse=True), {}, file.seek(0)
    for _, line, data in read_lines(file):
        ordinal = ordinal_in(data)
        while wanted and ordinal is not None and ordinal >= wanted[-1]:
            found[wanted.pop()] = offset
        if not wanted:
            break
        offset += len(line)
    return found | dict.fromkeys(wanted, offset)
