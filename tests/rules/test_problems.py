"""Every problem has a case, and a near miss that is left alone."""

import base64
import copy
import re
from pathlib import Path

import pytest
from damage import image, png
from talk import OTHER, ClawTalk, Talk, put, text

from cr.repair.problems import PROBLEMS

CASES = {}


def case(kind=Talk, outcome="mended", **options):
    """The function spoils a talk of two turns if `bad`, and else does something that looks alike.

    It may return the file's bytes. `outcome` is mended, broken (with no repair) or note.
    """

    def register(spoil):
        CASES[spoil.__name__.replace("_", "-")] = spoil, lambda: kind(2, **options), outcome

    return register


def with_line(talk, at, change):
    lines = talk.dump().splitlines(keepends=True)
    lines[at] = change(lines[at])
    return b"".join(lines)


def refused(talk, bad, error):
    talk.error(f"API Error: 400 {error}" if bad else "API Error: 529 Overloaded")


@case()
def wrong_encoding(t, bad):
    t.user("Grüße, 世界")
    return t.dump().decode().encode("utf-16" if bad else "utf-8")


@case()
def byte_order_mark(t, bad):
    return with_line(t, 6 * bad, lambda line: b"\xef\xbb\xbf" + line)


@case(ClawTalk)
def invalid_utf8(t, bad):
    return t.dump().replace(b"Prompt", b"\xff" if bad else "\ufffd".encode())


@case()
def torn_line(t, bad):
    return with_line(t, 6, lambda line: line[:130] + b"\n" + line * (not bad))


@case()
def glued_lines(t, bad):
    return with_line(t, 6, lambda line: line.rstrip() + (b"" if bad else b"\r\n\n"))


@case()
def split_line(t, bad):
    return t.dump().replace(b"Prompt ", b"Prompt\n" if bad else b"Prompt\\n")


@case()
def nul_bytes(t, bad):
    return with_line(t, 6, lambda line: bytes(9) + b"\n" * (not bad) + line)


@case()
def junk_line(t, bad):
    return with_line(t, 6, lambda line: (b"null\n" if bad else b"a remark\n") + line)


@case()
def no_final_newline(t, bad):
    t.records[-1]["version"] = "2.0.76" if bad else "2.1.154"
    return t.dump().rstrip()


@case()
def line_order(t, bad):
    at = 5 if bad else 3  # healthy clients write a result before its call
    t.records[at], t.records[at + 1] = t.records[at + 1], t.records[at]


@case(ClawTalk)
def bad_header(t, bad):
    t.records[0].pop("version" if bad else "timestamp")


@case(ClawTalk, "note")
def old_format(t, bad):
    for key in ("version", "parentId") * bad:
        for record in t.records:
            record.pop(key, None)
    for record in t.records[1:] * bad:
        del record["id"]


@case(outcome="broken")
def no_messages(t, bad):
    t.records[not bad :] = [{"type": "mode", "sessionId": t.session}]


@case()
def mixed_sessions(t, bad):
    t.session, t.leaf = OTHER, None if bad else t.leaf
    t.turn()
    return t.dump()


@case()
def missing_id(t, bad):
    t.records[6].pop("uuid" if bad else "cwd")


@case()
def duplicate_id(t, bad):
    if bad:
        t.records[8]["uuid"] = t.records[9]["parentUuid"] = t.records[0]["uuid"]
    else:
        t.records.insert(8, t.records[8])


@case()
def dangling_parent(t, bad):
    t.records[6 * bad]["parentUuid"] = "gone"


@case()
def null_parent(t, bad):
    t.records[-1]["message"]["usage"] = {"input_tokens": 3000}
    t.user(parentUuid=None)
    t.reply(tokens=3100 if bad else 1010)


@case()
def parent_cycle(t, bad):
    t.records[6]["parentUuid"] = t.records[7 if bad else 2]["uuid"]


@case()
def unknown_link(t, bad):
    t.add("new-kind", version="2.1.154" if bad else "2.2.0")
    t.turn()


