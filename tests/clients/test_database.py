import json
import os
import random
from pathlib import Path

import pytest
from tables import database, rows, sql
from talk import OTHER, SESSION, ClawTalk, markers, put, text

MAIN = f"session_id = '{SESSION}'"
DAMAGE = {
    "deleted": f"DELETE FROM transcript_events WHERE {MAIN} AND seq = 4",
    "not JSON": f"UPDATE transcript_events SET event_json = 'oops' WHERE {MAIN} AND seq = 4",
    "no header": f"DELETE FROM transcript_events WHERE {MAIN} AND seq = 0",
    "cut": "UPDATE transcript_events SET event_zstd = substr(event_zstd, 1, 40)"
    f" WHERE {MAIN} AND seq = 2",
}


@pytest.fixture
def path():
    return database(ClawTalk(3), ClawTalk(1, session=OTHER, first_marker=900))


def test_a_database_stands_for_its_sessions(cr, path):
    before = path.read_bytes()
    assert [(r["session"], r["main"]) for r in cr("scan").reports] == [
        (SESSION, True),
        (OTHER, False),
    ]
    assert [r["action"] for r in cr("fix", path).reports] == ["unchanged"] * 2
    assert markers(cr.sent(SESSION[:6])) == markers(ClawTalk(3).dump())
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_rows_are_mended_and_the_repair_is_undone(cr, path, kind):
    sql(path, DAMAGE[kind])
    other = sql(path, "SELECT * FROM transcript_events WHERE session_id = ?", OTHER)
    held = cr("export", "--tools", SESSION).out
    assert cr.sh("cr-scan | cr-check --broken").report["session"] == SESSION
    fixed = cr.sh("cr-scan | cr-fix")
    assert [r["action"] for r in fixed.reports] == ["fixed", "unchanged"]
    assert markers(cr.sent(SESSION)) == markers(held)
    assert cr("fix", SESSION).report["action"] == "unchanged"
    assert sql(path, "SELECT * FROM transcript_events WHERE session_id = ?", OTHER) == other
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "PRAGMA foreign_key_check") == []
    links = sql(
        path,
        f"SELECT event_id, parent_id FROM transcript_event_identities WHERE {MAIN} ORDER BY seq",
    )
    assert links == [(e["id"], e.get("parentId")) for e in map(json.loads, rows(path, SESSION))]
    state = "SELECT needs_rebuild, indexed_seq, leaf_event_id FROM session_transcript_index_state"
    assert sql(path, state) == [(0, len(links) - 1, links[-1][0]), (None, None, None)]
    active = sql(path, "SELECT event_seq FROM session_transcript_active_events")
    assert active == [(seq,) for seq in range(1, len(links))]
    assert sql(path, "SELECT role FROM session_transcript_fts('0012')") == [("assistant",)]
    assert b"do-not-copy" not in Path(fixed.reports[0]["backup"]).read_bytes()
    assert cr("backup", "--restore", stdin=fixed.bytes).report["action"] == "restored"
    assert cr("export", "--tools", SESSION).out == held


def test_without_a_search_index_the_client_is_told_to_rebuild(cr, path):
    sql(path, DAMAGE["deleted"])
    sql(path, "DROP TABLE session_transcript_fts")
    assert cr("fix", SESSION).report["action"] == "fixed"
    assert sql(path, "SELECT needs_rebuild FROM session_transcript_index_state") == [(1,), (None,)]


def test_an_unknown_schema_is_read_and_not_written(cr, path):
    sql(path, DAMAGE["deleted"])
    sql(path, "PRAGMA user_version = 24")
    before = rows(path, SESSION)
    result = cr("fix", SESSION)
    assert (result.status, result.report["action"]) == (1, "refused")
    assert "dangling-parent" in result.faults
    assert "openclaw doctor" in result.err
    assert rows(path, SESSION) == before


def test_a_running_gateway_allows_reading_only(cr, path):
    sql(path, DAMAGE["deleted"])
    put(
        json.dumps({"pid": os.getpid()}).encode() + b"  ",
        "gateway.state.lock",
        ".openclaw/tmp/openclaw-0",
    )
    assert [r["live"] for r in cr("scan").reports] == [True, True]
    assert cr("backup", SESSION).report["action"] == "saved"
    assert cr("backup", SESSION).report["action"] == "unchanged"
    result = cr("fix", SESSION)
    assert (result.status, result.report["action"]) == (1, "refused")
    assert str(os.getpid()) in result.err


def test_history_that_the_import_cut_comes_back_above_the_new_turns(cr):
    talk = ClawTalk(3)
    lines = talk.dump().splitlines(keepends=True)
    lines[6] = b"\0\0" + lines[6]
    name = f"agent_main_main.{SESSION}.jsonl.imported-1"
    archive = put(talk.dump(), name, ".openclaw/agents/main/session-sqlite-import-archive")
    everything = markers(talk.dump())
    del talk.records[6:]
    talk.leaf = talk.records[-2]["id"]  # the client steps back from a prompt with no reply
    talk.turn(0)
    database(talk)
    assert cr("check", SESSION).report["status"] == "ok"  # a sound archive was imported whole
    archive.write_bytes(b"".join(lines))
    found = cr("check", SESSION)
    assert (found.faults, found.report["messages"]["lost"]) == ({"cut-import"}, 8)
    assert cr("fix", SESSION).report["status"] == "ok"
    assert markers(cr.sent(SESSION)) == [*everything, "MARK-0013", "MARK-0014"]
    assert cr("fix", SESSION).report["action"] == "unchanged"


def test_a_file_that_is_no_database(cr):
    path = put(b"not a database" * 100, "openclaw-agent.sqlite", ".openclaw/agents/main/agent")
    result = cr("check", path)
    assert (result.status, result.report["status"]) == (2, "unreadable")


def test_a_compressed_row_of_any_size_is_read_whole_or_refused(cr):
    talk = ClawTalk()
    talk.user()
    talk.reply(text(said := random.Random(1).randbytes(200_000).hex()))
    path = database(talk)
    assert said in cr("export", path).out
    sql(path, "UPDATE transcript_events SET event_zstd = ? WHERE seq = 2", endless_frame())
    assert "line 3: longer than the limit" in cr.sh(f"ulimit -v 2500000; cr-check {path}").err


def endless_frame():
    """A header, and 100,000 blocks that each repeat one byte 131,072 times: 13 GB."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"\x02\x00\x10x" * 100_000


def test_a_command_to_paste_names_one_session_of_a_database(cr, path):
    cr("fix", "--leaf", "2", SESSION)
    assert cr.sh(cr("check", SESSION).commands["abandoned-branch"]).report["session"] == SESSION


def test_an_earlier_window_is_found_by_its_id(cr, path):
    sql(path, "DELETE FROM session_nodes WHERE current_session_id = ?", OTHER)
    assert cr("scan", "--all", OTHER).report["kind"] == "archive"
    assert "MARK-0900" in cr("export", OTHER[:8]).out
