"""A file's lines, batch by batch, as the records that can be read in them, each once."""

from collections.abc import Iterable, Iterator
from itertools import count, repeat

from cr.model.reader import Reader, ReadLine
from cr.storage.decoding import Wanted
from cr.storage.lines import File, Json, line_batches, objects_in, parse

OVERSIZED = 8 << 20
TORN, _SALVAGED = "from a half-written line", "from a damaged line"


class Feed:
    def __init__(self, reader: Reader, wanted: Wanted | None) -> None:
        self.reader, self.wanted = reader, wanted
        self.line_count = self.oversized = 0
        self._once = reader.once_each()
        self._damaged: list[tuple[int, bytes]] = []

    @property
    def is_idle(self) -> bool:
        """Whether the next lines would read the same to a feed that had seen none before."""
        return self._once.is_idle and not self._damaged

    def whole(self, file: File) -> Iterator[ReadLine]:
        file.seek(0)
        for lines in line_batches(file):
            yield from self.add(lines)
        yield from self.rest()

    def add(self, lines: list[bytes]) -> Iterator[ReadLine]:
        first = self.line_count + 1
        objects = objects_in(lines, self.wanted, first)
        self.line_count += len(lines)
        if max(map(len, lines)) > OVERSIZED:
            self.oversized += sum(len(line) > OVERSIZED for line in lines)
        if self._damaged or not all(objects):
            return self._once.add(self._looked_at(zip(count(first), lines, objects)))
        return self._once.add(zip(count(first), objects, repeat("")))

    def rest(self) -> Iterator[ReadLine]:
        """What was still waiting for later lines when the file ended."""
        return self._once.whole(self._salvaged())

    def _looked_at(self, lines: Iterable[tuple[int, bytes, Json | None]]) -> Iterator[ReadLine]:
        for number, line, data in lines:
            if data is None and (data := parse(line)) is None:
                if self._damaged or not line.isspace():
                    self._damaged.append((number, line))
                continue
            yield from self._salvaged()
            yield number, data, ""

    def _salvaged(self) -> Iterator[ReadLine]:
        if not self._damaged:
            return
        from cr.storage.salvage import salvage

        run, self._damaged = self._damaged, []
        for lines, text, pieces in salvage(run, lambda line: line[1], self.reader.is_record):
            if text.isspace():
                continue
            number = lines[0][0]
            yield number, None, ""
            for piece in pieces:
                if data := piece.data if piece.raw else piece.data and self.reader.torn(piece.data):
                    yield number, data, _SALVAGED if piece.raw else TORN
