"""Records and blocks of a shape that crashes a client or that the API refuses."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cr.model.blocks import (
    MEDIA_TYPES,
    THINKING_TYPES,
    as_text,
    text_block,
    type_of,
    whole_characters,
)
from cr.model.record import ASSISTANT, LOOSE, MALFORMED, ODD, USER
from cr.model.survey import MAX_TOOL_NAME
from cr.model.times import just_after
from cr.repair.case import Case
from cr.repair.complaints import UNKNOWN_BLOCK
from cr.repair.edits import Remove, SetBlocks, SetBytes, SetData
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.storage.lines import encode, mapping, parse, string

_DESKTOP_FIELDS = {"start_timestamp", "stop_timestamp", "flags"}


def malformed_records(case: Case) -> Iterator[Finding]:
    replay, transcript = case.replay, case.transcript
    if not replay.having(MALFORMED):
        return
    replies = (r for r in replay.messages if r.kind is ASSISTANT and not r.flags & MALFORMED)
    sound_reply = next(map(transcript.own_data, replies), {})
    time = next((record.time for record in replay.order if record.time), "")
    for record in replay.order:
        time = record.time or just_after(time)
        if record.flags & MALFORMED:
            data = transcript.own_data(record)
            if case.editor.mend_fields(data, sound_reply, time):
                yield Finding("bad-record", record, [SetData(record, data)])
            else:
                yield Finding("bad-record", record, [Remove(record)])


def bad_blocks(case: Case) -> Iterator[Finding]:
    return mend_blocks(case, case.replay.sent_with(ODD), "bad-block", _bad_block)


def _bad_block(block: Any) -> list[Any] | None:
    if type_of(block) == "text":
        if isinstance(block.get("text"), str):
            return None
        block = block.get("text")
    elif type_of(block):
        return None
    said = as_text(mapping(block).get("text", block) or "")
    return [text_block(said)] if said.strip() else []


def empty_texts(case: Case) -> Iterator[Finding]:
    def empty(block: Any) -> list[Any] | None:
        return [] if type_of(block) == "text" and block.get("text") == "" else None

    odd = case.replay.sent_with(ODD)
    for finding in mend_blocks(case, odd, "empty-text", empty):
        record = finding.record
        is_skipped = record.kind is ASSISTANT or bool(record.weight and not record.results)
        finding.note |= is_skipped and case.forgives("empty-block")
        yield finding
    for record in odd:
        if record.kind is USER and not case.transcript.blocks(record):
            yield Finding("empty-text", record, [Remove(record)], note=case.forgives("empty-text"))


def blank_texts(case: Case) -> Iterator[Finding]:
    def blank(block: Any) -> list[Any] | None:
        return [] if type_of(block) == "text" and string(block.get("text")).isspace() else None

    return mend_blocks(case, case.replay.sent_with(ODD), "blank-text", blank)


def bad_calls(case: Case) -> Iterator[Finding]:
    records = [r for r in case.replay.sent_with(ODD | LOOSE) if r.calls]
    return mend_blocks(case, records, "bad-tool-call", _bad_call)


def _bad_call(block: Any) -> list[Any] | None:
    if type_of(block) != "tool_use":
        return None
    name, arguments = string(block.get("name")), block.get("input")
    if not name:  # a made-up name would be dropped, with the result, by some clients
        return [text_block(f"[A tool was called with: {encode(arguments).decode()}]")]
    if not isinstance(arguments, dict):
        parsed = parse(string(arguments).encode(errors="replace"))
        arguments = {"input": arguments} if arguments and parsed is None else parsed or {}
    sound = {
        "id": string(block.get("id")),
        "name": name[:MAX_TOOL_NAME],
        "input": _whole(arguments),
    }
    return None if block | sound == block else [block | sound]


def _whole(value: Any) -> Any:

    return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))


def bad_results(case: Case) -> Iterator[Finding]:
    for record in case.replay.sent_with(ODD):
        if record.results:
            blocks = case.transcript.blocks(record)
            results = [_sound_result(case, b) for b in blocks if type_of(b) == "tool_result"]
            sound = results + [b for b in blocks if type_of(b) != "tool_result"]
            if sound != blocks:
                yield Finding("bad-result", record, [SetBlocks(record, sound)])


def _sound_result(case: Case, block: Any) -> Any:
    content = block.get("content")
    block = block | {"tool_use_id": string(block.get("tool_use_id"))}
    if not isinstance(content, str | list | None):
        return block | {"content": [content if type_of(content) else text_block(as_text(content))]}
    if block.get("is_error") and not content and case.needs_anthropic_shapes:
        return block | {"content": [text_block("[The tool failed and gave no output]")]}
    return block


def media_in_failures(case: Case) -> Iterator[Finding]:
    """Some providers take only text in a failed result, so the failure is said in words."""

    def in_words(block: Any) -> list[Any] | None:
        content = mapping(block).get("content")
        if not mapping(block).get("is_error") or not isinstance(content, list):
            return None
        if all(type_of(inner) == "text" for inner in content):
            return None
        return [block | {"is_error": False, "content": [text_block("[The tool failed]"), *content]}]

    for finding in mend_blocks(case, case.replay.sent_with(ODD), "bad-result", in_words):
        finding.note = case.was_taken(finding.record) or not case.needs_anthropic_shapes
        yield finding


def lone_surrogates(case: Case) -> Iterator[Finding]:
    code = "lone-surrogate"
    records = case.replay.having(LOOSE)
    if case.habits.skips_loose_lines:  # then the lines that are only shown are lost too
        records = [record for record in case.replay.records if record.flags & LOOSE]
    for record in records:
        data = case.transcript.own_data(record)
        links = {k: data[k] for k in case.editor.link_keys if k in data}
        if (whole := _whole(data) | links) != data:  # ids are not sent, and must still match
            edits = [SetBytes(record, encode(whole) + b"\n")]
            yield Finding(code, record, edits, note=case.forgives(code))


def nuls_in_text(case: Case) -> Iterator[Finding]:
    def visible(block: Any) -> list[Any] | None:
        key = "content" if type_of(block) == "tool_result" else "text"
        text = string(mapping(block).get(key))
        return [block | {key: text.replace("\0", "\u2400")}] if "\0" in text else None

    if case.ends_in("not valid JSON"):
        yield from mend_blocks(case, case.replay.spoken, "nul-in-text", visible)


def extra_fields(case: Case) -> Iterator[Finding]:

    if not case.ends_in("Extra inputs are not permitted"):
        return
    named = re.findall(r"messages\.\d+\.content\.[\w.]*?(\w+): Extra inputs", case.error)
    needed = {"type", "text", "id", "name", "input", "content", "tool_use_id", "source"}
    extra = (_DESKTOP_FIELDS | set(named)) - needed

    def strip(block: Any) -> list[Any] | None:
        kept = {key: value for key, value in mapping(block).items() if key not in extra}
        return [kept] if len(kept) < len(mapping(block)) else None

    yield from mend_blocks(case, case.replay.spoken, "extra-fields", strip)


def refused_blocks(case: Case) -> Iterator[Finding]:
    """The error names a type of block that this model, or this provider, does not know."""
    named = set(re.findall(UNKNOWN_BLOCK, case.error)) if case.error else set()
    if not (kinds := named - {"text", "tool_use", "tool_result", *MEDIA_TYPES}):
        return

    def as_words(block: Any) -> list[Any] | None:
        if type_of(block) not in kinds:
            return None
        is_empty = type_of(block) in THINKING_TYPES or len(block) == 1
        return [] if is_empty else [text_block(f"[Kept as text: {as_text(block)}]")]

    yield from mend_blocks(case, case.replay.spoken, "refused-block", as_words, Risk.LOW)
