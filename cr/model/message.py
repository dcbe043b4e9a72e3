"""A message as people and tools read it: who spoke, when, and its typed parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cr.model.blocks import CALL_TYPES, MEDIA_TYPES, as_blocks, as_text, type_of
from cr.model.reader import Role
from cr.storage.lines import Json, mapping, string


@dataclass(eq=False, repr=False)
class Text:
    text: str


@dataclass(eq=False, repr=False)
class Thinking:
    text: str


@dataclass(eq=False, repr=False)
class Call:
    id: str
    name: str
    input: Any

    @cached_property
    def text(self) -> str:
        """One `name: value` each, so that commands and code read as they were written."""
        if not mapping(self.input):
            return as_text(self.input)
        values = ((name, as_text(value)) for name, value in self.input.items())
        return "\n".join(f"{name}:{chr(10) if chr(10) in v else ' '}{v}" for name, v in values)


@dataclass(eq=False, repr=False)
class Result:
    call_id: str
    text: str
    has_failed: bool
    call: Call | None  # None if the call is not in what was read


@dataclass(eq=False, repr=False)
class Media:
    kind: str  # image or document
    media_type: str
    base64: str

    @property
    def text(self) -> str:
        return f"[{self.kind} omitted]"


Part = Text | Thinking | Call | Result | Media


@dataclass(eq=False, repr=False)
class Message:
    role: Role
    line: int
    parts: list[Part]  # none for a BOUNDARY or DAMAGE
    time: str = ""
    remark: str = ""
    words: str = ""  # of a USER message: what the user typed
    data: Json | None = None  # the record, for what only its client can tell from it
    starts_session: str = ""  # the id of another session in the same file, if `Turns` found one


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
        content, name = as_blocks(block.get("content")), string(block.get("tool_use_id"))
        said = "\n".join(_said(inner) for inner in content if type_of(inner) not in MEDIA_TYPES)
        yield Result(name, said, bool(block.get("is_error")), calls.pop(name, None))
        yield from (_media(inner) for inner in content if type_of(inner) in MEDIA_TYPES)
    elif kind in MEDIA_TYPES:
        yield _media(block)
    elif kind == "thinking" and (text := string(block.get("thinking"))).strip():
        yield Thinking(text)


def _said(block: Any) -> str:
    return string(block.get("text")) if type_of(block) == "text" else as_text(block)


def _media(block: Json) -> Media:
    source = mapping(block.get("source"))
    return Media(block["type"], string(source.get("media_type")), string(source.get("data")))
