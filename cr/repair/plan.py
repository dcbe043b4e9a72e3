"""A plan: the findings, and each changed line before and after. Nothing is written yet."""

from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from cr.model.record import Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.repair.finding import Finding
from cr.repair.problems import NOTE, Risk

if TYPE_CHECKING:
    from cr.storage.step import Step

# A record with its bytes before and after: None before for a new line, and after for one that goes.
type Change = tuple[Record, bytes | None, bytes | None]


class Plan:
    """The dry run, the diff, the guard and the write all read it. The engine fills it in."""

    def __init__(self, before: Replay, tokens: int) -> None:
        self.before = before  # its lists stay as they were; the records in them may be edited
        self.after = before
        self.tokens_before = tokens
        self.applied: list[Finding] = []  # those whose edits are in the transcript, in memory
        self.standing: list[Finding] = []  # the others
        self.removed: list[Record] = []
        self.reachable: list[Record] = []  # the messages of the chain once its links were mended
        self.lost: list[Record] = []  # what a resume forgets, and the mended file holds
        self.is_settled = False  # it stays so if the rules keep finding things to mend
        self.is_worth_writing = False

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
                yield record, before, after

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
