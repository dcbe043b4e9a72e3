"""Rewinds, forks and cuts that a person chose, and that a repair has to respect."""

import pytest
from rollouts import OLD, Rollout, line, marks
from talk import OTHER, SAMPLES, SESSION, ClawTalk, Talk, markers, put


@pytest.mark.parametrize("kind", ["branch_summary", "custom"])
def test_a_torn_record_at_a_fork_still_names_its_parent(cr, kind):
    talk = ClawTalk(1)
    fork = talk.leaf
    talk.turn()
    talk.leaf = fork
    talk.add(kind, summary=f"Tried {talk.mark()} in vain, alas" * (kind != "custom"), more="x" * 9)
    talk.turn()
    sent = markers(cr.sent(talk.save()))
    path = talk.save()
    path.write_bytes(path.read_bytes().replace(b'xxxx"}', b""))
    cr.mends(path, "torn-line")
    assert markers(cr.sent(path)) == sent


def test_a_hooks_words_do_not_make_a_rewind_an_accident(cr):
    talk = Talk()
    talk.user()
    fork = talk.reply(tokens=30_100)[0]["uuid"]
    talk.user("Drop the table")
    talk.reply(tokens=30_150)
    talk.leaf = fork
    talk.add("attachment", attachment={"type": "hook_success", "content": "context " * 75})
    talk.user("Keep the table")
    talk.reply(tokens=30_300)
    cr.leaves(talk.save())


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
def test_the_leaf_may_be_a_turn_that_was_compacted(cr, kind):
    talk = kind(1)
    leaf, sent = talk.leaf, markers(talk.dump())
    talk.turn()
    talk.compact()
    talk.turn()
    cr("fix", "--leaf", leaf, path := talk.save())
    assert markers(cr.sent(path)) == sent


def test_the_last_turns_of_a_session_that_stands_twice_can_be_kept(cr):
    path = put(Talk(3).dump() * 2)
    assert cr("fix", "--keep-turns", "1", path).report["action"] == "fixed"


def test_a_fork_whose_header_is_torn_keeps_the_lines_that_it_copied(cr):
    fork = Rollout("tools", OLD)
    sent, parent = (
        marks(cr.sent(fork.path)),
        fork.records[0] | {"payload": fork.header | {"id": OTHER}},
    )

    def tear(lines):
        lines[:1] = [lines[0][:60] + b"\n", line(parent)]

    cr.mends(fork.save(tear), "bad-header")
    assert marks(cr.sent(fork.path)) == sent


def test_codexs_own_instructions_come_on_top_of_a_fit(cr):
    rollout = Rollout()
    rollout.items("developer")[0]["content"][0]["text"] += " instructions" * 3000
    for _ in range(6):
        rollout.say("user", "word " * 1000)
        rollout.say("assistant", "Done")
    assert cr("fix", "--fit", "8k", path := rollout.save()).report["action"] == "fixed"
    cr.leaves(path, "--fit", "8k")


def test_an_export_says_where_codex_was_rolled_back(cr):
    rollout = Rollout("tools", OLD)
    rollout.add("event_msg", type="thread_rolled_back", num_turns=2)
    assert "took back this many of the turns above: 2" in cr("export", rollout.save()).out


@pytest.mark.parametrize("name", ["2.1.154/compact", "2.1.358/compact", "2.1.358/auto-compact"])
@pytest.mark.parametrize("left", [0, -12])
def test_a_boundary_that_is_written_anew_keeps_the_last_exchange(cr, name, left):
    lines = (SAMPLES / f"claude/{name}.jsonl").read_bytes().splitlines(keepends=True)
    path = put(b"".join(lines), "copy.jsonl", "elsewhere")
    sent = cr.sent(path)
    at = max(at for at, text in enumerate(lines) if b'"subtype":"compact_boundary"' in text)
    lines[at] = lines[at][:left] + b"\n"
    path.write_bytes(b"".join(lines))
    cr.mends(path, "missing-boundary")
    assert cr.sent(path) == sent


def test_a_fork_that_keeps_turns_of_its_parent_through_a_compaction_is_one_session(cr):
    talk = Talk(2, session=OTHER)
    kept = talk.records[-1:]
    talk.session = SESSION
    talk.compact(kept)["logicalParentUuid"] = "never written"
    talk.turn()
    cr.leaves(talk.save())


def test_a_lost_notice_after_a_summary_costs_none_of_those_above_it(cr):
    talk = Talk(2)
    talk.compact(talk.records[-1:])
    notices = [talk.add("attachment", attachment={"type": "file", "content": n}) for n in "abc"]
    talk.turn()
    talk.records.remove(notices[2])
    cr.mends(path := talk.save(), "dangling-parent")
    assert path.read_text().count(notices[1]["uuid"]) == 2


def test_a_prompt_that_is_torn_just_after_its_id_is_still_sent(cr):
    talk = Talk(2)
    prompt = talk.user("Keep the tests")
    talk.reply()
    lines = talk.dump().splitlines(keepends=True)
    lines[-2] = lines[-2].partition(b',"timestamp"')[0] + b"\n"
    cr.mends(path := put(b"".join(lines)), "torn-line")
    assert prompt["message"]["content"] in cr.sent(path)


def test_a_new_boundary_does_not_keep_what_filled_the_window(cr):
    talk = Talk(1)
    talk.user()
    last = talk.use(talk.call(), "giant " * 20_000)
    talk.now = lambda: last["timestamp"]
    boundary = talk.compact()
    talk.turn(0)
    talk.records.remove(boundary)
    assert "giant" in cr.sent(path := talk.save())
    cr.mends(path, "missing-boundary")
    assert "giant" not in cr.sent(path)
