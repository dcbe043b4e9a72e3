"""Moves, undo, running clients, and a whole home under another user's name."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from rollouts import Rollout
from store import contents
from tables import database, sql
from talk import OTHER, SESSION, ClawTalk, Talk, dump, load, put

from cr.clients.claude.home import slug


def filed(project, id=SESSION, kind=Talk, is_broken=False):
    talk = kind(0, session=id)
    talk.cwd = str(project)
    for record in talk.records:
        record["cwd"] = talk.cwd
    talk.turn(), talk.turn()
    dashed = "-".join(Path(project).parts).replace(":", "-").replace(os.sep, "-")
    pi = f".pi/agent/sessions/--{dashed.removeprefix('--').replace('---', '--')}--"
    folder = f".claude/projects/{slug(talk.cwd)}" if kind is Talk else pi
    return put(talk.dump() + b"null\n" * is_broken, f"{id}.jsonl", folder)


def projects(cr):
    return {report["session"]: report["project"] for report in cr("scan").reports}


def test_a_project_moves_with_its_subfolders_and_memory_and_back(cr, home):
    old, new, ids = home / "old", home / "new", [f"{n}{SESSION[1:]}" for n in range(5)]
    (new / "sub").mkdir(parents=True)
    first = filed(old, ids[0])
    filed(old, ids[1]), filed(old / "sub", ids[2]), filed(old / "sub", ids[3], ClawTalk)
    filed(home / "older", ids[4])
    put(b"notes", "memory/MEMORY.md", first.parent)
    before = contents(home / ".claude"), contents(home / ".pi")
    assert cr.sh("cr-scan | cr-fix --from old --move-to new").status == 0
    places = [new, new, new / "sub", new / "sub", home / "older"]
    assert projects(cr) == dict(zip(ids, map(str, places), strict=True))
    assert [p.parts[-3] for p in home.rglob("MEMORY.md")] == [slug(str(new))]
    again = cr.sh("cr-scan | cr-fix --from old --move-to new").reports
    assert {report["action"] for report in again} == {"unchanged"}
    assert cr.sh("cr-scan | cr-fix --undo").status == 0
    assert (contents(home / ".claude"), contents(home / ".pi")) == before


def test_a_project_moves_from_another_kind_of_system(cr, home):
    (home / "src").mkdir()
    filed("c:\\Users\\ann\\app\\src")
    cr("fix", "--from", "C:\\users\\ann\\app", "--move-to", home, SESSION)
    assert projects(cr) == {SESSION: str(home / "src")}


def test_a_named_project_folder_is_where_a_session_belongs(cr, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_PROJECT_DIR_NAME", "work")
    assert Path(cr("fix", "--move-to", home, filed(home)).report["path"]).parent.name == "work"


def test_undo_keeps_the_turns_added_since(cr):
    talk = Talk(2)
    path = put(b"null\n" + talk.dump())
    cr("fix", path)
    talk.turn()
    talk.save()
    assert cr("fix", "--undo", "-n", path).report["action"] == "would-undo"
    assert cr("fix", "--undo", path).report["kept"] == 6
    assert path.read_bytes() == b"null\n" + talk.dump()
    assert "no repair or move" in cr("fix", "--undo", path).err


def test_undo_refuses_if_later_turns_build_on_the_repair(cr):
    talk = Talk(1)
    talk.user()
    talk.reply(talk.call())
    cr("fix", "--tidy", path := talk.save())
    talk.records, talk.leaf = [], [r["uuid"] for r in load(path) if "uuid" in r][-1]
    talk.turn()
    path.write_bytes(data := path.read_bytes() + talk.dump())
    result = cr("fix", "--undo", path)
    assert (result.status, "that the repair made" in result.err) == (1, True)
    assert path.read_bytes() == data


def test_agent_takes_the_main_session(cr):
    talks = ClawTalk(2), ClawTalk(2, session=OTHER)
    for talk in talks:
        talk.records[5]["parentId"] = "gone"
    database(*talks)
    report = cr("fix", "--agent", "main").report
    assert (report["session"], report["action"]) == (SESSION, "fixed")
    assert "Those that have one: main" in cr("fix", "--agent", "other").err


@contextmanager
def stand_in(name, folder, home):
    program = shutil.which("sleep")
    with subprocess.Popen([name, "60"], executable=program, cwd=folder, env={"HOME": home}) as run:
        try:
            yield run.pid
        finally:
            run.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is Linux's sleep")
@pytest.mark.parametrize("name, kind", [("claude", Talk), ("pi", ClawTalk)])
def test_a_client_that_leaves_no_sign_is_seen_by_its_process(cr, home, name, kind):
    (project := home / "app").mkdir()
    path = filed(project, kind=kind)
    path.write_bytes(path.read_bytes()[:-1] + b"\0\0")
    os.utime(path, (1e9, 1e9))
    with stand_in(name, project, home) as pid:
        assert f"process {pid}" in cr("fix", path).err
        filed(project, OTHER, kind)  # now that one is the one at work
        assert cr("fix", "-n", path).report["action"] == "would-fix"
    os.utime(path)
    with (
        stand_in(name, home, home),
        stand_in(name, project, home / "other"),
        stand_in("vim", project, home),
    ):
        assert cr("fix", path).report["action"] == "fixed"


def test_a_whole_home_comes_back_under_another_name(cr, home, monkeypatch):
    ids = [f"{n}{SESSION[1:]}" for n in range(6)]
    paths = [
        filed(home / "app", id, kind) for id, kind in zip(ids, [Talk, Talk, ClawTalk], strict=False)
    ]
    paths.append(ClawTalk(2, session=ids[3]).save(".openclaw/agents/old/sessions"))
    put(dump([{"agent:old:main": {"sessionId": ids[3]}}]), "sessions.json", paths[3].parent)
    for path, days in zip(paths, (50, 3, 9, 7), strict=True):
        os.utime(path, (time.time() - days * 86400,) * 2)
    database(ClawTalk(2, session=ids[4]))
    put(b"notes", "memory/MEMORY.md", paths[0].parent)
    thread = Rollout()
    thread.header["cwd"] = str(home / "app")
    os.utime(thread.save(), (time.time() - 5 * 86400,) * 2)
    monkeypatch.setenv("CR_BACKUP_DIR", str(home.with_name("store")))
    order = [report["session"] for report in cr.sh("cr-scan | cr-backup").reports]
    ((new := home.with_name("bob")) / "app").mkdir(parents=True)
    monkeypatch.chdir(new)
    shutil.rmtree(home)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(new))
    restored = cr.sh("cr-backup --missing | cr-backup --restore").reports
    assert [r["session"] for r in restored if "import" in r.get("command", "")] == [ids[4]]
    assert cr("fix", "--from", home, "--move-to", new, stdin=cr("scan").bytes).status == 0
    found = cr.sh("cr-scan | cr-check").reports
    assert [(r["session"], r["status"]) for r in found] == [(id, "ok") for id in order]
    assert [r["project"] for r in found if r["client"] != "openclaw"] == [str(new / "app")] * 4
    assert {r["session"] for r in found if r.get("main")} == {ids[3], ids[4]}
    assert (new / f".claude/projects/{slug(str(new / 'app'))}/memory/MEMORY.md").exists()
    assert json.loads(next(new.rglob("old/sessions/sessions.json")).read_text()).keys() == {
        "agent:old:main"
    }


def test_a_session_in_cold_storage_is_neither_unknown_nor_missing(cr):
    path = database(ClawTalk(1))
    cr("backup", SESSION)
    sql(path, "DELETE FROM transcript_events")
    sql(path, "CREATE TABLE session_transcript_cold_archives (session_id, archive_name)")
    sql(path, "INSERT INTO session_transcript_cold_archives VALUES (?, 'a.jsonl.zst')", SESSION)
    assert "cold storage, as a.jsonl.zst" in cr("check", SESSION).err
    assert cr("backup", "--missing").out == ""
