"""What the model can see of one line, and its other fields, for the guard to compare."""

import re
from collections.abc import Container, Iterator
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
from cr.model.record import BOOKKEEPING, UNSENT, Record
from cr.storage.lines import Json, encode, mapping, parse, string

_EXTRAS = (*THINKING_TYPES, *MEDIA_TYPES, "server_tool_use", "tool_reference")


class Seen:
    """What is not understood counts as text, and so as precious."""

    def __init__(self, reader: Reader, line: bytes) -> None:
        data = self.data = parse(line) or {}
        self.record = Record(0, 0, 0)  # its own, since edits change the transcript's
        reader.describe(self.record, data)
        self.is_said = self.record.kind.is_message and not self.record.flags & UNSENT
        self.arguments: dict[tuple[str, str], str] = {}  # by call and name
        self.text = list(_leaves(reader.unread(data)))
        self.extras: list[str] = []  # thinking, media, and the blocks of the API's own tools
        blocks = reader.blocks(data)
        self.results = [block for block in blocks if type_of(block) == "tool_result"]
        for block in flatten(blocks):
            kind = type_of(block)
            if kind in _EXTRAS or is_server_result(block):
                self.extras += _leaves(mapping(block.get("source")).get("data") or block)
                continue
            for part in parts_of(block, kind, {}) if kind in CALL_TYPES else ():
                assert isinstance(part, Call)
                as_object = parse(string(part.input).encode(errors="replace"))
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

    def flips_a_result(self, now: Seen) -> bool:
        """From failed to successful or back, with no new words that could say so instead."""
        return any(
            bool(old.get("is_error")) != bool(new.get("is_error"))
            and all(old.get(key) == new.get(key) for key in ("tool_use_id", "content"))
            for old, new in zip(self.results, now.results, strict=False)
        )

    def blanks_a_field(self, now: Seen, ids: Container[str | None]) -> bool:
        """Links may be cut. A field may go altogether, but not from a line of bookkeeping."""
        kept = dict(_fields(now.data))
        may_go = self.record.kind is not BOOKKEEPING
        return any(
            _is_blank(kept.get(path)) and (path in kept or not may_go)
            for path, value in _fields(self.data)
            if isinstance(value, str) and not _is_blank(value) and value not in ids
            if value != self.record.parent
        )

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


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _fields(data: Json) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value with the keys that lead to it. Lists are not entered, as their items shift."""
    stack: list[tuple[tuple[str, ...], Any]] = [((), data)]
    while stack:
        path, value = stack.pop()
        yield path, value
        if isinstance(value, dict):
            stack += [((*path, _plain(key)), inner) for key, inner in value.items()]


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
