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


def with_gateway_ids(version):
    rollout = Rollout("tools", version)
    configure()
    for kind in ("function_call", "function_call_output"):
        rollout.items(kind)[0]["call_id"] = "call_1__thought__" + "Q2lRQm" * 20
    return rollout


@pytest.mark.parametrize("error", ["400 Budget has been exceeded", "400 No healthy deployment"])
def test_an_error_about_something_else_leaves_a_gateways_ids(cr, error):
    cr.leaves(with_gateway_ids(NEW).fail(error))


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
