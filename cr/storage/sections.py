"""Cut a big file at line ends, so that each core can read sections of it."""

import io
import os
from collections.abc import Callable
from itertools import islice, pairwise

from cr import cores
from cr.errors import Trouble
from cr.storage.lines import SHRANK, File

_WORTH_A_FORK = 2 << 20
_SIZE = 1 << 19
_LONGEST_LINE = 8 << 20  # a section is read whole, so a longer one would be in memory twice
_LINES_TRIED = 20  # for a good place to cut


class Section:
    def __init__(self, descriptor: int, start: int, end: int) -> None:
        self.descriptor, self.start, self.end = descriptor, start, end

    def lines(self) -> list[bytes]:
        """It leaves the file's position alone, which forks share."""
        data = os.pread(self.descriptor, self.end - self.start, self.start)
        if len(data) < self.end - self.start:
            raise Trouble(SHRANK)
        return io.BytesIO(data).readlines()


def sections(
    file: File, start: int = 0, ends_well: Callable[[bytes], bool] | None = None
) -> list[Section]:
    """Of all that follows `start`. Empty if the file is better read in one piece.

    Where it can, a section ends with a line that `ends_well`.
    """
    end = file.seek(0, os.SEEK_END)
    is_real = isinstance(getattr(file, "raw", None), io.FileIO)
    if end - start < _WORTH_A_FORK or not (is_real and cores.spare()):
        return []
    cuts = [start]
    # They get smaller towards the end, so that no core waits long for another.
    while (at := cuts[-1] + min(_SIZE, _SIZE // 8 + (end - cuts[-1]) // 4)) < end:
        file.seek(at)
        for line in islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _LINES_TRIED):
            if file.tell() - at >= _LONGEST_LINE:
                return []
            if not ends_well or ends_well(line):
                break
        cuts.append(min(max(file.tell(), at), end))
    return [Section(file.fileno(), *span) for span in pairwise([*cuts, end]) if span[0] < span[1]]
