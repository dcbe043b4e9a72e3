"""Open a session, wherever and however it is stored, as UTF-8 lines of a known client."""

from __future__ import annotations

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

from cr.clients.client import Client
from cr.clients.registry import all_clients, client_named
from cr.errors import Trouble
from cr.model.message import Message
from cr.model.reader import Envelope
from cr.model.stream import Stream
from cr.model.transcript import Transcript
from cr.render.safe import shell_command
from cr.storage.lines import CHUNK, File, Json, chunks, parse_exactly, read_lines, spool
from cr.storage.salvage import salvage
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session, is_uuid

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# How far into a file a first record is looked for.
_LINES_TRIED, _DAMAGED_LINES_TRIED = 100_000, 20
_LINES_OF_EVIDENCE = 60


class Source(ExitStack):
    """`stored` has the bytes as they are kept, and `file` the same as UTF-8 lines."""

    def __init__(self, session: Session, lines: int = -1) -> None:
        """With `lines`, the start of the session is enough."""
        super().__init__()
        self.session = session
        self.encoding = "utf-8"
        self.opening: Json = {}  # the first record that says where the session ran
        try:
            self.stored = self.enter_context(session.open(lines))
            self.stat = os.fstat(self.stored.fileno())
            self.file = self._readable()
            self.client = self._recognise()
            self.reader, self.home = self.client.reader, self.client.home
            self.envelope = self.reader.envelope(self.opening) or Envelope("", "", "", "")
            self._identify()
        except BaseException:
            self.close()
            raise

    def _readable(self) -> File:
        file = self.stored
        start = file.read(4)
        if start == _ZSTD_MAGIC:
            from cr.storage.zstd import decompress_file

            file.seek(0)
            return self.enter_context(spool(decompress_file(file)))
        # Zeros at the start are damage, and would pass for UTF-32.
        encoding = json.detect_encoding(start.lstrip(b"\0") if start[:2] == b"\0\0" else start)
        if encoding.startswith("utf-8"):
            return file
        self.encoding = encoding
        texts = codecs.iterdecode(chunks(file), encoding, "replace")
        return self.enter_context(spool(text.encode() for text in texts))

    def _recognise(self) -> Client:
        """By the shape of its records; between clients that share one, by where it lies."""
        guess = client_named(self.session.client) if self.session.client else None
        client = None
        for data in self._early_records():
            client = client or (guess if guess and guess.reader.claims(data) else _claimant(data))
            if client and client.reader.opens(data):
                self.opening = data
                break
        if not client and guess and not self.stat.st_size:  # a session in which nothing was said
            return guess
        if not client:
            raise Trouble(self._why_unknown())
        if client.reader.disowns(self.opening):
            raise Trouble("not a transcript of a known client, though it looks like one")
        if client is guess:
            return client
        alike = (each for each in all_clients() if type(each.reader) is type(client.reader))
        writers = (c for c in alike if c.home.wrote(self._early_records(_LINES_OF_EVIDENCE)))
        return next(writers, client)

    def _why_unknown(self) -> str:
        self.file.seek(0)
        start = b"".join(self.file.read(64).split())
        if start.startswith(b'[{"'):
            return "it is one JSON array. To make lines of it: jq -c '.[]'"
        return "not a transcript of a known client" if start else "it is empty"

    def _identify(self) -> None:
        session, envelope = self.session, self.envelope
        session.client = self.client.name
        is_named_for_it = session.storage.is_file and session.kind != ARCHIVE
        is_nameless = envelope.is_header or not is_named_for_it
        if envelope.session and is_nameless and not (is_uuid(session.id) or session.storage.label):
            session.id = envelope.session
        if session.kind == SESSION and envelope.is_subagent and self._is_all_subagent():
            session.kind = SUBAGENT
        self.file.seek(0)

    def _early_records(self, limit: int = _LINES_TRIED) -> Iterator[Json]:
        self.file.seek(0)
        damaged = 0
        for _, line, data in islice(read_lines(self.file), limit):
            if data := data or parse_exactly(line):
                yield data
            elif b'"type"' in line and (damaged := damaged + 1) <= _DAMAGED_LINES_TRIED:
                for _, _, pieces in salvage([line], bytes, lambda data: bool(_claimant(data))):
                    yield from (piece.data for piece in pieces if piece.data)
        self.file.seek(0)  # an editor or jq may have spread each record over several lines
        for spread in self.file.read(CHUNK).split(b"\n}")[:_DAMAGED_LINES_TRIED]:
            yield parse_exactly(spread + b"}") or {}

    def _is_all_subagent(self) -> bool:
        if self.envelope.is_header:
            return True
        self.file.seek(0)
        reader = self.reader
        said = (data for _, _, data in read_lines(self.file) if data and reader.role(data))
        return all((found := reader.envelope(data)) and found.is_subagent for data in said)

    @property
    def is_live(self) -> bool:
        return self.session.storage.is_kept and self.home.running(self.session) is not None

    def transcript(self, start: int = 0) -> Transcript:
        transcript = Transcript(self.file, self.reader, self.session.id, start)
        transcript.encoding, transcript.opening = self.encoding, self.opening
        return transcript

    def messages(self, stream: Stream) -> Iterator[Message]:
        """All that the session holds, in the order of writing."""
        return stream.in_file_order(self.file)

    def resume_command(self, session: Session | None = None) -> str | None:
        """Safe to paste, whatever the transcript says. `session` may be a part of this one."""
        session = session or self.session
        if not session.storage.is_kept or session.kind != SESSION:
            return None
        return " && ".join(map(shell_command, self.home.resume(session, self.opening)))


def _claimant(data: Json) -> Client | None:
    return next((client for client in all_clients() if client.reader.claims(data)), None)
