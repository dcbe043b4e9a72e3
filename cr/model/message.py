"""A message as people and tools read it: who spoke, when, and its typed parts.

These are plain classes, since importing dataclasses would slow the start of every command.
"""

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
        self.text = input_as_text(input)


def input_as_text(input: Any) -> str:
    """One `name: value` each, so that commands and code read as they were written."""
    if not (input and type(input) is dict):
        return as_text(input)
    lines = []
    for name, value in input.items():
        text = value if type(value) is str else as_text(value)
        lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)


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
        self.command = ""  # of a NOTICE: the command without arguments that the user typed
        self.data = data  # the record, for what only its client can tell from it


def parts_of(block: Any, kind: str, calls: dict[str, Call]) -> list[Part]:
    """`calls` holds those that await a result. Blocks with nothing to show give no part."""
    if kind == "text" or not kind:
        text = block.get("text") if kind else block
        return [Text(text)] if type(text) is str and text and not text.isspace() else []
    if kind in CALL_TYPES:
        call = Call(string(block.get("id")), string(block.get("name")), block.get("input"))
        calls[call.id] = call
        return [call]
    if kind.endswith("tool_result"):
        result, content = result_of(block), block.get("content")
        result.call = calls.pop(result.call_id, None)
        if type(content) is str:
            return [result]
        return [result, *(_media(b) for b in as_blocks(content) if type_of(b) in MEDIA_TYPES)]
    if kind in MEDIA_TYPES:
        return [_media(block)]
    thought = string(block.get("thinking")) if kind == "thinking" else ""
    return [Thinking(thought)] if thought.strip() else []


def result_of(block: Json) -> Result:
    said = block.get("content")
    if type(said) is not str:
        said = "\n".join([_said(b) for b in as_blocks(said) if type_of(b) not in MEDIA_TYPES])
    return Result(string(block.get("tool_use_id")), said, bool(block.get("is_error")), None)


def reason_for_refusal(result: Result) -> str:
    """What the user typed when they refused the call. Only its result holds that."""
    notice, _, reason = result.text.partition("how to proceed, the user said:\n")
    is_refusal = result.has_failed and "\n" not in notice
    return reason.partition("\n\nNote: The user's next message")[0].strip() if is_refusal else ""


def _said(block: Any) -> str:
    return string(block.get("text")) if type_of(block) == "text" else as_text(block)


def _media(block: Json) -> Media:
    source = mapping(block.get("source"))
    return Media(block["type"], string(source.get("media_type")), string(source.get("data")))
