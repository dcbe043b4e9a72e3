"""Quick ways through megabytes of text. stringzilla scans them many times as fast as re does."""

import re
from collections.abc import Iterator
from functools import cache

from stringzilla import count, find, translate

_ALL = bytes(range(256))
_LOWER = _ALL.lower()
_DENSE = 400  # where a word recurs within so many bytes, re is the quicker
_LONG_WORD = b"a" * 20


def matches(pattern: bytes, data: bytes) -> Iterator[re.Match[bytes]]:
    """As re.finditer, for a pattern of which every match starts with the same word."""
    word = _first_word(pattern)
    if (at := find(data, word)) < 0:
        return
    compiled = _compiled(pattern)
    if count(data, word) * _DENSE > len(data):
        yield from compiled.finditer(data, at)
        return
    while at >= 0:
        found = compiled.match(data, at)
        if found:
            yield found
        at = find(data, word, found.end() if found else at + 1)


@cache
def _first_word(pattern: bytes) -> bytes:
    word = re.match(rb"\(?([\w :/@=-]+)(?![?*{])", pattern)
    assert word, pattern
    return word[1]


_compiled = cache(re.compile)


def lowered(data: bytes) -> bytes:
    lower: bytes = translate(data, _LOWER)
    return lower


def long_words(data: bytes, signs: bytes) -> Iterator[tuple[int, int]]:
    """Where twenty or more letters, digits and `signs` stand in a row."""
    shape = translate(data, _shapes(signs))
    end = 0
    while (start := shape.find(_LONG_WORD, end)) >= 0:
        if (end := shape.find(32, start)) < 0:
            end = len(shape)
        yield start, end


@cache
def _shapes(signs: bytes) -> bytes:
    """An `a` for each byte of a word, and a space for any other."""
    return bytes(97 if _ALL[byte : byte + 1].isalnum() or byte in signs else 32 for byte in _ALL)
