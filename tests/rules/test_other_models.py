"""Errors and limits that say nothing about the next request."""

import pytest
from damage import image, png
from rollouts import NEW, OLD, Rollout, configure
from talk import ClawTalk, Talk, load, text

TOO_LONG = "400 This model's maximum context length is 32768 tokens"
NO_IMAGES = "400 This model does not support image input"


def long_talk(talk):
    for _ in range(10):
        talk.user(f"Prompt {talk.mark()} " + "word " * 6000)
        talk.reply()
    return talk


def refuse(talk, error, model):
    talk.error(error)
    talk.records[-1]["message"]["model"] = model
    return talk.save()


def test_a_fallback_model_with_a_small_window_costs_no_turn(cr):
    result = cr.leaves(refuse(long_talk(ClawTalk()), TOO_LONG, "qwen3"))
    assert "another model" in result.notes["api-error"]


@pytest.mark.parametrize("own_failed", [True, False])
def test_a_model_that_alone_is_asked_again_and_again_is_no_fallback(cr, own_failed):
    talk = long_talk(ClawTalk())
    for _ in range(3):
        if own_failed:
            talk.error("429 rate_limit_error")
        path = refuse(talk, TOO_LONG, "qwen3")
    assert cr("check", path).faults == (set() if own_failed else {"too-long"})


def test_a_small_model_that_the_user_chose_gets_a_shorter_session(cr):
    talk = long_talk(ClawTalk())
    talk.add("model_change", modelId="qwen3")
    cr.mends(refuse(talk, TOO_LONG, "qwen3"), "too-long")


@pytest.mark.parametrize("goes_back", [True, False])
def test_images_stay_if_the_model_that_cannot_see_is_left(cr, goes_back):
    talk = ClawTalk()
    picture = {"type": "image", "mimeType": "image/png", "data": image(png(8, 8))["source"]["data"]}
    talk.user()["message"]["content"].append(picture)
    talk.reply()
    talk.add("model_change", modelId="qwen3")
    refuse(talk, NO_IMAGES, "qwen3")
    if goes_back:
        talk.add("model_change", modelId="claude-sonnet-4-5")
        cr.leaves(talk.save())
    else:
        cr.mends(talk.save(), "bad-image")


@pytest.mark.parametrize(("model", "faults"), [("gpt-5.5", set()), ("small", {"too-long"})])
def test_codex_is_cut_only_for_the_model_in_force(cr, model, faults):
    rollout = Rollout()
    for _ in range(10):
        rollout.say("user", "word " * 9000)
        rollout.say("assistant", "Done")
    rollout.add("turn_context", model="small")
    rollout.fail("Your input exceeds the context window of this model")
    rollout.add("event_msg", type="thread_settings_applied", thread_settings={"model": model})
    assert cr("check", rollout.save()).faults == faults


@pytest.mark.parametrize(("step", "faults"), [(1800, set()), (50, {"bad-image"})])
def test_many_big_images_stay_if_usage_shows_that_they_were_taken(cr, step, faults):
    talk = Talk()
    for number in range(22):
        talk.user([text("See"), image(png(2560, 8))])
        talk.reply(tokens=20_000 + number * step)
    assert cr("check", talk.save()).faults == faults


def test_the_tokens_of_a_parallel_result_do_not_excuse_an_image(cr):
    talk = Talk(1)
    talk.user()
    calls = [talk.call(), talk.call()]
    for call, content in zip(calls, ["code\n" * 1600, [image(png(9000, 8))]], strict=True):
        talk.reply(call)[0]["message"]["id"] = "msg_one"
        talk.result(call, content)
    talk.reply(tokens=3500)
    assert cr("check", talk.save()).faults == {"bad-image"}


def with_ids(talk, ids, **reply):
    for id in ids:
        talk.user()
        talk.reply(call := talk.call() | {"id": id}, **reply)
        talk.result(call)
        talk.reply(**reply)
    return talk


def test_claude_code_forgets_a_reused_id_whatever_the_model(cr):
    cr.leaves(with_ids(Talk(), ["Bash:0", "Bash:1"], model="kimi-k2").save())
    cr.mends(
        path := with_ids(Talk(), ["Bash:0", "Bash:0"], model="kimi-k2").save(), "duplicate-call"
    )
    assert path.read_text().count("Bash:0") == 2


def test_ids_that_a_gateway_always_spells_so_stay_until_they_are_refused(cr):
    talk = with_ids(Talk(), ["Bash:0", "Bash:1"])
    cr.leaves(talk.save())
    talk.error("API Error: 400 messages.1.content.0.tool_use.id: String should match pattern")
    cr.mends(talk.save(), "bad-tool-id")


def test_foreign_ids_that_pi_did_not_adapt_are_mended(cr):
    talk = with_ids(ClawTalk(), ["call_0", "call_0"], model="qwen3", api="openai-completions")
    cr.leaves(talk.save(".pi/agent/sessions/--app--"))
    talk.error("400 messages.5.content.0: `tool_use` ids must be unique")
    cr.mends(talk.save(".pi/agent/sessions/--app--"), "duplicate-call")


