"""The guard and the second check hold when a rule is wrong."""

import json
import subprocess
import sys

import pytest
import wrong_rules
from damage import image, png
from talk import ClawTalk, Talk, text

LOSES_TEXT = "the repair would lose the text of line {}"
FLIPS = "the repair would change whether the tool of line {} failed"
BLANKS = "the repair would blank a field of line {}"
REFUSALS = {
    "removes_a_prompt": LOSES_TEXT.format(8),
    "removes_a_prompt_that_was_typed_twice": LOSES_TEXT.format(22),
    "cuts_a_text": LOSES_TEXT.format(1),
    "empties_a_tool_input": LOSES_TEXT.format(4),
    "swaps_the_values_of_a_call": "the repair would change the tool call of line 4",
    "renames_a_tool": "the repair would change the tool call of line 4",
    "calls_a_result_a_failure": FLIPS.format(5),
    "blanks_a_title": BLANKS.format(25),
    "removes_a_title": BLANKS.format(25),
    "blanks_a_folder": BLANKS.format(1),
    "calls_a_reply_an_error": "the repair would lose the text of line 23",
    "makes_a_prompt_a_notice": "the repair would stop line 8 from being sent",
    "removes_thinking_unannounced": "the repair would lose thinking or media of line 2",
    "removes_an_image_unannounced": "the repair would lose thinking or media of line 14",
    "removes_what_stands_between_messages": LOSES_TEXT.format(7),
    "deletes_an_unknown_line": "the repair would delete line 24, which it does not know",
    "links_past_a_turn": LOSES_TEXT.format(8),
    "sets_the_leaf_back": LOSES_TEXT.format(8),
    "swaps_two_turns": "the repair would swap lines 8 and 15",
    "compacts_unannounced": LOSES_TEXT.format(1),
    "calls_a_loss_safe": LOSES_TEXT.format(8),
    "gives_up_text_of_a_session_that_resumes": (
        "the repair would give up line 8 of a session that resumes"
    ),
    "never_ends": "the repair does not come to an end",
    "mends_nothing": "the repair would not make it better",
    "is_written_otherwise": "the repaired file would not replay as planned",
}


def session():
    talk = Talk(1)
    talk.add("attachment", attachment={"type": "hook_additional_context", "content": "Use tabs"})
    talk.turn()
    talk.user([text("See this"), image(png(4, 4))])
    talk.reply()
    talk.turn(0)
    talk.turn(0)
    for _ in range(2):
        talk.user("Once more")
        talk.reply()
    talk.records.append({"type": "from-the-future", "sessionId": talk.session})
    talk.records.append({"type": "custom-title", "customTitle": "Tabs", "sessionId": talk.session})
    return talk.save()


def refusal(rule, path, status=1):
    before = path.read_bytes()
    done = subprocess.run([sys.executable, wrong_rules.__file__, rule, path], capture_output=True)
    assert (done.returncode, path.read_bytes()) == (status, before), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("rule", REFUSALS)
def test_a_wrong_plan_is_refused_and_the_session_reported_as_broken(rule):
    report = refusal(rule, session())
    assert (report["status"], report["action"]) == ("broken", "refused")
    assert report["error"] == REFUSALS[rule]


def test_a_mistyped_edit_changes_nothing():
    assert "not an edit" in refusal("mistypes_its_edit", session(), status=2)["error"]


def pi_session(talk):
    return talk.save(".pi/agent/sessions/--home-dev-app--")


def test_the_tools_in_force_are_not_lost():
    talk = ClawTalk()
    talk.add("message", message={"role": "system", "content": "", "toolsRemoved": [{"name": "rm"}]})
    talk.turn()
    report = refusal("removes_what_stands_between_messages", pi_session(talk))
    assert report["error"] == LOSES_TEXT.format(2)


def test_a_failure_stays_one():
    talk = ClawTalk(1)
    talk.use(talk.call(), is_error=True)
    talk.reply()
    assert refusal("calls_a_failure_a_success", pi_session(talk))["error"] == FLIPS.format(7)


def test_a_title_that_stands_in_the_chain_is_not_blanked():
    talk = ClawTalk(1)
    talk.add("session_info", name="Tabs")
    assert refusal("blanks_a_title", pi_session(talk))["error"] == BLANKS.format(6)


def test_a_cut_link_does_not_pass_for_a_fresh_start():
    talk = ClawTalk(2)
    talk.records[4]["message"]["usage"]["input"] = 900  # it falls next, so no rule undoes the cut
    assert refusal("cuts_the_chain", pi_session(talk))["error"] == LOSES_TEXT.format(2)


def test_a_file_is_not_left_without_a_reply():
    talk = ClawTalk()
    talk.turn(0)
    report = refusal("removes_every_reply", pi_session(talk))
    assert report["error"] == "it holds no reply, and the client empties a file without one"


def test_a_message_that_cannot_be_read_is_not_taken_for_an_empty_one(cr):
    talk = Talk(1)
    talk.add("user", message={"role": "user", "segments": [{"words": "In a new format"}]})
    talk.reply()
    path = talk.save()
    result = cr("fix", path)
    assert (result.report["action"], result.report["error"]) == ("refused", LOSES_TEXT.format(7))
    assert path.read_bytes() == talk.dump()
