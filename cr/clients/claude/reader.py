"""How Claude Code spells its records."""

import os
from collections.abc import Callable
from sys import intern
from typing import TYPE_CHECKING, Any

from cr.clients.claude import wrappers
from cr.clients.claude.version import version_in
from cr.model.blocks import as_blocks, text_of
from cr.model.reader import Envelope, OnceEach, Reader, Role, total
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    DELIBERATE,
    ERROR,
    EVENT,
    FILLER,
    FOREIGN,
    LINK,
    MALFORMED,
    META,
    ODD,
    POINTER,
    PROGRESS,
    REFERS,
    SIDECHAIN,
    SPEAKS,
    SUMMARY,
    UNKNOWN,
    UNSENT,
    USER,
    Record,
)
from cr.model.survey import survey
from cr.storage.decoding import Wanted
from cr.storage.lines import File, Json, mapping, parse, string

if TYPE_CHECKING:
    from cr.model.operations import FileTools

NEWEST_MEASURED = (2, 1, 358)
SYNTHETIC = "<synthetic>"  # the model of a reply that the client wrote itself
CHOSEN_END = "Resumed here by cr-fix"
REQUEST_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

_KINDS = {
    "user": USER, "assistant": ASSISTANT, "attachment": LINK, "system": LINK, "progress": PROGRESS,
}  # fmt: skip
_BOOKKEEPING = (
    "last-prompt", "queue-operation", "summary", "file-history-snapshot", "mode",
    "permission-mode", "custom-title", "ai-title", "agent-name",
)  # fmt: skip
_MESSAGE_FIELDS = {
    "id", "type", "role", "model", "content", "usage", "stop_reason", "stop_sequence",
    "stop_details", "container", "context_management", "diagnostics",
}  # fmt: skip
_EVENTS = ("api_error", "stop_hook_summary", "turn_duration", "away_summary")
_CONTINUE = "Continue from where you left off"
_ALWAYS_WANTED = (
    "type subtype uuid parentUuid logicalParentUuid sessionId timestamp isSidechain isMeta"
    " isCompactSummary isApiErrorMessage content"
)
_BY_THE_MODEL, _BY_THE_USER = Role.ASSISTANT, Role.USER  # quicker to look up
_ATTACHMENT = Wanted("type commandMode prompt")
_TITLE_FIELDS, _TITLE_BYTES = ("customTitle", "aiTitle"), 1 << 14


