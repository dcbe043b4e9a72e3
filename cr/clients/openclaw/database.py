"""OpenClaw's SQLite store. A session's rows are read as JSONL, and written from it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import NamedTuple

import zstandard

from cr.errors import Refusal, Trouble
from cr.storage.lines import MAX_LINE, File, mapping, parse, spool, string
from cr.storage.storage import BeforeSwap, Measure, Storage

KNOWN_SCHEMA = 23
# The standard library sets up a context for each frame, which takes twice as long as unpacking it.
_ZSTD = zstandard.ZstdDecompressor()
_STEP = 4096  # of a frame. So many bytes unpack to about MAX_LINE at most
_COLUMNS = "event_json, created_at, event_zstd, event_utf8_bytes, navigation_json"


@contextmanager
def connect(path: str, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    address = f"file:{''.join(f'%{byte:02x}' for byte in os.fsencode(path))}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
            db.text_factory = bytes
            db.execute("PRAGMA cache_size = 64")  # rows are read once, and fresh memory is slow
            yield db
    except sqlite3.Error as error:
        raise Trouble(f"database error: {error}") from None


def _columns(db: sqlite3.Connection, table: str) -> set[str]:
    return {row[1].decode() for row in db.execute(f"PRAGMA table_info({table})")}


class Rows(Storage):
    """One session's rows."""

    def __init__(self, path: str, session: str) -> None:
        super().__init__(path)
        self.session = session
        window = windows_in(path).get(session) if os.path.exists(path) else None
        self.label = window.key if window else ""
        self.changed = window.changed if window else 0

    @property
    def is_there(self) -> bool:
        return super().is_there and self.session in windows_in(self.path)

    def open(self, lines: int = -1) -> File:
        with connect(self.path) as db:
            return spool(line for _, line in _rows(db, self.session, lines))

    def measure(self) -> Measure:
        """The size is that of the rows as JSONL."""
        with connect(self.path) as db:
            size = "length(CAST(event_json AS BLOB))"
            if "event_utf8_bytes" in _columns(db, "transcript_events"):
                size = f"coalesce(event_utf8_bytes, {size})"
            query = f"SELECT total({size} + 1), total(seq), total(created_at)"
            query += " FROM transcript_events WHERE session_id = ?"
            numbers = [*map(int, db.execute(query, (self.session,)).fetchone())]
        return Measure(numbers[0], self.changed, numbers)

    def check_writable(self, seen: os.stat_result) -> None:
        with connect(self.path) as db:
            _check_schema(db)

    def replace(
        self,
        old: File,
        seen: os.stat_result,
        pieces: Iterable[bytes],
        before_swap: BeforeSwap,
        stamp: Callable[[str], None] | None = None,
    ) -> None:
        with spool(pieces) as new:
            before_swap(new)
            _replace(self.path, self.session, old, new)


class Window(NamedTuple):
    """OpenClaw's word for one transcript of a session key."""

    key: str
    is_current: bool
    changed: float


@cache
def windows_in(path: str) -> dict[str, Window]:
    """By session id."""
    with connect(path) as db:
        if not _columns(db, "transcript_events"):
            return {}
        rows = [(name, b"", True, 0) for (name,) in db.execute(
            "SELECT DISTINCT session_id FROM transcript_events"
        )]  # fmt: skip
        if "transcript_updated_at" in _columns(db, "session_windows") and (
            "current_session_id" in _columns(db, "session_nodes")
        ):
            held = {row[0] for row in rows}
            rows = [row for row in db.execute(
                "SELECT session_id, session_key, session_id IN"
                " (SELECT current_session_id FROM session_nodes), transcript_updated_at"
                " FROM session_windows"
            ) if row[0] in held]  # fmt: skip
    changed = os.stat(path).st_mtime
    return {
        name.decode(errors="replace"): Window(
            key.decode(errors="replace"), bool(is_current), time / 1000 if time else changed
        )
        for name, key, is_current, time in rows
    }


def _rows(db: sqlite3.Connection, session: str, limit: int = -1) -> Iterator[tuple[int, bytes]]:
    packed = "event_zstd" if "event_zstd" in _columns(db, "transcript_events") else "NULL"
    query = f"SELECT seq, event_json, {packed} FROM transcript_events WHERE session_id = ?"
    for seq, text, frame in db.execute(f"{query} ORDER BY seq LIMIT ?", (session, limit)):
        if text is None:
            text = _unpacked(frame or b"")
        if 10 in text:  # a newline
            text = text.replace(b"\n", b" " if parse(text) else b"\\n")
        yield seq, (b"empty row" if text.isspace() or not text else text) + b"\n"


