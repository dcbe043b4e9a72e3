"""Which messages a rewind left behind, and where a second session starts, from one reading.

A person can only rewind to a prompt, so the tree of prompts is enough. Each record belongs to the
turn of the nearest prompt above it. A turn is abandoned unless the last prompt descends from it:

    1 - 2 - 5 - 6        6 is the last prompt
        |
        3 - 4            abandoned

Where a link is missing, the turn before counts as the parent: lost history was not abandoned.
"""

from collections.abc import Iterable

from cr.model.message import Message
from cr.model.reader import Reader, Role
from cr.storage.lines import Json

# Records of one turn, each below the one before: the first's parent, whether it is a prompt, and
# its session; then the ids of all, and their lines. One that is no message has line 0.
type Run = tuple[str | None, bool, str, list[str], list[int]]

_USER = Role.USER  # quicker to look up, once for each record


class Runs:
    """Notes what `Turns` needs of each record, as plain data."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.found: list[Run] = []
        self._names: list[str] = []
        self._lines: list[int] = []
        self._last = object()

    def add(self, data: Json, message: Message | None) -> None:
        name, parent = self.reader.link(data)
        if type(name) is not str:
            return
        is_prompt = message is not None and message.role is _USER and not message.remark
        if is_prompt or parent != self._last:
            envelope = self.reader.envelope(data)
            session = envelope.session if envelope and not envelope.is_subagent else ""
            parent = parent if type(parent) is str else None
            self._names, self._lines = [], []
            self.found.append((parent, is_prompt, session, self._names, self._lines))
        self._names.append(name)
        self._lines.append(0 if message is None else message.line)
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

    def add(self, runs: Iterable[Run], lines_before: int) -> None:
        known = self._turn_of.keys()
        for run in runs:
            _, _, _, names, lines = run
            if known.isdisjoint(names) and len(set(names)) == len(names):
                self._add(run, lines_before)
                continue
            for at, name in enumerate(names):  # of the records with one id, only the first counts
                if name not in known:
                    start = (names[at - 1], False, "") if at else run[:3]
                    self._add((*start, [name], [lines[at]]), lines_before)

    def _add(self, run: Run, lines_before: int) -> None:
        parent, is_prompt, session, names, lines = run
        turn = self._turn_of.get(parent)
        if session and (turn is None or is_prompt):
            if turn is None and self._session not in ("", session):
                self._next_session = session
            self._session = session
        if turn is None:
            turn = self._last
        if lines := [lines_before + line for line in lines if line]:
            first = lines[0]
            if is_prompt and first not in self._above:
                self._above[first], turn, self._last = turn, first, first
            self._turn_at.update(dict.fromkeys(lines, turn))
            if self._next_session:
                self.session_at[first], self._next_session = self._next_session, ""
        self._turn_of.update(dict.fromkeys(names, turn))

    def abandoned_lines(self) -> set[int]:
        turns, turn = set(self._above), self._last
        while turn:
            turns.remove(turn)
            turn = self._above[turn]
        return {line for line, turn in self._turn_at.items() if turn in turns} if turns else set()
