"""Choose the parent of a record whose link is broken.

It is the nearest earlier message of the same session that is not below the record itself, or
rather the last of the notices that hang from that message. A parallel result goes to its call.

    prompt - reply - notice      ? - next prompt      ->   next prompt hangs from the notice
    call 1 - call 2 - result 2   ? - result 1         ->   result 1 hangs from call 1
"""

from collections.abc import Iterable, Iterator

from cr.model.record import ASSISTANT, BOUNDARY, LINK, SIDECHAIN, SUMMARY, UNKNOWN, Record
from cr.model.replay import Parents, Replay


def reattached(replay: Replay, broken: Iterable[Record], chains_results: bool) -> Parents:
    """The replay's parents, with a new one for each broken record; None if no message precedes."""
    return _Reattacher(replay, set(broken), chains_results).run()


class Roots:
    """The root above each record, in a tree without cycles that may still gain links."""

    def __init__(self, parents: Parents) -> None:
        self.parents = parents
        self.short_cuts: dict[Record, Record] = {}

    def of(self, record: Record) -> Record:
        trail = []
        while (above := self.short_cuts.get(record) or self.parents.get(record)) is not None:
            trail.append(record)
            record = above
        self.short_cuts.update(dict.fromkeys(trail, record))
        return record


def _places(records: list[Record]) -> dict[Record, int]:
    """A repeated record belongs where it first stood, unless a compaction has written it again."""
    places = {}
    first: dict[str | int, int] = {}
    for record in records:
        if record.kind is BOUNDARY and record.id not in first:
            first = {}
        if record.kind.is_node:
            places[record] = first.setdefault(record.id or record.rank, record.rank)
    return places


class _Reattacher:
    def __init__(self, replay: Replay, broken: set[Record], chains_results: bool) -> None:
        self.index, self.broken, self.chains_results = replay.index, broken, chains_results
        self.nodes = sorted(replay.parents, key=_places(replay.records).__getitem__)
        self.unknown = {r.id: r for r in replay.records if r.kind is UNKNOWN}
        self.calls = {call: r for r in self.nodes for call in r.calls}
        self.parents = replay.parents | dict.fromkeys(broken)
        self.with_children = set(self.parents.values())
        self.last_seen = {r.session: r.rank for r in self.nodes}
        self.lanes: dict[object, list[Record]] = {}  # the messages so far, by session
        self.last_notice: dict[Record, Record] = {}

    def run(self) -> Parents:
        roots, session = Roots(self.parents), None
        for record in self.nodes:
            session, side = record.session or session, record.flags & SIDECHAIN
            if record in self.broken:
                candidates = self._candidates(record, self._lane(record, session, side))
                self.parents[record] = next((r for r in candidates if roots.of(r) != record), None)
            if record.kind is not LINK:
                self.lanes.setdefault((session, side), []).append(record)
                self.lanes.setdefault(side, []).append(record)
            elif parent := self.parents[record]:
                self.last_notice[parent] = record
                # The replay hangs a summary's notices below the turns that were kept.
                named = self.index.get(record.parent, parent)
                if named.flags & SUMMARY and record not in self.broken:
                    self.last_notice[named] = record
        return self.parents

    def _lane(self, record: Record, session: str | None, side: int) -> list[Record]:
        if lane := self.lanes.get((session, side)):
            return lane
        # A fork changes the session id, and the old one never comes back.
        shared = self.lanes.get(side, [])
        is_fork = shared and record.parent and self.last_seen[shared[-1].session] < record.rank
        # If only other sessions' records hang from it, its own session id is garbled.
        is_stray = record in self.with_children and self.last_seen.get(session) == record.rank
        return shared if is_fork or (is_stray and record.parent) else []

    def _candidates(self, record: Record, lane: list[Record]) -> Iterator[Record]:
        if above := self._past_unknown(record):
            yield above
        if record.results and (asker := self._asker(record, lane[-1] if lane else None)):
            yield asker
        for message in reversed(lane):
            while message in self.last_notice:
                message = self.last_notice[message]
            yield message

    def _asker(self, result: Record, nearest: Record | None) -> Record | None:
        """A result hangs from its call, except where results are chained one below the other."""
        call = self.calls.get(result.results[0])
        if not nearest or not nearest.results:
            is_chained = self.chains_results and call and nearest and nearest.group == call.group
            return None if is_chained else call
        other_call = self.parents[nearest]
        is_parallel = other_call and other_call.kind is ASSISTANT and other_call.group
        if self.chains_results or not is_parallel or result in self.with_children:
            return None
        return call or other_call

    def _past_unknown(self, record: Record) -> Record | None:
        parent = record.parent
        for _ in self.unknown:
            if parent not in self.unknown:
                break
            parent = self.unknown[parent].parent
        return self.index.get(parent) if parent != record.parent else None
