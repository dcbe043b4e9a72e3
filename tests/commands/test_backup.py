import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from store import contents, copies, unpacked
from talk import OTHER, SAMPLES, SESSION, Talk, dump, put

STUB = dump([{"type": "last-prompt", "leafUuid": "gone", "sessionId": SESSION}])


@pytest.fixture
def path():
    path = Talk(4).save()
    path.chmod(0o640)
    return path


def test_all_that_the_clean_up_took_comes_back(cr, home, path):
    put(b"{}", "agent-1.jsonl", f"{path.with_suffix('')}/subagents")
    put(b"output", "toolu_1.txt", f"{path.with_suffix('')}/tool-results")
    put(Talk(1).dump(), f"{SESSION}.jsonl.superseded-1")
    put(Talk(1).dump(), "agent-2.jsonl")
    os.utime(path, (1e9, 1e9))
    before = contents(path.parent)
    result = cr.sh("cr-scan | cr-backup --quiet")
    assert (result.status, result.out, result.err) == (0, "", "")
    assert cr("backup", "--missing").out == ""
    shutil.rmtree(home / ".claude")
    assert f"cr-backup --restore {SESSION[:8]}" in cr("check", SESSION[:8]).err
    assert cr.sh("cr-backup --missing | cr-backup --restore -n").report["action"] == "would-restore"
    assert cr.sh("cr-backup --missing | cr-backup --restore").report["action"] == "restored"
    assert contents(path.parent) == before
    assert path.stat().st_mtime > time.time() - 24 * 86400
    assert cr("backup", "--restore", SESSION).report["action"] == "unchanged"


