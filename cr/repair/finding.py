"""What a rule yields: a problem at a record, how to mend it, and what that would cost."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cr.model.record import Record
from cr.repair.problems import NOTE, PROBLEMS, Risk

if TYPE_CHECKING:
    from cr.repair.edits import Edit
    from cr.storage.step import Step

WHOLE_FILE = Record(0, 0, 0)  # stands in for a record, where no one line is at fault


class Finding:
    """Not a dataclass, as importing that module takes longer than checking a small session."""

    def __init__(
        self,
        code: str,
        record: Record,
        edits: Iterable[Edit] = (),
        detail: str = "",
        note: bool = False,
        *,
        is_wish: bool = False,
        command: Sequence[str] = (),
        steps: Sequence[Step] = (),
        witnesses: Sequence[Record] | None = None,
        alters_content: bool = False,
        risk: Risk = Risk.NONE,
        drops: Sequence[Record] = (),
        takes_out: Sequence[list[Record]] = (),
    ) -> None:
        self.code, self.record, self.detail = code, record, detail
        self.edits = edits  # may be a generator, which runs only if the edits are wanted
        self.note = note  # harmless here; its edits are for --tidy
        self.is_wish = is_wish  # nothing is wrong; the user asked for it
        self.command = command  # the words of a command that helps, where no repair does
        self.steps = steps  # changes outside the transcript
        # For damage that may not matter. It is mended in memory, and counts as a fault only if a
        # resume then sends one of these records.
        self.witnesses = witnesses
        self.alters_content = alters_content  # although its problem does not always
        # The rest is what it declares to the guard.
        self.risk = risk  # LOW lets `record` lose thinking and media
        self.drops = drops  # these may lose anything, at a HIGH risk if they were sent
        self.takes_out = takes_out  # other sessions, which get files of their own

    @property
    def is_mendable(self) -> bool:
        return bool(self.edits or self.steps)

    @property
    def effect(self) -> str:
        return NOTE if self.note or self.is_wish else PROBLEMS[self.code].effect
