"""A client's list of all prompts ever typed, which outlives the sessions that they were for."""

import os
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from cr.storage.lines import MAX_LINE, Json, parse, read_lines
from cr.storage.salvage import salvage
from cr.storage.storage import FileStorage

GONE = "The transcript of this session was deleted, and the replies with it."
_YEAR_3000 = 32_503_680_000
_BARE_COMMAND = r"\s*(/[\w:-]*|exit|quit)?\s*"


class Prompt(NamedTuple):
    session: str
    time: float
    text: str
    entry: Json


class Trail:
    """Where one session's prompts are in the history."""

    def __init__(self, folder: str = "") -> None:
        self.offsets: list[int] = []
        self.folder = folder  # where it ran, if the history says
        self.changed = 0.0
        self.size = 0
        self.has_words = False  # opening a client to type /resume leaves an id, but no session


class History(NamedTuple):
    path: str
    session_key: str
    text_key: str
    time_key: str
    ticks: int  # of its clock, in a second
    folder_key: str = ""

    def trails(self, present: Container[str]) -> dict[str, Trail]:
        """By id, for the sessions that are not among those present."""
        found: dict[str, Trail] = {}
        if not os.path.isfile(self.path):
            return found
        offset = 0
        with FileStorage(self.path).open() as file:
            for _, line, data in read_lines(file):
                for prompt in self._prompts_in(line, data, present):
                    if not (trail := found.get(prompt.session)):
                        folder = prompt.entry.get(self.folder_key)
                        trail = found[prompt.session] = Trail(folder if type(folder) is str else "")
                    trail.offsets.append(offset)
                    trail.size += len(line)
                    trail.changed = max(trail.changed, prompt.time)
                    trail.has_words = trail.has_words or not re.fullmatch(
                        _BARE_COMMAND, prompt.text
                    )
                offset += len(line)
        return found

    def prompts(self, session: str, trail: Trail) -> Iterator[Prompt]:
        if not trail.offsets:
            return
        with FileStorage(self.path).open() as file:
            for offset in dict.fromkeys(trail.offsets):
                file.seek(offset)
                found = self._prompts_in(file.readline(MAX_LINE), None, ())
                yield from (prompt for prompt in found if prompt.session == session)

    def _prompts_in(self, line: bytes, data: Json | None, skip: Container[str]) -> Iterator[Prompt]:
        data = data or parse(line)
        for entry in [data] if data else self._salvaged(line):
            session, text = entry.get(self.session_key), entry.get(self.text_key)
            if type(session) is str and session and session not in skip and type(text) is str:
                time = entry.get(self.time_key)
                is_time = isinstance(time, (int, float)) and 0 < time < _YEAR_3000 * self.ticks
                yield Prompt(session, time / self.ticks if time and is_time else 0, text, entry)

    def _salvaged(self, line: bytes) -> list[Json]:
        runs = salvage([line], bytes, lambda data: self.session_key in data)
        return [piece.data for _, _, pieces in runs for piece in pieces if piece.data]