def _unpacked(frame: bytes) -> bytes:
    stream, pieces, size = _ZSTD.decompressobj(), [], 0
    try:
        for at in range(0, len(frame), _STEP):
            pieces.append(stream.decompress(frame[at : at + _STEP]))
            if stream.eof:
                return b"".join(pieces)
            if (size := size + len(pieces[-1])) > MAX_LINE:
                break
    except zstandard.ZstdError:
        pass
    # A frame that cannot be read goes along, so that a backup holds all there was.
    return b"".join([*pieces, b"\0unreadable Zstandard frame: ", frame.hex().encode()])


def _check_schema(db: sqlite3.Connection) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version != KNOWN_SCHEMA:
        raise Refusal(
            f"the database has schema version {version}, and only {KNOWN_SCHEMA} is safe to write."
            " Copy the session out with cr-split --output DIR, repair the copy, and bring it in"
            " with `openclaw doctor --session-sqlite import`; see cr-transcripts(5)"
        )


def _replace(path: str, session: str, old: File, new: File) -> None:
    """In one transaction. A row that stays keeps its columns, compressed or not."""
    import hashlib

    from cr.clients.openclaw.derived import rebuild

    with connect(path, "rw") as db:
        if sqlite3.sqlite_version_info < (3, 43):  # a CHECK in the schema calls it
            db.create_function("octet_length", 1, _octet_length, deterministic=True)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("BEGIN IMMEDIATE")
        _check_schema(db)
        old.seek(0)
        seqs = {}
        for seq, line in _rows(db, session):
            if line != old.readline():
                raise Refusal("the session changed in the meantime")
            seqs[hashlib.sha256(line).digest()] = seq
        if old.readline():
            raise Refusal("the session changed in the meantime")
        where = "WHERE session_id = ?"
        db.execute(f"CREATE TEMP TABLE kept (seq INTEGER PRIMARY KEY, {_COLUMNS})")
        db.execute(
            f"INSERT INTO kept SELECT seq, {_COLUMNS} FROM transcript_events {where}", [session]
        )
        db.execute(f"DELETE FROM transcript_event_identities {where}", [session])
        db.execute(f"DELETE FROM transcript_events {where}", [session])
        now = int(time.time() * 1000)
        new.seek(0)
        for seq, line in enumerate(new):
            _insert(db, (session, seq), line, seqs.get(hashlib.sha256(line).digest()), now)
        rebuild(db, session, new, now)
        _mark_rewritten(db, session, now)
        db.execute("COMMIT")


def _octet_length(value: str | bytes | None) -> int | None:
    return None if value is None else len(value.encode() if isinstance(value, str) else value)


def _insert(
    db: sqlite3.Connection, key: tuple[str, int], line: bytes, kept: int | None, now: int
) -> None:
    into = f"INSERT INTO transcript_events (session_id, seq, {_COLUMNS})"
    text = line.rstrip(b"\r\n")
    if kept is None:
        values = "VALUES (?, ?, CAST(? AS TEXT), ?, NULL, ?, NULL)"
        db.execute(f"{into} {values}", (*key, text, now, len(text)))
    else:
        db.execute(f"{into} SELECT ?, ?, {_COLUMNS} FROM kept WHERE seq = ?", (*key, kept))
    entry = parse(text) or {}
    if name := string(entry.get("id")):
        facts = [string(entry.get(field)) or None for field in ("type", "parentId")]
        once = string(mapping(entry.get("message")).get("idempotencyKey")) or None
        for idempotency_key in dict.fromkeys((once, None)):  # a key may be taken; an id must go in
            db.execute(
                "INSERT OR IGNORE INTO transcript_event_identities (session_id, seq, event_id,"
                " event_type, parent_id, message_idempotency_key, created_at)"
                " SELECT session_id, seq, ?, ?, ?, ?, created_at FROM transcript_events"
                " WHERE session_id = ? AND seq = ?",
                (name, *facts, idempotency_key, *key),
            )


def _mark_rewritten(db: sqlite3.Connection, session: str, now: int) -> None:
    values = {"session": session, "now": now, "generation": os.urandom(16).hex()}
    for change in (
        "transcript_rewrite_watermarks SET generation = :generation, updated_at = :now",
        "session_windows"
        " SET transcript_updated_at = max(coalesce(transcript_updated_at, 0) + 1, :now)",
    ):
        db.execute(f"UPDATE {change} WHERE session_id = :session", values)
