"""Sessions in which a rule's first guess is wrong, and errors that only look like a fault's."""

import base64
import json

import pytest
from damage import png
from talk import ClawTalk, Talk, text

MENTION = {"type": "file", "content": {"type": "text", "file": {"content": "x = 1\n" * 1500}}}


def image(width=10):
    source = {"type": "base64", "media_type": "image/png"}
    return {"type": "image", "source": source | {"data": base64.b64encode(png(width, 8)).decode()}}


def grow(talk, turns, start=20_000, step=400, words=100, **reply):
    for number in range(turns):
        talk.user(f"Prompt {talk.mark()} " + "word " * words)
        last = talk.reply(tokens=start + number * step, **reply)[-1]
    return last


def refuse(talk, message, times=2):
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    for _ in range(times):
        talk.error(f"API Error: 400 {json.dumps(body)}")
    return talk


@pytest.mark.parametrize(
    ("turns", "extra", "reply"),
    [
        (1, None, {"tokens": 20_000}),
        (3, "file", {"tokens": 26_000}),
        (3, "image", {"tokens": 21_500}),
        (5, None, {"tokens": 27_000, "model": "claude-opus-4-7"}),
    ],
)
def test_a_rewind_to_the_start_stands_though_its_request_is_no_smaller(cr, turns, extra, reply):
    talk = Talk()
    grow(talk, turns)
    talk.leaf = None
    talk.user([text("Keep the tests"), *[image()] * (extra == "image")])
    if extra == "file":
        talk.add("attachment", attachment=MENTION)
    talk.reply(**reply)
    cr.leaves(talk.save())


def test_a_rewind_below_a_hook_stands_until_a_reply_shows_otherwise(cr):
    talk = Talk()
    fork = grow(talk, 2)
    grow(talk, 2, 21_000)
    talk.leaf = fork["uuid"]
    talk.add("attachment", attachment={"type": "hook_success", "hookEvent": "SessionStart"})
    talk.user()
    cr.leaves(talk.save())
    talk.reply(tokens=21_600)
    cr.mends(talk.save(), "accidental-branch")


@pytest.mark.parametrize(("tokens", "is_lost"), [(60_000, True), (10_100, False)])
def test_usage_shows_a_lost_link_in_pi_too(cr, tokens, is_lost):
    talk = ClawTalk()
    for used in [*range(10_000, 60_000, 5000), tokens]:
        talk.leaf = talk.leaf if len(talk.records) < 21 else None
        talk.user()
        talk.reply()[0]["message"]["usage"]["input"] = used
    assert cr("check", talk.save()).faults == ({"null-parent"} if is_lost else set())


def test_many_accidents_at_one_record_are_all_joined(cr):
    talk = Talk(1)
    fork = talk.leaf
    for number in range(30):
        talk.leaf = fork
        talk.user([text("Continue from where you left off.")], isMeta=True)
        grow(talk, 2, 2000 + 1000 * number, words=1)
    cr.mends(talk.save(), "accidental-branch")


def test_a_session_that_may_have_the_large_window_is_not_cut_as_it_crosses_the_small(cr):
    talk = Talk()
    grow(talk, 40, 22_000, 4500, 2200, model="claude-opus-4-6")
    talk.user("line of code\n" * 1200)
    assert "--fit" in cr.leaves(talk.save()).commands["too-long"]


def test_a_gateway_that_records_no_usage_has_taken_what_it_answered(cr):
    talk = Talk()
    grow(talk, 60, 0, 0, 3200, model="claude-haiku-4-5")
    cr.leaves(talk.save())


def test_another_model_may_take_what_was_too_long(cr):
    talk = Talk()
    grow(talk, 30, step=5000, words=2500)
    refuse(talk, "prompt is too long: 206000 tokens > 200000 maximum", 1)
    assert cr("check", talk.save()).faults == {"too-long"}
    talk.user("<local-command-stdout>Set model to Opus (1M context)</local-command-stdout>")
    cr.leaves(talk.save())


@pytest.mark.parametrize("error", ["Advisor tool result content could not be processed", "Nope"])
def test_a_repair_of_something_else_does_not_hide_a_rejection(cr, error):
    talk = Talk(3)
    talk.records[6]["parentUuid"] = "gone"
    path = refuse(talk, error).save()
    result = cr("fix", path)
    assert (result.report["action"], result.faults) == ("fixed", {"rejected"})
    assert path.read_text().count(error) == 2


@pytest.mark.parametrize(
    "error",
    [
        "tools.12.custom.input_schema: JSON schema is invalid",
        "context_management: Extra inputs are not permitted",
        "This organization has been disabled.",
        "Invalid schema for function 'mcp__fal__generate-image': array schema missing items",
        "maximum context length is 262144 tokens (165000 of text input, 256000 in the output)",
    ],
)
def test_a_fault_of_the_setup_changes_nothing(cr, error):
    talk = Talk(1)
    talk.user([text("See"), image()])
    cr.leaves(refuse(talk, error).save())


def test_the_number_of_a_message_is_no_status(cr):
    talk = Talk(1)
    talk.user([text("See"), image()])
    refuse(talk, "messages.413.content.0: Invalid `signature` in `thinking` block")
    assert cr("check", talk.save()).faults == {"bad-signature"}


def test_too_many_images_are_thinned_to_below_the_limit_that_the_error_names(cr):
    talk = Talk()
    for _ in range(12):
        talk.use(talk.call(), [image()])
    path = refuse(talk, "Too much media: 0 document pages + 12 images > 10").save()
    cr.mends(path, "request-too-large")
    assert path.read_text().count('"base64"') == 8


def test_an_image_in_a_failed_result_stays_unless_it_is_refused(cr):
    talk = Talk(1)
    talk.use(talk.call(), [text("Not found"), image()], is_error=True)
    talk.reply()
    cr.leaves(talk.save())
    path = refuse(talk, "messages.4.content.0: all content must be type `text`").save()
    cr.mends(path, "bad-result")
    assert "[The tool failed]" in cr.sent(path) and '"base64"' in path.read_text()


def test_a_gateway_that_never_signs_takes_its_thinking_back(cr):
    talk = Talk()
    for _ in range(3):
        talk.user()
        talk.reply({"type": "thinking", "thinking": "Hm", "signature": ""}, text(talk.mark()))
    cr.leaves(talk.save())


def test_removing_progress_records_answers_no_error(cr):
    talk = Talk(1)
    talk.add("progress", data={})
    talk.turn()
    path = refuse(talk, "messages: text content blocks must be non-empty").save()
    assert cr("fix", path).faults == {"rejected"}
