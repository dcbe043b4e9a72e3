"""The tables that OpenClaw derives from a session's rows: its active path and its search index.

Marking them stale is enough for a Gateway, which rebuilds them. A local run only starts to, fails,
and exits before it is done, on every try. So they are rebuilt here.
"""

import sqlite3

from cr.clients.openclaw.reader import PiReader
from cr.clients.openclaw.replay import PiReplay
from cr.model.blocks import text_of, type_of
from cr.model.record import Record
from cr.model.replay import chain_to
from cr.model.times import seconds
from cr.model.transcript import Transcript
from cr.storage.lines import File, Json, mapping

_TABLES = ("active_events", "fts", "fts_rows")


def rebuild(db: sqlite3.Connection, session: str, rows: File, now: int) -> None:
    """`rows` has the session's rows, one to a line."""
    where = "WHERE session_id = ?"
    state = "UPDATE session_transcript_index_state SET"
    try:
        for table in _TABLES:
            db.execute(f"SELECT 1 FROM session_transcript_{table} LIMIT 0")
    except sqlite3.OperationalError:  # this build of SQLite has no full-text search
        db.execute(f"{state} needs_rebuild = 1 {where}", [session])
        return
    searched = f"SELECT id FROM session_transcript_fts_rows {where}"
    db.execute(f"DELETE FROM session_transcript_fts WHERE rowid IN ({searched})", [session])
    db.execute(f"DELETE FROM session_transcript_fts_rows {where}", [session])
    db.execute(f"DELETE FROM session_transcript_active_events {where}", [session])
    transcript = Transcript(rows, PiReader(), session)
    replay = PiReplay(transcript)
    events = messages = 0
    leaf = None
    for record in chain_to(replay.leaf, replay.parents):
        entry = transcript.own_data(record)
        if entry.get("type") == "leaf":
            continue
        is_eligible = mapping(entry.get("message")).get("excludeFromContext") is not True
        db.execute(
            "INSERT INTO session_transcript_active_events (session_id, active_position, event_seq,"
            " message_position, context_eligible) VALUES (?, ?, ?, ?, ?)",
            (
                session,
                events,
                record.line - 1,
                messages if "message" in entry else None,
                is_eligible,
            ),
        )
        _index_text(db, session, record, entry, now)
        events, messages, leaf = events + 1, messages + ("message" in entry), record.id
    db.execute(
        f"{state} needs_rebuild = 0, indexed_seq = ?, leaf_event_id = ?, active_event_count = ?,"
        f" active_message_count = ?, updated_at = ? {where}",
        (transcript.line_count - 1, leaf, events, messages, now, session),
    )


def _index_text(
    db: sqlite3.Connection, session: str, record: Record, entry: Json, now: int
) -> None:
    role = mapping(entry.get("message")).get("role")
    text = text_of([block for block in PiReader().blocks(entry) if type_of(block) == "text"])
    if role in ("user", "assistant") and text.strip():
        add = "INSERT INTO session_transcript_fts_rows (session_id, message_id) VALUES (?, ?)"
        row = db.execute(add, (session, record.id)).lastrowid
        time = round((seconds(record.time) or now / 1000) * 1000)
        db.execute(
            "INSERT INTO session_transcript_fts (rowid, text, session_id, message_id, role,"
            " timestamp) VALUES (?, ?, ?, ?, ?, ?)",
            (row, text.encode(errors="replace").decode(), session, record.id, role, time),
        )
