"""Choose, by their bytes alone, the lines of JSON whose strings may hold a phrase.

A phrase has many spellings in JSON, so the sieve looks for one piece of it that has few: the
longest run with no space, and no character that has a short escape. A line passes if it has that
piece as it is, or any of its characters in disguise:

    phrase      say "kiosk/2"
    piece       kiosk
    passes      kiosk  KIOSK  ki\\u006fsk  \\u212aiosk (the Kelvin sign, escaped or not)

So the sieve lets too much through, and never too little.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from cr.storage.lines import MAX_LINE, File

# The only characters outside ASCII that re.IGNORECASE takes for ASCII letters.
_LOOKALIKES = {"i": "\u0130\u0131", "k": "\u212a", "s": "\u017f"}
_REPLACEMENT = "\ufffd"  # stands for any bytes that are not UTF-8


class Sieve:
    def __init__(self, phrases: Sequence[tuple[str, bool]]) -> None:
        """Each phrase comes with whether its case is ignored. A line needs only one of them."""
        pieces = [_piece_of(*phrase) for phrase in phrases]
        self.is_of_use = all(pieces)
        self.ignores_case = any(ignores_case for _, ignores_case in phrases)
        characters = set("".join(pieces))
        self.pieces = [piece.encode() for piece in pieces]
        self.lookalikes: list[bytes] = []
        if self.ignores_case:
            lookalikes = "".join(_LOOKALIKES.get(char.lower(), "") for char in characters)
            characters |= {char.swapcase() for char in characters if char.isascii()}
            characters |= set(lookalikes)
            self.pieces = [piece.lower() for piece in self.pieces]
            self.lookalikes = [char.encode() for char in lookalikes]
        units = "|".join(sorted({char.encode("utf-16-be")[:2].hex() for char in characters}))
        self.escape = re.compile(rf"\\u(?i:{units})".encode())

    def lines(self, file: File) -> Iterator[tuple[int, bytes]]:
        """Those that pass, with their numbers."""
        file.seek(0)
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), b""), 1):
            if self._passes(line):
                yield number, line

    def _passes(self, line: bytes) -> bool:
        folded = line.lower() if self.ignores_case else line
        for piece in self.pieces:
            if piece in folded:
                return True
        # The search for one byte is many times as fast as that for several, so it goes first.
        if 0x5C in line and self.escape.search(line):
            return True
        if not line.isascii():
            for lookalike in self.lookalikes:
                if lookalike[-1] in line and lookalike in line:
                    return True
        return len(line) == MAX_LINE


def _piece_of(phrase: str, ignores_case: bool) -> str:
    def is_plain(char: str) -> bool:
        has_other_case = ignores_case and not char.isascii() and char.lower() != char.upper()
        return char.isprintable() and char not in f' "\\/{_REPLACEMENT}' and not has_other_case

    runs = ("".join(run) for plain, run in groupby(phrase, is_plain) if plain)
    return max(runs, key=lambda run: len(run.encode()), default="")
