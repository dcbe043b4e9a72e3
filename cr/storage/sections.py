"""Cut a big file at line ends, so that each core can read sections of it."""

import io
import os
from itertools import pairwise
from typing import NamedTuple

from cr import cores
from cr.errors import Trouble
from cr.storage.lines import SHRANK, File

_WORTH_A_FORK = 3 << 20
_SIZE = 1 << 19
_LONGEST_LINE = 8 << 20  # a section is read whole, so a longer one would be in memory twice


class Section(NamedTuple):
    descriptor: int
    start: int
    end: int

    def open(self) -> File:
        """It leaves the file's position alone, which forks share."""
        data = os.pread(self.descriptor, self.end - self.start, self.start)
        if len(data) < self.end - self.start:
            raise Trouble(SHRANK)
        return io.BytesIO(data)


def sections(file: File, start: int = 0) -> list[Section]:
    """Of all that follows `start`. Empty if the file is better read in one piece."""
    end = file.seek(0, os.SEEK_END)
    is_real = isinstance(getattr(file, "raw", None), io.FileIO)
    if end - start < _WORTH_A_FORK or not (is_real and cores.spare()):
        return []
    cuts = [start]
    while (at := cuts[-1] + _SIZE) < end:
        file.seek(at)
        if not 0 < (rest := len(file.readline(_LONGEST_LINE))) < _LONGEST_LINE:
            return []
        cuts.append(min(at + rest, end))
    return [Section(file.fileno(), *span) for span in pairwise([*cuts, end]) if span[0] < span[1]]
