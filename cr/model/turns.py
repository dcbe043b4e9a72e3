"""Which messages a rewind left behind, and where a second session starts, from one reading.

A person can only rewind to a prompt, so the tree of prompts is enough. Each record belongs to the
turn of the nearest prompt above it. A turn is abandoned unless the last prompt descends from it:

    1 - 2 - 5 - 6        6 is the last prompt
        |
        3 - 4            abandoned

Where a link is missing, the turn before counts as the parent: lost history was not abandoned.
"""

from __future__ import annotations

from collections.abc import Iterable

from cr.model.message import Message
from cr.model.reader import Reader, Role
from cr.storage.lines import Json

# A record's id and parent, its line if it is a message, whether it is a prompt, and its session.
Link = tuple[str, str | None, int, bool, str]

_USER = Role.USER  # quicker to look up, once for each record


class Links:
    """Notes what `Turns` needs of each record, as plain data."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.found: list[Link] = []
        self._last = ""

    def add(self, data: Json, message: Message | None) -> None:
        name, parent = self.reader.link(data)
        if type(name) is not str:
            return
        line = message.line if message else 0
        is_prompt = message is not None and message.role is _USER and not message.remark
        session = ""
        if (is_prompt or parent != self._last) and (envelope := self.reader.envelope(data)):
            session = "" if envelope.is_subagent else envelope.session
        self.found.append((name, parent if type(parent) is str else None, line, is_prompt, session))
        self._last = name


class Turns:
    """A turn is known by the line of its prompt; 0 is what comes before any."""

    def __init__(self) -> None:
        self.session_at: dict[int, str] = {}  # the lines at which another session starts
        self._turn_of: dict[str | None, int] = {}  # by a record's id
        self._turn_at: dict[int, int] = {}  # by a message's line
        self._above: dict[int, int] = {}
        self._last = 0
        self._session = ""
        self._next_session = ""  # until its first message

    def add(self, links: Iterable[Link], lines_before: int) -> None:
        turn_of, turn_at = self._turn_of, self._turn_at
        for name, parent, line, is_prompt, session in links:
            if name in turn_of:
                continue
            turn = turn_of.get(parent)
            if session and (turn is None or is_prompt):
                if turn is None and self._session not in ("", session):
                    self._next_session = session
                self._session = session
            if turn is None:
                turn = self._last
            if line:
                line += lines_before
                if is_prompt and line not in self._above:
                    self._above[line], turn, self._last = turn, line, line
                turn_at[line] = turn
                if self._next_session:
                    self.session_at[line], self._next_session = self._next_session, ""
            turn_of[name] = turn

    def abandoned_lines(self) -> set[int]:
        turns, turn = set(self._above), self._last
        while turn:
            turns.remove(turn)
            turn = self._above[turn]
        return {line for line, turn in self._turn_at.items() if turn in turns} if turns else set()
