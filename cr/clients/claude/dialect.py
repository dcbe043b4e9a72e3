"""How Claude Code spells its records."""

from __future__ import annotations

import re
from collections.abc import Iterator
from sys import intern
from typing import TYPE_CHECKING, Any

from cr import records as r
from cr.blocks import as_blocks, mapping, string, text_of
from cr.dialect import Dialect, Renames
from cr.lines import Json
from cr.records import ASSISTANT, USER, Record, survey

if TYPE_CHECKING:
    from cr.edits import Edit
    from cr.replay import Replay
    from cr.transcript import Transcript

NEWEST_MEASURED = (2, 1, 358)
_KINDS = {
    "user": USER,
    "assistant": ASSISTANT,
    "attachment": r.LINK,
    "system": r.LINK,
    "progress": r.PROGRESS,
}
_BOOKKEEPING = (
    "last-prompt", "queue-operation", "summary", "file-history-snapshot", "mode",
    "permission-mode", "custom-title", "ai-title", "agent-name",
)  # fmt: skip
_ENVELOPE = ("isSidechain", "userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch")
_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_SYNTHETIC = "<synthetic>"


class Claude(Dialect):
    name = "claude"
    id_key, parent_key = "uuid", "parentUuid"
    harmless = frozenset(
        ("byte-order-mark", "no-final-newline", "progress-records", "blank-text",
         "thinking-only-reply")
    )  # fmt: skip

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
        flags = r.SIDECHAIN if get("isSidechain") else 0
        time = get("timestamp")
        if type(time) is str:
            record.time = time
        if kind is None or kind > ASSISTANT:
            record.kind, record.flags = kind or r.UNKNOWN, flags
            if kind == r.LINK:
                _describe_link(record, data)
            return
        record.kind = kind
        message = get("message")
        if type(message) is not dict:
            record.flags = flags | r.MALFORMED
            return
        content = message.get("content")
        if kind == ASSISTANT:
            group, model = message.get("id"), message.get("model")
            if type(group) is str:
                record.group = group
            if type(model) is not str or type(content) is not list:
                flags |= r.MALFORMED
            elif "claude" not in model:
                flags |= r.FILLER if model == _SYNTHETIC else r.FOREIGN
            if "isApiErrorMessage" in data and data["isApiErrorMessage"]:
                flags |= r.ERROR | r.UNSENT if model == _SYNTHETIC else r.ERROR
        else:
            if get("isMeta"):
                flags |= r.META
            if get("isCompactSummary"):
                flags |= r.SUMMARY
            if not content:
                flags |= r.MALFORMED if content is None else r.ODD
        record.flags = flags if record.time else flags | r.MALFORMED
        if type(content) is not list:
            record.flags |= 0 if type(content) is str else r.MALFORMED
            content = as_blocks(content)
        survey(record, content)

    def finish_reading(self, transcript: Transcript) -> None:
        # A client newer than any we know may link records of a type that it does know.
        unknown = [record for record in transcript.records if record.kind == r.UNKNOWN]
        for record in unknown:
            if _version(transcript.data(record)) > NEWEST_MEASURED:
                record.kind = r.LINK

    def version(self, transcript: Transcript) -> tuple[int, ...]:
        """Of the client that last wrote the file; empty if it does not say."""
        return _version(transcript.data(transcript.last_linked()))

    def is_old(self, transcript: Transcript) -> bool:
        return () < self.version(transcript) < (2, 1)

    def role(self, data: Json) -> str:
        kind = data.get("type")
        if kind == "assistant":
            return "error" if data.get("isApiErrorMessage") else kind
        if kind == "user":
            return "summary" if data.get("isCompactSummary") else kind
        if kind == "attachment":  # a prompt typed while the model was at work
            queued = mapping(data.get("attachment"))
            return "user" if queued.get("commandMode") == "prompt" else ""
        return "boundary" if data.get("subtype") == "compact_boundary" else ""

    def blocks(self, data: Json) -> list[Any]:
        message = data.get("message")
        if type(message) is dict:
            return as_blocks(message.get("content"))
        return as_blocks(string(message) or mapping(data.get("attachment")).get("prompt"))

    def put_blocks(self, data: Json, blocks: list[Any]) -> None:
        data["message"] = mapping(data.get("message")) | {"content": blocks}

    def envelope(self, like: Json) -> Json:
        return {key: like[key] for key in (*_ENVELOPE, "timestamp") if key in like}

    def new_message(self, like: Json, role: str, blocks: list[Json]) -> Json:
        message = mapping(like.get("message")) if role == "assistant" else {}
        message = {key: message[key] for key in ("id", "type", "model") if key in message}
        message |= {"role": role, "content": blocks}
        return {"parentUuid": None, **self.envelope(like), "type": role, "message": message}

    def mend_fields(self, data: Json, sound_reply: Json) -> bool:
        if data["type"] not in ("user", "assistant"):
            return bool(data["type"] != "attachment")
        blocks = self.blocks(data)
        message = {"role": data["type"]} | mapping(data.get("message"))
        if data["type"] == "assistant" or not isinstance(message.get("content"), str):
            message["content"] = blocks
        if data["type"] == "assistant" and not isinstance(message.get("model"), str):
            known = mapping(sound_reply.get("message")).get("model")
            message["model"] = known if known and known != _SYNTHETIC else "claude-sonnet-4-5"
        data["message"] = message
        return bool(blocks)

    def retarget(self, data: Json, above: Renames, below: Renames) -> None:
        metadata = mapping(data.get("compactMetadata"))
        span = mapping(metadata.get("preservedSegment"))
        listed = mapping(metadata.get("preservedMessages"))
        if string(span.get("headUuid")) in above and span["headUuid"] == span.get("tailUuid"):
            del metadata["preservedSegment"]
        places = [(data, "leafUuid"), (data, "logicalParentUuid"), (span, "tailUuid")]
        for holder, key in [*places, (span, "anchorUuid"), (listed, "anchorUuid")]:
            if string(holder.get(key)) in above:
                holder[key] = above[holder[key]]
        if string(span.get("headUuid")) in above:
            span["headUuid"] = below.get(span["headUuid"])
        for key in ("uuids", "allUuids"):
            if isinstance(listed.get(key), list):
                listed[key] = [name for name in listed[key] if string(name) not in above]

    def usage(self, data: Json) -> int:
        usage = mapping(mapping(data.get("message")).get("usage"))
        return sum(count for key in _USAGE if type(count := usage.get(key)) is int)

    def set_usage(self, data: Json, tokens: int) -> None:
        usage = mapping(data["message"].get("usage")) | dict.fromkeys(_USAGE, 0)
        if usage.get("iterations"):
            usage["iterations"] = []
        data["message"]["usage"] = usage | {"input_tokens": tokens}

    def error_text(self, data: Json) -> str:
        return text_of(self.blocks(data))

    def replay(self, transcript: Transcript, leaf: Record | None = None) -> Replay:
        from cr.clients.claude.replay import ClaudeReplay

        return ClaudeReplay(transcript, leaf)

    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        from cr.clients.claude.compaction import insert_compaction

        return insert_compaction(replay, first_kept, summary)

    def point_at(self, replay: Replay, leaf: Record, deliberate: bool) -> Iterator[Edit]:
        from cr.clients.claude.leaf import point_at

        return point_at(replay, leaf, deliberate)

    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        names = b"|".join(re.escape(name.encode(errors="replace")) for name in old)
        field = re.compile(rb'"sessionId":\s*"(?:%b)"' % names)
        new = b'"sessionId":"%b"' % session.encode()
        return (field.sub(new, piece) for piece in lines)


def _describe_bookkeeping(record: Record, data: Json) -> None:
    record.parent = string(data.get("leafUuid") or data.get("messageId")) or None
    if data.get("type") == "last-prompt" and "leafUuid" in data:
        record.kind = r.POINTER
        record.flags = r.REFERS | r.DELIBERATE if data.get("explicit") else r.REFERS


def _describe_link(record: Record, data: Json) -> None:
    if data["type"] == "attachment":
        attachment = data.get("attachment")
        if type(attachment) is not dict:
            record.flags |= r.MALFORMED
        elif "commandMode" in attachment:
            record.flags |= r.TEXT
    elif data.get("subtype") == "compact_boundary":
        record.kind, record.parent = r.BOUNDARY, None
        record.group = string(data.get("logicalParentUuid")) or None
        record.flags |= r.REFERS


def _version(data: Json) -> tuple[int, ...]:
    parts = string(data.get("version")).replace("-", ".").split(".")[:3]
    return tuple(int(part) for part in parts if part.isdecimal() and len(part) < 9)


CLAUDE = Claude()
