"""Thinking is signed together with all that precedes it, so it is removed without leaving a gap."""

from collections.abc import Iterator
from typing import Any

from cr.model.blocks import THINKING_TYPES, type_of
from cr.model.record import ENDS_IN_THINKING, FOREIGN, ODD, TEXT, THINKING
from cr.model.replay import last_thoughts
from cr.repair.case import Case
from cr.repair.complaints import BAD_THINKING
from cr.repair.edits import SetBlocks
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.storage.lines import string


def _no_thinking(block: Any) -> list[Any] | None:
    return [] if type_of(block) in THINKING_TYPES else None


def bad_signatures(case: Case) -> Iterator[Finding]:
    def unsigned(block: Any) -> list[Any] | None:
        if type_of(block) != "thinking":
            return None
        is_sound = string(block.get("signature")) and isinstance(block.get("thinking"), str)
        return None if is_sound else []

    if case.ends_in(BAD_THINKING):
        for finding in mend_blocks(
            case, case.replay.sent_with(THINKING), "bad-signature", _no_thinking, Risk.LOW
        ):
            finding.note = False
            yield finding
    elif case.needs_anthropic_shapes:
        odd = case.replay.sent_with(ODD)
        found = list(mend_blocks(case, odd, "bad-signature", unsigned, Risk.LOW))
        # A gateway that never signs takes its own thinking back.
        never_signs = found and len(found) == len(case.replay.sent_with(THINKING)) > 1
        for finding in found:
            finding.note |= bool(never_signs) and case.was_taken(found[0].record)
            finding.note |= case.was_adapted(finding.record)
            yield finding


def thinking_only_replies(case: Case) -> Iterator[Finding]:
    replay, code = case.replay, "thinking-only-reply"
    if not replay.having(ENDS_IN_THINKING) or not case.needs_anthropic_shapes:
        return
    messages = replay.messages
    if case.habits.drops_open_calls:
        dropped = {r for r in replay.pairing.open.values() if not r.flags & (TEXT | THINKING)}
        messages = [r for r in messages if r not in dropped]
    for record in last_thoughts(messages):
        if not (record is messages[-1] and case.is_live):
            blocks = case.transcript.blocks(record)
            while blocks and type_of(blocks[-1]) in THINKING_TYPES:
                blocks.pop()
            edits = [SetBlocks(record, blocks)]
            yield Finding(code, record, edits, note=case.forgives(code), risk=Risk.LOW)


def stale_thinking(case: Case) -> Iterator[Finding]:
    """The one place where an edit to content takes the later thinking with it."""
    if altered := case.first_altered:
        thinking = [r for r in case.replay.sent_with(THINKING) if not r.flags & FOREIGN]
        first = next((at for at, r in enumerate(thinking) if r.rank >= altered.rank), len(thinking))
        yield from mend_blocks(case, thinking[first:], "stale-thinking", _no_thinking, Risk.LOW)
