"""What a rule is given, and what it yields."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from cr.blocks import as_blocks, type_of
from cr.edits import Edit, set_blocks
from cr.problems import NONE
from cr.records import Record
from cr.rules.complaints import NAMES_A_MESSAGE, REJECTED, is_about_the_file
from cr.transcript import Transcript

# Another provider that has just accepted these is not held to them.
_ANTHROPIC_LIMITS = {
    "empty-text", "blank-text", "server-tool-pair", "bad-image", "bad-document",
    "request-too-large",
}  # fmt: skip


class Finding:
    def __init__(
        self,
        code: str,
        record: Record,
        edits: Iterable[Edit] = (),
        detail: str = "",
        *,
        note: bool = False,
        risk: str = NONE,
        drops: Sequence[Record] = (),
        witnesses: Sequence[Record] | None = None,
    ) -> None:
        self.code = code
        self.line, self.rank = record.line, record.rank
        self.edits = edits  # may be a generator, which runs only if the edits are wanted
        self.detail = detail
        self.note = note  # harmless here; its edits are for --tidy
        self.is_wish = False  # nothing is wrong; the user asked for it
        self.risk = risk
        self.drops = drops  # records whose text will not, or not all, be sent afterwards
        # If given, it is mended on trial, and is a note unless one of these ends up replayed.
        self.witnesses = witnesses


class Wishes:
    """What the user asks for beyond a repair."""

    def __init__(
        self,
        tidy: bool = False,
        fit: int | None = None,
        keep_turns: int | None = None,
        leaf: str | None = None,
        unhide: bool = False,
    ) -> None:
        self.tidy, self.unhide = tidy, unhide
        self.fit, self.keep_turns, self.leaf = fit, keep_turns, leaf


class Case:
    """A transcript under examination."""

    def __init__(self, transcript: Transcript, wishes: Wishes, live: bool, name: str) -> None:
        self.name = name  # the target, for commands that a finding suggests
        self.transcript = transcript
        self.dialect = transcript.dialect
        self.wishes = wishes
        self.live = live
        self.mended: set[str] = set()  # the codes of faults, not of notes
        self.edited = False
        self.has_looked_around = False  # for a rule that reads other files, to do so once
        self.altered_at: Record | None = None  # the first message whose content was changed
        self.foreign: list[list[Record]] = []  # other sessions, taken out of the file
        self.is_old = self.dialect.is_old(transcript)
        self.rejected = self._names_a_message = False
        self.look_again()

    def look_again(self) -> None:
        self.replay = self.dialect.replay(self.transcript)
        texts = {
            r: self.dialect.error_text(self.transcript.data(r)) for r in self.replay.final_errors
        }
        self.complaints = {r: text for r, text in texts.items() if is_about_the_file(text)}
        self.error = "\n".join(self.complaints.values())
        self.rejected |= self.ends_in(REJECTED)
        self._names_a_message |= self.ends_in(NAMES_A_MESSAGE)

    def ends_in(self, pattern: str) -> bool:
        return bool(self.error and re.search(pattern, self.error, re.IGNORECASE | re.MULTILINE))

    def forgives(self, code: str) -> bool:
        if code in _ANTHROPIC_LIMITS and not self.replay.goes_to_claude:
            return not self.error
        return code in self.dialect.harmless and not (self.is_old or self.rejected)

    @property
    def needs_claude_shapes(self) -> bool:
        """Other providers have their own ids and signatures, and accept them."""
        return self.replay.goes_to_claude or self._names_a_message


Rule = Callable[[Case], Iterable[Finding]]
# Gives the blocks that take a block's place, or None to leave it.
Mender = Callable[[Any], list[Any] | None]


def mend_blocks(
    case: Case, records: Iterable[Record], code: str, mender: Mender, risk: str = NONE
) -> Iterator[Finding]:
    """One finding for each record in which `mender` changes a block, also inside a result."""
    for record in records:
        blocks = _mended(case.transcript.blocks(record), mender)
        if blocks is not None:
            edits = [set_blocks(record, blocks)]
            yield Finding(code, record, edits, note=case.forgives(code), risk=risk)


def _mended(blocks: list[Any], mender: Mender, nested: bool = False) -> list[Any] | None:
    result: list[Any] = []
    changed = False
    for block in blocks:
        new = mender(block)
        is_result = type_of(block) == "tool_result" and not nested
        if new is None and is_result and isinstance(block.get("content"), list):
            inner = _mended(as_blocks(block["content"]), mender, nested=True)
            new = None if inner is None else [block | {"content": inner}]
        changed |= new is not None
        result += [block] if new is None else new
    return result if changed else None