@pytest.mark.posix
def test_the_store_is_private_and_holds_no_credentials(cr, home, path):
    secret = put(b'{"token":"secret"}', ".credentials.json", ".claude")
    put(b'{"env":"secret"}', "settings.json", ".claude")
    path.with_suffix("").mkdir()
    (path.with_suffix("") / "link.txt").symlink_to(secret)
    path.with_name("link.jsonl").symlink_to(secret)
    assert cr("backup", secret).status == 2
    cr("backup", home / ".claude")
    assert copies(home) == [path.read_bytes()]
    modes = {(p.is_dir(), p.stat().st_mode & 0o777) for p in (home / ".local").rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_hooks_json_is_a_target(cr, home, path):
    event = {"session_id": SESSION, "transcript_path": str(path), "hook_event_name": "SessionEnd"}
    assert cr("backup", stdin=json.dumps(event)).report["action"] == "saved"
    unused = event | {"transcript_path": str(path.with_stem(OTHER))}
    assert cr("backup", "--quiet", stdin=json.dumps(unused)).status == 0


def test_nightly_runs_take_the_space_of_the_session(cr, home):
    for turns in range(1, 6):
        cr("backup", Talk(turns).save())
    assert copies(home) == [Talk(5).dump()]
    assert [p for p in cr.opened("backup", ".claude") if p.endswith((".jsonl", ".zst"))] == []


@pytest.mark.parametrize("stub", [b"", STUB, Talk(4).dump()[:300]], ids=["empty", "stub", "cut"])
@pytest.mark.parametrize("after_repair", [False, True])
def test_a_session_overwritten_by_a_stub_comes_back_whole(cr, path, stub, after_repair):
    if after_repair:
        path.write_bytes(Talk(4).dump() + b"null\n")
        cr("fix", path)
    cr("backup", path)
    path.write_bytes(stub)
    assert cr.sh("cr-scan | cr-backup").status == 0
    report = cr.sh("cr-backup --missing | cr-backup --restore").report
    assert path.read_bytes() == Talk(4).dump()
    assert Path(report["replaced"]).read_bytes() == stub


def test_a_session_that_has_grown_is_set_back_only_to_a_named_version(cr, path):
    backup = cr("backup", path).report["backup"]
    Talk(5).save()
    assert cr("backup", "--restore", path).report["action"] == "unchanged"
    assert cr("backup", "--restore", backup).report["action"] == "restored"
    assert path.read_bytes() == Talk(4).dump()
    newest = cr("backup", "--list", SESSION[:5]).bytes.splitlines()[0]
    cr("backup", "--restore", stdin=newest)
    assert path.read_bytes() == Talk(5).dump()


def test_a_repair_is_undone_by_its_report_and_nothing_else_is(cr, home, path):
    other = Talk(1, session=OTHER).save()
    cr("backup", other)
    other.write_bytes(Talk(1, session=OTHER, first_marker=7).dump())
    damaged = Talk(4).dump()[:-1] + b"\0\0"
    path.write_bytes(damaged)
    assert cr.sh("cr-scan | cr-fix | cr-backup --restore").report["session"] == SESSION
    assert path.read_bytes() == damaged
    assert b"MARK-0007" in other.read_bytes()


def test_an_id_undoes_a_repair_only_until_the_session_goes_on(cr, path):
    damaged = b"null\n" + Talk(4).dump()
    path.write_bytes(damaged)
    cr("fix", path)
    assert cr("backup", "--restore", SESSION).report["reason"] == "repair"
    assert path.read_bytes() == damaged
    cr("fix", path)
    Talk(5).save()
    result = cr("backup", "--restore", SESSION)
    assert (result.status, result.report["action"]) == (1, "refused")
    assert path.read_bytes() == Talk(5).dump()


def test_a_moved_session_is_restored_where_it_is_now(cr, home, path):
    cr("backup", path)
    moved = Path(cr("fix", "--move-to", home, path).report["path"])
    moved.write_bytes(STUB)
    assert cr.sh("cr-backup --missing | cr-backup --restore").report["path"] == str(moved)
    assert (moved.read_bytes(), path.exists()) == (Talk(4).dump(), False)


@pytest.mark.parametrize("damage", [b"", b"null\n"])
def test_a_move_is_undone_by_its_report(cr, home, path, damage):
    path.write_bytes(Talk(4).dump() + damage)
    put(b"output", "out.txt", str(path.with_suffix("")))
    before = contents(home / ".claude")
    assert cr.sh(f"cr-fix --move-to . {SESSION} | cr-backup --restore").report["path"] == str(path)
    assert contents(home / ".claude") == before


def test_a_spoilt_copy_and_an_emptied_side_file_are_made_good(cr, path):
    side = put(b"output", "out.txt", str(path.with_suffix("")))
    copy = Path(cr("backup", path).report["backup"])
    copy.write_bytes(copy.read_bytes()[::-1])
    side.write_bytes(b"")
    assert cr("backup", path).report["action"] == "saved"
    assert unpacked(copy) == path.read_bytes()
    cr("backup", "--restore", path)
    assert side.read_bytes() == b"output"


def test_a_copy_from_before_a_repair_is_never_replaced(cr, home):
    talk = Talk(2)
    talk.pointer(talk.records[0]["uuid"])
    talk.records.insert(-1, talk.records.pop(-3))
    path = talk.save()
    assert cr("fix", path).report["action"] == "fixed"
    assert path.read_bytes().startswith(talk.dump())
    cr("backup", path)
    assert len(copies(home)) == 2


def test_prune_keeps_the_newest_the_largest_and_the_only_copy_of_a_message(cr, home):
    spaced = [b"\n" * turns + Talk(turns).dump() for turns in (3, 6, 5, 4)]
    versions = [*spaced[:3], Talk(1, first_marker=90).dump(), spaced[3]]
    for data in versions:
        cr("backup", put(data))
    assert "minutes or months" in cr("backup", "--prune", "6m", SESSION).err
    assert cr("backup", "--prune", "1d", SESSION).out == ""
    assert "input is empty" in cr.sh("cr-scan --client pi | cr-backup --prune 0").err
    assert len(cr.sh("cr-scan | cr-backup --prune 0 --dry-run").reports) == 2
    assert len(copies(home)) == 5
    cr.sh("cr-backup --prune 0 </dev/null")
    assert copies(home) == sorted([versions[1], *versions[3:]])


def test_a_damaged_backup_is_not_restored(cr, home, path):
    file = Path(cr("backup", path).report["backup"])
    path.unlink()
    file.write_bytes(file.read_bytes()[:100] + b"rot" + file.read_bytes()[103:])
    result = cr("backup", "--restore", SESSION)
    assert (result.status, "damaged" in result.err, os.listdir(path.parent)) == (2, True, [])


def test_a_store_of_a_later_format_is_left_alone(cr, home, path):
    cr("backup", path)
    (index,) = home.rglob("index.json")
    index.write_text('{"format": 3}')
    assert "newer cr" in cr("backup", Talk(5).save()).err
    assert copies(home) == [Talk(4).dump()]


def test_a_full_disk_leaves_no_partial_copy(cr, home, path):
    assert cr.sh(f"ulimit -f 1; cr-backup {path}").status == 2
    assert contents(home / ".local") == {}


def test_several_runs_at_once(cr, home, path):
    runs = [subprocess.Popen(["cr-backup", "-q", path]) for _ in range(6)]
    assert [run.wait() for run in runs] == [0] * 6
    assert len(contents(home / ".local")) == 2
    assert copies(home) == [path.read_bytes()]


def test_a_store_of_format_1_opens_whole(cr, home):
    shutil.copytree(SAMPLES / "store-1", "store")
    listed = cr("backup", "--backup-dir", "store", "--list").reports
    assert [report["reason"] for report in listed] == ["backup", "repair"]
    cr.sh("export CR_BACKUP_DIR=store; cr-backup --missing | cr-backup --restore")
    path = home / f".claude/projects/-home-dev-app/{SESSION}.jsonl"
    assert path.read_bytes() == Path(listed[0]["backup"]).read_bytes()
    assert (path.with_suffix("") / "tool-results/out.txt").read_text() == "output\n"
    cr("backup", "--backup-dir", "store", "--restore", listed[1]["backup"])
    assert cr("check", path).faults == {"dangling-parent"}
