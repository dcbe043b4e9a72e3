"""What Claude Code 2.1 replays.

It picks a leaf and walks up the parents, past progress rows, to a root or a compaction's boundary.
Turns that the compaction preserved are spliced in after its summary. Each parallel result hangs
from its own call, so all but one are off the chain; they are fetched back by their reply's id.

    boundary - summary - [preserved] - call 1 - call 2 - result 2 - reply
                                          |
                                       result 1          sent too
"""

from collections import deque
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from cr.clients.claude.version import version_in
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    DELIBERATE,
    POINTER,
    PROGRESS,
    REFERS,
    SIDECHAIN,
    USER,
    Record,
)
from cr.model.replay import Replay, chain_to, descendants
from cr.model.transcript import Transcript
from cr.storage.lines import Json, mapping, string

if TYPE_CHECKING:
    from cr.clients.claude.bridge import Bridge
    from cr.repair.case import Case

# Above this size the client does not read what precedes the last compaction.
BIG_FILE = 5 << 20


class Segment:
    """The older records that a compaction keeps, as its boundary names them."""

    def __init__(self, boundary: Json) -> None:
        metadata = mapping(boundary.get("compactMetadata"))
        span = mapping(metadata.get("preservedSegment"))
        listed = mapping(metadata.get("preservedMessages"))
        uuids = listed.get("uuids")
        self.listed = [string(name) for name in uuids] if isinstance(uuids, list) else []
        self.head, self.tail = string(span.get("headUuid")), string(span.get("tailUuid"))
        self.anchor = string(listed.get("anchorUuid") or span.get("anchorUuid"))
        self.names = {*self.listed, self.head, self.tail} - {""}

    def members(self, replay: Replay) -> list[Record]:
        """Empty if the segment is broken: the client then ignores it."""
        index = replay.index
        if self.listed:
            is_whole = all(name in index for name in self.listed)
            return [index[name] for name in dict.fromkeys(self.listed)] if is_whole else []
        chain = chain_to(index.get(self.tail), replay.parents)
        head = index.get(self.head)
        return chain[chain.index(head) :] if head and head in chain else []