@case()
def progress_records(t, bad):
    t.add("progress", data={})
    t.turn()["version"] = "2.0.76" if bad else "2.1.76"


@case()
def sidechain_tail(t, bad):
    t.user(isSidechain=True, parentUuid=t.leaf if bad else None)
    t.reply(isSidechain=True)


@case()
def stale_leaf(t, bad):
    t.pointer(t.records[5]["uuid"], explicit=not bad)
    t.records.insert(-1, t.records.pop(10))


@case()
def missing_boundary(t, bad):
    boundary = t.compact()
    t.turn()
    if bad:
        t.records.remove(boundary)


@case()
def bad_boundary(t, bad):
    t.compact().pop("compactMetadata" if bad else "logicalParentUuid")


@case()
def missing_summary(t, bad):
    t.compact()
    t.turn()
    del t.records[13 if bad else 11]


@case()
def broken_segment(t, bad):
    t.compact(t.records[6:] if bad else [{"uuid": "elsewhere"}])
    t.turn()
    del t.records[7]


@case()
def bypassed_compaction(t, bad):
    old = copy.deepcopy(t.records)
    t.compact()
    t.turn()
    t.records += old * bad
    t.leaf = old[-1]["uuid"]
    t.turn(0)


@case()
def accidental_branch(t, bad):
    t.leaf = t.records[-2 if bad else -1]["uuid"]
    t.add("system", subtype="stop_hook_summary")
    t.turn()


@case(outcome="note")
def abandoned_branch(t, bad):
    t.leaf = t.records[5 if bad else -1]["uuid"]
    t.turn(3)


@case()
def bad_record(t, bad):
    t.records[-1]["message"].pop("model" if bad else "usage")


@case()
def bad_previous_id(t, bad):
    t.reply(requestId="req_1")[0]["message"]["id"] = "chatcmpl-1"
    refused(t, bad, "diagnostics.previous_message_id: must be the `id` from a prior response")


@case(ClawTalk)
def error_turns(t, bad):
    refused(t, bad, "This model does not support assistant message prefill")


@case(outcome="broken")
def rejected(t, bad):
    for _ in range(1 + bad):
        refused(t, True, "something new")


@case(outcome="note")
def api_error(t, bad):
    t.error("API Error: 529 Overloaded") if bad else t.user("API Error: 529 Overloaded")


@case(outcome="note")
def hidden(t, bad):
    t.records[0]["entrypoint"] = "sdk-cli" if bad else "claude-vscode"


@case(outcome="note")
def moved(t, bad):
    t.records[0]["cwd"] = "/gone/away" if bad else ""


@case(outcome="note")
def name_mismatch(t, bad):
    for record in t.records[: 12 if bad else 6]:
        record["sessionId"] = OTHER


@case()
def bad_block(t, bad):
    t.user([text("Hi"), None if bad else {"type": "of-a-new-kind"}])


@case()
def empty_text(t, bad):
    t.reply(text(""), text("Hi"), model="claude-opus-4-6" if bad else "kimi-k2")


@case()
def blank_text(t, bad):
    t.reply(text("\n\n"), text("Hi"), version="2.0.76" if bad else "2.1.154")


@case()
def lone_surrogate(t, bad):
    t.user("ok \ud83d" if bad else "ok \ud83d\ude00", version="2.1.10")


@case()
def nul_in_text(t, bad):
    t.use(t.call(), "a\0b")
    refused(t, bad, "The request body is not valid JSON")


@case()
def extra_fields(t, bad):
    t.reply(text("Hi") | {"flags": 1})
    refused(t, bad, "messages.1.content.0.text.flags: Extra inputs are not permitted")


@case()
def refused_block(t, bad):
    t.reply({"type": "fallback", "to": "another model"}, text("Hi"))
    refused(t, bad, "messages.3.content.0: Input tag 'fallback' found using 'type'")


@case()
def bad_signature(t, bad):
    t.records[7]["message"]["content"][0]["signature" if bad else "thinking"] = ""


@case()
def thinking_only_reply(t, bad):
    t.user()
    t.reply(t.thought(), version="2.0.76" if bad else "2.1.154")


