"""How OpenClaw and pi spell their entries, and how those map to the common blocks."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cr.clients.openclaw.wrappers import unwrapped
from cr.model.blocks import as_blocks, text_block, type_of
from cr.model.reader import Envelope, Reader, Role, total
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    ERROR,
    FILLER,
    FOREIGN,
    HEADER,
    LINK,
    MALFORMED,
    META,
    REFERS,
    SIDECHAIN,
    SUMMARY,
    UNFINISHED,
    UNSENT,
    USER,
    Record,
)
from cr.model.survey import survey
from cr.storage.lines import File, Json, mapping, search_back, string

if TYPE_CHECKING:
    from cr.model.operations import FileTools

MADE_UP_RESULT = "[openclaw] missing tool result"
INPUT_TOKENS = ("input", "cacheRead", "cacheWrite")
_OTHER_MESSAGES = ("custom_message", "branch_summary")
_ROLES = {
    "compaction": Role.SUMMARY, "branch_summary": Role.SUMMARY, "custom_message": Role.NOTICE,
    "reset": Role.BOUNDARY,
}  # fmt: skip
_SPEAKERS = ("user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage")
_MESSAGE_FIELDS = {
    "role", "content", "timestamp", "api", "provider", "model", "usage", "stopReason",
    "errorMessage", "responseId", "toolCallId", "toolName", "isError",
}  # fmt: skip


class PiReader(Reader):
    markers = {
        b"stopReason": {
            rb'"stopReason" ?: ?"error"': "api-error",
            rb'"stopReason" ?: ?"aborted"': "aborted",
        }
    }

    def envelope(self, data: Json) -> Envelope | None:
        time = string(data.get("timestamp"))
        if data.get("type") != "session":
            return Envelope("", "", "", time)
        return Envelope(string(data.get("id")), string(data.get("cwd")), "", time, is_header=True)

    def opens(self, data: Json) -> bool:
        return "cwd" in data or "parentId" in data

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
            record.kind, record.session = HEADER, string(get("id")) or None
            return
        name, parent, time = get("id"), get("parentId", ""), get("timestamp")
        if type(name) is str and name:
            record.id = name
        elif "timestamp" not in data:
            return
        record.parent = parent if type(parent) is str or parent is None else ""
        if type(time) is str:
            record.time = time
        record.kind = LINK
        if "appendMode" in data and data["appendMode"] == "side" and kind != "leaf":
            record.flags = SIDECHAIN
        if kind == "message":
            _describe_message(record, get("message"))
        elif kind in _OTHER_MESSAGES:
            record.kind = USER
            record.flags |= FILLER
            survey(record, self.blocks(data))
        elif kind in ("compaction", "reset"):
            record.kind, record.group = BOUNDARY, string(get("firstKeptEntryId")) or None
            record.weight = len(string(get("summary")))
            record.flags |= REFERS | SUMMARY if kind == "compaction" else REFERS
        elif kind == "context_edit":
            record.group = string(get("targetId")) or None
            record.flags |= 0 if get("replacement") else UNSENT  # its target is left out
            survey(record, self.blocks(data))
        elif "targetId" in data:
            record.flags |= REFERS
            if kind == "leaf":
                record.parent = string(data["targetId"]) or None

    def finish(
        self, records: list[Record], data_of: Callable[[Record], Json], session: str
    ) -> None:
        named = (record.session for record in records if record.kind is HEADER)
        session = next(named, None) or session
        for record in records:
            session = record.session = record.session or session

    def role(self, data: Json) -> Role | None:
        kind = data.get("type")
        if kind != "message":
            return _ROLES.get(string(kind))
        message = mapping(data.get("message"))
        role = message.get("role")
        if role == "assistant":
            return Role.ASSISTANT if message.get("content") else Role.ERROR
        if role in ("custom", "hookMessage"):
            return Role.NOTICE
        return None if role == "system" else Role.USER

    def blocks(self, data: Json) -> list[Any]:
        message = data.get("message") or data.get("replacement")
        if type(message) is dict:
            if message.get("stopReason") == "error" and not message.get("content"):
                return as_blocks(self.error_text(data) or None)
            return _blocks_of(message)
        said = data.get("content") or data.get("summary") or string(message) or None
        return [_common(block) for block in as_blocks(said)]

    def link(self, data: Json) -> tuple[Any, Any]:
        return data.get("id"), data.get("targetId" if data.get("type") == "leaf" else "parentId")

    def unread(self, data: Json) -> Any:
        message = data.get("message")
        if type(message) is not dict:
            return data.get("systemMessage") or (message if type(message) is list else None)
        if message.get("role") not in (None, *_SPEAKERS):
            return message
        if message.get("content") or message.get("role") in ("assistant", "bashExecution"):
            return None
        return [value for key, value in message.items() if key not in _MESSAGE_FIELDS]

    def typed_words(self, text: str) -> str:
        return super().typed_words(unwrapped(text))

    def words_of(self, data: Json, blocks: list[Any] | None = None) -> str:
        message = mapping(data.get("message"))
        if message.get("role") == "bashExecution":  # without the command's output
            return f"! {string(message.get('command'))}"
        return super().words_of(data, blocks)

    def file_tools(self) -> type[FileTools]:
        from cr.clients.openclaw.files import PiFiles

        return PiFiles

    def given_title(self, file: File) -> str:
        end = file.seek(0, os.SEEK_END)
        found = (data for _, data in search_back(file, b'"session_info"', end))
        names = (string(data.get("name")) for data in found if data.get("type") == "session_info")
        return next(names, "")

    def torn(self, fragment: Json) -> Json | None:
        if fragment.get("type") == "branch_summary":  # it reaches the model as a user's message
            said = {"role": "user", "content": fragment.get("summary")}
            fragment = fragment | {"type": "message", "message": said}
        data = self.without_torn_end({"type": "message"} | fragment, "message", "content")
        return data if data and self.role(data) in (Role.USER, Role.ASSISTANT) else None

    def usage(self, data: Json) -> tuple[int, int]:
        usage = mapping(mapping(data.get("message")).get("usage"))
        return total(usage, INPUT_TOKENS), total(usage, ["output"])

    def model(self, data: Json) -> str:
        return string(mapping(data.get("message")).get("model"))

    def changes_model(self, data: Json) -> bool:
        return data.get("type") == "model_change"

    def error_text(self, data: Json) -> str:
        return string(mapping(data.get("message")).get("errorMessage"))


def _describe_message(record: Record, message: Any) -> None:
    record.kind = USER
    if type(message) is not dict:
        record.flags |= MALFORMED
        return
    get = message.get
    role, content = get("role"), get("content")
    is_sound = type(content) is list
    if role == "assistant":
        record.kind = ASSISTANT
        is_sound = is_sound and type(get("usage")) is dict
        is_anthropic = get("api") in (None, "anthropic-messages", "bedrock-converse-stream")
        if not is_anthropic or "claude" not in string(get("model", "claude")):
            record.flags |= FOREIGN
        if (stop := get("stopReason")) == "error" or stop == "aborted":
            record.flags |= UNSENT | ERROR if stop == "error" else UNSENT
            is_sound = True
        elif get("provider") == "openclaw":  # a copy of what was delivered to a channel
            record.flags |= UNSENT | FILLER | META
            is_sound = True
        if is_sound and any(type(b) is dict and "partialJson" in b for b in as_blocks(content)):
            record.flags |= UNFINISHED
    elif role == "toolResult":
        is_sound = is_sound and type(get("isError")) is bool and type(get("toolName")) is str
        if is_sound and message["isError"] and content:
            is_made_up = string(mapping(content[0]).get("text")).startswith(MADE_UP_RESULT)
            record.flags |= FILLER if is_made_up else 0
    elif string(role) and role not in _SPEAKERS:
        record.kind = LINK  # the instructions and tools in force, or a role that we do not know
        return
    else:
        record.flags |= UNSENT if get("excludeFromContext") is True else 0
        is_sound = bool(string(role)) and (
            is_sound or type(content) is str or role == "bashExecution"
        )
    if not is_sound:
        record.flags |= MALFORMED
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


def own_block(block: Any) -> Any:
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
