"""What a rule yields: a problem at a record, how to mend it, and what that would cost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cr.model.record import Record
from cr.repair.edits import Edit
from cr.repair.problems import NOTE, PROBLEMS, Risk
from cr.storage.step import Step

WHOLE_FILE = Record(0, 0, 0)  # stands in for a record, where no one line is at fault


@dataclass(eq=False, repr=False)
class Finding:
    code: str
    record: Record
    edits: Iterable[Edit] = ()  # may be a generator, which runs only if the edits are wanted
    detail: str = ""
    note: bool = False  # harmless here; its edits are for --tidy
    is_wish: bool = False  # nothing is wrong; the user asked for it
    command: Sequence[str] = ()  # the words of a command that helps, where no repair does
    steps: Sequence[Step] = ()  # changes outside the transcript
    # If given, it is mended on trial, and is a note unless one of these ends up replayed.
    witnesses: Sequence[Record] | None = None
    alters_content: bool = False  # although its problem does not always

    # What it declares to the guard. LOW lets `record` lose thinking and media.
    risk: Risk = Risk.NONE
    drops: Sequence[Record] = ()  # these may lose anything, at a HIGH risk if they were sent
    takes_out: Sequence[list[Record]] = ()  # other sessions, which get files of their own

    @property
    def is_mendable(self) -> bool:
        return bool(self.edits or self.steps)

    @property
    def effect(self) -> str:
        return NOTE if self.note or self.is_wish else PROBLEMS[self.code].effect
