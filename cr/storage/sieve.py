"""Choose, by their bytes alone, the lines of JSON whose strings may hold a phrase.

A phrase has many spellings in JSON, so the sieve looks for one piece of it that has few: the
longest run with no space, and no character that has a short escape. A line passes if it has that
piece as it is, or any of its characters in disguise:

    phrase      say "kiosk/2"
    piece       kiosk
    passes      kiosk  KIOSK  ki\\u006fsk  \\u212aiosk (the Kelvin sign, escaped or not)

In an alphabet whose case cannot be changed byte by byte, the piece is one letter in all its cases.
So the sieve lets too much through, and never too little.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from stringzilla import contains  # some ten times as fast as `in`

from cr.storage.lines import MAX_LINE, File

# The only characters outside ASCII that re.IGNORECASE takes for ASCII letters.
_LOOKALIKES = {"i": "\u0130\u0131", "k": "\u212a", "s": "\u017f"}
_LAST_LETTER_WITH_CASE = 0x1FFFF
_REPLACEMENT = "\ufffd"  # stands for any bytes that are not UTF-8


class Sieve:
    def __init__(self, phrases: Sequence[tuple[str, bool]]) -> None:
        """Each phrase comes with whether its case is ignored. A line needs only one of them."""
        pieces = [_pieces_of(*phrase) for phrase in phrases]
        self.is_of_use = all(pieces)
        self.ignores_case = any(ignores_case for _, ignores_case in phrases)
        spellings = {piece.encode() for group in pieces for piece in group}
        self.pieces = [piece.lower() if self.ignores_case else piece for piece in spellings]
        characters = {char for group in pieces for piece in group for char in piece}
        if self.ignores_case:
            characters |= {char.swapcase() for char in characters if char.isascii()}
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
            if contains(folded, piece):
                return True
        return bool(contains(line, b"\\u") and self.escape.search(line)) or len(line) == MAX_LINE


def _pieces_of(phrase: str, ignores_case: bool) -> list[str]:
    """A string that holds the phrase holds one of these, apart from the case of ASCII letters."""

    def needs_folding(char: str) -> bool:
        return ignores_case and not char.isascii() and char.lower() != char.upper()

    def is_plain(char: str) -> bool:
        return char.isprintable() and char not in f' "\\/{_REPLACEMENT}' and not needs_folding(char)

    runs = ("".join(run) for plain, run in groupby(phrase, is_plain) if plain)
    piece = max(runs, key=lambda run: len(run.encode()), default="")
    if len(piece) < 3 and (letter := next(filter(needs_folding, phrase), "")):
        return re.findall(letter, "".join(map(chr, range(_LAST_LETTER_WITH_CASE))), re.IGNORECASE)
    lookalikes = "".join(_LOOKALIKES.get(char, "") for char in piece) if ignores_case else ""
    return [piece, *lookalikes] if piece else []
