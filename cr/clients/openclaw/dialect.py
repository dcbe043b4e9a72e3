"""How OpenClaw and pi spell their entries, and how those map to the common blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cr import records as r
from cr.blocks import as_blocks, mapping, string, text_block, type_of
from cr.dialect import Dialect, Renames
from cr.lines import Json, encode, parse_exactly
from cr.records import ASSISTANT, USER, Record, survey

if TYPE_CHECKING:
    from cr.edits import Edit
    from cr.replay import Replay
    from cr.transcript import Transcript

MADE_UP_RESULT = "[openclaw] missing tool result"
_USAGE = ("input", "output", "cacheRead", "cacheWrite")
_RESULT_FIELDS = ("toolCallId", "toolName", "isError")
_OTHER_MESSAGES = ("custom_message", "branch_summary")


class Pi(Dialect):
    name = "pi"
    id_key, parent_key = "id", "parentId"
    harmless = frozenset(
        ("byte-order-mark", "empty-text", "blank-text", "lone-surrogate", "bad-signature",
         "thinking-only-reply")
    )  # fmt: skip
    restarts = adapts_foreign_ids = needs_reply = True

    def is_record(self, data: Json) -> bool:
        kind = data.get("type")
        if kind == "session":
            return "id" in data and ("cwd" in data or "version" in data)
        if "parentId" in data and "id" in data:
            return isinstance(kind, str) and "timestamp" in data
        return kind == "message" and "role" in mapping(data.get("message")) and "timestamp" in data

    def describe(self, record: Record, data: Json) -> None:
        get = data.get
        kind = get("type")
        if kind == "session":
            record.kind, record.session = r.HEADER, string(get("id")) or None
            return
        name, parent, time = get("id"), get("parentId", ""), get("timestamp")
        if type(name) is str and name:
            record.id = name
        elif "timestamp" not in data:
            return
        record.parent = parent if type(parent) is str or parent is None else ""
        if type(time) is str:
            record.time = time
        record.kind = r.LINK
        if "appendMode" in data and data["appendMode"] == "side" and kind != "leaf":
            record.flags = r.SIDECHAIN
        if kind == "message":
            _describe_message(record, get("message"))
        elif kind in _OTHER_MESSAGES:
            record.kind = USER
            record.flags |= r.FILLER
            survey(record, self.blocks(data))
        elif kind in ("compaction", "reset"):
            record.kind, record.group = r.BOUNDARY, string(get("firstKeptEntryId")) or None
            record.weight = len(string(get("summary")))
            record.flags |= r.REFERS | r.SUMMARY if kind == "compaction" else r.REFERS
        elif "targetId" in data:
            record.flags |= r.REFERS
            if kind == "leaf":
                record.parent = string(data["targetId"]) or None

    def link(self, data: Json, parent: str | None) -> None:
        data["targetId" if data.get("type") == "leaf" else "parentId"] = parent

    def finish_reading(self, transcript: Transcript) -> None:
        named = (record.session for record in transcript.records if record.kind == r.HEADER)
        session = next(named, None) or transcript.session
        for record in transcript.records:
            session = record.session = record.session or session

    def role(self, data: Json) -> str:
        kind = data.get("type")
        if kind == "message":
            message = mapping(data.get("message"))
            if message.get("role") != "assistant":
                return "user"
            return "assistant" if message.get("content") else "error"
        if kind in ("compaction", "branch_summary"):
            return "summary"
        return "user" if kind == "custom_message" else "boundary" if kind == "reset" else ""

    def blocks(self, data: Json) -> list[Any]:
        message = data.get("message")
        if type(message) is dict:
            return _blocks_of(message)
        said = data.get("content") or data.get("summary") or string(message) or None
        return [_common(block) for block in as_blocks(said)]

    def put_blocks(self, data: Json, blocks: list[Any]) -> None:
        if data.get("type") == "branch_summary":
            data["summary"] = blocks[0]["text"]
            return
        message = data if data.get("type") == "custom_message" else data["message"]
        if type_of(blocks[0]) == "tool_result":
            result = blocks[0]
            message |= {"role": "toolResult", "toolCallId": string(result.get("tool_use_id"))}
            message |= {"isError": bool(result.get("is_error"))}
            blocks = as_blocks(result.get("content"))
        elif message.get("role") in ("toolResult", "bashExecution"):
            message["role"] = "user"
            for key in _RESULT_FIELDS:
                message.pop(key, None)
        message["content"] = [_own(block) for block in blocks]
        if message.get("stopReason") == "toolUse" and "tool_use" not in map(type_of, blocks):
            message["stopReason"] = "stop"

    def new_message(self, like: Json, role: str, blocks: list[Json]) -> Json:
        old = mapping(like.get("message"))
        message: Json = {"role": role}
        if role == "assistant":
            message |= {key: old[key] for key in ("api", "provider", "model") if key in old}
            message["stopReason"] = "toolUse"
        data = {"type": "message", "parentId": None, "timestamp": like.get("timestamp")}
        data["message"] = message
        self.put_blocks(data, blocks)
        calls = (block for block in as_blocks(old.get("content")) if type_of(block) == "toolCall")
        named = (call.get("name") for call in calls if call.get("id") == message.get("toolCallId"))
        if name := next(named, old.get("toolName")):
            message["toolName"] = name
        return data

    def rebuild(self, fragment: Json, neighbour: Json | None = None) -> Json | None:
        return super().rebuild({"type": "message"} | fragment, neighbour)

    def mend_fields(self, data: Json, sound_reply: Json) -> bool:
        message = data["message"] = mapping(data.get("message"))
        guess = "toolResult" if "toolCallId" in message else "user"
        guess = "assistant" if "stopReason" in message else guess
        role = message["role"] = string(message.get("role")) or guess
        if not (blocks := self.blocks(data)):
            return False
        self.put_blocks(data, blocks)
        if role == "toolResult":
            message["toolName"] = string(message.get("toolName")) or "unknown"
        elif role == "assistant":
            for key, value in mapping(sound_reply.get("message")).items():
                if key in ("api", "provider", "model"):
                    message.setdefault(key, value)
            if not isinstance(message.get("usage"), dict):
                self.set_usage(data, 0)
        return True

    def retarget(self, data: Json, above: Renames, below: Renames) -> None:
        for key, renames in (("firstKeptEntryId", below), ("targetId", above)):
            if string(data.get(key)) in above:
                data[key] = renames.get(data[key])

    def usage(self, data: Json) -> int:
        usage = mapping(mapping(data.get("message")).get("usage"))
        return sum(count for key in _USAGE if type(count := usage.get(key)) is int)

    def set_usage(self, data: Json, tokens: int) -> None:
        cost = {"cost": dict.fromkeys((*_USAGE, "total"), 0)}
        usage = cost | mapping(data["message"].get("usage")) | dict.fromkeys(_USAGE, 0)
        data["message"]["usage"] = usage | {"input": tokens, "totalTokens": tokens}

    def error_text(self, data: Json) -> str:
        return string(mapping(data.get("message")).get("errorMessage"))

    def has_own_words(self, error: Record) -> bool:
        return error.weight > 0

    def replay(self, transcript: Transcript, leaf: Record | None = None) -> Replay:
        from cr.clients.openclaw.replay import replay

        return replay(transcript, leaf)

    def window(self, chain: list[Record]) -> list[Record]:
        for at in range(len(chain) - 1, -1, -1):
            if chain[at].kind == r.BOUNDARY:
                kept = (n for n in range(at) if chain[n].id == chain[at].group)
                return chain[next(kept, at) :]
        return chain

    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        from cr.clients.openclaw.replay import append

        assert replay.leaf
        entry = {"summary": summary, "firstKeptEntryId": first_kept.id, "tokensBefore": 0}
        return append(replay.transcript, replay.leaf, "compaction", entry)

    def point_at(self, replay: Replay, leaf: Record, deliberate: bool) -> Iterator[Edit]:
        from cr.clients.openclaw.replay import append

        return append(replay.transcript, leaf, "custom", {"customType": "cr.leaf", "data": {}})

    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        first, _, rest = next(lines).partition(b"\n")
        header = parse_exactly(first) or {}
        yield encode(header | {"id": session}) if header.get("type") == "session" else first
        yield b"\n" + rest
        yield from lines


class OpenClaw(Pi):
    name = "openclaw"
    stops_at_bad_line = True  # the import into SQLite does


def _describe_message(record: Record, message: Any) -> None:
    record.kind = USER
    if type(message) is not dict:
        record.flags |= r.MALFORMED
        return
    get = message.get
    role, content = get("role"), get("content")
    is_sound = type(content) is list
    if role == "assistant":
        record.kind = ASSISTANT
        is_sound = is_sound and type(get("usage")) is dict
        is_anthropic = get("api") in (None, "anthropic-messages", "bedrock-converse-stream")
        if not is_anthropic or "claude" not in string(get("model", "claude")):
            record.flags |= r.FOREIGN
        if (stop := get("stopReason")) == "error" or stop == "aborted":
            record.flags |= r.UNSENT | r.ERROR if stop == "error" else r.UNSENT
            is_sound = True
        elif get("provider") == "openclaw":  # a copy of what was delivered to a channel
            record.flags |= r.UNSENT | r.FILLER
            is_sound = True
        if is_sound and any(type(b) is dict and "partialJson" in b for b in as_blocks(content)):
            record.flags |= r.UNFINISHED
    elif role == "toolResult":
        is_sound = is_sound and type(get("isError")) is bool and type(get("toolName")) is str
        if is_sound and message["isError"] and content:
            is_made_up = string(mapping(content[0]).get("text")).startswith(MADE_UP_RESULT)
            record.flags |= r.FILLER if is_made_up else 0
    elif content is None and string(role) not in ("", "user", "bashExecution"):
        record.kind = r.LINK  # a role that we do not know
        return
    else:
        record.flags |= r.UNSENT if get("excludeFromContext") is True else 0
        is_sound = bool(string(role)) and (
            is_sound or type(content) is str or role == "bashExecution"
        )
    if not is_sound:
        record.flags |= r.MALFORMED
    survey(record, _blocks_of(message))


def _blocks_of(message: Json) -> list[Any]:
    role = message.get("role")
    if role == "bashExecution":
        return [text_block(f"$ {message.get('command')}\n{message.get('output')}")]
    blocks = [
        block if type(block) is dict and block.get("type") == "text" else _common(block)
        for block in as_blocks(message.get("content"))
    ]
    if role != "toolResult":
        return blocks
    call, failed = message.get("toolCallId"), message.get("isError") is True
    return [{"type": "tool_result", "tool_use_id": call, "content": blocks, "is_error": failed}]


def _rekeyed(block: Json, kind: str, old: str, new: str) -> Json:
    block = {**block, "type": kind}
    if old in block:
        block[new] = block.pop(old)
    return block


def _common(block: Any) -> Any:
    kind = type_of(block)
    if kind == "toolCall":
        return _rekeyed(block, "tool_use", "arguments", "input")
    if kind == "thinking":
        return _rekeyed(block, kind, "thinkingSignature", "signature")
    if kind == "image":
        source = {"type": "base64", "media_type": block.get("mimeType"), "data": block.get("data")}
        return block | {"source": source}
    return block


def _own(block: Any) -> Any:
    kind = type_of(block)
    if kind == "tool_use":
        return _rekeyed(block, "toolCall", "input", "arguments")
    if kind == "thinking":
        return _rekeyed(block, kind, "signature", "thinkingSignature")
    if kind == "image":
        own = block | {"mimeType": mapping(block.get("source")).get("media_type")}
        own.pop("source", None)
        return own
    return block


PI, OPENCLAW = Pi(), OpenClaw()