class ClaudeReplay(Replay):
    def __init__(self, transcript: Transcript, leaf: Record | None = None) -> None:
        records = transcript.records
        self.last_boundary = _last_boundary(records, leaf)
        self.segment = None
        if self.last_boundary and self.last_boundary.flags & REFERS:
            self.segment = Segment(transcript.data(self.last_boundary))
        super().__init__(transcript)
        self.records = records if leaf else self._read_part(transcript)
        self.link_up()
        if transcript.progress_count:
            self._skip_progress()
        self._splice()
        self.last = next(
            (r for r in reversed(self.index.values()) if not r.flags & SIDECHAIN), None
        )
        self._walk(leaf or self._pick_leaf())

    def _walk(self, leaf: Record | None) -> None:
        self.leaf = leaf
        self.path = chain_to(leaf, self.parents, lambda *gap: self._bridge.above(*gap))
        if self.path and self.path[0].kind is BOUNDARY:
            self.boundary = self.path[0]
        self.order = self._whole_replies()

    def ending_at(self, leaf: Record) -> Replay:
        """The same tree, walked from another leaf."""
        other = ClaudeReplay.__new__(ClaudeReplay)
        Replay.__init__(other, self.transcript)
        other.records, other.parents = self.records, self.parents
        other.index, other.spliced = self.index, self.spliced
        other._walk(leaf)
        return other

    def has_children(self, record: Record) -> bool:
        return record in self.parents.values()

    def _read_part(self, transcript: Transcript) -> list[Record]:
        records = transcript.records
        if not (is_big(transcript.size) and self.last_boundary):
            return records
        start = at = records.index(self.last_boundary)
        wanted = set(self.segment.names) if self.segment else set()
        while wanted and at:
            at -= 1
            if records[at].id in wanted:
                wanted.discard(records[at].id or "")
                start = at
        return records[start:] if start else records

    def _skip_progress(self) -> None:
        above: dict[str | None, str | None] = {
            r.id: r.parent for r in self.records if r.kind is PROGRESS and r.id
        }
        children = [r for r, parent in self.parents.items() if parent is None and r.parent in above]
        for record in children:
            trail: dict[str | None, None] = {}
            name = record.parent
            while name in above and name not in trail:
                trail[name] = None
                name = above[name]
            above.update(dict.fromkeys(trail, name))
            self.parents[record], self.stepped[record] = self.index.get(name), name

    def _splice(self) -> None:
        boundary, segment = self.last_boundary, self.segment
        members = segment.members(self) if segment else []
        if not (boundary and segment and members):
            return
        anchor = self.index.get(segment.anchor)
        self.spliced = set(members)
        for record, parent in self.parents.items():
            is_below_anchor = parent is anchor if anchor else record.parent == segment.anchor
            if is_below_anchor and record not in self.spliced:
                self.parents[record] = members[-1]
        for above, record in pairwise([anchor or boundary, *members]):
            self.parents[record] = above

    def _pick_leaf(self) -> Record | None:
        pointer = None
        for record in reversed(self.records):
            if record.kind is POINTER or record is self.last_boundary:
                pointer = record if record.kind is POINTER else None
                break
        last = self.last
        named = self.index.get(pointer.parent) if pointer else None
        if pointer and pointer.flags & DELIBERATE and (not last or pointer.rank > last.rank):
            self.is_pinned = named is not None or pointer.parent is None
            if self.is_pinned:
                return None if named and named.flags & SIDECHAIN else named
        if named and named.flags & SIDECHAIN:
            return None
        if named:
            return last if named is last or named in chain_to(last, self.parents) else named
        if last and self.has_children(last):
            return descendants(last, self.parents, SIDECHAIN)[-1]
        return last

    @cached_property
    def _bridge(self) -> Bridge:
        from cr.clients.claude.bridge import Bridge

        return Bridge(self.parents)

    def _beside(self) -> dict[str | None, list[Record]]:
        """By reply: its records and results that hang beside the chain."""
        if len(self.path) == len(self.index):
            return {}
        on_path = set(self.path)
        floor = self.boundary.rank if self.boundary and self.spliced else -1
        beside: dict[str | None, list[Record]] = {}
        for record in [r for r in self.index.values() if r.kind.is_message and r not in on_path]:
            reply = self.parents[record] if record.results else record
            if reply and reply.kind is ASSISTANT and reply.group and record.rank > floor:
                beside.setdefault(reply.group, []).append(record)
        return beside

    def _whole_replies(self) -> list[Record]:
        """The path, with each reply's records together and all of its results after them."""
        beside = self._beside()
        order: list[Record] = []
        group = None
        after: list[Record] = []  # what follows the current reply, which is order[start:]
        start = 0
        for record in self.path:
            kind = record.kind
            if kind is ASSISTANT and group and record.group == group:
                order.append(record)
            elif kind is ASSISTANT or (kind is USER and not record.results):
                if after or group in beside:
                    self._close_reply(order, start, after, beside.pop(group, []))
                    after = []
                group, start = record.group, len(order)
                order.append(record)
            else:
                after.append(record)
        self._close_reply(order, start, after, beside.pop(group, []))
        return order

    def _close_reply(
        self, order: list[Record], start: int, after: list[Record], beside: list[Record]
    ) -> None:
        if after and len(order) - start > 1 and self.parents[after[0]] is not order[-1]:
            self._note_early(order[start:], after)
        if beside:
            order[start:] = _merged(order[start:], [r for r in beside if r.kind is ASSISTANT])
            after = _merged(after, [r for r in beside if r.kind is not ASSISTANT])
        order += after

    def _note_early(self, reply: list[Record], after: list[Record]) -> None:
        places = self._places
        calls = {call: places[record] for record in reply for call in record.calls}
        self.early += (r for r in after if r.results and calls.get(r.results[0], 0) > places[r])

    @cached_property
    def _places(self) -> dict[Record, int]:
        return {record: at for at, record in enumerate(self.path)}


def is_big(size: int) -> bool:
    return size > BIG_FILE


def replay_of(case: Case) -> ClaudeReplay:
    return cast(ClaudeReplay, case.replay)


def _merged(chained: list[Record], beside: list[Record]) -> list[Record]:
    """Each record from beside the chain goes before the first message that is later in the file."""
    waiting = deque(beside)
    end = max((at + 1 for at, r in enumerate(chained) if r.kind.is_message), default=0)
    merged = []
    for record in chained[:end]:
        while waiting and record.kind.is_message and waiting[0].rank < record.rank:
            merged.append(waiting.popleft())
        merged.append(record)
    return [*merged, *waiting, *chained[end:]]


def last_version(transcript: Transcript) -> tuple[int, ...]:
    """Of the client that last wrote the file; empty if it does not say."""
    return version_in(transcript.data(transcript.last_node()))


def is_old(transcript: Transcript) -> bool:
    """Before 2.1 the client picks its leaf by time, and forgives less."""
    return () < last_version(transcript) < (2, 1)


def _last_boundary(records: list[Record], leaf: Record | None) -> Record | None:
    found = [r for r in records if r.kind is BOUNDARY and not r.flags & SIDECHAIN]
    return next((r for r in reversed(found) if not leaf or r.rank <= leaf.rank), None)
