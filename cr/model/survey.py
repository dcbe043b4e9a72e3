"""Note a message's calls, results and size, so that rules parse it again only if a flag says so."""

from functools import reduce
from operator import or_
from typing import Any

from cr.model.blocks import MEDIA_TYPES, THINKING_TYPES, flatten, is_server_result, texts, type_of
from cr.model.record import (
    DOCUMENT,
    ENDS_IN_THINKING,
    MEDIA,
    ODD,
    SERVER_TOOL,
    TEXT,
    THINKING,
    Record,
)
from cr.storage.lines import Json, encode, string

MAX_TOOL_NAME = 200


def survey(record: Record, blocks: list[Any]) -> None:
    """This runs for every message. `"" + value` is the quickest test that a value is a string."""
    flags = weight = 0
    kind = None
    calls: list[str] = []
    results: list[str] = []
    try:
        for block in blocks:
            kind = block["type"]
            if kind == "text":
                text = block["text"]
                weight += len(text)
                flags |= ODD if text.isspace() or not text else TEXT
            elif kind == "tool_use":
                name, arguments = block["name"], block["input"]
                calls.append("" + block["id"])
                weight += _size(arguments)
                if type(arguments) is not dict or not 0 < len("" + name) <= MAX_TOOL_NAME:
                    flags |= ODD
            elif kind == "tool_result":
                results.append("" + block["tool_use_id"])
                content = block.get("content")
                if type(content) is str and content and not flags:
                    weight += len(content)
                else:
                    inner_flags, inner_weight = _survey_result(block)
                    flags |= inner_flags | (ODD if flags & TEXT else 0)
                    weight += inner_weight
            elif kind == "thinking":
                sound = type(block["thinking"]) is str and "" + block["signature"]
                flags |= THINKING if sound else THINKING | ODD
            else:
                flags |= _flags_of(block)
                weight += 0 if kind in MEDIA_TYPES else len(encode(block))
    except KeyError, TypeError, AttributeError:  # a field is missing or of the wrong type
        calls, results = _ids(blocks, "tool_use", "id"), _ids(blocks, "tool_result", "tool_use_id")
        flags = reduce(or_, map(_flags_of, flatten(blocks)), ODD)
        weight = sum(map(len, texts(blocks)))
    if calls:
        record.calls = tuple(calls)
    if results:
        record.results = tuple(results)
    record.flags |= flags | ENDS_IN_THINKING if kind in THINKING_TYPES else flags
    record.weight = weight


def _size(value: Any) -> int:
    """About its length as JSON."""
    if type(value) is dict:
        size = 2
        for key, inner in value.items():
            size += len(key) + 6 + (len(inner) if type(inner) is str else _size(inner))
        return size
    if type(value) is list:
        return 2 + sum(map(_size, value))
    return len(value) + 3 if type(value) is str else 4


def _survey_result(block: Json) -> tuple[int, int]:
    content, has_failed = block.get("content"), block.get("is_error")
    if type(content) is not list or not content:
        is_sound = content in (None, "", []) and not has_failed
        return 0 if is_sound else ODD, len(string(content))
    flags = weight = 0
    for inner in content:
        if inner["type"] == "text":
            weight += len(inner["text"])
            flags |= 0 if inner["text"].strip() else ODD
        else:
            flags |= _flags_of(inner) & (MEDIA | DOCUMENT | ODD) | (ODD if has_failed else 0)
    return flags, weight


def _flags_of(block: Any) -> int:
    kind = type_of(block)
    if kind in MEDIA_TYPES:
        return MEDIA | TEXT if kind == "image" else MEDIA | DOCUMENT | TEXT
    if kind == "server_tool_use" or (is_server_result(block) and kind != "mcp_tool_result"):
        return SERVER_TOOL | TEXT
    if kind in THINKING_TYPES:
        return THINKING
    return TEXT if kind else ODD


def _ids(blocks: list[Any], kind: str, key: str) -> list[str]:
    return [string(block.get(key)) for block in blocks if type_of(block) == kind]