class ClaudeReader(Reader):
    wanted_for_records = Wanted(
        f"{_ALWAYS_WANTED} leafUuid messageId explicit",
        message=Wanted("id model content"),
        attachment=_ATTACHMENT,
    )
    wanted_for_messages = Wanted(
        f"{_ALWAYS_WANTED} operation cwd attachment", message=Wanted("content")
    )
    markers = {b"isApiErrorMessage": {rb'"isApiErrorMessage" ?: ?true': "api-error"}}

    def is_record(self, data: Json) -> bool:
        if "parentUuid" in data:
            return "type" in data
        kind = string(data.get("type"))
        if kind in ("user", "assistant"):
            return "uuid" in data and "sessionId" in data and "message" in data
        has_owner = "sessionId" in data or "leafUuid" in data or "snapshot" in data
        return bool(kind) and has_owner and "traceId" not in data and "traceSchema" not in data

    def claims(self, data: Json) -> bool:
        return self.is_record(data) and (data["type"] in _BOOKKEEPING or "uuid" in data)

    def disowns(self, data: Json) -> bool:
        message = mapping(data.get("message"))
        return "content" not in message and ("parts" in message or message.get("role") == "model")

    def envelope(self, data: Json) -> Envelope | None:
        get = data.get
        if "parentUuid" not in data and "cwd" not in data and "timestamp" not in data:
            return None
        session, folder, branch = get("sessionId"), get("cwd"), get("gitBranch")
        time, is_subagent = self.stamp(data)
        return Envelope(string(session), string(folder), string(branch), time, is_subagent)

    def stamp(self, data: Json) -> tuple[str, bool]:
        time = data.get("timestamp")
        return time if type(time) is str else "", bool(data.get("isSidechain"))

    def opens(self, data: Json) -> bool:
        return "parentUuid" in data or "cwd" in data

    def describe(self, record: Record, data: Json) -> None:
        get = data.get
        session = get("sessionId")
        if type(session) is str:
            record.session = intern(session)
        name = get("type")
        kind = _KINDS.get(name) if type(name) is str else None
        uuid = get("uuid")
        if type(uuid) is str and uuid:
            record.id = uuid
        elif kind is None or "parentUuid" not in data:
            _describe_bookkeeping(record, data)
            return
        parent = get("parentUuid", "")
        record.parent = parent if type(parent) is str or parent is None else ""
        flags = SIDECHAIN if get("isSidechain") else 0
        time = get("timestamp")
        if type(time) is str:
            record.time = time
        record.kind = kind or UNKNOWN
        if kind is not USER and kind is not ASSISTANT:
            record.flags = flags
            if kind is LINK:
                _describe_link(record, data)
            return
        message = get("message")
        if type(message) is not dict:
            record.flags = flags | MALFORMED
            return
        content = message.get("content")
        if kind is ASSISTANT:
            group, model = message.get("id"), message.get("model")
            if type(group) is str:
                record.group = group
            if type(model) is not str or type(content) is not list:
                flags |= MALFORMED
            elif "claude" not in model:
                flags |= FILLER if model == SYNTHETIC else FOREIGN
            if "isApiErrorMessage" in data and data["isApiErrorMessage"]:
                flags |= ERROR | UNSENT if model == SYNTHETIC else ERROR
        else:
            if get("isMeta"):
                is_filler = text_of(as_blocks(content)[:1]).startswith(_CONTINUE)
                flags |= META | FILLER if is_filler else META
            if get("isCompactSummary"):
                flags |= SUMMARY
            if not content:
                flags |= MALFORMED if content is None else ODD
        record.flags = flags if record.time else flags | MALFORMED
        if type(content) is not list:
            record.flags |= 0 if type(content) is str else MALFORMED
            content = as_blocks(content)
        survey(record, content)

    def finish(
        self, records: list[Record], data_of: Callable[[Record], Json], session: str
    ) -> None:
        # A client newer than any we know may link records of a type that it does know.
        for record in [record for record in records if record.kind is UNKNOWN]:
            if version_in(data_of(record)) > NEWEST_MEASURED:
                record.kind = LINK

    def role(self, data: Json) -> Role | None:
        kind = data.get("type")
        if kind == "assistant":
            return Role.ERROR if data.get("isApiErrorMessage") else _BY_THE_MODEL
        if kind == "user":
            if data.get("isCompactSummary"):
                return Role.SUMMARY
            return Role.NOTICE if data.get("isMeta") else _BY_THE_USER
        if kind == "attachment":
            return Role.USER if _is_queued_prompt(mapping(data.get("attachment"))) else None
        return Role.BOUNDARY if data.get("subtype") == "compact_boundary" else None

    def blocks(self, data: Json) -> list[Any]:
        message = data.get("message")
        if type(message) is dict:
            content = message.get("content")
            return content if type(content) is list else as_blocks(content)
        return as_blocks(string(message) or mapping(data.get("attachment")).get("prompt"))

    def link(self, data: Json) -> tuple[Any, Any]:
        return data.get("uuid"), data.get("parentUuid") or data.get("logicalParentUuid")

    def unread(self, data: Json) -> Any:
        if data.get("type") == "attachment":
            return None if self.blocks(data) else data.get("attachment")
        if data.get("subtype") == "local_command":
            return data.get("content")
        message = data.get("message")
        if type(message) is dict and not message.get("content"):
            return [value for key, value in message.items() if key not in _MESSAGE_FIELDS]
        return message if type(message) is list else None

    typed_words = staticmethod(wrappers.typed_words)
    bare_command = staticmethod(wrappers.bare_command)
    tool_words = staticmethod(wrappers.tool_words)

    def once_each(self) -> OnceEach:
        from cr.clients.claude.queue import Queue

        return Queue(self)

    def file_tools(self) -> type[FileTools]:
        from cr.clients.claude.files import ClaudeFiles

        return ClaudeFiles

    def given_title(self, file: File) -> str:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TITLE_BYTES))
        tail = file.read(_TITLE_BYTES)
        for field in _TITLE_FIELDS if b'Title"' in tail else ():
            if (hit := tail.rfind(f'"{field}"'.encode())) >= 0:
                line = tail[tail.rfind(b"\n", 0, hit) + 1 :].partition(b"\n")[0]
                if title := string((parse(line) or {}).get(field)):
                    return title
        return ""

    def torn(self, fragment: Json) -> Json | None:
        if "attachment" in fragment:
            data = self.without_torn_end(fragment, "attachment", "prompt")
            return data and data | {"attachment": {"commandMode": "prompt"} | data["attachment"]}
        role = mapping(fragment.get("message")).get("role")
        data = self.without_torn_end({"type": role} | fragment, "message", "content")
        return data if data and data["type"] in ("user", "assistant") else None

    def changes_model(self, data: Json) -> bool:
        said = string(data.get("content")) or text_of(self.blocks(data))
        return said.startswith("<local-command-stdout>Set model to")

    def usage(self, data: Json) -> tuple[int, int]:
        usage = mapping(mapping(data.get("message")).get("usage"))
        return total(usage, REQUEST_TOKENS), total(usage, ["output_tokens"])

    def model(self, data: Json) -> str:
        return string(mapping(data.get("message")).get("model"))


def _is_queued_prompt(attachment: Json) -> bool:
    """Typed while the model was at work. The same queue carries the client's own notices."""
    return attachment.get("commandMode") == "prompt" or (
        attachment.get("type") == "queued_command" and "commandMode" not in attachment
    )


def _describe_bookkeeping(record: Record, data: Json) -> None:
    record.parent = string(data.get("leafUuid") or data.get("messageId")) or None
    if data.get("type") == "last-prompt" and "leafUuid" in data:
        record.kind = POINTER
        record.flags = REFERS | DELIBERATE if data.get("explicit") else REFERS


def _describe_link(record: Record, data: Json) -> None:
    if data["type"] == "attachment":
        attachment = data.get("attachment")
        if type(attachment) is not dict:
            record.flags |= MALFORMED
        elif "prompt" in attachment and _is_queued_prompt(attachment):
            record.flags |= SPEAKS
            survey(record, as_blocks(attachment["prompt"]))
        elif string(attachment.get("type")).startswith("hook_"):
            record.flags |= EVENT
    elif (subtype := data.get("subtype")) == "compact_boundary":
        record.kind, record.parent = BOUNDARY, None
        record.group = string(data.get("logicalParentUuid")) or None
        record.flags |= REFERS
    elif subtype in _EVENTS:
        record.flags |= EVENT
    elif data.get("content") == CHOSEN_END:
        record.flags |= DELIBERATE
