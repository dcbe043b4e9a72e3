"""How Codex's records are written. No edit changes an ordinal, since forks and rows name them."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from cr.clients.codex import copies
from cr.clients.codex.items import (
    CALLS,
    OUTPUTS,
    block_of,
    blocks_of,
    is_notice,
    items_of,
    message_item,
    payload_of,
    wrapper_of,
)
from cr.clients.codex.reader import said_items
from cr.model.blocks import TORN_MARK, as_blocks, type_of
from cr.model.reader import Role
from cr.model.record import TORN, Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.repair.editor import Editor
from cr.repair.edits import Drop, Edit, Place
from cr.storage.lines import Json, encode, mapping, parse, string

_NEAR = 12  # lines; an item and its copy for the screen are never further apart


class CodexEditor(Editor):
    def put_blocks(self, data: Json, blocks: list[Any]) -> None:
        if data.get("type") != "compacted":
            _put(data["payload"], blocks)
            return
        for item in said_items(data):  # edits to a compaction replace its blocks one for one
            count = len(blocks_of(item))
            _put(item, blocks[:count])
            blocks = blocks[count:]

    def new_message(self, like: Json, role: Role, blocks: list[Json], name: str | None) -> Json:
        item = message_item(role.value, "")
        if type_of(blocks[0]) == "tool_result":
            is_custom = payload_of(like).get("type") == "custom_tool_call"
            item = {"type": OUTPUTS[is_custom], "call_id": blocks[0]["tool_use_id"]}
        _put(item, blocks)
        return record_like(like, "response_item", item)

    def rebuild(self, torn: Json, neighbour: Json, time: str) -> Json:
        return record_like(neighbour | {"timestamp": time} | torn, torn["type"], torn["payload"])

    def complete(
        self, transcript: Transcript, old: list[Record], new: list[Record]
    ) -> list[Record]:
        """A message whose line is damaged comes back from its copy for the screen."""
        records = transcript.records
        start, end = transcript.position(old[0]), transcript.position(old[-1]) + 1
        before, after = records[max(start - _NEAR, 0) : start], records[end : end + _NEAR]
        near = [*before, *(record for record in new if not record.flags & TORN), *after]
        datas = [transcript.data(record) for record in near]
        # Only a copy with no item between it and the damage is sure to have had its item there.
        first = max((at for at, r in enumerate(before) if r.kind.is_node), default=-1)
        later = (at for at, r in enumerate(near) if at >= len(before) and r.kind.is_node)
        last = next(later, len(near))
        lines = copies.Copies().whole((at, data, "") for at, data in enumerate(datas))
        spares = [data for at, data, remark in lines if data and remark and first < at < last]
        known = [item for data in spares + datas for item in items_of(data)]
        rest = [r for r in new if not (r.flags & TORN and _is_start_of(transcript.data(r), known))]
        return [transcript.new_record(encode(data), old[0]) for data in spares] + rest

    def mend_fields(self, data: Json, sound_reply: Json, time: str) -> bool:
        return True  # the reader finds no record malformed

    def set_usage(self, data: Json, tokens: int) -> None:
        info = mapping(payload_of(data).get("info"))
        counts = dict.fromkeys(mapping(info.get("last_token_usage")), 0)
        info["last_token_usage"] = counts | {"input_tokens": tokens, "total_tokens": tokens}

    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        transcript = replay.transcript
        yield compaction(replay, transcript.records[transcript.position(first_kept) - 1], summary)

    def overhead(self, replay: Replay) -> int:
        return sum(len(copies.said_in(item)) for item in _instructions(replay))

    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        for piece in lines:
            for line in piece.splitlines(keepends=True):
                data = parse(line) if b'"session_meta"' in line else None
                if data and data.get("type") == "session_meta":
                    header = payload_of(data)
                    header |= {k: session for k in ("id", "session_id") if header.get(k) in [*old]}
                    line = encode(data) + b"\n"
                yield line

    def dismiss(self, replay: Replay, error: Record) -> list[Edit]:
        data = replay.transcript.own_data(error)
        if data["payload"]["type"] == "error":
            return [Drop(error)]
        del data["payload"]["error"]  # the record also ends its turn, and so it stays
        return [Place(replay.transcript.new_record(encode(data), error), error), Drop(error)]


def record_like(like: Json, kind: str, payload: Json) -> Json:
    """With the time and the ordinal of `like`. The client gets past an ordinal that repeats."""
    stamp = {key: like[key] for key in ("timestamp", "ordinal") if key in like}
    return stamp | {"type": kind, "payload": payload}


def compaction(replay: Replay, after: Record, summary: str, *kept: Json) -> Place:
    transcript = replay.transcript
    notices = [item for item in _instructions(replay) if item not in kept]
    history = [*notices, message_item("user", summary), *kept]
    like = transcript.data(transcript.last_node()) | transcript.data(after)
    data = record_like(like, "compacted", {"message": summary, "replacement_history": history})
    return Place(transcript.new_record(encode(data), after), after)


def _instructions(replay: Replay) -> list[Json]:
    """The client's opening ones, which it would not give again."""
    opening = takewhile(lambda record: not record.is_prompt, replay.order[:_NEAR])
    return [i for r in opening for i in items_of(replay.transcript.own_data(r)) if is_notice(i)]


def _is_start_of(torn: Json, items: list[Json]) -> bool:
    start = copies.said_in(payload_of(torn)).removesuffix(TORN_MARK)
    copy = message_item(payload_of(torn).get("role", ""), start)
    return any(copies.is_copy(copy, item) for item in items)


def _put(item: Json, blocks: list[Any]) -> None:
    if blocks == blocks_of(item):
        return
    kind, first = item["type"], blocks[0]
    if kind in CALLS:
        given, key = first["input"], CALLS[kind]
        if kind == "custom_tool_call":
            given = given["input"]
        is_spelled = type(item.get(key)) is str and type(given) is not str
        item[key] = encode(given).decode() if is_spelled else given
    elif kind in OUTPUTS and type_of(first) == "tool_result":
        content = first["content"]
        if type(content) is str and (wrapper := wrapper_of(string(item.get("output")))):
            content = encode(wrapper | {"output": content}).decode()
        item["output"] = content if type(content) is str else _parts(content, item, "output")
    elif "role" in item or kind == "agent_message":
        item["content"] = _parts(blocks, item, "content")
    else:  # what has become text can only be a message
        item.clear()
        item |= message_item("user", "") | {"content": _parts(blocks, item, "content")}


def _parts(blocks: list[Any], item: Json, key: str) -> list[Any]:
    """A part whose block is unchanged stays as it is, with the fields that blocks do not have."""
    old = [(block_of(part), part) for part in as_blocks(item.get(key))]
    text_type = "output_text" if item.get("role") == "assistant" else "input_text"
    return [
        next((part for was, part in old if was == block), None) or _part(block, text_type)
        for block in blocks
    ]


def _part(block: Any, text_type: str) -> Any:
    if type_of(block) == "text":
        return {"type": text_type, "text": block["text"]}
    if type_of(block) != "image":
        return block
    source = block["source"]
    url = source["url"] if "url" in source else "data:{media_type};base64,{data}".format(**source)
    return {"type": "input_image", "image_url": url}
