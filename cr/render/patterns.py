"""Run a pattern only where its first word stands, which stringzilla finds much faster than re."""

import re
from collections.abc import Iterator
from functools import cache

from stringzilla import find


def matches(pattern: bytes, data: bytes) -> Iterator[re.Match[bytes]]:
    """As re.finditer, for a pattern of which every match starts with the same word."""
    word, at = _first_word(pattern), 0
    while (at := find(data, word, at)) >= 0:
        found = _compiled(pattern).match(data, at)
        if found:
            yield found
        at = found.end() if found else at + 1


@cache
def _first_word(pattern: bytes) -> bytes:
    word = re.match(rb"\(?([\w :/@=-]+)(?![?*{])", pattern)
    assert word, pattern
    return word[1]


_compiled = cache(re.compile)
