"""A transcript: its records, over an open file that is read again only to edit or render."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile
from typing import Any

from cr.errors import Trouble
from cr.model.blocks import MEDIA_TYPES, flatten, type_of
from cr.model.reader import Reader
from cr.model.record import PROGRESS, Record, first_from
from cr.model.recorder import PROGRESS_KEPT, Recorder, describe_line
from cr.storage.lines import SHRANK, File, Json, chunks, object_in, parse

_MOST_KEPT, _LARGEST_KEPT = 16, 1 << 16


class Transcript:
    def __init__(
        self, file: File, reader: Reader, session: str, start: int = 0, inherited: int = 0
    ) -> None:
        """With `start`, only what follows that offset is read, and lines count from there.

        The first `inherited` bytes are those of the files that a fork continues. Their records
        have line 0, and are written only if one of the fork's own is put above them.
        """
        self.file = self.own_file = file
        self.inherited = inherited
        self.reader = reader
        self.session = session
        self.encoding = "utf-8"  # of the source; `file` is always UTF-8
        self.opening: Json = {}  # the first record that says where the session ran
        self._parsed: dict[Record, Json] = {}
        self._read(start, set())
        if wanted := self._folded_parents():
            self._read(start, wanted)
        self.inherited_count = len([*takewhile(lambda r: r.offset < inherited, self.records)])
        if self.inherited_count:
            self.line_count -= self.inherited_count
            for record in self.records:
                record.line = max(record.line - self.inherited_count, 0)
        reader.finish(self.records, self.data, session)

    def _read(self, start: int, unfolded: set[str | None]) -> None:
        read = Recorder(self.reader, self.file, start, unfolded)
        self.records, self.line_count = read.records, read.line_count
        self.progress_count = read.progress_count
        self.size = self.records[-1].offset + self.records[-1].size if self.records else start
        self.file.seek(max(self.size - 1, 0))
        self.is_closed = bool(self.records) and self.file.read(1) == b"\n"

    @property
    def is_folded(self) -> bool:
        return self.progress_count > PROGRESS_KEPT

    def _folded_parents(self) -> set[str | None]:
        if not self.is_folded:
            return set()
        parents = {r.parent for r in self.records if r.kind.is_linked}
        return parents - {r.id for r in self.records} - {None, ""}

    def source_bytes(self, record: Record) -> bytes:
        self.file.seek(record.offset)
        line = self.file.read(record.size)
        if len(line) < record.size:
            raise Trouble(SHRANK)
        return line

    def bytes_of(self, record: Record) -> bytes:
        return self.source_bytes(record) if record.raw is None else record.raw

    def original_bytes(self, record: Record) -> bytes:
        return self.source_bytes(record) if record.offset >= 0 else self.bytes_of(record)

    def data(self, record: Record) -> Json:
        """The record's object, only to be read. Rules ask for the same few again and again."""
        if record.raw is not None or record.size > _LARGEST_KEPT:
            return self.own_data(record)
        if record not in self._parsed:
            if len(self._parsed) == _MOST_KEPT:
                self._parsed.clear()
            self._parsed[record] = self.own_data(record)
        return self._parsed[record]

    def own_data(self, record: Record) -> Json:
        """A copy of the record's object, which the caller may change."""
        return parse(self.bytes_of(record)) or {}

    def media(self, record: Record) -> list[Json]:
        blocks = flatten(self.reader.blocks(self.data(record)))
        return [block for block in blocks if type_of(block) in MEDIA_TYPES]

    def words(self, record: Record) -> str:
        """What the user typed in it."""
        return self.reader.words_of(self.data(record))

    def blocks(self, record: Record) -> list[Any]:
        return self.reader.blocks(self.own_data(record))

    def rewrite(self, record: Record, raw: bytes) -> None:
        """Give a record new bytes, and take its facts from them."""
        rank, session = record.rank, record.session
        Record.__init__(record, record.offset, record.size, record.line)
        record.rank, record.raw = rank, raw
        describe_line(self.reader, record, raw, object_in(record.line, raw))
        record.session = record.session or session

    def new_record(self, raw: bytes, near: Record) -> Record:
        """A record that is not yet in the file."""
        record = Record(-1, 0, near.line)
        record.rank, record.session = near.rank, near.session
        self.rewrite(record, raw + b"\n")
        self.progress_count += record.kind is PROGRESS
        return record

    def new_id(self, purpose: str, near: Record) -> str:
        """The same on every run, so that a dry run shows the real plan."""
        return derived_id(self.session, purpose, near.id, near.line, near.rank, self.size)

    def output(self, records: Iterable[Record]) -> Iterator[bytes]:
        """These records as a file. Neighbours that were not edited are copied in one piece."""
        start = end = 0
        for record in dropwhile(lambda r: not r.line, records) if self.inherited else records:
            if record.raw is None and record.offset == end:
                end += record.size
                continue
            yield from self._copy(start, end)
            if record.raw is None:
                start, end = record.offset, record.offset + record.size
            else:
                start = end = 0
                yield record.raw
        yield from self._copy(start, end)

    def _copy(self, start: int, end: int) -> Iterator[bytes]:
        last = b"\n"
        for last in chunks(self.file, start, end - start):
            yield last
        if not last.endswith(b"\n"):
            yield b"\n"

    def position(self, record: Record) -> int:
        return self.records.index(record, first_from(self.records, record.rank))

    def last_node(self) -> Record:
        nodes = (r for r in reversed(self.records) if r.kind.is_node)
        return next(nodes, self.records[-1] if self.records else Record(0, 0, 0))


def derived_id(*facts: object) -> str:
    """A UUID that depends on `facts` alone. It passes for version 4, which clients expect."""
    import uuid

    return str(uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_URL, ascii(facts)).bytes, version=4))
