"""The last word on a plan. It knows no rule: it compares what was said, before and after."""

from collections.abc import Iterator

from cr.blocks import texts, whole_characters
from cr.errors import Refusal
from cr.lines import parse_exactly
from cr.records import ASSISTANT, Record
from cr.rules.engine import Outcome
from cr.transcript import Transcript


def vet(outcome: Outcome) -> None:
    """Refuse a plan that loses text which it did not declare."""
    transcript, before, after = outcome.case.transcript, outcome.before, outcome.case.replay
    declared = {record for finding in outcome.applied for record in finding.drops}
    expected = set(outcome.reachable)
    # Mended links may rightly lead to another branch, or to a compaction that was out of reach.
    is_whole = before.path and before.path[0].parent is None and not before.is_guessed
    if is_whole and before.boundary is after.boundary and before.leaf in after.path:
        expected.update(outcome.sent)
    gone = (expected - set(after.messages)) | set(outcome.removed)
    rewritten = {r for r in transcript.records if r.raw is not None}
    everything: set[str] | None = None
    for record in sorted((gone | rewritten) - declared, key=lambda r: r.line):
        now = "" if record in gone else "\n".join(_said(transcript, transcript.bytes_of(record)))
        was = transcript.source_bytes(record) if record.offset >= 0 else transcript.bytes_of(record)
        for text in _said(transcript, was) if record.kind <= ASSISTANT else ():
            if text in now:
                continue
            if everything is None:
                everything = _all_said(transcript, after.messages)
            if text not in everything:
                raise Refusal(f"the repair would lose the text of line {record.line}")
    if transcript.dialect.needs_reply and not any(r.kind == ASSISTANT for r in transcript.records):
        raise Refusal("it holds no reply, and the client empties a file without one")


def _all_said(transcript: Transcript, messages: list[Record]) -> set[str]:
    return {text for record in messages for text in _said(transcript, transcript.bytes_of(record))}


def _said(transcript: Transcript, line: bytes) -> Iterator[str]:
    for text in texts(transcript.dialect.blocks(parse_exactly(line) or {})):
        if text.strip():
            yield " ".join(whole_characters(text).replace("\0", "\u2400").split())
