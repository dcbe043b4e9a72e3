import json
import os
import subprocess
from compression import zstd

import pytest
from talk import OTHER, SESSION, ClawTalk, load, markers, put, text

MADE_UP = "[openclaw] missing tool result in session history"


def broken():
    talk = ClawTalk(3)
    talk.records[5]["parentId"] = "gone"
    return talk


def test_discovery(cr, home, monkeypatch):
    data = ClawTalk(1).dump()
    folder = ".openclaw/agents/main/sessions"
    put(data, folder=folder)
    put(json.dumps({"agent:main:main": {"sessionId": SESSION}}).encode(), "sessions.json", folder)
    put(data, f"{SESSION}.trajectory.jsonl", folder)
    put(data, f"{SESSION}.jsonl.reset.2026-03-01T10-00-00.000Z", folder)
    packed = put(zstd.compress(data), f"{SESSION}.jsonl.deleted.2026.abc.zst", folder)
    put(data, f"{OTHER}-topic-7.jsonl", ".openclaw-work/agents/helper/sessions")
    put(data, folder=".clawdbot/agents/old/sessions")
    put(data, folder="elsewhere/agents/moved/sessions")
    put(data, folder="stores/main")
    put(
        b"{session: {store: '~/stores/{agentId}/sessions.json'}, // moved\n}",
        "openclaw.json",
        ".openclaw",
    )
    put(data, f"2026-05-01T10-00-00-000Z_{OTHER}.jsonl", ".pi/agent/sessions/--home-dev--")
    monkeypatch.setenv("OPENCLAW_STATE_DIR", "~/elsewhere")
    found = [(r["client"], r["project"], r["session"], r.get("main")) for r in cr("scan").reports]
    assert sorted(found, key=str) == [
        ("openclaw", "helper", OTHER, False),
        ("openclaw", "main", SESSION, False),
        ("openclaw", "main", SESSION, True),
        ("openclaw", "moved", SESSION, False),
        ("openclaw", "old", SESSION, False),
        ("pi", "/home/dev/app", OTHER, None),
    ]
    assert [r["kind"] for r in cr("scan", "--all").reports].count("archive") == 2
    assert cr("scan", "--agent", "helper").report["session"] == OTHER
    assert markers(cr("export", "--tools", packed).out) == markers(data)
    assert cr("split", "--output", "out", packed).report["session"] == SESSION
    assert (home / "out" / f"{SESSION}.jsonl").read_bytes() == data


def aborted(result, goes_on=True):
    talk = ClawTalk(1)
    talk.user()
    call = talk.call() | {"partialJson": '{"pa'}
    talk.reply(text(f"Reply {talk.mark()}"), call, stopReason="aborted")
    if result:
        talk.result(call, result, is_error=result == MADE_UP)
    talk.turn() if goes_on else talk.user()
    return talk


def test_an_aborted_call_that_later_replies_got_past_is_a_note(cr):
    assert "aborted-call" in cr.leaves(aborted(None).save()).notes


@pytest.mark.parametrize("result", [None, MADE_UP, "A real result"])
def test_an_aborted_call_is_finished_or_removed_and_never_just_answered(cr, result):
    talk = aborted(result, goes_on=result == "A real result")
    path = talk.save()
    cr.mends(path, "aborted-call")
    assert markers(cr.sent(path)) == markers(talk.dump())
    assert ("A real result" in cr.sent(path)) == (result == "A real result")
    assert not any(word in path.read_text() for word in ("aborted", "partialJson", MADE_UP))


def test_pi_gets_past_an_aborted_call_with_no_result(cr):
    path = aborted(None).save(".pi/agent/sessions/--app--")
    assert "aborted-call" in cr.leaves(path).notes
    cr("fix", "--tidy", path)
    assert path.read_text().count('"toolResult"') == 2


def test_openai_calls_keep_their_ids_and_partial_json(cr):
    talk = ClawTalk()
    for _ in range(2):
        talk.user()
        call = talk.call() | {"id": "call_1|fc_2", "partialJson": "{}"}
        talk.reply(call, api="openai-responses", model="gpt-5")
        talk.result(call)
    talk.turn()
    cr.leaves(talk.save())


