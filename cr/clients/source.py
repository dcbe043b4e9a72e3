"""Open a session, wherever and however it is stored, as UTF-8 lines of a known client."""

from __future__ import annotations

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING

from cr.blocks import string
from cr.clients import known
from cr.clients.session import ARCHIVE, SESSION, STDIN, SUBAGENT, Session, is_uuid
from cr.errors import Trouble
from cr.lines import CHUNK, File, Json, chunks, parse_exactly, read_lines, spool

if TYPE_CHECKING:
    from cr.transcript import Transcript

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# How far into a file a first record is looked for.
_LINES_TRIED, _DAMAGED_LINES_TRIED = 1000, 20


class Source(ExitStack):
    """`stored` has the bytes as they are kept, and `file` the same as UTF-8 lines."""

    def __init__(self, session: Session, rows: int = -1) -> None:
        """With `rows`, only so many of a database's rows are read."""
        super().__init__()
        self.session = session
        self.encoding = "utf-8"
        self.first: Json = {}  # the first record that says where the session ran
        try:
            self.stored = self.enter_context(stored(session, rows))
            self.stat = os.fstat(self.stored.fileno())
            self.file = self._readable()
            self._recognise()
        except BaseException:
            self.close()
            raise
        self.dialect = known.dialect(session.client)
        self.home = known.home(session.client)

    def _readable(self) -> File:
        file = self.stored
        start = file.read(4)
        if start == _ZSTD_MAGIC:
            from cr.clients.openclaw.zstd import decompress_file

            file.seek(0)
            return self.enter_context(spool(decompress_file(file)))
        # Zeros at the start are damage, and would pass for UTF-32.
        encoding = json.detect_encoding(start.lstrip(b"\0") if start[:2] == b"\0\0" else start)
        if encoding.startswith("utf-8"):
            return file
        import codecs

        self.encoding = encoding
        texts = codecs.iterdecode(chunks(file), encoding, "replace")
        return self.enter_context(spool(text.encode() for text in texts))

    def _recognise(self) -> None:
        session, client = self.session, None
        for data in self._early_records():
            client = client or _claimant(data)
            if client and ("cwd" in data or "parentUuid" in data or "parentId" in data):
                self.first = data
                break
        if not client:
            self.file.seek(0)
            start = b"".join(self.file.read(64).split())
            if start.startswith(b'[{"'):
                raise Trouble("it is one JSON array. To make lines of it: jq -c '.[]'")
            empty = "it is empty" + ". `cr-backup --missing` lists backups" * bool(session.client)
            raise Trouble("not a transcript of a known client" if start else empty)
        if client == "claude":
            session.client = client
        elif session.client not in ("pi", "openclaw"):
            self.file.seek(0)
            is_openclaw = session.in_database or b"openclaw" in self.file.read(1 << 16)
            session.client = "openclaw" if is_openclaw else "pi"
        is_header = self.first.get("type") == "session"
        own = string(self.first.get("id" if is_header else "sessionId"))
        is_nameless = is_header or session.kind == ARCHIVE or session.path == STDIN
        if own and is_nameless and not is_uuid(session.id) and not session.in_database:
            session.id = own
        if session.kind == SESSION and self.first.get("isSidechain") and self._is_all_sidechain():
            session.kind = SUBAGENT
        self.file.seek(0)

    def _early_records(self) -> Iterator[Json]:
        self.file.seek(0)
        damaged = 0
        for _, line, data in islice(read_lines(self.file), _LINES_TRIED):
            if data := data or parse_exactly(line):
                yield data
            elif b'"type"' in line and (damaged := damaged + 1) <= _DAMAGED_LINES_TRIED:
                from cr.salvage import salvage

                for _, pieces in salvage([line], lambda data: bool(_claimant(data))):
                    yield from (piece.data for piece in pieces if piece.data)
        self.file.seek(0)  # an editor or jq may have spread each record over several lines
        for spread in self.file.read(CHUNK).split(b"\n}")[:_DAMAGED_LINES_TRIED]:
            yield parse_exactly(spread + b"}") or {}

    def _is_all_sidechain(self) -> bool:
        self.file.seek(0)
        records = (data for _, _, data in read_lines(self.file) if data and "message" in data)
        return all(data.get("isSidechain") for data in records if "parentUuid" in data)

    def transcript(self, start: int = 0) -> Transcript:
        from cr.transcript import Transcript

        transcript = Transcript(self.file, self.dialect, self.session.id, start)
        transcript.encoding = self.encoding
        if self.dialect.parent_key in self.first:
            transcript.first_linked = self.first
        return transcript


def stored(session: Session, rows: int = -1) -> File:
    if session.error:
        raise Trouble(session.error)
    if session.path == STDIN:
        return spool(iter(lambda: sys.stdin.buffer.read(CHUNK), b""))
    if session.in_database:
        from cr.clients.openclaw import database

        return spool(database.read(session.path, session.id, rows))
    if not stat.S_ISREG(os.stat(session.path).st_mode):
        raise Trouble("not a regular file; use - to read a transcript from standard input")
    return open(session.path, "rb", buffering=1 << 16)  # noqa: SIM115


def _claimant(data: Json) -> str | None:
    if known.dialect("claude").claims(data):
        return "claude"
    return "pi" if "timestamp" in data and known.dialect("pi").claims(data) else None
