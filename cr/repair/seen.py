"""The strings of one line that the model can see, for the guard to compare."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from cr.model.blocks import (
    CALL_TYPES,
    MEDIA_TYPES,
    THINKING_TYPES,
    as_text,
    flatten,
    is_server_result,
    type_of,
    whole_characters,
)
from cr.model.message import Call, parts_of
from cr.model.reader import Reader
from cr.model.record import UNSENT, Record
from cr.storage.lines import encode, mapping, parse_exactly, string

_EXTRAS = (*THINKING_TYPES, *MEDIA_TYPES, "server_tool_use", "tool_reference")


class Seen:
    """What is not understood counts as text, and so as precious."""

    def __init__(self, reader: Reader, line: bytes) -> None:
        data = parse_exactly(line) or {}
        self.record = Record(0, 0, 0)  # its own, since edits change the transcript's
        reader.describe(self.record, data)
        self.is_said = self.record.kind.is_message and not self.record.flags & UNSENT
        self.arguments: dict[tuple[str, str], str] = {}  # by call and name
        self.text = list(_leaves(reader.unread(data)))
        self.extras: list[str] = []  # thinking, media, and the blocks of the API's own tools
        for block in flatten(reader.blocks(data)):
            kind = type_of(block)
            if kind in _EXTRAS or is_server_result(block):
                self.extras += _leaves(mapping(block.get("source")).get("data") or block)
                continue
            for part in parts_of(block, {}) if kind in CALL_TYPES else ():
                assert isinstance(part, Call)
                as_object = parse_exactly(string(part.input).encode(errors="replace"))
                self.text += _leaves(as_object or part.input, with_keys=True)
                named = {key: string(value) for key, value in mapping(part.input).items()}
                # A repair may shorten a tool's name, or replace its odd characters.
                named[""] = re.sub("[^A-Za-z0-9]", "", part.name[:40])
                self.arguments |= {(part.id, key): value for key, value in named.items()}
            if kind not in CALL_TYPES:
                self.text += _leaves(block.get("text") if kind == "text" else block)

    def loses_text(self, kept: list[Seen]) -> bool:
        return _loses(self.text, [text for seen in kept for text in seen.text])

    def changes_a_call(self, now: Seen) -> bool:
        shared = self.arguments.keys() & now.arguments.keys()
        return any(_plain(self.arguments[key]) not in _plain(now.arguments[key]) for key in shared)

    def loses_extras(self, kept: list[Seen]) -> bool:
        return _loses(self.extras, [text for seen in kept for text in seen.extras + seen.text])


def _loses(was: list[str], now: list[str]) -> bool:
    """A string may have become part of a longer one, as it stands or as JSON."""
    missing = set(was).difference(now)
    whole = _plain("\n".join(now)) if missing else ""
    forms = ((text, encode(text).decode()[1:-1]) for text in missing)
    return not all(any(_plain(form) in whole for form in pair) for pair in forms)


def _plain(text: str) -> str:
    """Without the only changes to a text that a repair need not declare."""
    return whole_characters(text).replace("\0", "\u2400").strip()


def _leaves(value: Any, with_keys: bool = False) -> Iterator[str]:
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            stack += [v for key, v in value.items() if with_keys or key != "type"]
            stack += value if with_keys else ()
        elif isinstance(value, list):
            stack += value
        elif value is not None:
            yield as_text(value)
