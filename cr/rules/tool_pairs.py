"""A result belongs directly after its call. One that cannot go there is kept as text."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cr.blocks import as_blocks, as_text, string, text_block, text_of, type_of
from cr.edits import Edit, link, place, set_blocks
from cr.lines import encode
from cr.records import ASSISTANT, FILLER, Record
from cr.replay import Replay
from cr.rules.case import Case, Finding
from cr.rules.complaints import UNANSWERED

NO_RESULT = "[No result: the session ended before this call finished]"


def displaced_results(case: Case) -> Iterator[Finding]:
    replay, pairing = case.replay, case.replay.pairing
    early = replay.early + [record for record, call in pairing.strays if call in pairing.open]
    moves: dict[Record, Record] = {}
    answered = set()
    for record, asker in pairing.late + [(r, pairing.calls.get(r.results[0], r)) for r in early]:
        replies = {_reply(pairing.calls.get(call)) for call in record.results}
        is_new = record not in moves and (asker, record.results) not in answered
        is_movable = asker is not record and replay.spliced.isdisjoint((record, asker))
        if len(replies) == 1 and is_new and is_movable:
            moves[record] = asker
            answered.add((asker, record.results))
    edits = list(_relaid(replay, moves)) if moves else []
    for record in moves:
        yield Finding("displaced-result", record, edits or [link(record, record.parent)])
        edits = []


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
    beside = {r: r.up for r in strays if r not in on_path and r.up}
    relink = list(_relaid(replay, beside)) if beside else []
    for record, calls in strays.items():
        first = answers[calls[0]]
        is_repeat = calls[0] in replay.pairing.calls and calls[0] not in replay.pairing.open
        code = "duplicate-result" if is_repeat else "orphan-result"
        if is_repeat and first.flags & FILLER and not record.flags & FILLER:
            yield Finding(code, first, [set_blocks(first, [])], drops=[first])
            continue
        blocks = [] if record.flags & FILLER else _without(case, record, calls, answers)
        drops = [record] if record.flags & FILLER else []
        yield Finding(code, record, [*relink, set_blocks(record, blocks)], drops=drops)
        relink = []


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
    return [text_block(f"[Result of {which} tool call]\n" + "\n".join(said)), *media]


def open_calls(case: Case) -> Iterator[Finding]:
    """Every client gets past these, so they are answered only on request or after a rejection."""
    replay = case.replay
    running = _reply(replay.last_reply) if case.live else None
    calls = [(c, r) for c, r in replay.pairing.open.items() if _reply(r) != running]
    note = not case.ends_in(UNANSWERED)
    edits = _answers(case, calls)
    for _, record in calls:
        yield Finding("open-call", record, () if record in replay.spliced else edits, note=note)


def _answers(case: Case, calls: list[tuple[str, Record]]) -> Iterator[Edit]:
    transcript, dialect = case.transcript, case.dialect
    answers = {}
    for call, record in calls:
        if record not in case.replay.spliced:
            block = {"type": "tool_result", "tool_use_id": call, "is_error": True}
            block["content"] = [text_block(NO_RESULT)]
            data = dialect.new_message(transcript.exact_data(record), "user", [block])
            data[dialect.id_key] = transcript.new_id(f"answer {call}", record)
            answers[transcript.new_record(encode(data), record)] = record
    yield from _relaid(case.replay, answers)


def _reply(record: Record | None) -> object:
    """What the records of one reply have in common."""
    return record and (record.group or record)


def _relaid(replay: Replay, moves: dict[Record, Record]) -> Iterator[Edit]:
    """Put each record after the reply of its partner, and lay those turns out as one chain."""
    arrivals: dict[object, list[Record]] = {}
    for record, partner in moves.items():
        arrivals.setdefault(_reply(partner), []).append(record)
    order = [record for record in replay.order if record not in moves]
    ends: dict[object, Record] = {}
    laid_out = set(moves)
    reply = None
    for record in order:
        if record.kind == ASSISTANT:
            reply = _reply(record)
        elif record.kind < ASSISTANT and not record.results:
            reply = None
        if reply in arrivals and record.kind <= ASSISTANT:
            ends[reply] = record
            laid_out.add(record)
    after = {end: arrivals[reply] for reply, end in ends.items()}
    on_path = set(replay.path)
    chain: list[Record] = []
    for record in order:
        if record in on_path or record in laid_out:
            chain += [record, *after.get(record, ())]
    if chain and chain[0] is not replay.path[0]:
        yield link(chain[0], replay.path[0].parent)
    was_above = {below: above for above, below in pairwise(replay.path)}
    for above, record in pairwise(chain):
        if was_above.get(record) is not above and record not in replay.spliced:
            yield link(record, above.id)
            if record in laid_out and above not in replay.spliced:
                yield place(record, above)
