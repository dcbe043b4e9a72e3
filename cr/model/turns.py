"""Which messages a rewind left behind, and where a second session starts, from one reading.

A person can only rewind to a prompt, so the tree of prompts is enough. Each record belongs to the
turn of the nearest prompt above it. A turn is abandoned unless the last prompt descends from it:

    1 - 2 - 5 - 6        6 is the last prompt
        |
        3 - 4            abandoned

Where a link is missing, the turn before counts as the parent: lost history was not abandoned.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cr.model.message import Message
from cr.model.reader import Reader, Role
from cr.storage.lines import Json

ABANDONED = "abandoned branch"


class Turns:
    """A turn is known by the line of its prompt; 0 is what comes before any."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._turn_of: dict[str, int] = {}  # by a record's id
        self._turn_at: dict[int, int] = {}  # by a message's line
        self._above: dict[int, int] = {}
        self._last = 0
        self._session = ""
        self._next_session = ""  # until its first message
        self._session_at: dict[int, str] = {}

    def add(self, data: Json, message: Message | None) -> None:
        name, parent = self.reader.link(data)
        if type(name) is not str or name in self._turn_of:
            return
        turn = self._turn_of.get(parent) if type(parent) is str else None
        is_prompt = message is not None and message.role is Role.USER and not message.remark
        if (turn is None or is_prompt) and (envelope := self.reader.envelope(data)):
            session = envelope.session
            if session and not envelope.is_subagent:
                if turn is None and self._session not in ("", session):
                    self._next_session = session
                self._session = session
        turn = self._last if turn is None else turn
        if message:
            line = message.line
            if is_prompt and line not in self._above:
                self._above[line], turn, self._last = turn, line, line
            self._turn_at[line] = turn
            if self._next_session:
                self._session_at[line], self._next_session = self._next_session, ""
        self._turn_of[name] = turn

    def marked(self, messages: Iterable[Message]) -> Iterator[Message]:
        abandoned, turn = set(self._above), self._last
        while turn:
            abandoned.remove(turn)
            turn = self._above[turn]
        if not (abandoned or self._session_at):
            return iter(messages)
        return (self._mark(message, abandoned) for message in messages)

    def _mark(self, message: Message, abandoned: set[int]) -> Message:
        if self._turn_at.get(message.line) in abandoned:
            message.remark = ", ".join(filter(None, (message.remark, ABANDONED)))
        message.starts_session = self._session_at.pop(message.line, "")
        return message
