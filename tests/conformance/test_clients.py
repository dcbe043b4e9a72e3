"""Repairs, judged by real clients. Opt in by naming them: CR_TEST_CLIENTS="2.1.358 pi-0.73.1".

They need Linux, node, npm, unshare and iproute2, and install the clients on first use.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import dead_session
import pytest
import resume
import resume_openclaw
from harm import REORDERINGS, Harm, reordered
from talk import SAMPLES, SESSION, ClawTalk, Talk, dump, load, markers, put

HERE = Path(__file__).parent
CLIENTS = os.environ.get("CR_TEST_CLIENTS", "").split()
NEWEST = resume.CLIENTS[0]


def clients(*names):
    reason = "not named in CR_TEST_CLIENTS"
    marks = {name: pytest.mark.skipif(name not in CLIENTS, reason=reason) for name in names}
    return pytest.mark.parametrize("client", [pytest.param(n, marks=marks[n]) for n in names])


@pytest.fixture(autouse=True)
def installed(client, monkeypatch):
    """npm needs its settings, so only the installing is done from the real home folder."""
    with monkeypatch.context() as patch:
        patch.setenv("HOME", os.environ["CR_TEST_REAL_HOME"])
        if client[0].isdigit():
            resume.client_path(client)
        else:
            resume_openclaw.Client(client).program()


def sent(path, client, turns=1, **options):
    verdict = resume.judge(Path(path), client, turns=turns, **options)
    assert (verdict.outcomes, verdict.errors, verdict.compacted) == (["ok"] * turns, [], False)
    return list(dict.fromkeys(verdict.markers))


@clients(*resume.CLIENTS, "pi-1.12.0", "pi-0.73.1", "openclaw-2026.2.1", "openclaw-2026.9.6")
def test_score(client):
    argv = [sys.executable, HERE / "score.py", "cr-fix {}", "--client", client]
    *lines, summary = subprocess.run(argv, capture_output=True, text=True).stdout.splitlines()
    print(summary)
    assert len(lines) >= 50
    assert [case for case in map(json.loads, lines) if not case["pass"]] == []


@clients(NEWEST, "2.1.154")
def test_the_dead_session_resumes_twice(cr, client):
    path = put(dead_session.build(), f"{dead_session.SESSION}.jsonl")
    cr("fix", path)
    assert sent(path, client, turns=2) == ["MARK-7777", "MARK-7778"]


@clients(NEWEST, "2.0.76")
def test_parallel_results_survive_a_break_at_the_first(cr, client):
    path = put((SAMPLES / "claude" / client / "parallel.jsonl").read_bytes())
    whole = sent(path, client)
    records = load(path)
    next(record for record in records if "toolUseResult" in record)["parentUuid"] = "gone"
    path.write_bytes(dump(records))
    cr("fix", path)
    assert sent(path, client) == whole


@clients(NEWEST, "2.0.76")
def test_a_branch_as_a_session_and_by_leaf(cr, client):
    path = put((SAMPLES / "claude" / client / "rewound.jsonl").read_bytes())
    abandoned = [f"MARK-000{n}" for n in range(1, 9)]
    assert sent(cr("split", "--branches", path).report["path"], client) == abandoned
    assert sent(path, client) == [
        *abandoned[:4],
        "MARK-0009",
        "MARK-0010",
        "MARK-0011",
        "MARK-0012",
    ]
    records = map(json.loads, path.read_text().splitlines())
    tip = next(r["uuid"] for r in records if r["type"] == "assistant" and "MARK-0008" in str(r))
    cr("fix", "--leaf", tip, path)
    assert sent(path, client, turns=2) == abandoned


@clients(NEWEST, "2.1.154")
@pytest.mark.parametrize("listed", [False, True])
def test_the_model_of_a_broken_segment_and_its_repair(cr, client, listed):
    talk = Talk(2)
    talk.compact(talk.records[6:], listed)
    talk.turn()
    whole = sent(talk.save(), client)
    del talk.records[7]
    path = talk.save()
    assert sent(path, client) == markers(cr.sent(path)) != whole
    cr("fix", path)
    assert sent(path, client) == whole


def scene(name, client, home):
    argv = [sys.executable, HERE / "scenes.py", name, client, home]
    return json.loads(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)


@clients(NEWEST)
def test_the_picker_lists_an_unhidden_and_a_moved_session(client, home):
    screens = scene("picker", client, home)
    assert "Listed all along" in screens["before"]
    for prompt in ("Made in the old place", "Made without a terminal"):
        assert prompt not in screens["before"]
        assert prompt in screens["after"]


@clients(NEWEST)
def test_another_users_picker_lists_restored_sessions_in_their_order(client, home):
    result = scene("laptop", client, home)
    for screen in (result["before"], result["after"]):
        assert screen.index("Listed all along") < screen.index("Middle") < screen.index("Oldest")
    assert "MARK-0001" in result["last_request"]


@clients(NEWEST)
def test_a_hook_keeps_a_session_that_then_resumes(client, home):
    result = scene("hook", client, home)
    assert result["is_start"]
    assert '"uuid"' not in result["missing"]
    assert "MARK-0001" in result["last_request"]


def labelled(real, state):
    rows = map(json.loads, (real / "labels.jsonl").read_text().splitlines())
    return [row for row in rows if row["state"] == state]


def with_small_usage(path):
    """So that the client does not compact a long session of its own accord."""
    return re.sub(rb'(_tokens": ?)\d+', rb"\g<1>1", path.read_bytes())


@clients(NEWEST)
def test_each_part_of_a_joined_file_has_its_own_messages(cr, client, real):
    for row in labelled(real, "joined"):
        path = real / "claude" / f"{row['name']}.jsonl"
        records = [json.loads(line) for line in path.read_text().splitlines()]
        parts = cr("split", "--output", row["name"], path).reports
        assert len(parts) > 1
        for part in parts:
            own = [r for r in records if r.get("sessionId") == part["session"] and "uuid" in r]
            assert sent(part["path"], client) == markers(str(own))


@clients(NEWEST)
@pytest.mark.parametrize("seed", range(int(os.environ.get("CR_TEST_FILES", 10))))
def test_a_real_file_with_several_faults_sends_all_that_it_did(cr, client, real, seed):
    rng = random.Random(seed)
    row = rng.choice([row for row in labelled(real, "whole") if len(row["sent"]) >= 12])
    harm = Harm(with_small_usage(real / "claude" / f"{row['name']}.jsonl"), rng)
    path = put(harm.do(Harm.KEEPING + tuple(rng.sample(Harm.DESTROYING, seed % 3))))
    assert cr("fix", path).report["status"] == "ok"
    held = {f"MARK-{n:04}" for n in row["sent"]} - set(markers(b"".join(harm.gone)))
    assert held - set(sent(path, client, max_tokens=10**8)) == set()


@clients(NEWEST)
@pytest.mark.parametrize("seed", range(int(os.environ.get("CR_TEST_FILES", 10))))
def test_a_reordered_real_file_sends_all_that_it_did(cr, client, real, seed):
    rng = random.Random(seed)
    row = rng.choice([row for row in labelled(real, "whole") if len(row["sent"]) >= 12])
    data = with_small_usage(real / "claude" / f"{row['name']}.jsonl")
    path = put(reordered(data, rng, REORDERINGS[seed % len(REORDERINGS)]))
    assert cr("fix", path).report["status"] == "ok"
    whole = [f"MARK-{n:04}" for n in row["sent"]]
    assert sorted(sent(path, client, max_tokens=10**8)) == sorted(whole)


@clients(NEWEST)
@pytest.mark.parametrize("seed", range(int(os.environ.get("CR_TEST_FILES", 10))))
def test_a_real_file_with_any_damage_never_sends_less_after_a_repair(cr, client, real, seed):
    rng = random.Random(-seed - 1)
    row = rng.choice([row for row in labelled(real, "whole") if len(row["sent"]) >= 12])
    data = with_small_usage(real / "claude" / f"{row['name']}.jsonl")
    harm = Harm(reordered(data, rng) if seed % 2 else data, rng)
    path = put(harm.do(rng.choices(Harm.KEEPING + Harm.DESTROYING + Harm.WILD, k=3)))

    def markers_sent():
        return set(resume.judge(path, client, max_tokens=10**8, timeout=30).markers)

    before = markers_sent()
    cr("fix", path)
    assert (before & {f"MARK-{n:04}" for n in row["sent"]}) - markers_sent() == set()


@clients(NEWEST, "2.0.76")
@pytest.mark.parametrize("name", ["side-fork-stop-hook", "stale-graft", "stale-graft-late-result"])
def test_both_sides_of_an_accidental_fork_are_sent(cr, client, name):
    data = (SAMPLES / f"field/{name}.jsonl").read_bytes()
    cr("fix", path := put(data))
    assert sorted(sent(path, client, turns=2)) == markers(data)


@clients("pi-1.12.0")
def test_a_shortened_pi_session_keeps_its_tools_restricted(cr, client, home):
    data = (SAMPLES / "openclaw/pi-1.12.0/tools-changed.jsonl").read_bytes()
    path = put(data, folder=".pi/agent/sessions/--home-dev-app--")
    assert cr("fix", "--keep-turns=1", path).report["action"] == "fixed"
    assert resume_openclaw.judge(path, client, keep=home / "made").ok
    (continued,) = [
        file for file in (home / "made").rglob("*.jsonl") if "compaction" in file.read_text()
    ]
    added = load(continued)[len(load(path)) :]
    assert added and '"bash"' not in json.dumps(
        [entry for entry in added if "toolsAdded" in str(entry)]
    )


@clients("openclaw-2026.9.6")
@pytest.mark.parametrize("damage", ["deleted", "unreadable", "cut"])
def test_a_repaired_database_is_continued(cr, client, home, damage):
    """The client makes the database, by importing a transcript and adding a turn to it."""
    data = ClawTalk(3).dump()
    if damage == "cut":
        data = data.replace(b'\n{"type"', b'\n\0{"type"', 6).replace(b"\n\0", b"\n", 5)
    made = home.with_name("made")
    first = resume_openclaw.judge(put(data, folder="source"), client, keep=made)
    assert first.ok and bool(first.missing) == (damage == "cut")
    shutil.copytree(made / ".openclaw/agents", home / ".openclaw/agents")
    (path,) = home.rglob("openclaw-agent.sqlite")

    def connect():
        return closing(resume_openclaw._connect(path))

    def tables():
        with connect() as db:
            names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: db.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in names}

    with connect() as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        if damage == "deleted":
            db.execute("DELETE FROM transcript_events WHERE seq = 5")
        elif damage == "unreadable":
            db.execute("UPDATE transcript_events SET event_json = 'oops' WHERE seq = 5")
    before, text = tables(), cr("export", "--tools", SESSION).out
    assert cr.sh("cr-scan | cr-check").report["status"] == "broken"
    fixed = cr.sh("cr-scan | cr-fix")
    assert (fixed.report["action"], fixed.report["status"]) == ("fixed", "ok")
    changed = {name for name, rows in tables().items() if rows != before[name]}
    assert all("transcript" in name or name == "session_windows" for name in changed)
    with connect() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
    verdict = resume_openclaw.judge(path, client, turns=2)
    assert (verdict.outcomes, verdict.errors) == (["ok", "ok"], [])
    assert verdict.markers == markers(data if damage == "cut" else text)
    assert cr("backup", "--restore", stdin=fixed.bytes).report["action"] == "restored"
    assert cr("export", "--tools", SESSION).out == text
