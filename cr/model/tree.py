"""The shape of a transcript: its line of history, abandoned branches, and separate sessions."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from itertools import filterfalse, pairwise

from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    PROGRESS,
    REFERS,
    SIDECHAIN,
    SUMMARY,
    UNSENT,
    Record,
)
from cr.model.replay import Replay, id_above

_NO_WORK = SIDECHAIN | SUMMARY | UNSENT


class Branch:
    def __init__(
        self, tip: Record, top: Record, fork: Record | None, messages: list[Record], length: int
    ) -> None:
        self.tip = tip
        self.top = top  # the first record that no later branch shares
        self.fork = fork  # where it leaves the line that is resumed
        self.messages = messages  # those that no later branch shares, oldest first
        self.length = length  # in messages, from the fork


class Tree:
    """The links as they are written, across compactions."""

    def __init__(self, records: list[Record], guess: bool = True) -> None:
        """With `guess`, a compaction that names no record follows the one before it."""
        self.nodes = {r.id: r for r in records if r.id and r.kind.is_linked}
        roots = [r for r in records if r.kind is BOUNDARY and r.parent is None]
        self.before = {root: self.nodes.get(root.group or "") for root in roots}
        previous = None
        for record in records if guess and None in self.before.values() else ():
            if record in self.before:
                self.before[record] = self.before[record] or previous
            if record.kind.is_node and not record.flags & SIDECHAIN:
                previous = record

    def climb(self, record: Record | None, seen: set[Record]) -> Iterator[Record]:
        """A record and its ancestors, up to one in `seen`, to which they are added."""
        while record is not None and record not in seen:
            seen.add(record)
            yield record
            record = self.above(record)

    def above(self, record: Record) -> Record | None:
        return self.nodes.get(record.parent) if record.parent else self.before.get(record)

    def history(self, replay: Replay) -> set[Record]:
        """What is replayed and all that led to it, with the calls and results beside the chain."""
        line: set[Record] = set()
        deque(self.climb(replay.leaf, line), 0)
        if len(line) < len(self.nodes):  # as `beside`, without indexing every reply first
            replies, others = _replies_in(line), [r for r in self.nodes.values() if r not in line]
            line.update([record for record in others if self._reply(record) in replies])
        line.update(replay.order)
        return line

    def beside(self, line: set[Record]) -> set[Record]:
        """The parallel calls and results that belong to the replies in `line`."""
        return {r for reply in _replies_in(line) for r in self._turns[reply] if r not in line}

    @cached_property
    def _turns(self) -> dict[str | None, list[Record]]:
        turns = defaultdict(list)
        for record in self.nodes.values():
            turns[self._reply(record)].append(record)
        return turns

    def _reply(self, record: Record) -> str | None:
        """The id of the reply that it is a part or a result of."""
        reply = self._message_above(record) if record.results else record
        return reply.group if reply and reply.kind is ASSISTANT else None

    def _message_above(self, record: Record) -> Record | None:
        up = self.above(record)
        if up and up.kind is PROGRESS:
            return next((r for r in self.climb(up, set()) if r.kind is not PROGRESS), None)
        return up

    def compactions_over(self, line: set[Record], tip: Record) -> set[Record]:
        """Boundaries and summaries that a line passes by, as it does below a preserved tail."""
        passed = {b for b, last in self.before.items() if last in line and b.rank < tip.rank}
        passed = {b for b in passed - line if b.flags & REFERS and self._resumes_after(b, line)}
        summaries = (r for r in self.nodes.values() if r.flags & SUMMARY) if passed else ()
        return passed | {r for r in summaries if self.above(r) in passed}

    def _resumes_after(self, boundary: Record, line: set[Record]) -> bool:
        last = self.before[boundary]
        return any(r.rank > boundary.rank and self.above(r) is last for r in line)


def _replies_in(line: set[Record]) -> set[str]:
    return {r.group for r in line if r.kind is ASSISTANT and r.group}


def history(replay: Replay) -> list[Record]:
    """The session's messages and compactions from its very start, without abandoned work."""
    records = replay.transcript.records
    if not replay.index:  # no tree, so the file's order is the conversation's
        return replay.earlier() + replay.order
    line = Tree(records).history(replay) - set(replay.order)
    return [r for r in records if r in line] + replay.order


def branches(replay: Replay, records: list[Record]) -> list[Branch]:
    """The abandoned branches among `records`, oldest first.

    From each tip, newest first, climb until a record that is resumed or already taken:

        a - b - c            resumed
            |
            x - y - z        tip z: x y z, fork b
                |
                w            tip w: w alone, with fork b and length 3
    """
    if not (replay.index and replay.leaf) or _holds_all_work(set(replay.order), records):
        return []
    tree = Tree(records)
    line = tree.history(replay)
    if _holds_all_work(line, records):
        return []
    aside = [r for r in tree.nodes.values() if r not in line and not r.flags & SIDECHAIN]
    parents = {tree.above(r) for r in aside if r.kind.is_node}
    seen = set(line)
    replies: set[str | None] = set()
    places: dict[Record | None, tuple[Record | None, int]] = {}
    found = []
    for tip in sorted(aside, key=lambda r: (r in parents, -r.rank)):
        if not tip.kind.is_node or not (own := list(tree.climb(tip, seen))[::-1]):
            continue
        joint = tree.above(own[0])
        fork, length = places.get(joint, (joint, 0))
        messages = []
        for record in own:
            if record.kind.is_message and not record.flags & _NO_WORK:
                messages.append(record)
            places[record] = fork, length + len(messages)
        # Parallel calls and their results hang beside a branch too, and are no branch.
        if any(not r.results and r.group not in replies for r in messages):
            found.append(Branch(tip, own[0], fork, messages, length + len(messages)))
            replies.update(r.group for r in messages if r.group)
    return sorted(found, key=lambda branch: branch.tip.rank)


def _holds_all_work(line: set[Record], records: list[Record]) -> bool:
    others = filterfalse(line.__contains__, records)
    return not any(r.kind.is_message and not r.flags & _NO_WORK for r in others)


def families(records: list[Record], known: list[tuple[str | None, str | None]]) -> dict[str, str]:
    """For each session id with messages, the first id that it is related to by a fork.

    `known` are forks that no link shows, each with the session that it continues.
    """
    family = {r.session: r.session for r in records
              if r.session and r.kind.is_message and not r.flags & SIDECHAIN}  # fmt: skip
    if len(family) < 2:
        return family

    def eldest(session: str) -> str:
        while family[session] != session:
            family[session] = family[family[session]]
            session = family[session]
        return session

    owner = {r.id: r.session for r in records if r.id and r.kind.is_linked}
    nodes = [r for r in records if r.kind.is_linked]
    last = {r.session: r for r in nodes}
    for previous, record in pairwise([None, *nodes]):
        if record and record.session in family and record.session:
            other = owner.get(id_above(record) or "")
            if record.parent and not other and previous and last[previous.session] is previous:
                other = previous.session  # a fork whose link is broken just where it begins
            if other and other != record.session and other in family:
                family[eldest(record.session)] = eldest(other)
    for fork, other in known:
        if fork in family and other in family:
            family[eldest(fork)] = eldest(other)
    return {session: eldest(session) for session in family}
