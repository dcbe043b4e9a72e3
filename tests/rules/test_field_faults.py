"""Faults from bug reports. Most show only in the error that a session ends in."""

import base64
import copy

import pytest
from damage import image, png
from talk import OTHER, ClawTalk, Talk, load, markers, put, text

PDF = {"type": "base64", "media_type": "application/pdf"}


def pdf(data):
    return {"type": "document", "source": PDF | {"data": base64.b64encode(data).decode()}}


def server_pair(name="srvtoolu_1"):
    use = {"type": "server_tool_use", "id": name, "name": "advisor", "input": {}}
    return use, {"type": "advisor_tool_result", "tool_use_id": name, "content": {"encrypted": "x"}}


def searched(talk):
    use, _ = server_pair()
    found = [{"type": "tool_reference", "tool_name": name} for name in ("Gone", "Here")]
    result = {"type": "tool_search_tool_result", "tool_use_id": use["id"]}
    talk.reply(use, result | {"content": {"tool_references": found}})


def foreign_id(talk):
    talk.reply(requestId="req_1")[0]["message"]["id"] = "chatcmpl-1"


ERROR_DRIVEN = {
    "bad-document": (lambda t: t.user([pdf(b"%PDF-1.7")]), "PDF too large", b"application/pdf"),
    "bad-image": (
        lambda t: t.user([image(png(4, 4))]),
        "400 Could not process image",
        b"image/png",
    ),
    "request-too-large": (
        lambda t: t.user([pdf(b"%PDF-1")]),
        "Request too large (max 32MB)",
        b"application/pdf",
    ),
    "stale-tool-reference": (
        searched,
        "400 Tool reference 'Gone' not found in available tools",
        b'"Gone"',
    ),
    "server-tool-pair": (
        lambda t: t.reply(*server_pair()),
        "400 Advisor tool result content could not be processed",
        b"advisor",
    ),
    "bad-signature": (
        lambda t: None,
        "400 `thinking` or `redacted_thinking` blocks in the reply cannot be modified",
        b"Pondering",
    ),
    "nul-in-text": (
        lambda t: t.use(t.call(), "a\0b"),
        "400 The request body is not valid JSON: unexpected end of data",
        b"\\u0000",
    ),
    "extra-fields": (
        lambda t: t.reply(text("Hi") | {"start_timestamp": 1}),
        "400 messages.1.content.0.text.start_timestamp: Extra inputs are not permitted",
        b"start_timestamp",
    ),
    "bad-previous-id": (
        foreign_id,
        "400 diagnostics.previous_message_id: must be the `id` from a prior response",
        b"req_1",
    ),
    "open-call": (
        lambda t: t.reply(t.call()),
        "400 `tool_use` ids were found without `tool_result` blocks",
        b"were found",
    ),
    "blank-text": (
        lambda t: t.reply(text("\n\n"), text("Hi")),
        "400 text content blocks must contain non-whitespace text",
        b"\\n\\n",
    ),
}


@pytest.mark.parametrize("code", ERROR_DRIVEN)
def test_it_is_healthy_until_the_api_refuses_it(cr, code):
    add, error, gone = ERROR_DRIVEN[code]
    talk = Talk(1)
    talk.user()
    add(talk)
    talk.turn()
    cr.leaves(talk.save())
    talk.error(f"API Error: {error}")
    path = talk.save()
    cr.mends(path, code)
    assert gone not in path.read_bytes()
    assert b"isApiErrorMessage" not in path.read_bytes()
    assert markers(cr.sent(path)) == markers(talk.dump())


@pytest.mark.parametrize(
    "error",
    [
        "Please run /login",
        "API Error: 529 Overloaded",
        "Claude AI usage limit reached",
        "API Error: 400 Your credit balance is too low",
        "API Error: 403 Signature expired",
        "429 Request too large: images per minute",
        "API Error: 429 Extra usage is required for the 1M context window",
    ],
)
def test_an_error_that_is_not_the_files_says_so(cr, error):
    talk = Talk(1)
    talk.user([image(png(4, 4))])
    talk.reply(text("\n\n"), text("A picture"))
    talk.error(error)
    assert "The file is not the cause" in cr.leaves(talk.save()).notes["api-error"]


def test_only_the_image_that_no_reply_has_seen_is_blamed(cr):
    talk = Talk()
    talk.user([image(png(4, 4))])
    talk.reply()
    talk.user([image(png(5, 5))])
    talk.error("API Error: an image in the conversation could not be processed")
    path = talk.save()
    cr.mends(path, "bad-image")
    assert path.read_text().count("image/png") == 1


def test_an_orphan_result_keeps_blocks_of_any_kind(cr):
    talk = Talk(1)
    talk.result({"id": "gone"}, [{"type": "search_result", "content": [text("MARK-9999")]}])
    path = talk.save()
    cr.mends(path, "orphan-result")
    assert "MARK-9999" in cr.sent(path)


def test_a_notice_among_parallel_results_is_healthy(cr):
    talk = Talk(1)
    talk.user()
    calls = [talk.call() for _ in range(3)]
    group = talk.reply(*calls[:2])[0]["message"]["id"]
    talk.result(calls[0])
    talk.user("The skill's text", isMeta=True)
    talk.reply(calls[2])[0]["message"]["id"] = group
    for call in calls[1:]:
        talk.result(call)
    cr.leaves(talk.save())


def test_an_old_rejection_is_history(cr):
    talk = Talk(1)
    talk.error("API Error: 400 Invalid `signature` in `thinking` block")
    talk.turn()
    cr.leaves(talk.save())


