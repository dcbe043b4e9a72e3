"""Repairs that span Codex's rollouts and databases: forks, the picker and the screen."""

import fcntl
import os
import random
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
import saboteur
from rollouts import (
    HISTORY,
    OLD,
    REFUSAL,
    STATE,
    Rollout,
    codex_home,
    configure,
    everything,
    marks,
    spoiled_parent,
    sql,
)

PLACES = "SELECT next_rollout_byte_offset FROM thread_history_projection_state WHERE thread_id = ?"
OF_THE_FORK = list(range(1, 11))


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("missing-row", "DELETE FROM threads"),
        ("stale-path", "UPDATE threads SET rollout_path = '/old/rollout.jsonl'"),
        ("empty-preview", "UPDATE threads SET preview = ''"),
        ("provider-gone", "UPDATE threads SET model_provider = 'gateway'"),
    ],
)
def test_a_row_is_mended_and_that_is_undone(cr, home, code, spoil):
    thread = Rollout().index()
    assert cr.leaves(thread.path).report["problems"] == []
    sql(STATE, spoil)
    before = everything(home)
    assert cr("fix", "--dry-run", thread.path).report["action"] == "would-fix"
    assert everything(home) == before
    cr.mends(thread.path, code)
    row = "SELECT rollout_path, model_provider, preview != '' FROM threads"
    assert sql(STATE, row) == [(str(thread.path), "standin", 1)]
    assert thread.path.read_bytes() == before[thread.path]
    assert cr("fix", "--undo", thread.path).status == 0
    assert everything(home)["threads"] == before["threads"]


def test_rows_that_only_look_wrong_are_left(cr, home):
    thread = Rollout().index()
    sql(STATE, "UPDATE threads SET model_provider = 'gateway'")
    (codex_home() / "work.config.toml").write_text("[model_providers.gateway]\n")
    assert set(cr.leaves(thread.path).notes) == {"hidden"}
    cr.leaves(shutil.copyfile(thread.path, home / thread.path.name))
    sql(STATE, "DELETE FROM threads")
    sql(STATE, "UPDATE backfill_state SET status = 'pending'")
    assert cr.leaves(thread.path).report["problems"] == []


def test_without_a_row_the_header_names_the_provider(cr):
    thread = Rollout(version=OLD)
    cr.leaves(thread.path)  # with no config.toml there is no telling
    configure("other", "standin")
    assert "hidden" in cr.leaves(thread.path).notes
    configure("other")
    cr.mends(thread.path, "provider-gone")
    assert thread.reread().header["model_provider"] == "other"


def test_an_exec_run_is_listed_on_request(cr):
    thread = Rollout().index()
    sql(STATE, "UPDATE threads SET source = 'exec'")
    assert "hidden" in cr.leaves(thread.path, "--tidy").notes
    assert cr("fix", "--unhide", thread.path).report["problems"] == []
    assert sql(STATE, "SELECT source FROM threads") == [("cli",)]


def test_one_unhide_removes_both_reasons(cr):
    thread = Rollout().index()
    sql(STATE, "UPDATE threads SET source = 'exec'")
    configure("other", "standin")
    assert "provider other" in cr("check", thread.path).notes["hidden"]
    assert cr("fix", "--unhide", thread.path).report["problems"] == []


def test_the_screen_is_reset_if_the_file_shrank_and_not_if_it_grew(cr):
    thread = Rollout().index()
    thread.say("user", "More")
    cr.leaves(thread.save())
    del thread.records[-4:]
    cr.mends(thread.save(), "stale-screen")
    assert sql(HISTORY, PLACES, thread.id) == sql(HISTORY, "SELECT * FROM thread_items") == []


def assert_in_line(cr, fork):
    parent, base = fork.parent.reread(), fork.reread().header["history_base"]
    assert base["end_byte_offset"] == parent.offset(base["end_ordinal_exclusive"])
    assert sql(HISTORY, PLACES, parent.id) == [(parent.path.stat().st_size,)]
    turns = "SELECT rollout_ordinal, rollout_byte_offset FROM thread_turns WHERE thread_id = ?"
    offsets = dict(sql(HISTORY, turns, parent.id))
    assert len(offsets) == 3 and offsets == {n: parent.offset(n) for n in offsets}
    assert marks(cr.sent(fork.path)) == OF_THE_FORK


def test_a_parents_repair_moves_its_forks_and_is_undone_as_a_whole(cr, home):
    fork = spoiled_parent()
    before = everything(home)
    cr.mends(fork.parent.path, "bad-tool-call")
    assert fork.path.read_bytes() != before[fork.path]
    assert_in_line(cr, fork)
    assert cr("fix", "--undo", fork.parent.path).status == 0
    assert everything(home) == before


