"""A transcript as a sequence of entries to show, read from whatever can be read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cr.blocks import CALL_TYPES, MEDIA_TYPES, as_blocks, as_text, mapping, string, type_of
from cr.dialect import Dialect
from cr.lines import File, Json, parse_exactly, read_lines

if TYPE_CHECKING:
    from cr.replay import Replay

# A part is its kind (text, thinking, call, result, failure, media), its text, and its block.
Part = tuple[str, str, Json]
# An entry is its role (those of Dialect.role, tool, or damage), time, line, parts and remark.
Entry = tuple[str, str, int, list[Part], str]

OVERSIZED = 8 << 20
TORN, SALVAGED, SUBAGENT = "from a half-written line", "from a damaged line", "subagent"
_NO_BLOCK: Json = {}


class Reader:
    def __init__(self, dialect: Dialect, tools: bool, thinking: bool, media: bool = False) -> None:
        self.dialect = dialect
        self.tools, self.thinking, self.media = tools, thinking, media
        self.counts = dict.fromkeys(
            ("messages", "malformed", "oversized", "no_text", "base64_omitted", "tools_omitted"), 0
        )

    def in_file_order(self, file: File) -> Iterator[Entry]:
        file.seek(0)
        entry_of, counts = self._entry, self.counts
        damaged: list[tuple[int, bytes]] = []
        for number, line, data in read_lines(file):
            if len(line) > OVERSIZED:
                counts["oversized"] += 1
            if data is None and (data := parse_exactly(line)) is None:
                if damaged or not line.isspace():
                    damaged.append((number, line))
                continue
            if damaged:
                yield from self._salvaged(damaged)
                damaged = []
            if entry := entry_of(data, number):
                yield entry
        yield from self._salvaged(damaged)

    def _salvaged(self, damaged: list[tuple[int, bytes]]) -> Iterator[Entry]:
        if not damaged:
            return
        from cr.salvage import salvage

        at = 0
        for count, pieces in salvage([line for _, line in damaged], self.dialect.is_record):
            number, line = damaged[at]
            at += count
            if line.isspace():
                continue
            self.counts["malformed"] += 1
            yield "damage", "", number, [], ""
            for piece in pieces:
                data = piece.data if piece.raw else piece.data and self.dialect.rebuild(piece.data)
                if data and (entry := self._entry(data, number, SALVAGED if piece.raw else TORN)):
                    yield entry

    def as_replayed(self, replay: Replay) -> Iterator[Entry]:
        """Without the results and calls that the client drops."""
        from cr.records import BOUNDARY, LINK, TEXT

        pairing, last = replay.pairing, replay.last_reply
        dropped = set(pairing.strays)
        for call, record in pairing.open.items():
            if not last or (record.group or record) != (last.group or last):
                dropped.add((record, call))
        sent = set(replay.messages)
        records = [r for r in replay.order if r in sent or (r.kind == LINK and r.flags & TEXT)]
        for record in [replay.boundary, *records] if replay.boundary else records:
            data = replay.transcript.data(record)
            blocks = self.dialect.blocks(data)
            if dropped and record.kind != BOUNDARY:
                blocks = [block for block in blocks if (record, _pair_id(block)) not in dropped]
            if entry := self._entry(data, record.line, blocks=blocks):
                yield entry

    def _entry(
        self, data: Json, line: int, remark: str = "", blocks: list[Any] | None = None
    ) -> Entry | None:
        role = self.dialect.role(data)
        if not role:
            return None
        if role == "boundary":
            return role, "", line, [], ""
        parts: list[Part] = []
        for block in self.dialect.blocks(data) if blocks is None else blocks:
            if type(block) is dict and block.get("type") == "text":
                text = block.get("text")
                if type(text) is str and text and not text.isspace():
                    parts.append(("text", text, _NO_BLOCK))
            else:
                parts += self._parts(block)
        if parts:
            self.counts["messages"] += 1
            role = "tool" if role == "user" and parts[0][0] in ("result", "failure") else role
        else:
            self.counts["no_text"] += 1
            return None
        time = data.get("timestamp")
        if data.get("isSidechain"):
            remark = remark or SUBAGENT
        return role, time if type(time) is str else "", line, parts, remark

    def _parts(self, block: Any) -> list[Part]:
        kind = type_of(block)
        if kind == "thinking":
            text = string(block.get("thinking"))
            return [(kind, text, block)] if self.thinking and text.strip() else []
        if kind in MEDIA_TYPES:
            return [self._medium(block)]
        if kind not in CALL_TYPES and not kind.endswith("tool_result"):
            return [("text", block, _NO_BLOCK)] if string(block).strip() else []
        content = block.get("content")
        media = [b for b in content if type_of(b) in MEDIA_TYPES] if type(content) is list else []
        if not self.tools:
            self.counts["tools_omitted"] += 1
            self.counts["base64_omitted"] += len(media)
            return []
        if kind in CALL_TYPES:
            return [("call", _arguments(block.get("input")), block)]
        said = [_said(b) for b in as_blocks(content) if type_of(b) not in MEDIA_TYPES]
        result = "failure" if block.get("is_error") else "result", "\n".join(said), block
        return [result, *map(self._medium, media)]

    def _medium(self, block: Json) -> Part:
        self.counts["base64_omitted"] += not (self.media and block["type"] == "image")
        return "media", f"[{block['type']} omitted]", block


def _pair_id(block: Any) -> str | None:
    key = {"tool_use": "id", "tool_result": "tool_use_id"}.get(type_of(block))
    return string(block.get(key)) if key else None


def _said(block: Any) -> str:
    return string(block.get("text")) if type_of(block) == "text" else as_text(block)


def _arguments(value: Any) -> str:
    """One `name: value` each, so that commands and code read as they were written."""
    if not mapping(value):
        return as_text(value)
    texts = ((name, as_text(argument)) for name, argument in value.items())
    return "\n".join(
        f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in texts
    )


def label(part: Part) -> str:
    kind, _, block = part
    if kind == "call":
        return f"Tool call: {' '.join(string(block.get('name')).split())[:200]}"
    return {"result": "Tool result", "failure": "Tool error", "thinking": "Thinking"}[kind]


SPEAKERS = {
    "user": "User",
    "assistant": "Assistant",
    "tool": "Tool",
    "summary": "Summary of earlier turns",
    "error": "API error",
}


def counts_in_words(counts: Json) -> str:
    words = (
        f"{counts['messages']} messages; {counts['malformed']} malformed lines,"
        f" {counts['oversized']} oversized records (kept), {counts['no_text']} records with no"
        f" text, {counts['base64_omitted']} base64 payloads omitted."
    )
    if counts["tools_omitted"]:
        words += f" The text of {counts['tools_omitted']} tool calls and results was left out;"
        words += " --tools includes it."
    return words
