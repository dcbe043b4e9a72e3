"""Which library turns a line into an object. All three give the same, but at different speeds.

The standard library is there at once, and the others take as long to import as it takes to read two
megabytes. So it goes first. Later, orjson takes over, or msgspec once a reader has said which
fields it wants: skipping the rest takes a fifth less time. What any of them refuses goes to orjson,
whose refusal is the cue to look closer at a line.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypedDict

Decoder = Callable[[bytes], Any]

MAX_DEPTH = 1024
_SMALL = 3 << 19
_HALF_CHARACTER = r"\\u[dD][89a-fA-F]"
_bytes_decoded = 0


class Wanted:
    """The fields of a record that a reader uses. Each keyword names an object inside it."""

    def __init__(self, names: str, **inner: Wanted) -> None:
        self.names, self.inner = names.split(), inner

    def as_type(self) -> Any:
        fields: Mapping[str, Any] = dict.fromkeys(self.names, Any) | {
            name: wanted.as_type() for name, wanted in self.inner.items()
        }
        return TypedDict("Fields", fields, total=False)  # type: ignore[operator]


# All fields, by whichever library is loaded, for a look at a few lines. Whole files that have no
# Wanted go to orjson, which alone keeps to MAX_DEPTH.
A_LOOK = Wanted("")


def _no_constant(name: str) -> None:
    raise ValueError(name)


EXACT = json.JSONDecoder(parse_constant=_no_constant)


def expect(size: int) -> None:
    """Say that this much is about to be decoded."""
    global _bytes_decoded
    if _bytes_decoded + size >= _SMALL:
        _bytes_decoded = _SMALL


def standard(line: bytes) -> Any:
    """Refuses what orjson would, and when in doubt."""
    global _bytes_decoded
    _bytes_decoded += len(line)
    text = line.decode()
    may_be_too_deep = len(line) > 2 * MAX_DEPTH and line.count(b"[") + line.count(b"{") > MAX_DEPTH
    if may_be_too_deep or ("\\u" in text and re.search(_HALF_CHARACTER, text)):
        raise ValueError
    return EXACT.decode(text)


def decoder(wanted: Wanted | None = A_LOOK) -> Decoder:
    """The best for now. It raises ValueError or RecursionError."""
    return standard if _bytes_decoded < _SMALL else _quick(wanted)


def quick_encoder(otherwise: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    """That of a library which is in use already. It raises ValueError or TypeError."""
    if msgspec := sys.modules.get("msgspec"):
        return msgspec.json.encode  # type: ignore[no-any-return]
    return sys.modules["orjson"].dumps if "orjson" in sys.modules else otherwise


@cache
def _quick(wanted: Wanted | None) -> Decoder:
    if wanted is None or (wanted is A_LOOK and "msgspec" not in sys.modules):
        import orjson

        return orjson.loads
    import msgspec

    return msgspec.json.Decoder(Any if wanted is A_LOOK else wanted.as_type()).decode
