"""Read one version of a session as lines that can be recognised in another."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from io import BytesIO
from operator import attrgetter
from typing import NamedTuple

from cr.clients.registry import client_named
from cr.model.blocks import TORN_MARK
from cr.model.reader import Role
from cr.model.record import DAMAGED, ERROR, POINTER, PROGRESS, Record
from cr.model.transcript import Transcript
from cr.repair.editor import TreeEditor
from cr.storage.joined import as_utf8
from cr.storage.lines import File, Json, encode, parse, read_lines
from cr.storage.salvage import salvage

_TORN = TORN_MARK.encode()


class Line(NamedTuple):
    key: str  # the same in each version, even if the line was relinked or respaced
    is_said: bool  # a person, a model or a tool said it
    record: Record
    file: File

    def read(self) -> bytes:
        if self.record.raw is not None:
            return self.record.raw
        self.file.seek(self.record.offset)
        return self.file.read(self.record.size).removesuffix(b"\n") + b"\n"


def fingerprint(value: object) -> str:
    data = value if isinstance(value, bytes) else encode(value)
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class Versions(ExitStack):
    """Reads the versions of one client's session, and keeps open what their lines are in."""

    def __init__(self, client: str | None) -> None:
        super().__init__()
        found = client_named(client)
        self.reader = found.reader
        editor = found.repairs().editor() if found.repairs else None
        self.tree = editor if isinstance(editor, TreeEditor) else None

    def lines_of(self, stored: File) -> list[Line]:
        return list(self._lines(as_utf8(stored, self)[0]))

    def _lines(self, file: File, start: int = 0, end: float = float("inf")) -> Iterator[Line]:
        above, distance = "", 0  # the last line that can be told from all others
        for record, data in self._records(file, start, end):
            if data is None:
                record.kind = DAMAGED
                yield Line(fingerprint(record.raw), False, record, file)
                continue
            self.reader.describe(record, data)
            role = self.reader.role(data)
            is_said = record.kind.is_message or role in (Role.USER, Role.ASSISTANT)
            is_said = is_said and not record.flags & ERROR
            if self.tree and record.id:
                key = own = _named(record)
            else:
                own = fingerprint([record.time, self.reader.blocks(data)] if is_said else data)
                # With neither id nor time, only its place tells it from a repeat.
                key = own if record.time else fingerprint([above, distance * (not is_said), own])
            above, distance = (own, 0) if is_said or key == own else (above, distance + 1)
            yield Line(key, is_said, record, file)

    def _records(self, file: File, at: int, end: float) -> Iterator[tuple[Record, Json | None]]:
        """Whole records are taken out of damaged lines, as where a client wrote on after a cut."""
        bad: list[bytes] = []
        file.seek(at)
        for number, line, data in read_lines(file):
            if at >= end:
                break
            if data := data or parse(line):
                yield from self._salvaged(bad)
                record = Record(at, len(line), number)
                record.raw = line if _TORN in line else None
                yield record, data
            else:
                bad.append(line)
            at += len(line)
        yield from self._salvaged(bad)

    def _salvaged(self, bad: list[bytes]) -> Iterator[tuple[Record, Json | None]]:
        if not bad:
            return
        for _, rest, pieces in salvage(bad, bytes, self.reader.is_record):
            for data, raw, _ in pieces:
                if raw:
                    before, is_found, after = rest.partition(raw)
                    yield from _fragments(before if is_found else b"")
                    yield _holding(raw), data
                    rest = after
            yield from _fragments(rest)
        bad.clear()

    def contents(self, stored: File) -> set[str]:
        """What would be gone with this version: all but its links, pointers and progress."""
        found = set()
        for record, data in self._records(as_utf8(stored, self)[0], 0, float("inf")):
            if data is None:
                found.add(fingerprint(record.raw))
                continue
            self.reader.describe(record, data)
            if self.reader.role(data):
                found.add(fingerprint([self.reader.blocks(data), self.reader.unread(data)]))
            elif record.kind not in (POINTER, PROGRESS):
                links = self.tree.link_keys if self.tree else ()
                found.add(fingerprint({k: v for k, v in data.items() if k not in links}))
        return found

    def relinked(self, line: Line, parent: str | None) -> Line:
        assert self.tree
        data = parse(line.read()) or {}
        self.tree.link(data, parent)
        record = _holding(encode(data))
        self.reader.describe(record, data)
        return line._replace(record=record)

    def dropped_between(self, old: File, new: File) -> set[str]:
        kept = {line.key for line in self.lines_of(new)}
        return {line.key for line in self.lines_of(old) if line.is_said} - kept

    def dropped_from(self, transcript: Transcript) -> set[str]:
        """The same for a repair, reading only the lines that it changed."""
        same = [record for record in transcript.records if record.raw is None]
        gone: set[str] = set()
        at = 0
        for record in [*sorted(same, key=attrgetter("offset")), Record(transcript.size, 0, 0)]:
            if record.offset > at:
                lines = self._lines(transcript.file, at, record.offset)
                gone.update(line.key for line in lines if line.is_said)
            at = record.offset + record.size
        if gone:
            new = BytesIO(b"".join([record.raw for record in transcript.records if record.raw]))
            gone -= {line.key for line in self._lines(new)}
        return gone.difference(map(_named, same)) if gone and self.tree else gone


def _named(record: Record) -> str:
    """What a repair saved of a torn line does not stand for the whole one."""
    return f"{record.id} {record.time}{' torn' if record.raw and _TORN in record.raw else ''}"


def is_stump_of(line: Line, keys: set[str]) -> bool:
    """Whether a repair saved it of a torn line, which one of these keys has whole."""
    return line.key.endswith(" torn") and line.key.removesuffix(" torn") in keys


def _holding(raw: bytes) -> Record:
    record = Record(-1, len(raw), 0)
    record.raw = raw + b"\n"
    return record


def _fragments(text: bytes) -> Iterator[tuple[Record, None]]:
    parts = (part.strip() for part in text.strip(b"\0").replace(b"\n", b"\0").split(b"\0") if part)
    return ((_holding(part), None) for part in parts if b'"' in part or b" " in part)
