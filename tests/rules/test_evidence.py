"""Shapes that a rule of thumb gets wrong. Those in samples/field follow public bug reports."""

import json
import os
import random

import pytest
from harm import REORDERINGS, reordered
from talk import OTHER, SAMPLES, SESSION, ClawTalk, Talk, dump, load, markers, put, text

PI = SAMPLES / "openclaw/pi-1.12.0"
IN_PI, IN_OPENCLAW = ".pi/agent/sessions/--home-dev-app--", ".openclaw/agents/main/sessions"


def field(name, folder=".claude/projects/-home-dev-app"):
    data = (SAMPLES / f"field/{name}.jsonl").read_bytes()
    first = next(r for r in map(json.loads, data.splitlines()) if "sessionId" in r or "id" in r)
    return put(data, f"{first.get('sessionId') or first['id']}.jsonl", folder), data


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("side-fork", "accidental-branch"),
        ("side-fork-api-error-hook", "accidental-branch"),
        ("side-fork-progress", "accidental-branch"),
        ("side-fork-stop-hook", "accidental-branch"),
        ("side-fork-subagent-progress", "accidental-branch"),
        ("stale-graft", "accidental-branch"),
        ("gateway-error", "bad-signature"),
        ("refused-block", "refused-block"),
        ("queued-image", "bad-image"),
        ("torn-queued-prompt", "torn-line"),
        ("text-after-bad-token", "torn-line"),
    ],
)
def test_all_that_was_said_is_sent_in_the_order_of_writing(cr, name, code):
    path, data = field(name)
    cr.mends(path, code)
    assert markers(cr.sent(path)) == markers(data)


def test_a_late_result_goes_to_its_call_and_the_work_between_comes_back(cr):
    path, data = field("stale-graft-late-result")
    cr.mends(path, "accidental-branch")
    assert markers(cr.sent(path))[3] == "MARK-0013"
    assert sorted(markers(cr.sent(path))) == markers(data)


@pytest.mark.parametrize("version", ["2.0.76", "2.1.154"])
def test_a_rewind_to_the_first_prompt_stands(cr, version):
    assert "abandoned-branch" in cr.leaves(field(f"rewound-to-first-{version}")[0]).notes


def growing(turns, step=2000):
    talk = Talk()
    for number in range(turns):
        talk.user()
        talk.reply(tokens=20_000 + step * number)
    return talk


def test_a_rewind_with_a_row_before_its_prompt_stands_if_usage_fell(cr):
    for tokens, is_rewind in ((22_010, True), (28_010, False)):
        talk = growing(5)
        talk.leaf = talk.records[1]["uuid"]
        talk.add("system", subtype="away_summary")
        talk.user()
        talk.reply(tokens=tokens)
        cr.leaves(talk.save()) if is_rewind else cr.mends(talk.save(), "accidental-branch")


def grafted(talk):
    talk.leaf = talk.records[1]["uuid"]
    talk.user("Continue from where you left off.", isMeta=True)
    talk.reply(text("No response requested."), model="<synthetic>", tokens=0)
    talk.turn(0)
    return talk


def test_a_graft_that_holds_more_than_it_hides_is_a_note(cr):
    assert "abandoned-branch" in cr.leaves(grafted(growing(2)).save()).notes


def test_a_graft_after_a_chosen_rewind_stands(cr):
    talk = growing(6)
    talk.pointer(talk.records[1]["uuid"], explicit=True)
    cr.leaves(grafted(talk).save())


def test_sides_that_do_not_fit_together_are_not_joined(cr):
    talk = growing(6)
    talk.records[4]["message"]["content"] = "word " * 100_000
    path = grafted(talk).save()
    result = cr("fix", path)
    assert (result.status, result.report["action"]) == (1, "unchanged")
    assert cr.sh(result.commands["accidental-branch"]).report["status"] == "ok"
    assert "MARK-0012" in cr.sent(path)


