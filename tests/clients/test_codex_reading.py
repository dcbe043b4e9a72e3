"""Finding, searching, exporting and backing up the sessions of Codex."""

import fcntl
import json
import shutil
import sys

import pytest
from rollouts import NEW, OLD, SAMPLES, STATE, Rollout, codex_home, marks, sql

from cr.storage.joined import packed


def exported(cr, path, *options):
    return cr("export", "-f", "jsonl", *options, path).reports


def said(cr, path, *options):
    return marks(" ".join(message["text"] for message in exported(cr, path, *options)))


def compress(path):
    target = path.with_name(f"{path.name}.zst")
    target.write_bytes(b"".join(packed([path.read_bytes()])))
    path.unlink()
    return target


def test_scan_lists_threads_and_only_with_all_their_subagents_and_earlier_pages(cr):
    threads = [Rollout(name) for name in ("tools", "subagent", "revert", "patch", "image")]
    compress(threads[3].path)
    (archive := codex_home() / "archived_sessions").mkdir()
    shutil.move(threads[4].path, archive)
    names = [{"id": threads[0].id, "thread_name": name} for name in ("Old name", "New name")]
    (codex_home() / "session_index.jsonl").write_text("\n".join(map(json.dumps, names)))
    listed = {report["session"]: report for report in cr("scan").reports}
    assert sorted(listed) == sorted(thread.id for thread in threads)
    assert [listed[thread.id]["title"] for thread in (threads[0], threads[3])] == [
        "New name", "MARK-0001 Please look into it",
    ]  # fmt: skip
    assert listed[threads[2].id]["path"] == str(threads[2].path)
    kinds = sorted(report["kind"] for report in cr("scan", "--all").reports)
    assert kinds == ["archive", *["session"] * 5, "subagent"]
    id = threads[4].id
    assert cr("check", id).report["resume"] == f"codex unarchive {id} && codex resume {id}"


def test_codex_home_is_followed(cr, home, monkeypatch):
    thread = Rollout()
    codex_home().rename(home / "elsewhere")
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    assert cr("scan").report["session"] == thread.id


@pytest.mark.parametrize("sample", [f"{NEW}/tools", f"{NEW}/legacy", f"{OLD}/tools"])
def test_what_is_stored_twice_is_exported_once(cr, sample):
    path = SAMPLES / f"{sample}.jsonl"
    assert said(cr, path, "--tools") == list(range(1, 15))
    prompts = [m["text"] for m in exported(cr, path) if m["role"] == "user" and marks(m["text"])]
    assert marks(" ".join(prompts)) == [1, 5, 9, 13]
    assert {m["role"] for m in exported(cr, path) if "<environment" in m["text"]} <= {"notice"}


def test_a_reply_whose_line_is_gone_is_exported_from_its_event(cr):
    thread = Rollout()
    del thread.records[thread.at(8)]
    assert said(cr, thread.save(), "--tools") == list(range(1, 15))


def test_a_compaction_repeats_no_prompt_and_a_replay_starts_at_it(cr):
    path = Rollout("remote-compact").path
    assert said(cr, path) == sorted(set(said(cr, path)))
    assert said(cr, path, "--replay")[:3] == [1, 5, 6]


def test_rolled_back_turns_are_not_replayed(cr):
    thread = Rollout("legacy")
    thread.add("event_msg", type="thread_rolled_back", num_turns=2)
    thread.say("user", "MARK-0020")
    thread.say("assistant", "MARK-0021")
    assert marks(cr.sent(thread.save())) == [*range(1, 9), 20, 21]
    cr.leaves(thread.path)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_exports_follow_a_fork_up_to_its_cut(cr, is_compressed):
    fork = Rollout("fork")
    if is_compressed:
        compress(fork.parent.path)
    assert said(cr, fork.path, "--tools") == marks(cr.sent(fork.path)) == list(range(1, 11))
    handoff = marks(cr("export", "-f", "handoff", fork.path).out)
    assert {1, 7} <= set(handoff) and 11 not in handoff


def test_a_cycle_of_forks_is_one_error_and_the_others_are_handled(cr):
    fork, other = Rollout("fork"), Rollout("patch")
    fork.parent.header["history_base"] = fork.header["history_base"] | {"thread_id": fork.id}
    before = fork.parent.save().read_bytes(), fork.path.read_bytes()
    result = cr("fix", fork.path, other.path)
    assert (result.status, result.err.count("in a circle")) == (2, 1)
    assert result.reports[-1]["status"] == "ok"
    assert (fork.parent.path.read_bytes(), fork.path.read_bytes()) == before


def test_a_restored_fork_has_its_parent_and_shows_in_the_picker(cr):
    fork = Rollout("fork").index()
    (codex_home() / "auth.json").write_text('{"token": "not to be copied"}')
    opened = cr.opened("backup", fork.path)
    assert not [path for path in opened if "auth.json" in path]
    shutil.rmtree(codex_home() / "sessions")
    sql(STATE, "DELETE FROM threads")
    assert cr("backup", "--restore", fork.id).status == 0
    assert marks(cr.sent(fork.path)) == list(range(1, 11))
    row = sql(STATE, "SELECT rollout_path, preview FROM threads WHERE id = ?", fork.id)
    assert row == [(str(fork.path), "MARK-0007 Please look into it")]
    assert (fork.parent.id,) in sql(STATE, "SELECT id FROM threads")


