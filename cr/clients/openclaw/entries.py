"""Rules that only this format needs: the header, compaction pointers and stop reasons."""

from collections.abc import Iterator
from itertools import pairwise

from cr.clients.openclaw.pi_home import folder_of
from cr.clients.openclaw.replay import kept_by_index
from cr.model.blocks import as_blocks, type_of
from cr.model.record import (
    ASSISTANT,
    BOOKKEEPING,
    BOUNDARY,
    DAMAGED,
    FILLER,
    FOREIGN,
    HEADER,
    META,
    SUMMARY,
    UNFINISHED,
    UNSENT,
    Record,
)
from cr.model.replay import chain_to
from cr.model.tokens import USUAL_DENSITY
from cr.repair.case import Case
from cr.repair.edits import MoveAfter, Place, Remove, SetData, set_fields
from cr.repair.finding import Finding
from cr.repair.problems import Risk
from cr.storage.lines import Json, encode, mapping

VERSION = 3
# How much the clients themselves keep at a compaction.
KEPT_TOKENS = 20_000


def header(case: Case) -> Iterator[Finding]:
    transcript, code = case.transcript, "bad-header"
    lines = (r for r in transcript.records if r.kind not in (BOOKKEEPING, DAMAGED))
    first = next(lines, None)
    found = next((r for r in transcript.records if r.kind is HEADER), None)
    if first and not found:
        data: Json = {"type": "session", "version": VERSION, "id": transcript.session}
        data |= {"timestamp": first.time, "cwd": folder_of(case.path)}
        yield Finding(code, first, [Place(transcript.new_record(encode(data), first), None)])
    elif found and found is not first:
        yield Finding(code, found, [Place(found, None)])
    elif found:
        data = transcript.own_data(found)
        if not isinstance(data.get("id"), str):
            yield Finding(code, found, [SetData(found, data | {"id": transcript.session})])
        elif "version" not in data and case.replay.index:  # the client would number them anew
            yield Finding(code, found, [SetData(found, data | {"version": VERSION})])


def old_format(case: Case) -> Iterator[Finding]:
    """Rules need ids. The numbered file is written only if something else is wrong with it."""
    transcript = case.transcript
    nodes = [r for r in transcript.records if r.kind.is_node]
    if case.replay.index or not nodes:
        return
    names = {record: f"{at:08x}" for at, record in enumerate(nodes, 1)}
    headers = (r for r in transcript.records if r.kind is HEADER)
    edits = [set_fields(transcript, record, version=VERSION) for record in headers]
    for record, parent in zip(nodes, [None, *names.values()], strict=False):
        data: Json = transcript.own_data(record) | {"id": names[record], "parentId": parent}
        if record.kind is BOUNDARY and (kept := kept_by_index(transcript, record)):
            data["firstKeptEntryId"] = names[kept]
            del data["firstKeptEntryIndex"]
        if mapping(data.get("message")).get("role") == "hookMessage":
            data["message"]["role"] = "custom"
        edits.append(SetData(record, data))
    yield Finding("old-format", nodes[0], edits, witnesses=())


def kept_entries(case: Case) -> Iterator[Finding]:
    replay, boundary = case.replay, case.replay.boundary
    if not boundary or not boundary.flags & SUMMARY or boundary.group in (None, boundary.id):
        return
    opening = next((r for r in replay.messages if r.rank < boundary.rank), None)
    if replay.path[0] is not boundary and not (opening and opening.results):
        return
    above = chain_to(boundary, replay.parents)[:-1]
    if opening and replay.path[0] is not boundary:
        first = next((r for r in reversed(above) if opening.results[0] in r.calls), None)
    else:
        first = _recent_prompt(above)
    if first and first.id != boundary.group:
        edit = set_fields(case.transcript, boundary, firstKeptEntryId=first.id)
        yield Finding("broken-segment", boundary, [edit])


def _recent_prompt(chain: list[Record]) -> Record | None:
    room = KEPT_TOKENS * USUAL_DENSITY
    found = None
    for record in reversed(chain):
        room -= record.weight
        if found and (room < 0 or record.kind is BOUNDARY):
            break
        found = record if record.is_prompt else found
    return found


def aborted_calls(case: Case) -> Iterator[Finding]:
    """The client skips an aborted reply and sends its results, and may make one up as it goes."""
    replay = case.replay
    aborted = [r for r in replay.having(UNSENT) if r.calls and r.kind is ASSISTANT]
    results: dict[Record, list[Record]] = {record: [] for record in aborted}
    asker: dict[str, Record] = {}
    said = [r for r in replay.order if r.kind.is_message and not r.results] if aborted else []
    ended = {record for record, after in pairwise(said) if after.is_prompt}

    for record in replay.order if aborted else ():
        asker.update(dict.fromkeys(record.calls, record))
        if record.results and asker.get(record.results[0]) in results:
            results[asker[record.results[0]]].append(record)
    for record, answers in results.items():
        answered = {r.results[0] for r in answers if not r.flags & FILLER}
        made_up = [r for r in answers if r.flags & FILLER]
        # A reply to a later prompt proves that the client in use gets past it. A real result is
        # lost even so.
        is_survived = not answered and record in ended and case.was_taken(record)
        data = case.transcript.own_data(record)
        message = data["message"]
        message["content"] = [
            _finished(block)
            for block in as_blocks(message["content"])
            if type_of(block) != "toolCall" or str(block.get("id")) in answered
        ]
        kinds = set(map(type_of, message["content"]))
        if kinds & {"text", "toolCall"}:
            message["stopReason"] = "toolUse" if answered else "stop"
            message.pop("errorMessage", None)
        yield Finding(
            "aborted-call",
            record,
            [SetData(record, data), *map(Remove, made_up)],
            note=is_survived or (not answers and "aborted-call" in case.habits.harmless),
            risk=Risk.LOW,
            drops=[record, *made_up],
        )


def mirrors(case: Case) -> Iterator[Finding]:
    """Early releases take the copy of a delivery for a reply, and lose a result that follows it."""
    if not case.replay.having(META):
        return
    calls, is_parted = case.replay.pairing.calls, False
    for record in case.replay.order:
        if record.kind is ASSISTANT:
            is_parted = bool(record.flags & META)
        elif is_parted and record.results and (asker := calls.get(record.results[0])):
            yield Finding("displaced-result", record, [MoveAfter(record, asker)])


def partial_json(case: Case) -> Iterator[Finding]:
    for record in case.replay.sent_with(UNFINISHED):
        if not record.flags & FOREIGN:  # OpenAI's finished calls keep the field
            data = case.transcript.own_data(record)
            data["message"]["content"] = [*map(_finished, data["message"]["content"])]
            yield Finding("partial-json", record, [SetData(record, data)])


def _finished(block: object) -> object:
    if isinstance(block, dict):
        return {key: value for key, value in block.items() if key != "partialJson"}
    return block
