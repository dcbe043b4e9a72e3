"""Content blocks. Every client's are handled in the spelling of the Anthropic Messages API."""

import re
from collections.abc import Iterator
from typing import Any

from cr.storage.lines import Json, encode, string

THINKING_TYPES = ("thinking", "redacted_thinking")
MEDIA_TYPES = ("image", "document")
CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
RESULT_AS_TEXT = "[Result of "  # how a repair starts a tool result that it turns into text
TORN_MARK = " [the rest of this was cut off in the transcript]"


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def as_blocks(content: Any) -> list[Any]:
    """Content as a list. In a damaged file its items can be anything."""
    if type(content) is list:
        return content
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [] if content is None else [content]


def type_of(block: Any) -> str:
    kind = block.get("type") if type(block) is dict else None
    return kind if type(kind) is str else ""


def is_server_result(block: Any) -> bool:
    return type_of(block).endswith("_tool_result")


def flatten(blocks: list[Any]) -> Iterator[Any]:
    """The blocks, with each tool result replaced by what it holds."""
    for block in blocks:
        if type_of(block) == "tool_result":
            yield from as_blocks(block.get("content"))
        else:
            yield block


def texts(blocks: list[Any]) -> Iterator[str]:
    """What people and tools said in these blocks."""
    for block in flatten(blocks):
        text = block.get("text") if type_of(block) == "text" else block
        if isinstance(text, str):
            yield text


def text_of(blocks: list[Any]) -> str:
    if len(blocks) == 1 and type_of(blocks[0]) == "text":  # as most are
        return string(blocks[0].get("text"))
    return "\n".join(texts(blocks))


def strings_in(value: Any) -> Iterator[str]:
    """The values, at any depth, without the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def whole_characters(text: str) -> str:
    """`text` with U+FFFD for each half of a surrogate pair."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    keep = max(limit // 2 - 25, 1)
    return f"{text[:keep]}\n[... {len(text) - 2 * keep:,} characters left out ...]\n{text[-keep:]}"


def one_line(text: str, limit: int) -> str:
    words = " ".join(text[: limit * 4].split())
    return words if len(words) <= limit else words[: limit - 3] + "..."
