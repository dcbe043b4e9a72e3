"""A record: where a line is, and the few facts about it that a replay needs."""

from __future__ import annotations

from typing import Any

from orjson import dumps

from cr.blocks import MEDIA_TYPES, flatten, is_server_result, mapping, string, texts, type_of
from cr.lines import encode

# Kinds. `kind <= ASSISTANT` is a message, and `kind <= LINK` is a node of the conversation's tree.
USER, ASSISTANT = 0, 1
BOUNDARY = 2  # a compaction or a reset
LINK = 3  # in the chain, but no message
PROGRESS = 4  # linked, but stepped over
UNKNOWN = 5  # linked, and of a type that the client drops
POINTER = 6  # names the leaf
HEADER = 7
BOOKKEEPING = 8
DAMAGED = 9  # not a JSON object, so the client skips it

# Flags.
SIDECHAIN = 1
META = 1 << 1  # a user record that the user did not type
SUMMARY = 1 << 2
ERROR = 1 << 3  # records a failed request
UNSENT = 1 << 4
FILLER = 1 << 5  # made up by a client or a repair, to keep the shape of a turn
FOREIGN = 1 << 6  # from a model that is not Claude
TEXT = 1 << 7
THINKING = 1 << 8
ENDS_IN_THINKING = 1 << 9
MEDIA = 1 << 10
SERVER_TOOL = 1 << 11
ODD = 1 << 12  # holds a block that is not plainly sound
MALFORMED = 1 << 13  # lacks a field
LOOSE = 1 << 14  # the clients parse it, and strict JSON does not
REFERS = 1 << 15  # names records other than its parent
DELIBERATE = 1 << 16  # a pointer that the user set
TORN = 1 << 17  # rebuilt from a fragment
UNFINISHED = 1 << 18  # a call is marked as still streaming
DOCUMENT = 1 << 19

MAX_TOOL_NAME = 200


class Record:
    """Identified by the object itself, never by `id`: ids repeat and go missing."""

    __slots__ = (
        "calls", "flags", "group", "id", "kind", "line", "offset", "parent", "rank", "raw",
        "results", "session", "size", "time", "up", "weight",
    )  # fmt: skip

    def __init__(self, offset: int, size: int, line: int) -> None:
        self.offset = offset  # -1 if it is new
        self.size = size
        self.line = line  # in the source, for reports
        self.rank = line  # the order in the file, kept true through edits
        self.raw: bytes | None = None  # its bytes, if they are no longer those of the source
        self.kind = BOOKKEEPING
        self.flags = 0
        self.id: str | None = None
        self.parent: str | None = None  # "" if absent; for bookkeeping, the record it is about
        self.up: Record | None = None  # the parent, as the latest replay resolved it
        self.session: str | None = None
        self.time = ""
        self.group: str | None = None  # a reply's id; for a boundary, the record it names
        self.calls: tuple[str, ...] = ()
        self.results: tuple[str, ...] = ()
        self.weight = 0  # characters sent, without media

    @property
    def is_prompt(self) -> bool:
        return self.kind == USER and not self.results and not self.flags & (META | SUMMARY)


def survey(record: Record, blocks: list[Any]) -> None:
    """Note a message's calls, results and size. Rules parse it again only if a flag says so."""
    flags = weight = 0
    kind = None
    try:
        for block in blocks:
            kind = block["type"]
            if kind == "text":
                text = block["text"]
                weight += len(text)
                flags |= ODD if text.isspace() or not text else TEXT
            elif kind == "tool_use":
                name, arguments = block["name"], block["input"]
                record.calls += ("" + block["id"],)
                weight += len(dumps(arguments))
                if type(arguments) is not dict or not 0 < len("" + name) <= MAX_TOOL_NAME:
                    flags |= ODD
            elif kind == "tool_result":
                record.results += ("" + block["tool_use_id"],)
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
    except (KeyError, TypeError, AttributeError):
        flags, weight = _survey_odd(record, blocks)
    if kind in ("thinking", "redacted_thinking"):
        flags |= ENDS_IN_THINKING
    record.flags |= flags
    record.weight = weight


def _survey_result(block: dict[str, Any]) -> tuple[int, int]:
    content = block.get("content")
    if type(content) is not list or not content:
        is_sound = content in (None, "", []) and not block.get("is_error")
        return 0 if is_sound else ODD, len(string(content))
    flags = weight = 0
    for inner in content:
        if inner["type"] == "text":
            weight += len(inner["text"])
            flags |= 0 if inner["text"].strip() else ODD
        else:
            flags |= _flags_of(inner) & (MEDIA | DOCUMENT | ODD) | (
                ODD if block.get("is_error") else 0
            )
    return flags, weight


def _flags_of(block: Any) -> int:
    kind = type_of(block)
    if kind in MEDIA_TYPES:
        return MEDIA | TEXT if kind == "image" else MEDIA | DOCUMENT | TEXT
    if kind == "server_tool_use" or (is_server_result(block) and kind != "mcp_tool_result"):
        return SERVER_TOOL | TEXT
    if kind in ("thinking", "redacted_thinking"):
        return THINKING
    return TEXT if kind else ODD


def _survey_odd(record: Record, blocks: list[Any]) -> tuple[int, int]:
    """The same facts, for blocks in which a field is missing or of the wrong type."""

    def ids(kind: str, key: str) -> tuple[str, ...]:
        return tuple(string(mapping(b).get(key)) for b in blocks if type_of(b) == kind)

    record.calls, record.results = ids("tool_use", "id"), ids("tool_result", "tool_use_id")
    flags = ODD
    for block in flatten(blocks):
        flags |= _flags_of(block)
    return flags, sum(map(len, texts(blocks)))
