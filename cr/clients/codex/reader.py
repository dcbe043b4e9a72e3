"""How Codex spells its records: {"timestamp", "ordinal", "type", "payload"}, with no links."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from cr.clients.codex import copies, items
from cr.clients.codex.items import CALLS, OUTPUTS, blocks_of, is_notice, items_of, payload_of
from cr.model.blocks import TORN_MARK, as_blocks, as_text, text_block, type_of
from cr.model.reader import Envelope, OnceEach, Reader, ReadLine, Role, total
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    DAMAGED,
    DELIBERATE,
    ERROR,
    FOREIGN,
    HEADER,
    LINK,
    MEDIA,
    META,
    POINTER,
    SUMMARY,
    TEXT,
    THINKING,
    UNSENT,
    USER,
    Record,
    first_from,
)
from cr.storage.lines import Json, mapping, string

if TYPE_CHECKING:
    from cr.model.operations import FileTools

MAX_OUTPUT = 48_000  # characters; the client cuts a longer one before it is sent
# The events that a replay looks at are marked by a record's `group`.
USAGE, ABORTED = "token_count", "turn_aborted"

_USAGE_WITHIN = 100  # lines after a reply
STARTED, COMPLETE = "task_started", "task_complete"
_TYPES = (
    "session_meta", "response_item", "event_msg", "turn_context", "compacted", "world_state",
    "token_usage_record",
)  # fmt: skip
_OF_THE_MODEL = (*CALLS, "reasoning", "web_search_call", "image_generation_call")


class CodexReader(Reader):
    states_window = True
    markers = {
        b"codex_error_info": {rb'"codex_error_info" ?:': "api-error"},
        b"turn_aborted": {rb'"type" ?: ?"turn_aborted"': "interrupted"},
    }

    def is_record(self, data: Json) -> bool:
        is_stamped = "timestamp" in data and "type" in data
        return type(data.get("payload")) is dict and (is_stamped or data.get("type") in _TYPES)

    def claims(self, data: Json) -> bool:
        return self.is_record(data) and data["type"] in _TYPES

    def envelope(self, data: Json) -> Envelope | None:
        time, payload = string(data.get("timestamp")), payload_of(data)
        if data.get("type") != "session_meta":
            folder = payload.get("cwd") if data.get("type") == "turn_context" else ""
            return Envelope("", string(folder), "", time)
        return Envelope(
            string(payload.get("id")), string(payload.get("cwd")),
            string(mapping(payload.get("git")).get("branch")),
            string(payload.get("timestamp")) or time, "subagent" in mapping(payload.get("source")),
            is_header=True,
        )  # fmt: skip

    def stamp(self, data: Json) -> tuple[str, bool]:
        return string(data.get("timestamp")), False

    def opens(self, data: Json) -> bool:
        return data.get("type") in ("session_meta", "turn_context")

    def describe(self, record: Record, data: Json) -> None:
        """A record's id is its ordinal, which is how forks and the databases name it."""
        get = data.get
        name, payload, ordinal = get("type"), get("payload"), get("ordinal")
        if type(ordinal) is int:
            record.id = str(ordinal)
        if type(payload) is not dict:
            return
        if name == "event_msg":
            _describe_event(record, payload)
        elif name == "response_item":
            record.time = string(get("timestamp"))
            _describe_item(record, payload)
        elif name == "compacted":
            _describe_compaction(record, data)
        elif name == "session_meta":
            record.kind, record.session = HEADER, string(payload.get("id")) or None

    def finish(
        self, records: list[Record], data_of: Callable[[Record], Json], session: str
    ) -> None:
        # Unless the ordinals start again, a later header came with lines that a fork has copied.
        # So did the first, if it stands below damage that has taken the fork's own.
        first = next((r for r in records if r.line and r.kind in (HEADER, DAMAGED)), None)
        owner = (first and first.session) or session
        for record in records:
            if record.kind is HEADER and record.id == "0" and record.line:
                owner = record.session or owner
            record.session = owner

    def role(self, data: Json) -> Role | None:
        name, payload = data.get("type"), payload_of(data)
        if name == "compacted":
            return Role.SUMMARY if payload else Role.BOUNDARY
        if name != "response_item":
            return Role.ERROR if name == "event_msg" and _failure(payload) else None
        kind, role = payload.get("type"), payload.get("role")
        if kind in _OF_THE_MODEL or role == "assistant":
            return Role.ASSISTANT
        if kind == "agent_message" or (role == "user" and is_notice(payload)):
            return Role.NOTICE
        return Role.USER if role == "user" or kind in OUTPUTS else None

    def blocks(self, data: Json) -> list[Any]:
        name, payload = data.get("type"), payload_of(data)
        if name == "response_item":
            return blocks_of(payload)
        if name == "compacted":
            kept = [block for item in said_items(data) for block in blocks_of(item)]
            return kept or as_blocks(string(payload.get("message")) or None)
        return [text_block(text)] if name == "event_msg" and (text := _failure(payload)) else []

    def unread(self, data: Json) -> Any:
        return [
            item.get("content") or {key: value for key, value in item.items() if key != "id"}
            for item in items_of(data)
            if is_notice(item) or not blocks_of(item)
        ] if data.get("type") == "compacted" or not self.blocks(data) else None  # fmt: skip

    def typed_words(self, text: str) -> str:
        return items.typed_words(text)

    def once_each(self) -> OnceEach:
        return _WithoutKeptPrompts()

    def ends_well(self, line: bytes) -> bool:
        return b'_call_output"' in line

    def file_tools(self) -> type[FileTools]:
        from cr.clients.codex.files import CodexFiles

        return CodexFiles

    def usage_record(self, records: list[Record], reply: Record) -> Record:
        start = first_from(records, reply.rank)
        later = (records[at] for at in range(start, min(start + _USAGE_WITHIN, len(records))))
        return next((record for record in later if record.group == USAGE), reply)

    def usage(self, data: Json) -> tuple[int, int]:
        usage = mapping(mapping(payload_of(data).get("info")).get("last_token_usage"))
        return total(usage, ["input_tokens"]), total(usage, ["output_tokens"])

    def model(self, data: Json) -> str:
        """Items name none. The settings of a turn or of the thread do."""
        payload = payload_of(data)
        is_of_a_turn = data.get("type") == "turn_context"
        return string(
            mapping(payload if is_of_a_turn else payload.get("thread_settings")).get("model")
        )

    def window(self, data: Json) -> int:
        return total(mapping(payload_of(data).get("info")), ["model_context_window"])

    def torn(self, fragment: Json) -> Json | None:
        item = payload_of(fragment)
        if fragment.get("type") != "response_item":
            return None
        if [*fragment][-1] == "metadata":  # the item is whole
            return {key: value for key, value in fragment.items() if key != "metadata"}
        is_output = item.get("type") in OUTPUTS and "call_id" in item
        key = "output" if is_output else "content"
        text = copies.said_in({"content": item.get(key)}).rstrip("\ufffd")
        if not text.strip():
            return None
        text += TORN_MARK if [*item][-1] == key else ""
        if is_output:
            output = {"type": item["type"], "call_id": item["call_id"], "output": text}
            return fragment | {"payload": output}
        role = string(item.get("role"))
        return fragment | {"payload": items.message_item(role, text)} if role else None


