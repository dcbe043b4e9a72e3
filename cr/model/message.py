"""A message as people and tools read it: who spoke, when, and its typed parts.

These are plain classes, since importing dataclasses would slow the start of every command.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from cr.model.blocks import CALL_TYPES, MEDIA_TYPES, as_blocks, as_text, type_of
from cr.model.reader import Role
from cr.storage.lines import Json, mapping, string


class Text:
    def __init__(self, text: str) -> None:
        self.text = text


class Thinking:
    def __init__(self, text: str) -> None:
        self.text = text


class Call:
    def __init__(self, id: str, name: str, input: Any) -> None:
        self.id = id
        self.name = name
        self.input = input

    @cached_property
    def text(self) -> str:
        """One `name: value` each, so that commands and code read as they were written."""
        if not mapping(self.input):
            return as_text(self.input)
        values = ((name, as_text(value)) for name, value in self.input.items())
        return "\n".join(f"{name}:{chr(10) if chr(10) in v else ' '}{v}" for name, v in values)


class Result:
    def __init__(self, call_id: str, text: str, has_failed: bool, call: Call | None) -> None:
        self.call_id = call_id
        self.text = text
        self.has_failed = has_failed
        self.call = call  # None if the call is not in what was read


class Media:
    def __init__(self, kind: str, media_type: str, base64: str) -> None:
        self.kind = kind  # image or document
        self.media_type = media_type
        self.base64 = base64

    @property
    def text(self) -> str:
        return f"[{self.kind} omitted]"


Part = Text | Thinking | Call | Result | Media


class Message:
    def __init__(
        self,
        role: Role,
        line: int,
        parts: list[Part],
        time: str = "",
        remark: str = "",
        words: str = "",
        data: Json | None = None,
    ) -> None:
        self.role = role
        self.line = line
        self.parts = parts  # none for a BOUNDARY or DAMAGE
        self.time = time
        self.remark = remark
        self.words = words  # of a USER message: what the user typed
        self.data = data  # the record, for what only its client can tell from it


def parts_of(block: Any, calls: dict[str, Call]) -> Iterator[Part]:
    """`calls` holds those that await a result. Blocks with nothing to show give no part."""
    kind = type_of(block)
    if kind == "text" or not kind:
        if (text := string(block.get("text") if kind else block)).strip():
            yield Text(text)
    elif kind in CALL_TYPES:
        call = Call(string(block.get("id")), string(block.get("name")), block.get("input"))
        calls[call.id] = call
        yield call
    elif kind.endswith("tool_result"):
        result, content = result_of(block), block.get("content")
        result.call = calls.pop(result.call_id, None)
        yield result
        if type(content) is not str:
            yield from (_media(b) for b in as_blocks(content) if type_of(b) in MEDIA_TYPES)
    elif kind in MEDIA_TYPES:
        yield _media(block)
    elif kind == "thinking" and (text := string(block.get("thinking"))).strip():
        yield Thinking(text)


def result_of(block: Json) -> Result:
    said = block.get("content")
    if type(said) is not str:
        said = "\n".join([_said(b) for b in as_blocks(said) if type_of(b) not in MEDIA_TYPES])
    return Result(string(block.get("tool_use_id")), said, bool(block.get("is_error")), None)


def _said(block: Any) -> str:
    return string(block.get("text")) if type_of(block) == "text" else as_text(block)


def _media(block: Json) -> Media:
    source = mapping(block.get("source"))
    return Media(block["type"], string(source.get("media_type")), string(source.get("data")))