def test_a_pdf_that_is_none(cr):
    talk = Talk(1)
    talk.use(talk.call(), [text("See"), pdf(b"<html>")])
    path = talk.save()
    assert cr.mends(path, "bad-document")["risk"] == "low"
    assert "[A PDF was removed" in cr.sent(path)


def test_the_lower_limit_on_a_request_counts_only_where_usage_bears_it_out(cr):
    talk = Talk(1)
    talk.use(talk.call(), [text("See"), pdf(b"%PDF-" + bytes(26 << 20))])
    cr.leaves(talk.save())
    (reply,) = talk.reply(tokens=50_000)
    cr.leaves(talk.save())
    reply["message"]["usage"]["input_tokens"] = 1050
    cr.mends(talk.save(), "request-too-large")


def test_an_image_of_7_mb_is_too_big_only_for_a_client_that_refuses_it(cr):
    big = image(png(4, 4, padding=5_400_000))
    talk = Talk(1)
    talk.user([big])
    cr.mends(talk.save(), "bad-image")
    talk = ClawTalk(1)
    block = {"type": "image", "mimeType": "image/png", "data": big["source"]["data"]}
    talk.user()["message"]["content"].append(block)
    cr.leaves(talk.save())
    talk.error("400 messages.4.content.1.image.source.base64: image exceeds 5 MB maximum")
    cr.mends(talk.save(), "bad-image")


@pytest.mark.parametrize(("name", "between"), [("srvtoolu_1", True), ("call_1", False)])
def test_a_prompt_inside_a_server_pair_and_a_foreign_server_id(cr, name, between):
    talk = Talk(1)
    talk.user()
    use, result = server_pair(name)
    talk.reply(use)
    if between:
        talk.user("The user renamed this session", isMeta=True)
    talk.reply(result, text("Done"))
    path = talk.save()
    cr.mends(path, "server-tool-pair")
    assert b"advisor" not in path.read_bytes()


def test_another_providers_shapes_are_healthy_until_claude_is_asked(cr):
    talk = Talk()
    talk.user()
    call = talk.call() | {"id": "functions.Read:0"}
    talk.reply({"type": "thinking", "thinking": "Hm", "signature": ""}, call, model="kimi-k2")
    talk.result(call)
    talk.reply(text(""), text("Done"), model="kimi-k2")
    cr.leaves(talk.save())
    talk.error("API Error: 400 messages.1.content.1.tool_use.id: String should match pattern")
    path = talk.save()
    assert cr("check", path).faults == {"bad-tool-id", "bad-signature", "empty-text"}
    cr.mends(path, "bad-tool-id")


def test_thinking_goes_from_the_edit_on_and_no_earlier(cr):
    talk = Talk(1)
    talk.result({"id": "toolu_gone"})
    talk.reply()
    talk.turn()
    path = talk.save()
    cr.mends(path, "orphan-result")
    lines = [at for at, line in enumerate(path.read_text().splitlines()) if "Pondering" in line]
    assert lines == [1]


def test_a_second_compaction_that_hangs_the_chain_from_a_copy(cr):
    talk = Talk(2)
    old = copy.deepcopy(talk.records)
    talk.compact()
    talk.turn()
    wanted = markers(cr.sent(talk.save()))
    talk.records += old
    talk.leaf = old[-1]["uuid"]
    talk.turn(0)
    path = talk.save()
    cr.mends(path, "bypassed-compaction")
    assert markers(cr.sent(path)) == [*wanted, "MARK-0014", "MARK-0015"]


def test_a_rewind_to_before_a_compaction_is_left(cr):
    talk = Talk(1)
    fork = talk.leaf
    talk.turn()
    talk.compact()
    talk.turn()
    talk.leaf = fork
    talk.turn()
    cr.leaves(talk.save())


@pytest.mark.parametrize("listed", [False, True])
def test_a_broken_preserved_segment(cr, listed):
    talk = Talk(2)
    talk.compact(talk.records[6:], listed)
    talk.turn()
    wanted = markers(cr.sent(talk.save()))
    assert wanted[:3] == ["MARK-0009", "MARK-0005", "MARK-0006"]
    cr.leaves(talk.save())
    del talk.records[7]
    path = talk.save()
    cr.mends(path, "broken-segment")
    assert markers(cr.sent(path)) == wanted


def test_a_segment_that_names_nothing_here_is_a_note(cr):
    talk = Talk()
    talk.compact([{"uuid": "elsewhere"}])
    talk.turn()
    assert "broken-segment" in cr.leaves(talk.save()).notes


def test_a_boundary_without_metadata(cr):
    talk = Talk(1)
    del talk.compact()["compactMetadata"]
    talk.turn()
    path = talk.save()
    cr.mends(path, "bad-boundary")
    assert load(path)[6]["compactMetadata"]["trigger"] == "manual"


def test_a_lost_summary_is_written_from_the_history(cr):
    talk = Talk(2)
    talk.compact()
    talk.turn()
    del talk.records[13]
    path = talk.save()
    cr.mends(path, "missing-summary")
    assert "> Prompt MARK-0001" in cr.sent(path)


def test_a_malformed_attachment(cr):
    talk = Talk(1)
    talk.add("attachment", attachment=None)
    talk.turn()
    cr.mends(talk.save(), "bad-record")


def test_a_name_that_is_not_the_id_is_a_note(cr):
    assert "name-mismatch" in cr.leaves(put(Talk(1).dump(), f"{OTHER}.jsonl")).notes
