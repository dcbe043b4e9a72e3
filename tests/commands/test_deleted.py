"""What is left of a session after its transcript has gone."""

import json
import os

import pytest
from talk import OTHER, SAMPLES, SESSION, Talk, dump, put


def entry(display, session=SESSION, at=0, **pastes):
    time = 1_777_000_000_000 + at * 1000
    pasted = {key[1:]: paste for key, paste in pastes.items()}
    fields = {"display": display, "pastedContents": pasted, "timestamp": time}
    return fields | {"project": "/home/dev/app", "sessionId": session}


@pytest.fixture
def history():
    Talk(1, session=OTHER).save()
    put(b"a cached narwhal", "0a1b.txt", ".claude/paste-cache")
    put(b"not a paste", "secret.txt", ".claude")
    pastes = {
        "n1": {"content": "a pasted walrus"}, "n2": {"contentHash": "0a1b"},
        "n3": {"contentHash": "../secret"},
    }  # fmt: skip
    entries = [
        entry("Build the importer"),
        entry("Still here", OTHER),
        entry("/resume", "cccccccc" + SESSION[8:]),
        entry("See [Pasted text #1 +3 lines], [Pasted text #2], [Pasted text #3]", at=9, **pastes),
        {"display": "From before prompts had a session", "timestamp": 1},
    ]
    return put(dump(entries), "history.jsonl", ".claude")


def deleted(result):
    assert (result.status, result.err) == (0, "")
    return [report for report in result.reports if report["kind"] == "deleted"]


def test_it_is_listed_with_all_and_found_by_a_search(cr, history):
    assert cr("scan").report["session"] == OTHER
    (report,) = deleted(cr("scan", "--all"))
    del report["bytes"]
    assert report == {
        "path": str(history.parent / "projects" / "-home-dev-app" / f"{SESSION}.jsonl"),
        "client": "claude", "session": SESSION, "project": "/home/dev/app", "branch": None,
        "title": "Build the importer", "kind": "deleted", "started": "2026-04-24T03:06:40.000Z",
        "modified": "2026-04-24T03:06:49Z", "live": False,
        "left": {"prompts": 2, "side_files": 0, "backup": None},
    }  # fmt: skip
    for words in ("importer", "pasted walrus", "cached narwhal"):
        found = cr("scan", "--said", words).report
        assert (found["session"], found["resume"]) == (SESSION, None)
    assert cr("scan", "--said", "not a paste").out == cr("scan", "--said", "still here").out == ""
    assert cr("scan", "--all", "--project", "/elsewhere").out == ""


def test_a_damaged_history_gives_what_it_can(cr, history):
    odd = dump([entry("Odd time") | {"timestamp": 1e300, "project": 7}, entry(None)])
    history.write_bytes(b"\0\0[1]\n" + history.read_bytes().replace(b"\n", b"", 1) + odd + b'{"dis')
    (report,) = deleted(cr("scan", "--all"))
    assert (report["title"], report["left"]["prompts"]) == ("Build the importer", 3)


@pytest.mark.parametrize("command", ["check", "fix", "split -q", "backup"])
def test_commands_that_need_a_transcript_pass_over_it(cr, history, command):
    before = history.read_bytes()
    result = cr.sh(f"cr-scan --all | cr-{command}")
    assert (result.status, result.err, SESSION in result.out) == (0, "", False)
    assert history.read_bytes() == before


def test_an_id_that_is_gone_says_what_is_left(cr, history):
    result = cr("check", SESSION[:8])
    assert result.status == 2
    assert f"What is left of it: 2 prompts. Read that with: cr-export {SESSION}" in result.err
    assert "no session has such an id" in cr("check", "dddddddd").err


def subagent():
    talk = Talk()
    talk.user("Survey the walrus", isSidechain=True)
    talk.reply(isSidechain=True)
    return put(talk.dump(), "agent-1.jsonl", f".claude/projects/-home-dev-app/{SESSION}/subagents")


def test_a_side_folder_alone_is_a_deleted_session(cr):
    subagent()
    (report,) = deleted(cr("scan", "--said", "walrus"))
    assert (report["session"], report["title"]) == (SESSION, "Survey the walrus")
    assert (report["project"], report["left"]["side_files"]) == ("/home/dev/app", 1)
    Talk(1).save()
    assert deleted(cr("scan", "--all")) == []


def test_a_session_that_is_only_in_the_backups_is_searched(cr, history):
    path = Talk(2).save()
    os.utime(path, (1e9, 1e9))
    assert cr("backup", path).status == 0
    assert cr("scan", "--said", "reply mark-0006").report["kind"] == "session"
    before = path.read_bytes()
    path.unlink()
    found = cr("scan", "--said", "reply mark-0006")
    assert (found.report["kind"], found.report["path"]) == ("deleted", str(path))
    assert found.report["left"]["backup"] and found.report["modified"] == "2001-09-09T01:46:40Z"
    assert "Reply MARK-0006" in cr("export", stdin=found.out).out
    assert cr("backup", "--restore", stdin=found.out).status == 0
    assert path.read_bytes() == before


@pytest.mark.parametrize("form", ["text", "markdown", "html", "jsonl", "handoff"])
def test_an_export_gives_what_is_left(cr, history, form):
    subagent()
    by_id = cr("export", "-f", form, SESSION[:8])
    assert by_id.status == 0
    assert "Build the importer" in by_id.out and "a cached narwhal" in by_id.out
    assert "Still here" not in by_id.out
    assert " deleted" in by_id.out and "no answer yet" not in by_id.out
    assert form == "handoff" or "Survey the walrus" in by_id.out
    assert cr.sh(f"cr-scan --said importer | cr-export -f {form}").out == by_id.out


def test_the_prompts_of_a_codex_thread(cr, home):
    rollout = next((SAMPLES / "codex").rglob("tools.jsonl")).read_bytes()
    kept = json.loads(rollout.splitlines()[0])["payload"]["id"]
    put(rollout, f"rollout-2026-05-01T00-00-00-{kept}.jsonl", ".codex/archived_sessions")
    entries = [
        {"session_id": id, "ts": 1_777_000_000, "text": "A walrus"} for id in (kept, SESSION)
    ]
    put(dump(entries), "history.jsonl", ".codex")
    (report,) = deleted(cr("scan", "--said", "walrus"))
    assert (report["client"], report["session"], report["title"]) == ("codex", SESSION, "A walrus")
    assert report["modified"] == "2026-04-24T03:06:40Z"
    for form in ("text", "handoff"):
        assert "A walrus" in cr("export", "-f", form, report["path"]).out


def test_a_file_outside_the_clients_folders_is_not_taken_for_deleted(cr):
    path = put(Talk(1).dump(), folder="elsewhere")
    assert cr("backup", path).status == 0
    assert cr("scan", "--said", "prompt").out == ""
    path.unlink()
    assert cr("scan", "--said", "prompt").report["kind"] == "deleted"


def test_no_files_come_from_prompts_alone(cr, history):
    result = cr.sh("cr-scan --all | cr-export -q -f files -o out")
    assert (result.status, result.err) == (0, "")
