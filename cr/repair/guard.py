"""The last word on a plan. It knows no rule: it compares the replay and the text, before and after.

Whatever was sent must still be sent, in order and with every string in it. There are two
exceptions: what the plan declares, and what the file itself shows to be superseded.
"""

from functools import cached_property
from itertools import pairwise
from operator import attrgetter

from cr.errors import Refusal
from cr.model.record import ASSISTANT, ERROR, FILLER, SUMMARY, Record
from cr.model.replay import Replay
from cr.repair.case import Habits
from cr.repair.finding import Finding
from cr.repair.plan import Plan
from cr.repair.problems import BLOCKS, Risk
from cr.repair.seen import Seen
from cr.repair.superseded import Superseded


def vet(plan: Plan, habits: Habits) -> Risk:
    """Refuse a plan that does harm which it did not declare. Returns its risk."""
    if not plan.is_settled:
        raise Refusal("the repair does not come to an end")
    risk = _Guard(plan).vet()
    if plan.other_sessions and plan.before.sent and not plan.after.order:
        raise Refusal("the repair would move all of its messages to another session")
    if habits.needs_reply and not any(r.kind is ASSISTANT for r in plan.transcript.records):
        raise Refusal("it holds no reply, and the client empties a file without one")
    return risk


class _Guard:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.transcript = plan, plan.transcript
        self.was_sent, self.is_sent = _sent(plan.before), _sent(plan.after)
        self.taken_out = {record for part in plan.other_sessions for record in part}
        self.dropped_by = {
            r: f for f in sorted(plan.applied, key=attrgetter("risk")) for r in f.drops
        }
        self.thinned = {f.record.id or f.record for f in plan.applied if f.risk >= Risk.LOW}

    def vet(self) -> Risk:
        plan, risk = self.plan, self.plan.risk
        unsent = {*self.was_sent, *plan.reachable}.difference(self.is_sent)
        for record, before, after in plan.changes():
            if before is not None and record not in unsent:
                self._compare(record, before, after)
        for record in sorted(unsent - self.taken_out, key=attrgetter("line")):
            try:
                self._compare(record, self.transcript.original_bytes(record), None)
            except Refusal:
                if (
                    record not in self.was_sent
                    or self._twins(record)
                    or record not in self._superseded
                ):
                    raise
                is_content = record.kind.is_message or record.weight  # a boundary may have weight
                risk = max(risk, Risk.LOW if is_content else Risk.NONE)
        self._check_order()
        return risk

    def _compare(self, record: Record, before: bytes, after: bytes | None) -> None:
        if record in self.taken_out:
            return
        was = Seen(self.transcript.reader, before)
        now = self._twins(record) if after is None else [after]
        kept = [Seen(self.transcript.reader, line) for line in now]
        if finding := self.dropped_by.get(record):
            if was.record.flags & (ERROR | FILLER) or not was.loses_text(kept):
                return
            if record in self.was_sent:
                _check_declared(finding, record)
            elif not finding.risk and was.is_said and self._has_left_the_tree(record):
                raise Refusal(f"the repair would delete line {record.line}")
        elif after and record in self.was_sent and was.is_said and not kept[0].is_said:
            raise Refusal(f"the repair would stop line {record.line} from being sent")
        elif after and was.changes_a_call(kept[0]):
            raise Refusal(f"the repair would change the tool call of line {record.line}")
        elif after and was.flips_a_result(kept[0]):
            raise Refusal(f"the repair would change whether the tool of line {record.line} failed")
        elif was.loses_text(kept):
            raise Refusal(f"the repair would lose the text of line {record.line}")
        elif (record.id or record) not in self.thinned and was.loses_extras(kept):
            raise Refusal(f"the repair would lose thinking or media of line {record.line}")
        elif not now and not record.kind.is_node:
            raise Refusal(f"the repair would delete line {record.line}, which it does not know")
        elif after and was.blanks_a_field(kept[0], self._ids):
            raise Refusal(f"the repair would blank a field of line {record.line}")

    @cached_property
    def _ids(self) -> set[str | None]:
        return {record.id for record in (*self.transcript.records, *self.plan.removed)}

    def _twins(self, record: Record) -> list[bytes]:
        """The lines that are sent and have its id or else its bytes, or its calls or results."""
        found = (twin for name in self._names(record) for twin in self._by_name.get(name, ()))
        return [*map(self.transcript.bytes_of, found)]

    def _names(self, record: Record) -> tuple[str | int, ...]:
        name = record.id or hash(self.transcript.bytes_of(record).strip())
        return tuple(filter(None, (name, *record.calls, *record.results)))

    @cached_property
    def _by_name(self) -> dict[str | int, list[Record]]:
        found: dict[str | int, list[Record]] = {}
        for record in self.is_sent:
            for name in self._names(record):
                found.setdefault(name, []).append(record)
        return found

    def _has_left_the_tree(self, record: Record) -> bool:
        return record.id in self.plan.before.index and record.id not in self.plan.after.index

    @cached_property
    def _superseded(self) -> Superseded:
        return Superseded(self.plan)

    def _check_order(self) -> None:
        """Two turns may change places only to stand in the order of their times."""
        was = self.was_sent
        turns = [r for r in self.is_sent if r in was and r.kind.is_message and not r.results]
        for first, second in pairwise(turns):
            is_swapped = was[first] > was[second] and first.reply != second.reply
            # Without links, nothing else tells the order of lines that share a time.
            is_tie = not self.plan.before.index and first.time == second.time != ""
            # A client sends the turns that a compaction kept after its summary.
            is_kept = first.flags & SUMMARY and second in self.plan.after.spliced
            if is_swapped and first.time >= second.time and not (is_tie or is_kept):
                raise Refusal(f"the repair would swap lines {second.line} and {first.line}")


def _sent(replay: Replay) -> dict[Record, int]:
    """All that reaches the model, also between the messages, with its place in the order."""
    messages = set(replay.sent)
    records = (r for r in replay.order if r in messages or not r.kind.is_message)
    return {record: at for at, record in enumerate(records)}


def _check_declared(finding: Finding, record: Record) -> None:
    if finding.risk < Risk.HIGH:
        raise Refusal(f"the repair would lose the text of line {record.line}")
    if finding.effect != BLOCKS and not finding.is_wish:
        raise Refusal(f"the repair would give up line {record.line} of a session that resumes")
