"""Write parts of a transcript as sessions of their own. No file is ever replaced."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import count

from cr.clients import find, known
from cr.clients.session import Session, is_uuid
from cr.clients.source import Source
from cr.files import clear_draft, create, make_folders, starts_with
from cr.records import Record
from cr.transcript import Transcript, derived_id


class Divider:
    def __init__(
        self, source: Source, transcript: Transcript, folder: str, dry_run: bool = False
    ) -> None:
        self.source, self.transcript = source, transcript
        self.folder, self.dry_run = folder, dry_run

    def write(self, session: str, records: list[Record], branch: str | None = None) -> Session:
        """Under the session's own id if that is a free UUID; else under one derived from it."""
        for attempt in count(int(branch is not None or not is_uuid(session))):
            name = derived_id(session, branch, attempt) if attempt else session
            path = os.path.join(self.folder, f"{name}.jsonl")
            if self._place(path, name, records):
                return self._session(path)
        raise AssertionError

    def write_rest(self, records: list[Record]) -> Session:
        for attempt in count(1):
            path = os.path.join(self.folder, f"unknown-{attempt}.jsonl".replace("-1.", "."))
            if self._place(path, None, records):
                return self._session(path)
        raise AssertionError

    def _session(self, path: str) -> Session:
        part = Session(path, client=self.source.session.client)
        part.fields = {"source": self.source.session.path}
        return part

    def _place(self, path: str, name: str | None, records: list[Record]) -> bool:
        if os.path.lexists(path):  # by an earlier run, perhaps, and resumed since
            if path == self.source.session.path or not os.path.isfile(path):
                return False
            if not self.dry_run:
                clear_draft(path)
            with open(path, "rb") as file:
                return starts_with(file, self._bytes(name, records))
        if name and self._is_used_elsewhere(name):
            return False
        if not self.dry_run:
            make_folders(self.folder)
            create(path, self._bytes(name, records))
        return True

    def _is_used_elsewhere(self, name: str) -> bool:
        """A client does not find a session whose id is in two of its folders."""
        return bool(known.client_at(self.folder) and find.with_id(name))

    def _bytes(self, name: str | None, records: list[Record]) -> Iterator[bytes]:
        pieces = self.transcript.output(records)
        old = {record.session or "" for record in records} - {""}
        if name is None or name in old or not old:
            return pieces
        return self.transcript.dialect.renamed(_at_line_ends(pieces), name, old)


def _at_line_ends(pieces: Iterable[bytes]) -> Iterator[bytes]:
    begun: list[bytes] = []
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join([*begun, piece[:end]])
            begun = []
        begun.append(piece[end:])