@pytest.mark.parametrize("how", REORDERINGS, ids=lambda how: how.__name__)
@pytest.mark.parametrize("sample", ["claude/2.1.358/interactive", "claude/2.1.154/compact"])
def test_lines_in_any_order_resume_whole(cr, sample, how):
    data = (SAMPLES / f"{sample}.jsonl").read_bytes()
    whole = markers(cr.sent(path := put(data)))
    path.write_bytes(reordered(data, random.Random(1), how))
    assert cr("fix", path).report["status"] == "ok"
    assert markers(cr.sent(path)) == whole


def test_sound_links_are_not_cut_because_the_root_is_not_first(cr):
    talk = Talk()
    talk.add("attachment", attachment={"type": "date"})
    talk.turn(0)
    talk.turn(0)
    talk.records.insert(2, talk.records.pop(0))
    cr.leaves(talk.save())


def test_an_older_copy_appended_does_not_set_pi_back(cr):
    data = (PI / "tools.jsonl").read_bytes()
    path = put(data + b"".join(data.splitlines(keepends=True)[:9]), folder=IN_PI)
    cr.mends(path, "line-order")
    assert path.read_bytes() == data


def test_recorded_usage_outweighs_a_count_of_characters(cr):
    talk = Talk()
    for number in range(60):
        talk.user(("x = 1" + " " * 48 + "\n") * 320)
        talk.reply(tokens=15_000 + 2500 * number)
    assert cr.leaves(talk.save()).report["tokens"] == 162_500


@pytest.mark.parametrize(
    ("model", "is_over"),
    [
        ("claude-3-7-sonnet-20250219", True),
        ("us.anthropic.claude-opus-4-5-v1:0", True),
        ("claude-sonnet-4-20250514", False),  # these two may run with the large window
        ("claude-opus-4-6", False),
        ("claude-opus-4-7", False),
        ("claude-haiku-5-5", False),
        ("a-model-of-tomorrow", False),
    ],
)
def test_the_window_is_that_of_the_model(cr, model, is_over):
    talk = Talk()
    talk.user()
    talk.reply(model=model, tokens=187_000)
    talk.user("word " * 50_000)
    assert cr("check", talk.save()).faults == ({"too-long"} if is_over else set())


def test_an_error_that_only_mentions_the_window_shortens_nothing(cr):
    talk = growing(3)
    talk.user("word " * 30_000)
    for _ in range(2):
        talk.error("API Error: 400 The 1M context window is not on your plan.")
    cr.leaves(talk.save())


def test_a_refusal_is_given_as_the_reason_for_too_long(cr):
    talk = growing(3)
    talk.user("word " * 30_000)
    for _ in range(2):
        talk.error("Prompt is too long")
    (problem,) = [p for p in cr("check", talk.save()).report["problems"] if p["effect"] != "note"]
    assert problem["detail"] == "The API refused the last request as too long"


@pytest.mark.parametrize("way_out", ["the command", "--keep-turns=1"])
@pytest.mark.parametrize(
    "error", ["400 something new", "This request appears to violate our Usage Policy"]
)
def test_a_session_that_keeps_being_rejected_has_ways_out(cr, error, way_out):
    talk = Talk(3)
    for _ in range(2):
        talk.error(f"API Error: {error}")
    path = talk.save()
    stuck = cr("fix", "--tidy", path)
    assert (stuck.status, stuck.faults, path.read_bytes()) == (1, {"rejected"}, talk.dump())
    command = stuck.commands["rejected"] if way_out == "the command" else f"cr-fix {way_out} {path}"
    assert cr.sh(command).report["status"] == "ok"


def test_another_tools_transcript_is_never_rewritten(cr):
    path, data = field("foreign-format", "elsewhere")
    result = cr("fix", "--tidy", path)
    assert (result.status, path.read_bytes()) == (2, data)
    assert "not a transcript of a known client" in result.err


def test_a_prompt_that_is_only_in_the_queue_is_exported(cr):
    path, data = field("queue-only-prompt")
    assert sorted(markers(cr("export", "--tools", path).out)) == markers(data)


@pytest.mark.parametrize("options", [[], ["--tidy"]])
def test_a_context_edit_goes_with_its_target(cr, options):
    path, data = field("pi-edit-retarget", IN_PI)
    cr("fix", *options, path)
    assert markers(cr.sent(path)) == markers(data)