@case()
def bad_tool_call(t, bad):
    t.records[9]["message"]["content"][0]["input"] = '{"file_path": "a"}' if bad else {}


@case()
def bad_tool_id(t, bad):
    t.use(t.call() | {"id": "f.Read:0" if bad else "f_Read-0"})


@case()
def duplicate_call(t, bad):
    t.use(t.records[3]["message"]["content"][0] | ({} if bad else {"id": "toolu_again"}))


@case()
def duplicate_result(t, bad):
    calls = [t.call(), t.call()]
    t.reply(*calls)
    for call in (calls[0], calls[not bad]):
        t.result(call, "The same")


@case()
def orphan_result(t, bad):
    t.reply(call := t.call())
    t.result({"id": "toolu_gone"} if bad else call)


@case()
def displaced_result(t, bad):
    t.reply(call := t.call())
    t.user(isMeta=not bad)
    t.result(call)


@case()
def bad_result(t, bad):
    t.use(t.call(), "", is_error=bad)


@case()
def open_call(t, bad):
    t.reply(t.call())
    refused(t, bad, "`tool_use` ids were found without `tool_result` blocks")


@case(ClawTalk)
def aborted_call(t, bad):
    t.user()
    t.reply(text("So"), *[t.call()] * bad, stopReason="aborted")


@case(ClawTalk)
def partial_json(t, bad):
    call = t.call() | {"partialJson": "{}"}
    t.reply(call, api="anthropic-messages" if bad else "openai-responses")
    t.result(call)


@case()
def server_tool_pair(t, bad):
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": use["id"], "content": []}
    t.reply(*[use] * (not bad), result, text("Hi"))


@case()
def stale_tool_reference(t, bad):
    t.use(t.call(), [{"type": "tool_reference", "tool_name": "Gone"}])
    refused(t, bad, "Tool reference 'Gone' not found in available tools")


@case()
def bad_image(t, bad):
    t.user([image(png(8000 + bad, 1))])


def pdf(data):
    source = {"type": "base64", "media_type": "application/pdf"}
    return {"type": "document", "source": source | {"data": base64.b64encode(data).decode()}}


@case()
def bad_document(t, bad):
    t.user([pdf(b"<html>" if bad else b"%PDF-1.7")])


@case()
def request_too_large(t, bad):
    t.user([pdf(b"%PDF-1.7")])
    refused(t, bad, "Request too large (max 32MB)")


@case()
def too_long(t, bad):
    t.user()
    t.reply(model="claude-haiku-4-5" if bad else "claude-opus-5-6", tokens=190_000)
    t.user("word " * 50_000)


def made(code, bad):
    spoil, new_talk, outcome = CASES[code]
    talk = new_talk()
    name = f"{talk.session}.jsonl"
    data = spoil(talk, bad) or talk.dump()
    is_claw = isinstance(talk, ClawTalk)
    return put(data, name, ".openclaw/agents/main/sessions") if is_claw else put(
        data, name
    ), outcome


@pytest.mark.parametrize("code", CASES)
def test_the_case(cr, code):
    path, outcome = made(code, True)
    if outcome == "mended":
        cr.mends(path, code)
    elif outcome == "note":
        assert code in cr.leaves(path).notes
    else:
        before, result = path.read_bytes(), cr("fix", path)
        assert (result.status, result.faults, path.read_bytes()) == (1, {code}, before)


@pytest.mark.parametrize("code", CASES)
def test_the_near_miss(cr, code):
    path, outcome = made(code, False)
    result = cr.leaves(path)
    assert result.report["status"] == "ok"
    assert outcome != "note" or code not in result.notes


def test_no_problem_is_without_a_case():
    """A problem of one client alone has its cases in that client's tests."""
    tests = Path(__file__).parents[1]
    others = [*tests.glob("clients/test_*.py"), *tests.glob("commands/test_*.py")]
    others.append(tests / "rules/test_evidence.py")
    named = set(re.findall(r'"([a-z0-9-]+)"', "".join(path.read_text() for path in others)))
    assert set(PROBLEMS) - set(CASES) - named == set()