def test_a_compressed_rollout_is_repaired_and_stays_compressed(cr):
    thread = Rollout()
    thread.items("assistant")[0]["id"] = "resp_1"
    path = compress(thread.fail())
    cr.mends(path, "bad-item-id")
    assert path.read_bytes().startswith(b"\x28\xb5\x2f\xfd")


def test_an_open_thread_is_live_and_is_not_written(cr):
    thread = Rollout()
    thread.items("assistant")[0]["id"] = "resp_1"
    before = thread.fail().read_bytes()
    (locks := codex_home() / "thread-writer-locks").mkdir()
    with open(locks / f"{thread.id}.lock", "w") as lock:
        assert not cr("scan").report["live"]
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert cr("scan").report["live"]
        assert cr("fix", thread.path).report["action"] == "refused"
    assert thread.path.read_bytes() == before
    cr.mends(thread.path, "bad-item-id")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_the_old_client_is_known_by_its_open_file(cr):
    path = Rollout(version=OLD).path
    with path.open("ab"):
        assert cr("scan").report["live"]
    assert not cr("scan").report["live"]


def patched(thread, patch, output="Success. Updated the following files:"):
    call = f"call_{len(thread.records)}"
    text = f"*** Begin Patch\n{patch}*** End Patch\n"
    thread.add(
        "response_item", type="custom_tool_call", call_id=call, name="apply_patch", input=text
    )
    thread.add("response_item", type="custom_tool_call_output", call_id=call, output=output)


def test_patches_give_back_the_files(cr, home):
    thread = Rollout("patch")
    patched(thread, "*** Add File: a.py\n+def f():\n+    x\n+def g():\n+    x\n")
    patched(thread, "*** Update File: a.py\n*** Move to: b.py\n@@ def g():\n-    x\n+    y\n")
    patched(thread, "*** Update File: new.txt\n@@\n-no\n+such\n", "apply_patch verification failed")
    assert cr("export", "-f", "files", "-o", "out", thread.save()).status == 0
    files = {path.name: path.read_text() for path in (home / "out").rglob("*") if path.is_file()}
    assert (files["new.txt"], files["b.py"]) == ("hello\n", "def f():\n    x\ndef g():\n    y\n")


@pytest.mark.parametrize(
    ("output", "has_failed"),
    [
        ("Chunk ID: 1\nProcess exited with code 2\nOutput:\nno", True),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\n", True),
        ('{"output":"no","metadata":{"exit_code":1}}', True),
        ("apply_patch verification failed: no such file", True),
        ("Process exited with code 0\nOutput:\nExit code: 1\nOutput:\n", False),
    ],
)
def test_a_tools_failure_is_read_from_its_output(output, has_failed):
    from cr.clients.codex.items import blocks_of

    assert (
        blocks_of({"type": "function_call_output", "output": output})[0]["is_error"] is has_failed
    )


def test_a_prompt_that_mentions_a_notices_tag_is_the_users(cr):
    thread = Rollout()
    thread.say("user", "<turn_aborted>\nThe user interrupted\n</turn_aborted>")
    thread.say("user", "<skill> tags break it, and so does <environment_context>")
    assert [m["role"] for m in exported(cr, thread.save())[-2:]] == ["notice", "user"]


def test_names_and_prompt_history_come_back(cr):
    thread = Rollout()
    names, prompts = codex_home() / "session_index.jsonl", codex_home() / "history.jsonl"
    names.write_text(json.dumps({"id": thread.id, "thread_name": "The parser"}) + "\n")
    prompts.write_text(history := json.dumps({"session_id": thread.id, "ts": 1, "text": "Hi"}))
    cr("backup", thread.path)
    shutil.rmtree(codex_home())
    codex_home().mkdir()
    names.write_text('{"id": "other", "thread_name": "Newer"}')
    assert cr("backup", "--restore", thread.id).status == 0
    assert cr("scan").report["title"] == "The parser"
    assert json.loads(names.read_text().splitlines()[0])["thread_name"] == "Newer"
    assert prompts.read_text() == history


def test_a_backup_takes_a_threads_subagents_along(cr):
    thread = Rollout("subagent")
    child = thread.parent.path.read_bytes()
    cr.sh("cr-scan | cr-backup")
    shutil.rmtree(codex_home() / "sessions")
    cr.sh("cr-backup --missing | cr-backup --restore")
    assert thread.parent.path.read_bytes() == child


def test_a_repair_can_be_undone_after_the_thread_was_archived(cr):
    thread = Rollout()
    before = thread.save(lambda lines: lines.insert(0, lines.pop(1))).read_bytes()
    assert cr("fix", thread.path).report["action"] == "fixed"
    (archive := codex_home() / "archived_sessions").mkdir()
    shutil.move(thread.path, archive)
    assert cr("fix", "--undo", thread.id).report["action"] == "undone"
    assert (archive / thread.path.name).read_bytes() == before
