"""Run the rules over a transcript in memory. A check is a repair that is never written."""

from collections.abc import Sequence

from cr.model.record import FILLER, Record
from cr.model.replay import Replay
from cr.model.tokens import estimate
from cr.repair.case import Case, Group, Rule
from cr.repair.finding import Finding
from cr.repair.plan import Plan
from cr.repair.problems import PROBLEMS

MAX_ROUNDS = 200  # forks at one record are joined one in each round


def make_plan(case: Case, is_check: bool) -> Plan:
    """In a check, the last phase's edits are not worked out: no finding depends on them."""
    return _Engine(case).run(is_check)


class _Engine:
    def __init__(self, case: Case) -> None:
        self.case = case
        # Taken now, since edits change the records that a replay's lists are made from.
        self.sent = case.replay.sent
        self.plan = Plan(case.replay, estimate(case.replay))
        self.standing: dict[Rule, list[Finding]] = {}

    def run(self, is_check: bool) -> Plan:
        case, repairs, plan = self.case, self.case.repairs, self.plan
        reachable = lost = None
        for _ in range(MAX_ROUNDS):
            if self._run(repairs.structure):
                continue
            if reachable is None:
                plan.reachable = reachable = case.replay.messages
                self._judge_trials()
            if self._run(repairs.content):
                continue
            if lost is None:
                plan.lost = lost = self._held_beyond(self.sent)
            if not self._run(repairs.last, is_check):
                plan.is_settled = True
                break
        plan.after = case.replay
        plan.standing = [finding for found in self.standing.values() for finding in found]
        plan.is_worth_writing = any(case.wishes.tidy or not f.note for f in plan.applied)
        return plan

    def _run(self, phase: Sequence[Rule | Group], is_check: bool = False) -> bool:
        """Whether anything was changed."""
        case, changed = self.case, False
        for rule in case.rules_in(phase):
            found = self.standing[rule] = list(rule(case))
            if not found:
                continue
            due = [f for f in found if f.is_mendable and (not f.note or self._is_tidied(f))]
            if due and not is_check:
                done = set(due)
                self.standing[rule] = [finding for finding in found if finding not in done]
                self._apply(due)
                changed = True
            case.mended.update(f.code for f in due if not f.note and f.witnesses is None)
        return changed

    def _is_tidied(self, note: Finding) -> bool:
        """What a fork inherits is its parent's to tidy."""
        is_inherited = self.case.transcript.inherited and not note.record.line
        return self.case.wishes.tidy and not is_inherited

    def _apply(self, findings: list[Finding]) -> None:
        from cr.repair.apply import apply

        case = self.case
        edits = [edit for finding in findings for edit in finding.edits]
        altering = [f for f in findings if f.alters_content or PROBLEMS[f.code].alters_content]
        if altering:
            self._note_altered(min(finding.record.rank for finding in altering))
        self.plan.removed += apply(case.replay, case.editor, edits)
        self.plan.applied += findings
        case.applied.update(finding.code for finding in findings)
        case.look_again()

    def _note_altered(self, rank: int) -> None:
        case = self.case
        first = next((r for r in case.replay.order if r.rank >= rank), None)
        if first and (not case.first_altered or first.rank < case.first_altered.rank):
            case.first_altered = first

    def _judge_trials(self) -> None:
        """Now that the links are mended, it shows which damaged lines mattered to a resume."""
        replay = self.case.replay
        if on_trial := [f for f in self.plan.applied if f.witnesses is not None]:
            replayed = set(replay.order)
            faults = {f for f in on_trial if not replayed.isdisjoint(f.witnesses or ())}
            # A line that is never replayed itself, such as a pointer, can still decide what is.
            if not (faults or self.case.mended) and _differ(replay, self.plan.before):
                faults = set(on_trial)
            for finding in on_trial:
                finding.note = finding not in faults
            self.case.mended.update(finding.code for finding in faults)

    def _held_beyond(self, sent: list[Record]) -> list[Record]:
        if not self.plan.applied:
            return []
        parts = (part for finding in self.plan.applied for part in finding.takes_out)
        held = self.case.replay.messages + [r for part in parts for r in part if r.kind.is_message]
        known = {*sent, *(record.id or record for record in sent)}
        return [r for r in held if known.isdisjoint((r, r.id)) and not r.flags & FILLER]


def _differ(one: Replay, other: Replay) -> bool:
    """Copies of a record count as one."""
    return {r.id or r for r in one.messages} != {r.id or r for r in other.messages}