def test_an_open_fork_stops_its_parents_repair(cr, home):
    fork = spoiled_parent()
    before = everything(home)
    (locks := codex_home() / "thread-writer-locks").mkdir()
    with open(locks / f"{fork.id}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert fork.id in cr("fix", fork.parent.path).report["error"]
    assert everything(home) == before


def test_a_forks_repair_copies_what_it_must_change_and_spares_the_parent(cr):
    fork = spoiled_parent()
    cr.leaves(fork.path, "--tidy")
    parent = fork.parent.path.read_bytes()
    report = cr.mends(fork.fail(REFUSAL % "name"), "bad-tool-call")
    assert "inherited-turns" in [change["code"] for change in report["changes"]]
    assert fork.parent.path.read_bytes() == parent
    fork.parent.path.unlink()
    assert marks(cr.sent(fork.path)) == OF_THE_FORK


def test_a_fault_in_a_forks_own_lines_copies_nothing(cr):
    fork = Rollout("fork")
    fork.items("assistant")[0]["id"] = "resp_1"
    cr.mends(fork.fail(), "bad-item-id")
    assert marks(fork.path.read_text())[0] == 7 and "history_base" in fork.reread().header


def test_a_fork_finds_its_place_in_a_parent_that_shrank(cr):
    fork = Rollout("fork").index()
    parent = fork.parent.index()
    parent.say("user", "The parent goes on")
    parent.save()
    cr.leaves(fork.path)
    parent.records = [r for r in parent.records[:-1] if r["payload"].get("type") != "token_count"]
    parent.save()
    cr.mends(fork.path, "fork-offset")
    assert_in_line(cr, fork)


def test_a_fork_without_its_parent_stands_alone_unless_it_is_a_copy(cr, home):
    fork = Rollout("fork")
    fork.parent.path.unlink()
    assert "which was not found" in cr("export", fork.path).out
    assert "missing-parent" in cr.leaves(shutil.copyfile(fork.path, home / "copy.jsonl")).notes
    cr.mends(fork.path, "missing-parent")
    assert "history_base" not in fork.reread().header


@pytest.mark.parametrize("trouble", ["is corrupt", "is locked", "newer Codex"])
@pytest.mark.parametrize("name", [STATE, HISTORY])
def test_a_bad_database_is_one_message_and_no_change(cr, home, name, trouble):
    thread = Rollout()
    thread.items("assistant")[0]["id"] = "resp_1"
    before = thread.fail().read_bytes()
    thread.index()
    copy = shutil.copyfile(thread.path, home / "copy.jsonl")
    path = codex_home() / name
    with closing(sqlite3.connect(path)) as database:
        if trouble == "is locked":
            database.execute("BEGIN IMMEDIATE")
        elif trouble == "is corrupt":
            path.write_bytes(b"not a database" * 100)
            found = cr("check", thread.path)
            assert "bad-database" in (found.faults if name == HISTORY else found.notes)
        else:
            path.with_stem(f"{path.stem}0").touch()
        result = cr("fix", thread.path, copy)
    assert result.err.count(trouble) == 1
    assert [report["action"] for report in result.reports] == ["refused", "fixed"]
    assert thread.path.read_bytes() == before


@pytest.mark.parametrize(("mode", "options"), [("kill", []), ("fail", []), ("kill", ["--undo"])])
def test_after_a_fault_at_any_step_the_next_run_finishes(cr, home, mode, options):
    path = spoiled_parent().parent.path
    if options:
        cr("fix", path)
    saved, old = shutil.copytree(home, home.with_name("saved")), everything(home)

    def run(mode, at):
        for entry in home.iterdir():
            shutil.rmtree(entry)
        shutil.copytree(saved, home, dirs_exist_ok=True)
        program = [sys.executable, saboteur.__file__, mode, str(at), path]
        return cr.run([*program, "fix", *options, path])

    steps, new = int(run("count", 0).err.split()[-1]), everything(home)
    assert new != old
    stride = 1 if os.environ.get("CR_TEST_CODEX") == "all" else 7
    for at in range(1 + (mode == "fail" and stride > 1), steps + 1, stride):
        assert run(mode, at).status in ((-9,) if mode == "kill" else (0, 1, 2))
        for name, content in everything(home).items():
            assert content in (old.get(name), new.get(name)), (at, name)
        cr("fix", *options, path)
        assert everything(home) == new, at


def harmed(lines, rng):
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(lines))
        text = lines[at]
        cut = rng.randrange(len(text) or 1)
        harms = [text[:cut], text[:cut] + b"\n", bytes(cut) + text, text[:-1], text * 2, b""]
        harms += [text + b"junk\n", text.replace(b'"payload":', b'"payload":1,"was":')]
        lines[at] = rng.choice(harms)


def test_whatever_the_harm_a_repair_settles_and_sends_all_that_was_sent(cr, home):
    rng, paths = random.Random(7), []
    threads = [Rollout(name) for name in ("tools", "legacy", "compact", "parallel", "image")]
    (folder := home / "harmed").mkdir()
    for number in range(200):
        path = rng.choice(threads).save(lambda lines: harmed(lines, rng))
        paths.append(shutil.copyfile(path, folder / f"{number}.jsonl"))

    def sent():
        found = {str(path): [] for path in paths}
        for message in cr("export", "--replay", "--tools", "-f", "jsonl", *paths).reports:
            found[message["path"]] += marks(message["text"])
        return {path: list(dict.fromkeys(numbers)) for path, numbers in found.items()}

    before = sent()
    reports = cr("fix", "--no-backup", *paths).reports
    assert [report for report in reports if report.get("status") != "ok"] == []
    assert sum(report["action"] == "fixed" for report in reports) > 40
    for path, numbers in sent().items():
        if numbers[:2] != [1, 5]:  # else a compaction is in force, and may have come to light
            assert [n for n in numbers if n in before[path]] == before[path], path
    assert {r["action"] for r in cr("fix", *paths).reports} == {"unchanged"}


def test_a_thread_moves_to_a_renamed_project_and_back(cr, home):
    fork = spoiled_parent()
    before = everything(home)
    (project := home / "renamed").mkdir()
    assert cr("fix", "--move-to", project, fork.parent.path).report["action"] == "fixed"
    assert fork.parent.reread().header["cwd"] == str(project)
    settings = [r["payload"].get("thread_settings") for r in fork.parent.records]
    assert {each["cwd"] for each in settings if each} == {str(project)}
    assert sql(STATE, "SELECT cwd FROM threads WHERE id = ?", fork.parent.id) == [(str(project),)]
    assert_in_line(cr, fork)
    assert cr("fix", "--undo", fork.parent.path).status == 0
    assert everything(home) == before
