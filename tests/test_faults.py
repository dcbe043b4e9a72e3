"""A kill, a failure or another writer at every step of every write."""

import shutil
from pathlib import Path

import pytest
import saboteur
from store import unpacked
from tables import database, rows, sql
from talk import OTHER, SESSION, ClawTalk, Talk, dump, put


def broken(kind=Talk):
    talk = kind(2)
    talk.records[5][talk.parent_key] = "gone"
    return talk


def mixed():
    return put(Talk(1).dump() + Talk(1, session=OTHER).dump())


def with_side_file(turns=2):
    path = Talk(turns).save()
    put(b"output", "out.txt", str(path.with_suffix("")))
    return path


def backed_up(cr, then):
    cr("backup", path := with_side_file())
    then(path)
    return path


def after(cr, path, *command):
    assert cr(*command, path).status == 0
    return path


def with_lost_beginning(cr):
    return backed_up(cr, lambda path: path.write_bytes(dump(Talk(3).records[6:])))


def with_rotten_copy(cr):
    return backed_up(cr, lambda _: next(Path.home().rglob("*.jsonl.*.zst")).write_bytes(b""))


def with_spare_copy(cr):
    after(cr, put(b"\n" + Talk(1).dump()), "backup")
    return after(cr, Talk(2).save(), "backup")


def with_memory():
    put(b"notes", "MEMORY.md", (path := with_side_file()).with_name("memory"))
    return path


# How to set the scene, and the command, which gets the path as its target.
WRITES = {
    "repair": (lambda cr: broken().save(), ["fix"]),
    "locked repair": (lambda cr: broken(ClawTalk).save(), ["fix"]),
    "repair of several": (lambda cr: mixed(), ["fix"]),
    "split": (lambda cr: mixed(), ["split"]),
    "move": (lambda cr: with_side_file(), ["fix", "--move-to", "."]),
    "export": (lambda cr: Talk(1).save(), ["export", "--output", "out.txt"]),
    "first backup": (lambda cr: with_side_file(), ["backup"]),
    "later backup": (lambda cr: backed_up(cr, lambda _: Talk(3).save()), ["backup"]),
    "restore": (
        lambda cr: backed_up(cr, lambda p: shutil.rmtree(p.parent)),
        ["backup", "--restore"],
    ),
    "restore over": (
        lambda cr: backed_up(cr, lambda p: p.write_text("{}\n")),
        ["backup", "--restore"],
    ),
    "join": (lambda cr: with_lost_beginning(cr), ["backup", "--restore"]),
    "undo": (lambda cr: after(cr, broken().save(), "fix"), ["fix", "--undo"]),
    "verify": (lambda cr: with_rotten_copy(cr), ["backup", "--verify"]),
    "prune": (lambda cr: with_spare_copy(cr), ["backup", "--prune", "0"]),
    "forget": (lambda cr: backed_up(cr, lambda _: None), ["backup", "--forget"]),
    "project's move": (lambda cr: with_memory(), ["fix", "--from", "/home/dev", "--move-to", "."]),
    "database": (lambda cr: database(broken(ClawTalk)), ["fix"]),
}


def state(home):
    """What matters of each file. An index holds times, and is judged by whether it works."""
    found = {}
    for path in home.rglob("*"):
        if path.suffix == ".sqlite":
            assert sql(path, "PRAGMA integrity_check") == [("ok",)]
            found[path] = (
                rows(path, SESSION),
                sql(path, "SELECT indexed_seq FROM session_transcript_index_state"),
            )
        elif path.is_file() and not path.name.endswith(("index.json", "-wal", "-shm")):
            is_packed = path.name.endswith(".bak.zst") and path.stat().st_size
            found[path] = unpacked(path) if is_packed else path.read_bytes()
    return found


class Stage:
    def __init__(self, cr, home, name):
        self.cr, self.home, self.saved = cr, home, home.with_name("saved")
        prepare, self.command = WRITES[name]
        self.path = prepare(cr)
        shutil.copytree(home, self.saved)
        self.old = state(home)
        self.steps = int(self.run("count", 0).err.split()[-1])
        self.new = state(home)
        assert self.new != self.old

    def run(self, mode, at):
        for entry in self.home.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        # With new times, or a file would pass for unchanged whenever it got its old inode again.
        shutil.copytree(self.saved, self.home, dirs_exist_ok=True, copy_function=shutil.copy)
        return self.cr(*self.command, self.path, fault=(mode, at, self.path))


@pytest.mark.parametrize("mode", ["kill", "fail"])
@pytest.mark.parametrize("name", WRITES)
def test_each_file_is_wholly_old_or_new_and_the_next_run_finishes(
    in_process, home, name, mode, record_property
):
    cr = in_process
    stage = Stage(cr, home, name)
    record_property("faults", stage.steps)
    for at in range(1, stage.steps + 1):
        result = stage.run(mode, at)
        assert result.status in ((-9,) if mode == "kill" else (0, 1, 2)), (at, result.err)
        now = state(home)
        for path, content in now.items():
            if not path.name.endswith((".cr-draft", ".lock")):
                assert content in (stage.old.get(path), stage.new.get(path)), (at, path)
        # What a file held is still in a file, or is the start of one.
        if name not in ("database", "prune", "forget"):
            for content in stage.old.values():
                assert any(other.startswith(content) for other in now.values()), at
        cr(*stage.command, stage.path)
        assert state(home) == stage.new, at
        assert cr("backup", "--list").status == 0


@pytest.mark.parametrize(
    "name", ["repair", "repair of several", "restore over", "later backup", "join", "undo"]
)
def test_a_line_appended_at_any_step_survives_where_the_report_says(
    in_process, home, name, record_property
):
    stage = Stage(in_process, home, name)
    record_property("faults", stage.steps)
    for at in range(1, stage.steps + 1):
        report = stage.run("append", at).reports[0]
        named = [report["path"], *filter(None, [report.get("appended")])]
        assert any(saboteur.LATE_LINE in Path(path).read_bytes() for path in named), at
