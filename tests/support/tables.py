"""The least of an OpenClaw database that cr needs."""

import json
import sqlite3
from compression import zstd
from contextlib import closing
from pathlib import Path

SCHEMA = """
PRAGMA user_version = 23;
PRAGMA journal_mode = WAL;
CREATE TABLE session_nodes (session_key PRIMARY KEY, current_session_id);
CREATE TABLE session_windows (session_id PRIMARY KEY, session_key, transcript_updated_at);
CREATE TABLE transcript_events (
    session_id REFERENCES session_windows, seq, event_json, created_at, event_zstd,
    event_utf8_bytes, navigation_json, PRIMARY KEY (session_id, seq));
CREATE TABLE transcript_event_identities (
    session_id, event_id, seq, event_type, parent_id, message_idempotency_key, created_at,
    PRIMARY KEY (session_id, event_id),
    FOREIGN KEY (session_id, seq) REFERENCES transcript_events ON DELETE CASCADE);
CREATE TABLE session_transcript_index_state (
    session_id, needs_rebuild, indexed_seq, leaf_event_id, active_event_count,
    active_message_count, updated_at);
CREATE TABLE session_transcript_active_events (
    session_id, active_position, event_seq, message_position, context_eligible);
CREATE VIRTUAL TABLE session_transcript_fts USING fts5 (
    text, session_id, message_id, role, timestamp);
CREATE TABLE session_transcript_fts_rows (id INTEGER PRIMARY KEY, session_id, message_id);
CREATE TABLE transcript_rewrite_watermarks (session_id, generation, updated_at);
CREATE TABLE secrets (token);
INSERT INTO secrets VALUES ('do-not-copy');
"""


def sql(path, query, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query, values).fetchall()


def database(*talks):
    """The first is the main session. Each session's third row is compressed."""
    path = Path.home() / ".openclaw/agents/main/agent/openclaw-agent.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        for talk in talks:
            name = talk.session
            key = "agent:main:main" if talk is talks[0] else f"agent:main:{name}"
            db.execute("INSERT INTO session_nodes VALUES (?, ?)", (key, name))
            db.execute("INSERT INTO session_windows VALUES (?, ?, 1000)", (name, key))
            db.execute(
                "INSERT INTO session_transcript_index_state (session_id) VALUES (?)", (name,)
            )
            db.execute("INSERT INTO transcript_rewrite_watermarks VALUES (?, 'old', 0)", (name,))
            for seq, record in enumerate(talk.records):
                line = json.dumps(record)
                row = (None, zstd.compress(line.encode())) if seq == 2 else (line, None)
                insert = "INSERT INTO transcript_events VALUES (?, ?, ?, 5, ?, ?, NULL)"
                db.execute(insert, (name, seq, *row, len(line)))
    return path


def rows(path, session):
    query = "SELECT event_json, event_zstd FROM transcript_events WHERE session_id = ? ORDER BY seq"
    return [text or zstd.decompress(frame).decode() for text, frame in sql(path, query, session)]
