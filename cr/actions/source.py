"""Open a session, wherever and however it is stored, as UTF-8 lines of a known client."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING

from cr.clients.client import Client
from cr.clients.registry import all_clients, client_named
from cr.errors import Trouble
from cr.model.reader import Envelope
from cr.model.transcript import Transcript
from cr.safe import in_sequence
from cr.storage.joined import Stretch, as_utf8, is_packed, joined, packed, unpacked
from cr.storage.lines import CHUNK, File, Json, parse, read_lines
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session, is_uuid

if TYPE_CHECKING:
    from cr.repair.case import Repairs

# How far into a file a first record is looked for.
_LINES_TRIED, _DAMAGED_LINES_TRIED = 100_000, 20
_LINES_OF_EVIDENCE = 60


class Source(ExitStack):
    """`stored` has the bytes as they are kept, and `file` the same as UTF-8 lines."""

    def __init__(self, session: Session, lines: int = -1) -> None:
        """With `lines`, the start of the session is enough."""
        super().__init__()
        self.session = session
        self.opening: Json = {}  # the first record that says where the session ran
        try:
            self.stored = self.enter_context(session.open(lines))
            self.stat = os.fstat(self.stored.fileno())
            self.file, self.encoding = as_utf8(self.stored, self)
            self.client = self._recognise()
            self.reader, self.home = self.client.reader, self.client.home
            self.envelope = self.reader.envelope(self.opening) or Envelope("", "", "", "")
            self._identify()
        except BaseException:
            self.close()
            raise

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
        elif envelope.session == self.home.id_in(os.path.basename(session.path)):
            session.id = envelope.session  # of two ids in a name, its own client knows which
        if session.kind == SESSION and envelope.is_subagent and self._is_all_subagent():
            session.kind = SUBAGENT
        self.file.seek(0)

    def _early_records(self, limit: int = _LINES_TRIED) -> Iterator[Json]:
        self.file.seek(0)
        damaged = 0
        for _, line, data in islice(read_lines(self.file), limit):
            if data := data or parse(line):
                yield data
            elif b'"type"' in line and (damaged := damaged + 1) <= _DAMAGED_LINES_TRIED:
                from cr.storage.salvage import salvage

                for _, _, pieces in salvage([line], bytes, lambda data: bool(_claimant(data))):
                    yield from (piece.data for piece in pieces if piece.data)
        self.file.seek(0)  # an editor or jq may have spread each record over several lines
        for spread in self.file.read(CHUNK).split(b"\n}")[:_DAMAGED_LINES_TRIED]:
            yield parse(spread + b"}") or {}

    def _is_all_subagent(self) -> bool:
        if self.envelope.is_header:
            return True
        self.file.seek(0)
        reader = self.reader
        said = (data for _, _, data in read_lines(self.file) if data and reader.role(data))
        return all((found := reader.envelope(data)) and found.is_subagent for data in said)

    def is_live(self) -> bool:
        return self.session.storage.is_kept and self.home.running(self.session) is not None

    def repairs(self) -> Repairs:
        if not self.client.repairs:
            raise Trouble(f"sessions of {self.client.name} can be read, but not checked")
        return self.client.repairs()

    def transcript(self, start: int = 0) -> Transcript:
        transcript = self._transcript(self.file, self.opening, start)
        transcript.encoding = self.encoding
        return transcript

    def transcript_of(self, written: File, start: int) -> Transcript:
        """The session as it would be with `written` in its place."""
        file = self.enter_context(unpacked(written))
        records = (data for _, _, data in islice(read_lines(file), _LINES_TRIED) if data)
        return self._transcript(file, next(filter(self.reader.opens, records), self.opening), start)

    def _transcript(self, file: File, opening: Json, start: int) -> Transcript:
        parents = self.home.inherited(self.session, opening, self)
        earlier = [stretch for parent in parents for stretch in parent.closed()]
        whole = joined([*earlier, Stretch(file, file.seek(0, os.SEEK_END))]) if earlier else file
        inherited = sum(stretch.size for stretch in earlier)
        transcript = Transcript(whole, self.reader, self.session.id, start, inherited)
        transcript.opening, transcript.own_file = opening, file
        return transcript

    def as_stored(self, pieces: Iterable[bytes]) -> Iterable[bytes]:
        """New content, compressed if the session is kept so."""
        is_kept_packed = self.session.storage.is_file and is_packed(self.stored)
        return packed(pieces) if is_kept_packed else pieces

    def resume_command(self, session: Session | None = None) -> str | None:
        """Safe to paste, whatever the transcript says. `session` may be a part of this one."""
        session = session or self.session
        if not session.storage.is_kept or session.kind != SESSION:
            return None
        return in_sequence(self.home.resume(session, self.opening))


def _claimant(data: Json) -> Client | None:
    return next((client for client in all_clients() if client.reader.claims(data)), None)
