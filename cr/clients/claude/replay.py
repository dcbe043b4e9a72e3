"""What Claude Code 2.1 replays: pick a leaf, walk up, splice what a compaction preserved."""

from __future__ import annotations

from bisect import bisect_right
from itertools import pairwise

from cr.blocks import mapping, string
from cr.lines import Json
from cr.records import (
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
from cr.replay import Replay, chain_to, descendants
from cr.transcript import Transcript, seconds

# Above this size the client does not read what precedes the last compaction.
BIG_FILE = 5 << 20
BRIDGE_SECONDS = 5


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

    def members(self, index: dict[str | None, Record]) -> list[Record]:
        """Empty if the segment is broken: the client then ignores it."""
        if self.listed:
            is_whole = all(name in index for name in self.listed)
            return [index[name] for name in dict.fromkeys(self.listed)] if is_whole else []
        chain = chain_to(index.get(self.tail))
        head = index.get(self.head)
        return chain[chain.index(head) :] if head and head in chain else []


class ClaudeReplay(Replay):
    def __init__(self, transcript: Transcript, leaf: Record | None = None) -> None:
        records = transcript.records
        self.last_boundary = _last_boundary(records, leaf)
        self.segment = None
        if self.last_boundary and self.last_boundary.flags & REFERS:
            self.segment = Segment(transcript.data(self.last_boundary))
        super().__init__(transcript, records if leaf else self._read_part(transcript))
        self.link_up()
        self.below_progress = self._skip_progress() if transcript.progress_count else []
        self._splice()
        self.last = next(
            (r for r in reversed(self.index.values()) if not r.flags & SIDECHAIN), None
        )
        self._by_time: dict[int, tuple[list[float], list[Record]]] = {}
        self._walk(leaf or self._pick_leaf())

    def _walk(self, leaf: Record | None) -> None:
        self.leaf = leaf
        self.path = chain_to(leaf, self._bridge)
        if self.path and self.path[0].kind == BOUNDARY:
            self.boundary = self.path[0]
        self.order = self._whole_replies()

    def ending_at(self, leaf: Record) -> Replay:
        """The same tree, walked from another leaf."""
        other = ClaudeReplay.__new__(ClaudeReplay)
        Replay.__init__(other, self.transcript, self.records)
        other.index, other.spliced, other._by_time = self.index, self.spliced, self._by_time
        other._walk(leaf)
        return other

    def has_children(self, record: Record) -> bool:
        return record in [r.up for r in self.index.values()]

    def _read_part(self, transcript: Transcript) -> list[Record]:
        records = transcript.records
        if transcript.size <= BIG_FILE or not self.last_boundary:
            return records
        start = at = records.index(self.last_boundary)
        wanted = set(self.segment.names) if self.segment else set()
        while wanted and at:
            at -= 1
            if records[at].id in wanted:
                wanted.discard(records[at].id or "")
                start = at
        return records[start:]

    def _skip_progress(self) -> list[Record]:
        above: dict[str | None, str | None] = {
            r.id: r.parent for r in self.records if r.kind == PROGRESS and r.id
        }
        children = [r for r in self.index.values() if r.up is None and r.parent in above]
        for record in children:
            trail: dict[str | None, None] = {}
            name = record.parent
            while name in above and name not in trail:
                trail[name] = None
                name = above[name]
            above.update(dict.fromkeys(trail, name))
            record.up = self.index.get(name)
        return children

    def _splice(self) -> None:
        boundary, segment = self.last_boundary, self.segment
        members = segment.members(self.index) if segment else []
        if not (boundary and segment and members):
            return
        anchor = self.index.get(segment.anchor)
        self.spliced = set(members)
        for record in self.index.values():
            is_below_anchor = record.up is anchor if anchor else record.parent == segment.anchor
            if is_below_anchor and record not in self.spliced:
                record.up = members[-1]
        for above, record in pairwise([anchor or boundary, *members]):
            record.up = above

    def _pick_leaf(self) -> Record | None:
        pointer = None
        for record in reversed(self.records):
            if record.kind == POINTER or record is self.last_boundary:
                pointer = record if record.kind == POINTER else None
                break
        last = self.last
        named = self.index.get(pointer.parent) if pointer else None
        if pointer and pointer.flags & DELIBERATE and (not last or pointer.rank > last.rank):
            self.pinned = named is not None or pointer.parent is None
            if self.pinned:
                return None if named and named.flags & SIDECHAIN else named
        if named and named.flags & SIDECHAIN:
            return None
        if named:
            return last if named is last or named in chain_to(last) else named
        main = (r for r in self.index.values() if not r.flags & SIDECHAIN)
        return [*descendants(last, main)][-1] if last and self.has_children(last) else last

    def _bridge(self, record: Record, seen: set[Record]) -> Record | None:
        self.is_guessed |= record.up is not None
        side = record.flags & SIDECHAIN
        time = seconds(record.time)
        if time is None:
            return None
        if side not in self._by_time:
            lane = (r for r in self.index.values() if r.flags & SIDECHAIN == side)
            timed = sorted(((seconds(r.time) or 0, r) for r in lane), key=lambda pair: pair[0])
            self._by_time[side] = [pair[0] for pair in timed], [pair[1] for pair in timed]
        times, records = self._by_time[side]
        at = bisect_right(times, time) - 1
        while at >= 0 and time - times[at] <= BRIDGE_SECONDS:
            if records[at] not in seen:
                self.is_guessed = True
                return records[at]
            at -= 1
        return None

    def _beside(self) -> dict[str | None, list[Record]]:
        """By reply: its records and results that hang beside the chain."""
        if len(self.path) == len(self.index):
            return {}
        on_path = set(self.path)
        floor = self.boundary.rank if self.boundary and self.spliced else -1
        beside: dict[str | None, list[Record]] = {}
        for record in [r for r in self.index.values() if r.kind <= ASSISTANT and r not in on_path]:
            reply = record.up if record.results else record
            if reply and reply.kind == ASSISTANT and reply.group and record.rank > floor:
                beside.setdefault(reply.group, []).append(record)
        return beside

    def _whole_replies(self) -> list[Record]:
        """The path, with each reply's records together and all of its results after them."""
        beside = self._beside()
        order: list[Record] = []
        group = None
        start = end = 0  # the current reply is order[start:end]
        for record in self.path:
            kind = record.kind
            if kind == ASSISTANT and group and record.group == group:
                if end < len(order):
                    self._note_early(record, order[end:])
                order.insert(end, record)
                end += 1
                continue
            if kind == ASSISTANT or (kind == USER and not record.results):
                if group in beside:
                    order[start:] = _merged(order[start:end], order[end:], beside.pop(group))
                group = record.group
                start = len(order)
                end = start + 1
            order.append(record)
        if group in beside:
            order[start:] = _merged(order[start:end], order[end:], beside.pop(group))
        return order

    def _note_early(self, call: Record, before: list[Record]) -> None:
        self.early += (r for r in before if r.results and r.results[0] in call.calls)


def _merged(reply: list[Record], after: list[Record], beside: list[Record]) -> list[Record]:
    """Each record from beside the chain goes before the first that is later in the file."""
    for record in beside:
        into = reply if record.kind == ASSISTANT else after
        peers = [at for at, r in enumerate(into) if r.kind <= ASSISTANT]
        later = (at for at in peers if into[at].rank > record.rank)
        into.insert(next(later, peers[-1] + 1 if peers else 0), record)
    return reply + after


def _last_boundary(records: list[Record], leaf: Record | None) -> Record | None:
    found = [r for r in records if r.kind == BOUNDARY and not r.flags & SIDECHAIN]
    return next((r for r in reversed(found) if not leaf or r.rank <= leaf.rank), None)