def test_empty_error_turns_that_are_refused(cr):
    talk = ClawTalk(1)
    talk.error("400 This model does not support assistant message prefill")
    path = talk.save()
    cr.mends(path, "error-turns")
    assert b"errorMessage" not in path.read_bytes()


def test_a_message_between_a_call_and_its_result(cr):
    talk = ClawTalk(1)
    talk.user()
    talk.reply(call := talk.call())
    talk.add("custom_message", customType="note", content="A note", display=True)
    talk.result(call)
    path = talk.save()
    cr.mends(path, "displaced-result")
    assert load(path)[-1]["type"] == "custom_message"


def test_with_repeated_ids_a_result_goes_to_its_own_call(cr):
    talk = ClawTalk()
    for turn in range(3):
        talk.user()
        talk.reply(call := talk.call() | {"id": "call_0"}, api="openai-completions", model="gpt-5")
        if not turn:
            talk.add("custom_message", customType="note", content="A note", display=True)
        talk.result(call)
    path = talk.save()
    cr.mends(path, "displaced-result")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_odd_but_harmless_entries(cr):
    talk = ClawTalk(1)
    talk.add("message", message={"role": "somethingNew", "summary": "Words"})
    shell = {"role": "bashExecution", "command": "cat", "output": "x" * 2_000_000}
    talk.add("message", message=shell | {"excludeFromContext": True})
    talk.reply(content=5, stopReason="error")
    cr.leaves(talk.save())


def test_a_torn_result_without_its_id(cr):
    torn = b'{"type":"message","message":{"role":"user",'
    torn += b'"content":[{"type":"tool_result","content":"Late'
    path = put(ClawTalk(1).dump() + torn, folder="copies")
    cr.mends(path, "torn-line")
    assert "Late" in cr.sent(path)


def test_a_file_is_never_repaired_down_to_no_reply(cr):
    talk = ClawTalk()
    talk.user()
    talk.reply(content=None)
    path = talk.save()
    result = cr("fix", path)
    assert (result.status, result.report["action"], path.read_bytes()) == (
        1,
        "refused",
        talk.dump(),
    )


def test_format_1_is_numbered_only_when_it_needs_a_repair(cr):
    talk = ClawTalk(2)
    del talk.records[0]["version"]
    for record in talk.records[1:]:
        del record["id"], record["parentId"]
    cr.leaves(talk.save())
    del talk.records[2]
    path = talk.save()
    cr.mends(path, "orphan-result")
    assert markers(cr.sent(path)) == markers(talk.dump())
    assert load(path)[0]["version"] == 3


def test_the_lock_is_respected_and_a_stale_one_is_not(cr):
    path = broken().save()
    lock = path.with_name(f"{path.name}.lock")
    lock.write_text(json.dumps({"pid": os.getpid()}))
    result = cr("fix", path)
    assert (result.status, result.report["action"]) == (1, "refused")
    assert str(os.getpid()) in result.err
    with subprocess.Popen(["true"]) as gone:
        gone.wait()
    lock.write_text(json.dumps({"pid": gone.pid}))
    cr.mends(path, "dangling-parent")
    assert not lock.exists()


def test_branches_and_leaf(cr):
    talk = ClawTalk()
    fork = talk.turn()
    tip = talk.turn()
    work = markers(talk.dump())
    talk.leaf = fork["id"]
    talk.turn()
    path = talk.save()
    part = cr("split", "--branches", path).report
    assert markers(cr.sent(part["path"])) == work
    assert load(type(path)(part["path"]))[0]["id"] == part["session"] != SESSION
    cr("fix", "--leaf", tip["id"], path)
    assert markers(cr.sent(path)) == work


def test_the_handoff_names_the_last_error(cr):
    talk = ClawTalk(1)
    talk.error("400 The moon is in the way")
    out = cr("export", "--format", "handoff", talk.save()).out
    assert "The last request failed:\n\n> 400 The moon is in the way" in out
