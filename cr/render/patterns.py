"""Quick ways through megabytes of text. stringzilla scans them many times as fast as re does."""

import re
from collections.abc import Iterator
from functools import cache

from stringzilla import count, find, translate

type Words = dict[bytes, list[int]]  # each with the places where it starts

_ALL = bytes(range(256))
_LOWER = _ALL.lower()
_DENSE = 400  # where a word recurs within so many bytes, re is the quicker
_LONG_WORD = b"a" * 20
# An `a` for each byte of a word, and a space for any other.
_SHAPES = re.sub(rb"[\w./+:=~-]", b"a", re.sub(rb"[^\w./+:=~-]", b" ", _ALL))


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
    word = re.match(rb"([\w :/@=-]+)(?![?*{])", pattern)
    assert word, pattern
    return word[1]


_compiled = cache(re.compile)


def lowered(data: bytes) -> bytes:
    lower: bytes = translate(data, _LOWER)
    return lower


def long_words(data: bytes) -> Words:
    """Where twenty or more letters, digits and the signs of keys stand in a row."""
    shape = translate(data, _SHAPES)
    words: Words = {}
    end = 0
    while (start := shape.find(_LONG_WORD, end)) >= 0:
        if (end := shape.find(32, start)) < 0:
            end = len(shape)
        words.setdefault(data[start:end], []).append(start)
    return words