def test_a_context_edit_decides_what_is_judged(cr):
    cr.leaves(field("pi-edit-false-alarm", IN_PI)[0])
    cr.mends(field("pi-edit-missed", IN_PI)[0], "orphan-result")
    pruned = cr.sent(put((PI / "pruned.jsonl").read_bytes(), folder=IN_PI))
    assert "[pruned]" in pruned and "MARK-0003" not in pruned


@pytest.mark.parametrize("option", ["--tidy", "--keep-turns=1"])
def test_pi_keeps_its_restricted_tools(cr, option):
    path = put((PI / "tools-changed.jsonl").read_bytes(), folder=IN_PI)
    assert not cr("check", path).report["problems"]
    cr("fix", option, path)
    assert b"toolsRemoved" in path.read_bytes()
    if option != "--tidy":
        tools = load(path)[-1]["systemMessage"]["toolsAdded"]
        assert [tool["name"] for tool in tools] == ["read", "grep"]


def test_pi_refuses_a_byte_order_mark(cr):
    data = (PI / "tools.jsonl").read_bytes()
    path = put(b"\xef\xbb\xbf" + data, folder=IN_PI)
    cr.mends(path, "byte-order-mark")
    assert path.read_bytes() == data


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_a_rebuilt_header_keeps_the_project_folder(cr, home, has_neighbour):
    (project := home / "my app").mkdir()
    header, *entries = load(PI / "tools.jsonl")
    folder = f".pi/agent/sessions/-{str(project).replace(os.sep, '-')}--"
    if has_neighbour:
        put(dump([header | {"cwd": str(project)}, *entries]), f"{OTHER}.jsonl", folder)
        project.rmdir()
    cr.mends(path := put(dump(entries), folder=folder), "bad-header")
    assert load(path)[0]["cwd"] == str(project)


def test_a_delivery_mirror_does_not_part_a_call_from_its_result(cr):
    path, _ = field("mirror-in-pair", IN_OPENCLAW)
    cr.mends(path, "displaced-result")
    assert markers(path.read_bytes())[3:6] == ["MARK-0004", "MARK-0006", "MARK-0005"]


def test_a_repair_leaves_no_bare_prompt_last(cr):
    path, data = field("trailing-prompt", IN_OPENCLAW)
    cr.mends(path, "aborted-call")
    assert load(path)[-1]["message"]["role"] == "assistant"
    assert markers(cr.sent(path)) == markers(data)


def test_later_replies_prove_that_the_client_gets_past_an_aborted_call(cr):
    talk = ClawTalk(1)
    talk.user()
    talk.reply(talk.call(), stopReason="aborted")
    talk.turn()
    assert "aborted-call" in cr.leaves(talk.save()).notes


def test_a_word_in_a_prompt_does_not_decide_the_client(cr):
    talk = ClawTalk(1)
    talk.user("What is openclaw?")
    assert cr("check", talk.save("copy")).report["client"] == "pi"
    talk.add("custom", customType="openclaw.cache-ttl", data={})
    assert cr("check", talk.save("copy")).report["client"] == "openclaw"


def test_a_long_run_of_unknown_lines_does_not_hide_a_session(cr):
    cr.leaves(put(b'{"type":"something-new"}\n' * 2500 + Talk(2).dump(), folder="copy"))


def test_a_huge_file_is_a_note(cr):
    talk = Talk(1)
    path = talk.save()
    assert "huge-file" not in cr.leaves(path).notes
    row = dump([{"type": "mode", "sessionId": SESSION, "padding": "x" * (1 << 20)}])
    with path.open("ab") as file:
        file.writelines([row] * 257)
    assert "huge-file" in cr("check", path).notes
    path.unlink()


def test_thinking_goes_after_a_change_to_content(cr):
    talk = Talk(1)
    talk.user([text(""), text("Hi")])
    talk.turn()
    changes = cr.mends(talk.save(), "empty-text")["changes"]
    assert [change["code"] for change in changes] == ["empty-text", "stale-thinking"]


def test_thinking_stays_after_a_relink(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = "gone"
    assert len(cr.mends(talk.save(), "dangling-parent")["changes"]) == 1
