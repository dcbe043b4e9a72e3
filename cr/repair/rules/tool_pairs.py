"""A result belongs directly after its call. One that cannot go there is kept as text."""

from collections.abc import Iterator
from typing import Any

from cr.model.blocks import RESULT_AS_TEXT, as_blocks, as_text, text_block, text_of, type_of
from cr.model.reader import Role
from cr.model.record import FILLER, Record
from cr.repair.case import Case
from cr.repair.complaints import UNANSWERED
from cr.repair.edits import Edit, MoveAfter, SetBlocks
from cr.repair.finding import Finding
from cr.storage.lines import encode, string

NO_RESULT = "[No result: the session ended before this call finished]"


def displaced_results(case: Case) -> Iterator[Finding]:
    replay, pairing = case.replay, case.replay.pairing
    early = replay.early + [record for record, call in pairing.strays if call in pairing.open]
    moves: dict[Record, Record] = {}
    answered = set()
    for record, asker in pairing.late + [(r, pairing.calls.get(r.results[0], r)) for r in early]:
        replies = {(r := pairing.calls.get(call)) and r.reply for call in record.results}
        is_new = record not in moves and (asker, record.results) not in answered
        is_movable = asker is not record and replay.spliced.isdisjoint((record, asker))
        if len(replies) == 1 and is_new and is_movable:
            moves[record] = asker
            answered.add((asker, record.results))
    for record, asker in moves.items():
        yield Finding("displaced-result", record, [MoveAfter(record, asker)])


def stray_results(case: Case) -> Iterator[Finding]:
    replay = case.replay
    strays: dict[Record, list[str]] = {}
    for record, call in replay.pairing.strays:
        strays.setdefault(record, []).append(call)
    if not strays:
        return
    answers: dict[str, Record] = {}
    for record in replay.messages:
        for call in record.results:
            answers.setdefault(call, record)
    on_path = set(replay.path)
    for record, calls in strays.items():
        first = answers[calls[0]]
        is_repeat = calls[0] in replay.pairing.calls and calls[0] not in replay.pairing.open
        code = "duplicate-result" if is_repeat else "orphan-result"
        if is_repeat and first.flags & FILLER and not record.flags & FILLER:
            yield Finding(code, first, [SetBlocks(first, [])], drops=[first])
            continue
        blocks = [] if record.flags & FILLER else _without(case, record, calls, answers)
        drops = [record] if record.flags & FILLER else []
        edits: list[Edit] = [SetBlocks(record, blocks)]
        # As text it would no longer be fetched from beside the chain.
        if record not in on_path and (parent := replay.parents.get(record)):
            edits.append(MoveAfter(record, parent))
        yield Finding(code, record, edits, drops=drops)


def _without(case: Case, record: Record, calls: list[str], answers: dict[str, Record]) -> list[Any]:
    """The record's blocks, with these results dropped if they are copies, else turned into text."""
    kept: list[Any] = []
    converted: list[Any] = []
    left = list(calls)
    for block in reversed(case.transcript.blocks(record)):
        call = string(block.get("tool_use_id")) if type_of(block) == "tool_result" else None
        if call not in left:
            kept.append(block)
            continue
        left.remove(call)
        first = case.transcript.blocks(answers[call])
        if first.count(block) <= (answers[call] is record):
            converted = _as_text(block) + converted
    return kept[::-1] + converted


def _as_text(result: Any) -> list[Any]:
    content = as_blocks(result.get("content"))
    media = [block for block in content if type_of(block) in ("image", "document")]
    said = [text_of([b]) if type_of(b) == "text" else as_text(b) for b in content if b not in media]
    which = "a failed" if result.get("is_error") else "an earlier"
    return [text_block(f"{RESULT_AS_TEXT}{which} tool call]\n" + "\n".join(said)), *media]


def open_calls(case: Case) -> Iterator[Finding]:
    """Every client gets past these, so they are answered only on request or after a rejection."""
    replay = case.replay
    running = replay.last_reply.reply if case.is_live and replay.last_reply else None
    note = not case.ends_in(UNANSWERED)
    for call, record in replay.pairing.open.items():
        if record.reply != running:
            edits = () if record in replay.spliced else _answer(case, call, record)
            yield Finding("open-call", record, edits, note=note)


def _answer(case: Case, call: str, asker: Record) -> Iterator[Edit]:
    transcript = case.transcript
    block = {"type": "tool_result", "tool_use_id": call, "is_error": True}
    block["content"] = [text_block(NO_RESULT)]
    name = transcript.new_id(f"answer {call}", asker)
    data = case.editor.new_message(transcript.own_data(asker), Role.USER, [block], name)
    yield MoveAfter(transcript.new_record(encode(data), asker), asker)
