"""Make a record of each line of a file. The sections of a big one are read on all cores."""

import io
from contextlib import closing
from itertools import accumulate, count
from typing import Any

from cr import cores
from cr.errors import FAILURES, Trouble
from cr.model.reader import Reader
from cr.model.record import DAMAGED, KINDS, LOOSE, PROGRESS, Record
from cr.storage.decoding import decoder, expect
from cr.storage.lines import File, Json, line_batches, objects_in, parse
from cr.storage.sections import Section, sections

MAX_RECORDS = 2_000_000
# Past this many progress records, a run of them is kept as one, or memory would follow them.
PROGRESS_KEPT = 10_000


class Recorder:
    def __init__(self, reader: Reader, file: File, start: int, unfolded: set[str | None]) -> None:
        """Lines count from the offset `start`. Progress with an id in `unfolded` is kept."""
        self.reader, self.unfolded = reader, unfolded
        self.records: list[Record] = []
        self.line_count = self.progress_count = 0
        expect(file.seek(0, io.SEEK_END) - start)
        if parts := sections(file, start):
            self._add_sections(parts)
        else:
            file.seek(start)
            for lines in line_batches(file):
                self._add(self._described(lines, start))
                start = self.records[-1].offset + self.records[-1].size

    def _described(self, lines: list[bytes], offset: int) -> list[Record]:
        describe, first, sizes = self.reader.describe, self.line_count + 1, [*map(len, lines)]
        records = [*map(Record, accumulate(sizes, initial=offset), sizes, count(first))]
        objects = objects_in(lines, self.reader.wanted_for_records, first)
        for record, data in zip(records, objects, strict=True):
            if data is not None:
                describe(record, data)
            else:
                describe_line(self.reader, record, lines[record.line - first], data)
        return records

    def _add(self, records: list[Record]) -> None:
        self.line_count += len(records)
        progress = len([r for r in records if r.kind is PROGRESS])
        if self.progress_count + progress <= PROGRESS_KEPT:
            self.records += records
            self.progress_count += progress
        else:
            for record in records:
                self.progress_count += (is_progress := record.kind is PROGRESS)
                if not (is_progress and self.progress_count > PROGRESS_KEPT and self._fold(record)):
                    self.records.append(record)
        if len(self.records) > MAX_RECORDS:
            number = self.records[MAX_RECORDS].line
            raise Trouble(f"line {number}: more than the limit of {MAX_RECORDS:,} records")

    def _fold(self, record: Record) -> bool:
        """Add a progress record to the run before it, if both hang from the same message."""
        run = self.records[-1]
        if run.kind is not PROGRESS or run.id in self.unfolded or run.session != record.session:
            return False
        if record.parent != run.id and record.parent != run.parent:
            return False
        run.size += record.size
        run.id = record.id
        return True

    def _add_sections(self, parts: list[Section]) -> None:
        """One that fails is read again in its turn, when the error can name the true line."""
        decoder(self.reader.wanted_for_records)  # imported once, for all
        found = cores.parallel_map(self._tried, parts, lambda part: _as_rows(self._tried(part)))
        with closing(found):
            for part, records in zip(parts, found, strict=True):
                if not records:
                    records = self._described(part.lines(), part.start)
                elif type(records[0]) is not Record:
                    records = _from_rows(records)
                for number, record in enumerate(records, self.line_count + 1):
                    record.line = record.rank = number
                self._add(records)

    def _tried(self, part: Section) -> list[Record]:
        try:
            return self._described(part.lines(), part.start)
        except FAILURES:
            return []


def describe_line(reader: Reader, record: Record, line: bytes, data: Json | None) -> None:
    """`data` is what strict JSON made of the line."""
    if data is not None:
        reader.describe(record, data)
    elif data := parse(line):
        reader.describe(record, data)
        record.flags |= LOOSE
    elif not line.isspace():
        record.kind = DAMAGED


def _as_rows(records: list[Record]) -> list[tuple[Any, ...]]:
    return [
        (r.offset, r.size, r.flags, r.id, r.parent, r.session, r.time, r.group, r.calls, r.results,
         r.weight, r.kind.name)
        for r in records
    ]  # fmt: skip


def _from_rows(rows: list[tuple[Any, ...]]) -> list[Record]:
    records = [*map(Record.__new__, [Record] * len(rows))]
    for r, row in zip(records, rows, strict=True):
        (r.offset, r.size, r.flags, r.id, r.parent, r.session, r.time, r.group, r.calls, r.results,
         r.weight, kind) = row  # fmt: skip
        r.kind, r.raw = KINDS[kind], None
    return records
