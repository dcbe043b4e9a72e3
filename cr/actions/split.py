"""Write parts of a transcript as sessions of their own. No file is ever replaced."""

import os
from collections.abc import Iterable, Iterator
from itertools import count

from cr.actions.find import session_at, with_id
from cr.actions.scan import scan
from cr.actions.source import Source
from cr.clients.registry import client_at
from cr.errors import Trouble
from cr.model.parts import PartLines, by_branch, by_session
from cr.model.record import Record
from cr.model.transcript import Transcript, derived_id
from cr.storage.lines import Json
from cr.storage.session import ARCHIVE, Session, is_uuid
from cr.storage.writes import clear_draft, create, make_folders, starts_with


def split(source: Source, folder: str | None, branches: bool, dry_run: bool) -> Iterator[Session]:
    """The new sessions, each as soon as it is written."""
    session, transcript = source.session, source.transcript()
    splitter = Splitter(source, transcript, _folder(session, folder), dry_run)
    if branches:
        for tip, records in by_branch(source.repairs().replay(transcript, None)):
            yield splitter.write(tip.session or session.id, records, tip.id or "")
        return
    parts, rest = by_session(transcript)
    if not parts:
        raise Trouble("it holds no message of any session")
    if session.kind != ARCHIVE and [*parts] == [session.id] and not folder:
        return
    for name, records in parts.items():
        yield splitter.write(name, records)
    if any(transcript.bytes_of(record).strip() for record in rest):
        yield splitter.write_rest(rest)


def _folder(session: Session, folder: str | None) -> str:
    if folder:
        return os.path.realpath(folder)
    if not session.storage.is_file or session.path.endswith((".bak", ".bak.zst")):
        raise Trouble("say with --output where its parts are to go")
    return os.path.dirname(session.path)


def describe_part(source: Source, part: Session) -> Json:
    is_rest = not is_uuid(part.id)
    fields = scan(part) if os.path.exists(part.path) else {"kind": part.kind}
    if is_rest:
        return fields | {"session": None, "kind": "unknown"}
    return fields | {"resume": source.resume_command(part)}


class Splitter:
    def __init__(
        self, source: Source, transcript: Transcript, folder: str, dry_run: bool = False
    ) -> None:
        self.source, self.transcript = source, transcript
        self.folder, self.dry_run = folder, dry_run

    def write(self, session: str, records: PartLines, branch: str | None = None) -> Session:
        """Under the session's own id if that is a free UUID; else under one derived from it."""
        for attempt in count(int(branch is not None or not is_uuid(session))):
            name = derived_id(session, branch, attempt) if attempt else session
            path = os.path.join(self.folder, self.source.home.file_name(name, self.source.opening))
            if self._place(path, name, records):
                return self._session(path)
        raise AssertionError

    def write_rest(self, records: list[Record]) -> Session:
        for attempt in count(1):
            path = os.path.join(self.folder, f"unknown-{attempt}.jsonl".replace("-1.", "."))
            if self._place(path, None, records.copy):
                return self._session(path)
        raise AssertionError

    def _session(self, path: str) -> Session:
        part = session_at(path, None, self.source.session.client)
        part.fields = {"source": self.source.session.path}
        return part

    def _place(self, path: str, name: str | None, records: PartLines) -> bool:
        if os.path.lexists(path):  # by an earlier run, perhaps, and resumed since
            if path == self.source.session.path or not os.path.isfile(path):
                return False
            if not self.dry_run:
                clear_draft(path)
            with open(path, "rb") as file:
                return starts_with(file, self._bytes(name, records()))
        if name and self._is_used_elsewhere(name):
            return False
        if not self.dry_run:
            make_folders(self.folder)
            create(path, self._bytes(name, records()))
        return True

    def _is_used_elsewhere(self, name: str) -> bool:
        """A client does not find a session whose id is in two of its folders."""
        return bool(client_at(self.folder) and with_id(name))

    def _bytes(self, name: str | None, records: list[Record]) -> Iterator[bytes]:
        pieces = self.transcript.output(records)
        old = {record.session or "" for record in records} - {""}
        if name is None or name in old or not old:
            return pieces
        return self.source.repairs().editor().renamed(_at_line_ends(pieces), name, old)


def _at_line_ends(pieces: Iterable[bytes]) -> Iterator[bytes]:
    begun: list[bytes] = []
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join([*begun, piece[:end]])
            begun = []
        begun.append(piece[end:])
