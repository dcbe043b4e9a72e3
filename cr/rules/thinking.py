"""Thinking is signed together with all that precedes it, so it is removed without leaving a gap."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cr.blocks import THINKING_TYPES, string, type_of
from cr.edits import set_blocks
from cr.problems import LOW
from cr.records import ASSISTANT, ENDS_IN_THINKING, FOREIGN, ODD, TEXT, THINKING, Record
from cr.rules.case import Case, Finding, mend_blocks
from cr.rules.complaints import BAD_THINKING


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
            case, case.replay.sent_with(THINKING), "bad-signature", _no_thinking, LOW
        ):
            finding.note = False
            yield finding
    elif case.needs_claude_shapes:
        yield from mend_blocks(case, case.replay.sent_with(ODD), "bad-signature", unsigned, LOW)


def thinking_only_replies(case: Case) -> Iterator[Finding]:
    replay, code = case.replay, "thinking-only-reply"
    if not replay.having(ENDS_IN_THINKING) or not case.needs_claude_shapes:
        return
    messages = replay.messages
    if case.is_old:  # these drop an unanswered call, and send the rest of its reply
        dropped = {r for r in replay.pairing.open.values() if not r.flags & (TEXT | THINKING)}
        messages = [r for r in messages if r not in dropped]
    ends: list[Record | None] = [] if case.live else [None]
    for record, after in pairwise([*messages, *ends]):
        if record and record.flags & ENDS_IN_THINKING and not _continues(record, after):
            blocks = case.transcript.blocks(record)
            while blocks and type_of(blocks[-1]) in THINKING_TYPES:
                blocks.pop()
            edits = [set_blocks(record, blocks)]
            yield Finding(code, record, edits, note=case.forgives(code), risk=LOW)


def _continues(record: Record, after: Record | None) -> bool:
    return bool(after and after.kind == ASSISTANT and record.group and after.group == record.group)


def stale_thinking(case: Case) -> Iterator[Finding]:
    """The one place where an edit to content takes the later thinking with it."""
    if case.altered_at:
        line, case.altered_at = case.altered_at.line, None
        thinking = [r for r in case.replay.sent_with(THINKING) if not r.flags & FOREIGN]
        first = next((at for at, r in enumerate(thinking) if r.line >= line), len(thinking))
        yield from mend_blocks(case, thinking[first:], "stale-thinking", _no_thinking, LOW)
