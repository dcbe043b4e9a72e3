"""How Claude Code's records are written."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from cr.clients.claude.reader import CHOSEN_END, REQUEST_TOKENS, SYNTHETIC, ClaudeReader
from cr.clients.claude.replay import ClaudeReplay, is_big, is_old
from cr.model.blocks import text_block
from cr.model.reader import Role
from cr.model.record import BOUNDARY, POINTER, Record, in_file_order
from cr.model.replay import Replay
from cr.model.times import just_after, seconds
from cr.model.transcript import Transcript
from cr.repair.editor import Renames, TreeEditor
from cr.repair.edits import Edit, Link, place_all
from cr.storage.lines import Json, encode, mapping, string

_ENVELOPE = (
    "isSidechain", "userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch",
    "timestamp",
)  # fmt: skip
BOUNDARY_METADATA = {"trigger": "manual", "preTokens": 0}
_READER = ClaudeReader()


class ClaudeEditor(TreeEditor):
    id_key, parent_key = link_keys = "uuid", "parentUuid"

    def put_blocks(self, data: Json, blocks: list[Any]) -> None:
        if data.get("type") == "attachment":
            data["attachment"]["prompt"] = blocks
            data.pop("rendered", None)  # the client's own copy, which it makes again
        else:
            data["message"] = mapping(data.get("message")) | {"content": blocks}

    def new_message(self, like: Json, role: Role, blocks: list[Json], name: str | None) -> Json:
        message = mapping(like.get("message")) if role is Role.ASSISTANT else {}
        message = {key: message[key] for key in ("id", "type", "model") if key in message}
        message |= {"role": role.value, "content": blocks}
        data = {"parentUuid": None, **_envelope(like), "type": role.value, "message": message}
        return data | {"uuid": name} if name else data

    def rebuild(self, torn: Json, neighbour: Json, time: str) -> Json:
        like = neighbour | {"timestamp": time, "isSidechain": False} | torn
        role = Role.ASSISTANT if torn["type"] == "assistant" else Role.USER
        data = self.new_message(like, role, _READER.blocks(torn), None)
        kept = {key: torn[key] for key in ("uuid", "isCompactSummary") if key in torn}
        return data | kept | {"parentUuid": torn.get("parentUuid", "")}

    def mend_fields(self, data: Json, sound_reply: Json, time: str) -> bool:
        data["timestamp"] = time
        if data["type"] not in ("user", "assistant"):
            return bool(data["type"] != "attachment")
        blocks = _READER.blocks(data)
        message = {"role": data["type"]} | mapping(data.get("message"))
        if data["type"] == "assistant" or not isinstance(message.get("content"), str):
            message["content"] = blocks
        if data["type"] == "assistant" and not isinstance(message.get("model"), str):
            known = _READER.model(sound_reply)
            message["model"] = known if known and known != SYNTHETIC else "claude-sonnet-4-5"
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

    def set_usage(self, data: Json, tokens: int) -> None:
        zeros = dict.fromkeys((*REQUEST_TOKENS, "output_tokens"), 0)
        usage = mapping(data["message"].get("usage")) | zeros
        if usage.get("iterations"):
            usage["iterations"] = []
        data["message"]["usage"] = usage | {"input_tokens": tokens}

    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        transcript = replay.transcript
        names = [transcript.new_id(part, first_kept) for part in ("boundary", "summary")]
        boundary = new_boundary(transcript, first_kept, names[0], first_kept.parent or None)
        record = new_summary(transcript, first_kept, names[1], boundary, summary)
        # In a big file the client reads nothing that stands above the boundary.
        top = min(replay.order[replay.order.index(first_kept) :], key=attrgetter("rank"))
        yield from place_all([boundary, record], line_before(transcript, top))
        yield Link(first_kept, record.id)

    def point_at(self, replay: Replay, leaf: Record, is_deliberate: bool) -> Iterator[Edit]:
        """2.1 follows a pointer. Older clients take the newest time, so a notice gets that."""
        transcript = replay.transcript
        end = transcript.records[-1]
        new = _hidden_by_a_boundary(replay)
        moved = set(new)
        time = just_after(newest([r for r in transcript.records if r.kind.is_node]).time)
        notice = {"parentUuid": leaf.id, **_envelope(transcript.own_data(leaf)), "type": "system"}
        notice |= {"subtype": "informational", "level": "info", "content": CHOSEN_END}
        notice |= {"uuid": transcript.new_id("leaf", leaf), "timestamp": time}
        new.append(transcript.new_record(encode(notice), end))
        if not is_old(transcript) or any(r.kind is POINTER for r in transcript.records):
            pointer = {"type": "last-prompt", "leafUuid": notice["uuid"], "sessionId": leaf.session}
            if is_deliberate:
                pointer["explicit"] = True
            new.append(transcript.new_record(encode(pointer), end))
        staying = next((r for r in reversed(transcript.records) if r not in moved), None)
        yield from place_all(new, staying)

    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        names = b"|".join(re.escape(name.encode(errors="replace")) for name in old)
        field = re.compile(rb'"sessionId":\s*"(?:%b)"' % names)
        new = b'"sessionId":"%b"' % session.encode()
        return (field.sub(new, piece) for piece in lines)


def _envelope(like: Json) -> Json:
    return {key: like[key] for key in _ENVELOPE if key in like}


def new_boundary(
    transcript: Transcript,
    near: Record,
    name: str,
    after: str | None,
    metadata: Json = BOUNDARY_METADATA,
) -> Record:
    data = {"parentUuid": None, "logicalParentUuid": after}
    data |= _envelope(transcript.own_data(near))
    data |= {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
    rest = {"uuid": name, "level": "info", "compactMetadata": metadata}
    return transcript.new_record(encode(data | rest), near)


def new_summary(
    transcript: Transcript, near: Record, name: str, above: Record, text: str
) -> Record:
    like = transcript.own_data(near)
    data = ClaudeEditor().new_message(like, Role.USER, [text_block(text)], name)
    data |= {"parentUuid": above.id, "isCompactSummary": True, "isVisibleInTranscriptOnly": True}
    return transcript.new_record(encode(data), near)


def line_before(transcript: Transcript, record: Record) -> Record | None:
    at = transcript.records.index(record)
    return transcript.records[at - 1] if at else None


def newest(nodes: list[Record]) -> Record:
    latest = max(nodes, key=attrgetter("time"))
    return latest if seconds(latest.time) else max(nodes, key=lambda r: seconds(r.time) or 0)


def _hidden_by_a_boundary(replay: Replay) -> list[Record]:
    """The lines to move to the end, if a compaction on another branch would hide them."""
    transcript = replay.transcript
    last = next((r for r in reversed(transcript.records) if r.kind is BOUNDARY), None)
    if not last or last is replay.boundary:
        return []
    is_hidden = is_big(transcript.size) or ClaudeReplay(transcript).spliced
    return in_file_order(replay.order) if is_hidden else []
