"""A plan: the findings, and each changed line before and after. Nothing is written yet."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from cr.model.record import Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.repair.finding import Finding
from cr.repair.problems import NOTE, Risk
from cr.storage.step import Step


class Change(NamedTuple):
    record: Record
    before: bytes | None  # None for a new line
    after: bytes | None  # None for one that goes


class Plan(NamedTuple):
    """The dry run, the diff, the guard and the write all read it."""

    before: Replay  # its lists are as they were; the records in them may have been edited since
    after: Replay
    tokens_before: int
    applied: list[Finding]  # those whose edits are in the transcript, in memory
    standing: list[Finding]  # the others
    removed: list[Record]
    reachable: list[Record]  # the messages of the chain once its links were mended
    lost: list[Record]  # what a resume forgets, and the mended file holds
    is_settled: bool  # false if the rules kept finding things to mend
    is_worth_writing: bool

    @property
    def transcript(self) -> Transcript:
        return self.after.transcript

    @property
    def findings(self) -> list[Finding]:
        return self.applied + self.standing

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.effect != NOTE]

    @property
    def recovered(self) -> int:
        return len(set(self.lost).intersection(self.after.messages))

    @property
    def risk(self) -> Risk:
        """As the findings declare it."""
        return max((finding.risk for finding in self.applied), default=Risk.NONE)

    @property
    def steps(self) -> list[Step]:
        return [step for finding in self.applied for step in finding.steps]

    @property
    def rewrites_lines(self) -> bool:
        return any(finding.edits for finding in self.applied)

    @property
    def other_sessions(self) -> list[list[Record]]:
        return [part for finding in self.applied for part in finding.takes_out]

    def changes(self) -> Iterator[Change]:
        """In the order of the source. A line that only moves is not among them."""
        transcript, removed = self.transcript, set(self.removed)
        changed = [r for r in transcript.records if r.raw is not None] + self.removed
        for record in sorted(changed, key=attrgetter("line")):
            before = transcript.source_bytes(record) if record.offset >= 0 else None
            after = None if record in removed else record.raw
            if before != after:
                yield Change(record, before, after)

    def release(self) -> None:
        """Free the records, before the written file is read into new ones."""
        for records in (self.transcript.records, self.removed, self.reachable, self.lost):
            records.clear()
        for holder in (self.before, self.after):
            vars(holder).clear()


def by_code(findings: list[Finding]) -> list[tuple[Finding, int]]:
    """For each code, its first finding (a fault before a note), and on how many lines it stands."""
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.code, []).append(finding)
    return [
        (min(group, key=attrgetter("note")), len({finding.record.line for finding in group}))
        for group in groups.values()
    ]