def test_a_plain_result_inside_a_reply_becomes_text_once_it_is_refused(cr):
    talk = Talk(version="2.1.358")
    talk.user()
    call = {"type": "server_tool_use", "id": "call_1", "name": "webReader", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "The page"}
    talk.reply(call, result, text("Done"), model="glm-4.7")
    cr.leaves(talk.save())
    talk.error("API Error: 400 messages.1.content.0.server_tool_use.id: String should match")
    cr.mends(path := talk.save(), "server-tool-pair")
    assert "The page" in cr.sent(path) and "tool_result" not in path.read_text()


def test_an_empty_failure_stays_with_another_provider(cr):
    talk = ClawTalk()
    talk.user()
    talk.reply(call := talk.call(), model="gpt-5", api="openai-responses")
    talk.result(call, is_error=True)["message"]["content"] = []
    cr.leaves(talk.save())


def with_gateway_ids(version):
    rollout = Rollout("tools", version)
    configure()
    for kind in ("function_call", "function_call_output"):
        rollout.items(kind)[0]["call_id"] = "call_1__thought__" + "Q2lRQm" * 20
    return rollout


@pytest.mark.parametrize("error", ["400 Budget has been exceeded", "400 No healthy deployment"])
def test_an_error_about_something_else_leaves_a_gateways_ids(cr, error):
    cr.leaves(with_gateway_ids(NEW).fail(error))


def test_an_error_of_another_provider_may_name_the_id(cr):
    error = "400 Value at 'content.1.member.toolUse.toolUseId' failed to satisfy constraint"
    cr.mends(with_gateway_ids(NEW).fail(error), "bad-tool-id")


def test_a_turn_that_was_cut_off_is_not_one_that_failed_in_silence(cr):
    rollout = with_gateway_ids(OLD)
    rollout.add("event_msg", type="task_started")
    cr.leaves(rollout.fail())
    rollout.add("event_msg", type="task_complete")
    cr.mends(rollout.save(), "bad-tool-id")


@pytest.mark.parametrize("how", ["reset", "hidden", "replaced"])
def test_no_summary_brings_back_what_the_user_withheld(cr, how):
    talk = ClawTalk()
    private = talk.user("My diagnosis")
    talk.reply()
    if how == "reset":
        talk.add("reset", reason="reset")
    else:
        replacement = {"content": [text("[removed]")]} if how == "replaced" else None
        talk.add("context_edit", targetId=private["id"], replacement=replacement)
    first = talk.user("Keep the tests")["message"]["content"][0]["text"]
    talk.reply()
    path = long_talk(talk).save()
    assert cr("fix", "--keep-turns", "1", path).report["action"] == "fixed"
    (summary,) = [record["summary"] for record in load(path) if "summary" in record]
    for notes in summary, cr("export", "-f", "handoff", path).out:
        assert first in notes and "diagnosis" not in notes
        assert ("[removed]" in notes) == (how == "replaced")


@pytest.mark.parametrize(
    ("error", "faults"),
    [
        ("The input (263000 tokens) is longer than the model's context length", {"too-long"}),
        ("Context size has been exceeded.", {"too-long"}),
        ("Input tokens exceed the configured limit of 272000 tokens", {"too-long"}),
        (
            "maximum context length is 65536 tokens (61000 of text, 8192 in the output)",
            {"too-long"},
        ),
        ("maximum context length is 65536 tokens (9000 of text, 65536 in the output)", set()),
        ("'max_tokens' is too large: 131072. The maximum context length is 262144", {"too-long"}),
        ("'max_tokens' is too large: 32768. The maximum context length is 32768", set()),
    ],
)
def test_only_the_size_of_the_input_is_cured_by_a_cut(cr, error, faults):
    talk = long_talk(ClawTalk())
    talk.error(f"400 {error}")
    assert cr("check", talk.save()).faults == faults


@pytest.mark.parametrize("is_answered", [True, False])
def test_another_providers_reply_stays_if_claude_has_answered_since(cr, is_answered):
    talk = Talk(version="2.1.358")
    talk.user()
    call = {"type": "server_tool_use", "id": "call_1", "name": "webReader", "input": {}}
    talk.reply(talk.thought() | {"signature": ""}, call, text("Done"), model="glm-4.7")
    talk.turn()
    if not is_answered:
        talk.error("API Error: 400 messages.1.content.1.server_tool_use.id: String should match")
    faults = set() if is_answered else {"bad-signature", "server-tool-pair"}
    assert cr("check", talk.save()).faults == faults


def test_another_providers_words_for_a_call_without_a_result(cr):
    talk = Talk(1)
    talk.user()
    talk.reply(talk.call())
    talk.error("API Error: 400 'tool_calls' must be followed by tool messages")
    cr.mends(talk.save(), "open-call")
