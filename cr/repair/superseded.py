"""Messages that were sent only because damage hid a later compaction, or a later rewind.

The guard lets these go undeclared, so it takes the word of the file alone, and of no rule.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from cr.model.record import ASSISTANT, DAMAGED, DELIBERATE, LINK, SUMMARY, TORN, Record
from cr.model.tree import Tree
from cr.repair.edits import Link, SetId
from cr.repair.plan import Plan
from cr.storage.lines import parse


class Superseded:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.transcript = plan, plan.transcript
        self.tree = Tree(plan.transcript.records)
        self.line = list(self.tree.climb(plan.after.leaf, set()))[::-1]
        self.places = {record: at for at, record in enumerate(self.line)}
        self.history = self.tree.history(plan.after)
        self.newest = max((record.time for record in plan.after.messages), default="")
        self.verdicts: dict[Record, bool] = {}

    def __contains__(self, record: Record) -> bool:
        if not self.plan.after.index:  # no tree, so no branches
            is_hidden = self._compaction_came_to_light or self._stood_below_a_later_one(record)
            return is_hidden and self._is_above_the_compaction(record)
        kept = self.tree.nodes.get(record.id or "")
        if not kept or record in self._renamed:  # a compaction may keep it by its lost id
            return False
        if kept in self.history:
            return self._compaction_came_to_light and self._is_above_the_compaction(kept)
        # A broken link among the compacted turns hides that they lead to it, but times do not.
        if self._compaction_came_to_light and self._is_older_than_the_compaction(kept):
            return True
        return "" < record.time <= self.newest and self._was_rewound(kept)

    def _stood_below_a_later_one(self, record: Record) -> bool:
        """Whether it was sent from below a compaction that the client wrote no earlier."""
        mark = self.plan.after.boundary
        return bool(mark and "" < record.time <= mark.time and self._was_in_the_file(mark))

    def _is_older_than_the_compaction(self, record: Record) -> bool:
        mark = self.plan.after.boundary
        return bool(mark and "" < record.time < mark.time and record.session == mark.session)

    @cached_property
    def _compaction_came_to_light(self) -> bool:
        """Another one is in force than before, and the client wrote its mark or its summary."""
        before, after = self.plan.before.boundary, self.plan.after.boundary
        if not after or before is after or (before and before.id and before.id == after.id):
            return False
        parts = [after, *self.plan.after.having(SUMMARY)]
        return any(map(self._was_in_the_file, parts))

    def _is_above_the_compaction(self, record: Record) -> bool:
        boundary = self.plan.after.boundary
        return bool(boundary and (record.rank < boundary.rank or record.time < boundary.time))

    def _was_in_the_file(self, record: Record) -> bool:
        return record.offset >= 0 or record.line in self._damaged_lines

    @cached_property
    def _damaged_lines(self) -> set[int]:
        return {record.line for record in self.plan.removed if record.kind is DAMAGED}

    def _was_rewound(self, record: Record) -> bool:
        """Whether its branch and the resumed one part at two prompts, as the client linked them."""
        trail: list[Record] = []
        fork = None
        for above in self.tree.climb(record, set()):
            if above in self.places or above in self.verdicts:
                fork = above
                break
            trail.append(above)
        verdict = self.verdicts.get(fork) if fork else None
        if verdict is None:
            resumed = islice(self.line, self.places[fork] + 1 if fork else 0, None)
            verdict = self._starts_afresh(resumed) and self._starts_afresh(reversed(trail))
            if fork and trail[-1].time < fork.time:  # nobody rewinds to a later turn
                verdict = False
            if not fork and not self._compaction_came_to_light:  # a broken link is no rewind
                verdict &= not any(top.parent for top in (trail[-1], *self.line[:1]))
        self.verdicts |= dict.fromkeys(trail, verdict)
        return verdict

    def _starts_afresh(self, side: Iterable[Record]) -> bool:
        for record in side:
            if not self._was_in_the_file(record) or self._was_relinked(record):
                return False
            if record.kind is not LINK and record.kind.is_node or record.flags & DELIBERATE:
                return record.kind is not ASSISTANT and not record.results
        return True

    def _was_relinked(self, record: Record) -> bool:
        if record.raw is None or record.offset < 0:
            return bool(record.flags & TORN) or record in self._linked_anew
        was = Record(0, 0, 0)
        self.transcript.reader.describe(was, parse(self.transcript.source_bytes(record)) or {})
        above = self.plan.before.parents.get(record)
        return was.parent != record.parent and not (above and above.id == record.parent)

    @cached_property
    def _linked_anew(self) -> set[Record]:
        """For a record out of a damaged line, which has no earlier self to be compared with."""
        return self._renamed | self._edited_by(Link)

    @cached_property
    def _renamed(self) -> set[Record]:
        return self._edited_by(SetId)

    def _edited_by(self, kind: type[Link | SetId]) -> set[Record]:
        edits = (edit for finding in self.plan.applied for edit in finding.edits)
        return {edit.record for edit in edits if isinstance(edit, kind)}
