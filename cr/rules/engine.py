"""Run the rules over a transcript in memory. A check is a repair that is never written."""

from __future__ import annotations

from collections.abc import Sequence

from cr import tokens
from cr.edits import apply
from cr.lines import Json
from cr.problems import NOTE, PROBLEMS, RISKS
from cr.records import ASSISTANT, FILLER, Record
from cr.rules.case import Case, Finding, Rule

MAX_ROUNDS = 24


class Phases:
    """A client's rules, in order. A phase runs only once those before it find nothing to mend."""

    def __init__(
        self, structure: Sequence[Rule], content: Sequence[Rule], last: Sequence[Rule]
    ) -> None:
        self.structure, self.content, self.last = structure, content, last


class Outcome:
    def __init__(self, case: Case, phases: Phases, mend: bool) -> None:
        """Without `mend`, the last phase's edits are not worked out: nothing depends on them."""
        self.case = case
        self.before = case.replay
        self.sent = case.replay.sent
        self.tokens = tokens.estimate(case.replay)
        self.applied: list[Finding] = []
        self.removed: list[Record] = []
        self.reachable: list[Record] = []  # the messages of the mended chain
        self.lost: list[Record] = []  # what a resume forgets, and the mended file holds
        self._standing: dict[Rule, list[Finding]] = {}
        self._settle(phases, mend)

    def _settle(self, phases: Phases, mend: bool) -> None:
        is_linked = is_counted = False
        for _ in range(MAX_ROUNDS):
            if self._run(phases.structure):
                continue
            if not is_linked:
                is_linked = True
                self._take_stock()
            if self._run(phases.content):
                continue
            if not is_counted:
                is_counted = True
                self._count_lost()
            if not self._run(phases.last, mend):
                return

    def _run(self, rules: Sequence[Rule], mend: bool = True) -> bool:
        case, changed = self.case, False
        for rule in rules:
            due: list[Finding] = []
            standing = self._standing[rule] = []
            for finding in rule(case):
                is_due = mend and finding.edits and (case.wishes.tidy or not finding.note)
                (due if is_due else standing).append(finding)
            if due:
                self._apply(due)
                changed = True
        return changed

    def _apply(self, findings: list[Finding]) -> None:
        case = self.case
        edits = [edit for finding in findings for edit in finding.edits]
        if ranks := [f.rank for f in findings if PROBLEMS[f.code].alters_content]:
            self._mark_altered(min(ranks))
        self.removed += apply(case.transcript, edits)
        self.applied += findings
        case.mended.update(f.code for f in findings if not f.note and f.witnesses is None)
        case.edited = bool(case.mended)
        case.look_again()

    def _mark_altered(self, rank: int) -> None:
        case = self.case
        first = next((r for r in case.replay.order if r.rank >= rank), None)
        if first and (not case.altered_at or first.line < case.altered_at.line):
            case.altered_at = first

    def _take_stock(self) -> None:
        replay = self.case.replay
        self.reachable = replay.messages
        if on_trial := [f for f in self.applied if f.witnesses is not None]:
            replayed = set(replay.order)
            faults = {f for f in on_trial if not replayed.isdisjoint(f.witnesses or ())}
            # A line that is never replayed itself, such as a pointer, can still decide what is.
            if not (faults or self.case.mended) and replay.messages != self.before.messages:
                faults = set(on_trial)
            for finding in on_trial:
                finding.note = finding not in faults
            self.case.mended.update(finding.code for finding in faults)

    def _count_lost(self) -> None:
        if self.applied:
            others = [r for part in self.case.foreign for r in part if r.kind <= ASSISTANT]
            sent = set(self.sent)
            held = self.case.replay.messages + others
            self.lost = [r for r in held if r not in sent and not r.flags & FILLER]

    @property
    def recovered(self) -> int:
        return len(set(self.lost).intersection(self.case.replay.messages))

    @property
    def findings(self) -> list[Finding]:
        return self.applied + [finding for found in self._standing.values() for finding in found]

    @property
    def fault_count(self) -> int:
        return sum(_effect(finding) != NOTE for finding in self.findings)

    @property
    def is_broken(self) -> bool:
        return self.fault_count > 0

    def release(self) -> None:
        """Free the records, before the written file is read into new ones."""
        self.case.transcript.records.clear()
        for holder in (self.case, self):
            vars(holder).clear()

    @property
    def is_worth_writing(self) -> bool:
        return any(self.case.wishes.tidy or not finding.note for finding in self.applied)

    @property
    def risk(self) -> str:
        return max((finding.risk for finding in self.applied), key=RISKS.index, default=RISKS[0])

    def problems(self) -> list[Json]:
        rows = [
            {"code": code, "effect": _effect(worst), "line": worst.line or None, "count": count}
            | {"detail": worst.detail or PROBLEMS[code].meaning}
            for code, worst, count in _by_code(self.findings)
        ]
        return sorted(rows, key=lambda row: row["effect"] == NOTE)

    def changes(self) -> list[Json]:
        return [
            {"code": code, "line": first.line, "count": count, "detail": PROBLEMS[code].remedy}
            | {"asked": first.is_wish or (first.note and first.witnesses is None)}
            for code, first, count in _by_code(self.applied)
        ]


def _effect(finding: Finding) -> str:
    return NOTE if finding.note or finding.is_wish else PROBLEMS[finding.code].effect


def _by_code(findings: list[Finding]) -> list[tuple[str, Finding, int]]:
    """Each code, its first finding (a fault before a note), and on how many lines it stands."""
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.code, []).append(finding)
    return [
        (code, min(group, key=lambda f: f.note), len({finding.line for finding in group}))
        for code, group in groups.items()
    ]
