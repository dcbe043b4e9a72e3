"""How the entries of OpenClaw and pi are written."""

from collections.abc import Iterator
from typing import Any

from cr.clients.openclaw.reader import INPUT_TOKENS, PiReader, own_block
from cr.model.blocks import as_blocks, text_of, type_of
from cr.model.reader import Role
from cr.model.record import LINK, Record
from cr.model.replay import Replay
from cr.model.times import just_after
from cr.model.transcript import Transcript
from cr.repair.editor import Renames, TreeEditor
from cr.repair.edits import Edit, Place, Remove, SetData
from cr.storage.lines import Json, encode, mapping, parse, string

_RESULT_FIELDS = ("toolCallId", "toolName", "isError")
_READER = PiReader()


class PiEditor(TreeEditor):
    id_key, parent_key = link_keys = "id", "parentId"

    def link(self, data: Json, parent: str | None) -> None:
        data["targetId" if data.get("type") == "leaf" else "parentId"] = parent

    def put_blocks(self, data: Json, blocks: list[Any]) -> None:
        kind = data.get("type")
        if kind == "context_edit":
            data["replacement"] = {"content": [*map(own_block, blocks)]} if blocks else None
            return
        if kind == "branch_summary":
            data["summary"] = blocks[0]["text"]
            return
        message = data if kind == "custom_message" else data["message"]
        if type_of(blocks[0]) == "tool_result":
            result = blocks[0]
            message |= {"role": "toolResult", "toolCallId": string(result.get("tool_use_id"))}
            message |= {"isError": bool(result.get("is_error"))}
            blocks = as_blocks(result.get("content"))
        elif message.get("role") in ("toolResult", "bashExecution"):
            message["role"] = "user"
            for key in _RESULT_FIELDS:
                message.pop(key, None)
        message["content"] = [*map(own_block, blocks)]
        if message.get("stopReason") == "toolUse" and "tool_use" not in map(type_of, blocks):
            message["stopReason"] = "stop"

    def new_message(self, like: Json, role: Role, blocks: list[Json], name: str | None) -> Json:
        old = mapping(like.get("message"))
        message: Json = {"role": role.value}
        if role is Role.ASSISTANT:
            message |= {key: old[key] for key in ("api", "provider", "model") if key in old}
            message["stopReason"] = "toolUse"
        data = {"type": "message", "parentId": None, "timestamp": like.get("timestamp")}
        data |= {"id": name, "message": message} if name else {"message": message}
        self.put_blocks(data, blocks)
        calls = (block for block in as_blocks(old.get("content")) if type_of(block) == "toolCall")
        tools = (call.get("name") for call in calls if call.get("id") == message.get("toolCallId"))
        if tool := next(tools, old.get("toolName")):
            message["toolName"] = tool
        return data

    def rebuild(self, torn: Json, neighbour: Json, time: str) -> Json:
        role = Role.ASSISTANT if _READER.role(torn) is Role.ASSISTANT else Role.USER
        like = {"timestamp": time} | torn
        data = self.new_message(like, role, _READER.blocks(torn), string(torn.get("id")))
        return data | {"parentId": torn.get("parentId", "")}

    def mend_fields(self, data: Json, sound_reply: Json, time: str) -> bool:
        message = mapping(data.get("message"))
        guess = "toolResult" if "toolCallId" in message else "user"
        guess = "assistant" if "stopReason" in message else guess
        role = message["role"] = string(message.get("role")) or guess
        if not (blocks := _READER.blocks(data)):
            return False
        data |= {"message": message, "timestamp": time}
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

    def dependents(self, records: list[Record], removed: set[Record]) -> set[Record]:
        """An edit to the context must never pass on to a neighbour of its target."""
        names = {record.id for record in removed}
        return {r for r in records if r.kind is LINK and r.group and r.group in names}

    def retarget(self, data: Json, above: Renames, below: Renames) -> None:
        for key, renames in (("firstKeptEntryId", below), ("targetId", above)):
            if string(data.get(key)) in above:
                data[key] = renames.get(data[key])

    def set_usage(self, data: Json, tokens: int) -> None:
        zeros = dict.fromkeys((*INPUT_TOKENS, "output"), 0)
        usage = {"cost": zeros | {"total": 0}} | mapping(data["message"].get("usage")) | zeros
        data["message"]["usage"] = usage | {"input": tokens, "totalTokens": tokens}

    def dismiss(self, replay: Replay, error: Record) -> list[Edit]:
        """A failed reply becomes an interrupted one if it said something, or if it is the end.

        Early OpenClaw drops a prompt that nothing follows.
        """
        is_last = error is next(r for r in reversed(replay.order) if r.kind.is_message)
        if not (error.weight or is_last):
            return [Remove(error)]
        data = replay.transcript.own_data(error)
        data["message"]["stopReason"] = "aborted"
        return [SetData(error, data)]

    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        assert replay.leaf
        entry: Json = {"summary": summary, "firstKeptEntryId": first_kept.id, "tokensBefore": 0}
        if system := _system_message(replay):
            entry["systemMessage"] = system
        yield _appended(replay.transcript, replay.leaf, "compaction", entry)

    def point_at(self, replay: Replay, leaf: Record, is_deliberate: bool) -> Iterator[Edit]:
        yield _appended(replay.transcript, leaf, "custom", {"customType": "cr.leaf", "data": {}})

    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        first, _, rest = next(lines).partition(b"\n")
        header = parse(first) or {}
        yield encode(header | {"id": session}) if header.get("type") == "session" else first
        yield b"\n" + rest
        yield from lines


def _appended(transcript: Transcript, parent: Record, kind: str, fields: Json) -> Edit:
    last = transcript.last_node()
    entry = {"type": kind, "id": transcript.new_id(kind, parent), "parentId": parent.id}
    entry |= {"timestamp": just_after(last.time), **fields}
    return Place(transcript.new_record(encode(entry), last), transcript.records[-1])


def _system_message(replay: Replay) -> Json | None:
    """The instructions and tools in force, which a compaction has to carry on."""
    messages: list[Json] = []
    for record in replay.path:
        data = {} if record.kind.is_message else replay.transcript.own_data(record)
        if record is replay.boundary and "systemMessage" in data:
            messages = [mapping(data["systemMessage"])]
        elif mapping(data.get("message")).get("role") == "system":
            messages.append(data["message"])
    if not messages:
        return None
    sections: Json = {}
    tools: Json = {}
    for message in messages:
        sections |= mapping(message.get("sections"))
        for tool in map(mapping, as_blocks(message.get("toolsRemoved"))):
            tools.pop(string(tool.get("name")), None)
        tools |= {string(mapping(t).get("name")): t for t in as_blocks(message.get("toolsAdded"))}
    said = (text_of(as_blocks(message.get("content"))) for message in messages)
    return {
        "role": "system",
        "content": "\n\n".join(filter(None, said)),
        "sections": {name: text for name, text in sections.items() if text is not None},
        "toolsAdded": [*tools.values()],
        "timestamp": messages[0].get("timestamp", 0),
    }
