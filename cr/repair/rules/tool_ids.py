"""Every call needs a well-formed id of its own, and its result the same one."""

from collections.abc import Iterator
from typing import Any

from cr.model.blocks import type_of
from cr.model.pairing import is_well_formed
from cr.model.record import FOREIGN, Record
from cr.repair.case import Case
from cr.repair.complaints import BAD_TOOL_ID
from cr.repair.edits import SetBlocks
from cr.repair.finding import Finding
from cr.storage.lines import string


def tool_ids(case: Case) -> Iterator[Finding]:
    pairing = case.replay.pairing
    if pairing.has_sound_ids:
        return
    is_strict = case.needs_anthropic_shapes and not _are_the_providers_own(case)
    if not (is_strict or case.habits.drops_repeated_calls):
        return
    renamer = _Renamer(case, is_strict)
    suspect = {call for record in pairing.repeated for call in record.calls}
    suspect.update(call for call in pairing.calls if not is_well_formed(call))
    for record in case.replay.messages:
        if not suspect.isdisjoint(record.calls + record.results):
            yield from renamer.visit(record)


def _are_the_providers_own(case: Case) -> bool:
    """A gateway may go by the name of a Claude model, and spell all ids in its own way."""
    calls = case.replay.pairing.calls
    is_a_habit = len(calls) > 1 and not any(map(is_well_formed, calls))
    return is_a_habit and any(map(case.was_taken, calls.values()))


class _Renamer:
    def __init__(self, case: Case, is_strict: bool) -> None:
        self.case, self.is_strict = case, is_strict
        self.spares_foreign = case.habits.adapts_foreign_ids and not case.ends_in(BAD_TOOL_ID)
        self.taken: set[str] = set()
        # For each id in the file: its calls that await a result, with the id they now have.
        self.waiting: dict[str, list[tuple[Any, str, str, object]]] = {}

    def visit(self, record: Record) -> Iterator[Finding]:
        old = self.case.transcript.blocks(record)
        self.code = ""
        new = [kept for block in old if (kept := self._renamed(record, block)) is not None]
        if self.code:
            yield Finding(self.code, record, [SetBlocks(record, new)])

    def _renamed(self, record: Record, block: Any) -> Any:
        if type_of(block) == "tool_use":
            return self._call(record, block)
        if type_of(block) == "tool_result" and (
            queue := self.waiting.get(string(block.get("tool_use_id")))
        ):
            _, new, code, _ = queue.pop(0)
            self.code = self.code or code
            return block | {"tool_use_id": new}
        return block

    def _call(self, record: Record, block: Any) -> Any:
        old = new = string(block.get("id"))
        reply = record.reply
        queue = self.waiting[old] = [w for w in self.waiting.get(old, ()) if w[3] == reply]
        if old and any(block == waiting[0] for waiting in queue):
            self.code = "duplicate-call"
            return None
        code = ""
        if not (record.flags & FOREIGN and self.spares_foreign):
            if self.is_strict and not (is_well_formed(old) or self.case.was_adapted(record)):
                code = "bad-tool-id"
            elif old in self.taken:
                code = "duplicate-call"
        if code:
            unique = self.case.transcript.new_id(f"call {len(self.taken)}", record)[:8]
            stem = "".join(char if is_well_formed(char) else "_" for char in old[:48])
            new = f"{stem or 'toolu'}_{unique}"
        self.taken.add(new)
        queue.append((block, new, code, reply))
        self.code = self.code or code
        return block | {"id": new}
