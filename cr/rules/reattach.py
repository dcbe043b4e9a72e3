"""Choose the parent of a record whose link is broken."""

from collections.abc import Iterable, Iterator

from cr.records import ASSISTANT, BOUNDARY, SIDECHAIN, UNKNOWN, Record
from cr.rules.case import Case


class Reattacher:
    """The nearest earlier message of the same session, unless the record itself says more."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.nodes = sorted(case.replay.index.values(), key=lambda r: r.rank)
        self.unknown = {r.id: r for r in case.replay.records if r.kind == UNKNOWN}
        self.calls = {call: r for r in self.nodes for call in r.calls}
        self.parents = {r.up for r in self.nodes}
        self.last_seen = {r.session: r.rank for r in self.nodes}
        self.lanes: dict[object, list[Record]] = {}  # the messages so far, by session
        self.last_child: dict[Record, Record] = {}
        self.tops: dict[Record, Record] = {}

    def reattach(self, breaks: Iterable[Record]) -> None:
        """Set `up` for each of them; it is None if nothing comes before."""
        broken = set(breaks)
        for record in broken:
            record.up = None
        session = None
        for record in self.nodes:
            session, side = record.session or session, record.flags & SIDECHAIN
            if record in broken:
                candidates = self._candidates(record, self._lane(record, session, side))
                record.up = next((r for r in candidates if top(r, self.tops) is not record), None)
            if record.kind <= BOUNDARY:
                self.lanes.setdefault((session, side), []).append(record)
                self.lanes.setdefault(side, []).append(record)
            elif record.up:
                self.last_child[record.up] = record

    def _lane(self, record: Record, session: str | None, side: int) -> list[Record]:
        if lane := self.lanes.get((session, side)):
            return lane
        # A fork changes the session id, and the old one never comes back.
        shared = self.lanes.get(side, [])
        is_fork = shared and record.parent and self.last_seen[shared[-1].session] < record.rank
        return shared if is_fork else []

    def _candidates(self, record: Record, lane: list[Record]) -> Iterator[Record]:
        if above := self._past_unknown(record):
            yield above
        if record.results and (asker := self._asker(record, lane[-1] if lane else None)):
            yield asker
        for message in reversed(lane):
            # The attachments and notices that hang from a message are sent too.
            while message in self.last_child:
                message = self.last_child[message]
            yield message

    def _asker(self, result: Record, nearest: Record | None) -> Record | None:
        """A result hangs from its call, except where results are chained one below the other."""
        call = self.calls.get(result.results[0])
        if not nearest or not nearest.results:
            is_chained = self.case.is_old and call and nearest and nearest.group == call.group
            return None if is_chained else call
        sibling_call = nearest.up if nearest.up and nearest.up.kind == ASSISTANT else None
        is_fetched = sibling_call and sibling_call.group and not self.case.is_old
        return call or sibling_call if is_fetched and result not in self.parents else None

    def _past_unknown(self, record: Record) -> Record | None:
        parent = record.parent
        for _ in self.unknown:
            if parent not in self.unknown:
                break
            parent = self.unknown[parent].parent
        return self.case.replay.index.get(parent) if parent != record.parent else None


def top(record: Record, tops: dict[Record, Record]) -> Record:
    """The root above a record, in a tree without cycles. `tops` keeps the short cuts."""
    trail = []
    while (up := tops.get(record) or record.up) is not None:
        trail.append(record)
        record = up
    tops.update(dict.fromkeys(trail, record))
    return record
