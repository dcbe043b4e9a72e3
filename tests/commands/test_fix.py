import json
import os
import subprocess
from pathlib import Path

import pytest
from talk import OTHER, SESSION, Talk, dump, markers, put

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def broken(session=SESSION, first_marker=1):
    talk = Talk(2, session, first_marker=first_marker)
    talk.records[6]["parentUuid"] = "gone"
    return talk


def register(pid, start=None):
    start = start or Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    entry = {"pid": pid, "sessionId": SESSION, "procStart": start}
    put(json.dumps(entry).encode(), f"{pid}.json", ".claude/sessions")


@pytest.mark.posix
def test_mode_and_link_stay_and_the_time_moves_by_a_second(cr, home):
    path = broken().save()
    path.chmod(0o640)
    os.utime(path, (1e9, 1e9))
    (home / "link.jsonl").symlink_to(path)
    report = cr("fix", "link.jsonl").report
    assert (path.stat().st_mode & 0o777, path.stat().st_mtime) == (0o640, 1e9 + 1)
    assert (home / "link.jsonl").is_symlink()
    assert path.read_bytes() == Talk(2).dump()
    assert Path(report["backup"]).read_bytes() == broken().dump()
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(not IS_ROOT, reason="only root can give a file away")
def test_the_owner_stays(cr):
    path = broken().save()
    os.chown(path, 1234, 5678)
    cr.mends(path, "dangling-parent")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_dry_run_and_backup_options(cr, home, monkeypatch):
    path = broken().save()
    result = cr("fix", "--dry-run", path)
    assert (result.status, result.report["action"], result.report["risk"]) == (
        1,
        "would-fix",
        "none",
    )
    assert path.read_bytes() == broken().dump()
    assert cr("fix", "--no-backup", path).report["backup"] is None
    assert sorted(os.listdir(home)) == [".claude"]
    assert (
        cr("fix", "--backup-dir", "a", broken().save()).report["backup"].startswith(str(home / "a"))
    )
    monkeypatch.setenv("CR_BACKUP_DIR", "b")
    assert cr("fix", broken().save()).report["backup"].startswith(str(home / "b"))


def test_as_a_filter(cr, home):
    for data, action in ((broken().dump(), "fixed"), (Talk(2).dump(), "unchanged")):
        result = cr("fix", "-", stdin=data)
        assert (result.status, result.bytes) == (0, Talk(2).dump())
        assert json.loads(result.err)["action"] == action
    mixed = Talk(1).dump() + Talk(1, session=OTHER).dump()
    result = cr("fix", "-", stdin=mixed)
    assert (result.status, result.bytes) == (1, mixed)
    assert os.listdir(home) == []


def test_latest_takes_the_newest_broken_session(cr):
    os.utime(broken().save(), (1e9, 1e9))
    os.utime(broken(OTHER).save(), (1.1e9, 1.1e9))
    Talk(1, session="c" * 8 + SESSION[8:]).save()
    assert cr("fix", "--latest", "--dry-run", stdin=SESSION).report["session"] == SESSION
    latest = "cr-fix --latest </dev/null"
    assert [cr.sh(latest).report["session"] for _ in range(2)] == [OTHER, SESSION]
    assert "no broken session" in cr.sh(latest).err


@pytest.mark.posix
def test_a_running_session_is_refused_and_its_tail_is_no_damage(cr):
    path = put(Talk(2).dump()[:-50])
    register(os.getpid())
    assert cr("scan").report["live"]
    cr.leaves(path)
    result = cr("fix", broken().save())
    assert (result.status, result.report["action"]) == (1, "refused")
    assert f"process {os.getpid()}" in result.err
    assert path.read_bytes() == broken().dump()
    register(os.getpid(), start="1")  # the id now belongs to another process
    cr.mends(path, "dangling-parent")


def test_a_hard_linked_file_is_refused(cr, home):
    path = broken().save()
    os.link(path, home / "other")
    assert "hard links" in cr("fix", path).err
    assert path.read_bytes() == broken().dump()


@pytest.mark.parametrize("trouble", ["read-only", "full"])
@pytest.mark.posix
def test_a_write_that_cannot_happen_leaves_the_file(cr, trouble):
    path = broken().save()
    prefix = "ulimit -f 1;"
    if trouble == "read-only":
        path.parent.chmod(0o500)
        prefix = "setpriv --bounding-set=-dac_override" * IS_ROOT
    result = cr.sh(f"{prefix} cr-fix {path}")
    assert (result.status, result.report["action"], result.err.count("\n")) == (2, "failed", 1)
    assert (path.read_bytes(), os.listdir(path.parent)) == (broken().dump(), [path.name])


def test_two_repairs_at_once(cr):
    path = broken().save()
    runs = [subprocess.Popen(["cr-fix", path], stdout=subprocess.PIPE) for _ in range(4)]
    actions = [json.loads(run.communicate()[0])["action"] for run in runs]
    assert actions.count("fixed") == 1
    assert set(actions) <= {"fixed", "unchanged", "refused"}
    assert (path.read_bytes(), os.listdir(path.parent)) == (Talk(2).dump(), [path.name])


def test_unrelated_sessions_get_their_own_files_and_repairs(cr):
    own, other = Talk(2), broken(OTHER, first_marker=101)
    snapshot = {"type": "file-history-snapshot", "messageId": other.leaf, "snapshot": {}}
    pairs = zip(own.records, other.records, strict=True)
    path = put(dump([record for pair in pairs for record in pair] + [snapshot]) + b"stray\n")
    assert cr("check", path).faults == {"mixed-sessions"}
    first, second = cr("fix", path).reports
    assert (first["action"], second["action"], second["source"]) == ("fixed", "fixed", str(path))
    assert second["resume"] == f"claude --resume {OTHER}"
    assert path.read_bytes() == own.dump() + b"stray\n"
    assert markers(cr.sent(OTHER)) == markers(other.dump())
    assert Path(second["path"]).read_bytes().endswith(dump([snapshot]))
    cr.leaves(path)