class _WithoutKeptPrompts(copies.Copies):
    """The prompts that a compaction keeps were read before it. A rollback reads as a notice."""

    def add(self, lines: Iterator[ReadLine]) -> Iterator[ReadLine]:
        for line in super().add(lines):
            number, data, remark = line
            if data and data.get("type") == "compacted":
                yield number, data | {"payload": {}}, remark
                if summary := string(payload_of(data).get("message")):
                    yield number, data | {"payload": {"message": summary}}, remark
            elif data and (event := payload_of(data)).get("type") == "thread_rolled_back":
                said = (
                    f"[The user took back this many of the turns above: {event.get('num_turns')}]"
                )
                item = {"type": "agent_message", "content": [{"type": "input_text", "text": said}]}
                yield number, data | {"type": "response_item", "payload": item}, remark
            else:
                yield line


def said_items(data: Json) -> list[Json]:
    """Of a compaction, the items that count as its blocks."""
    return [item for item in items_of(data) if not is_notice(item)]


def _failure(event: Json) -> str:
    kind = event.get("type")
    error = event.get("error") if kind == COMPLETE else event if kind == "error" else None
    return string(mapping(error).get("message")) if error else ""


def _describe_event(record: Record, event: Json) -> None:
    kind = event.get("type")
    if kind == USAGE:
        record.group = USAGE if event.get("info") else None
    elif kind in (ABORTED, STARTED):
        record.group = kind
    elif kind == "thread_rolled_back":
        record.kind, record.flags = POINTER, DELIBERATE
    elif _failure(event):
        record.kind, record.flags = ASSISTANT, ERROR | UNSENT
    elif kind == COMPLETE:
        record.group = COMPLETE


def _describe_item(record: Record, item: Json) -> None:
    kind, call = type_of(item), item.get("call_id")
    if kind in OUTPUTS:
        record.kind = USER
        if type(call) is str:
            record.results = (call,)
        else:
            record.flags = META
        _weigh(record, item.get("output"))
        record.weight = min(record.weight, MAX_OUTPUT)
    elif kind in _OF_THE_MODEL:
        record.kind, record.flags = ASSISTANT, FOREIGN
        if kind == "reasoning":
            record.flags |= THINKING
        elif kind in CALLS:
            record.weight = len(as_text(item.get(CALLS[kind])))
            if type(call) is str and kind != "tool_search_call":
                record.calls = (call,)
    elif kind == "message":
        if item.get("role") == "assistant":
            record.kind, record.flags = ASSISTANT, FOREIGN | TEXT
        else:
            record.kind, record.flags = USER, META | TEXT if is_notice(item) else TEXT
        _weigh(record, item.get("content"))
    else:
        record.kind = LINK


def _weigh(record: Record, content: Any) -> None:
    if type(content) is str:
        record.weight += len(content)
        return
    for part in as_blocks(content):
        if type_of(part) == "input_image":
            record.flags |= MEDIA
        else:
            record.weight += len(string(mapping(part).get("text")))


def _describe_compaction(record: Record, data: Json) -> None:
    payload, kept = data["payload"], items_of(data)
    notes = payload.get("replacement_history_metadata")
    if type(notes) is list and len(notes) != len(kept):  # the client passes over such a record
        return
    record.kind, record.flags, record.time = BOUNDARY, SUMMARY, string(data.get("timestamp"))
    record.calls = tuple(string(item.get("call_id")) for item in kept if type_of(item) in CALLS)
    for item in kept:
        _weigh(record, item.get("content") or item.get("output"))
    record.weight = record.weight or len(string(payload.get("message")))
