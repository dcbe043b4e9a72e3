import json

import pytest
from talk import OTHER, ClawTalk, Talk, dump, load, markers, put, text


def test_only_the_broken_line_changes(cr):
    talk = Talk(3)
    talk.records[6]["parentUuid"] = "gone"
    talk.records.append({"type": "future-record", "sessionId": talk.session, "big": 2**70})
    path = talk.save()
    path.write_bytes(path.read_bytes().replace(b'"cwd":', b'"cwd" : ').replace(b"\n", b"\r\n"))
    before = path.read_bytes().split(b"\n")
    assert cr("check", path).report["messages"] == {"replayed": 12, "lost": 6}
    report = cr.mends(path, "dangling-parent")
    assert (report["risk"], report["plan"]["recovered"]) == ("none", 6)
    after = path.read_bytes().split(b"\n")
    assert [at for at, line in enumerate(after) if line != before[at]] == [6]
    assert after[6].endswith(b"\r")


def test_a_relink_skips_a_subagent_and_keeps_a_queued_prompt(cr):
    talk = Talk(1)
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "Also this"}
    talk.add("attachment", attachment=queued)
    talk.user("Subagent task", parentUuid=None, isSidechain=True)
    talk.leaf = "gone"
    talk.turn()
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert markers(cr.sent(path)) == markers(talk.dump())
    assert "Also this" in cr.sent(path)
    assert "Subagent" not in cr.sent(path)


def test_a_break_below_a_stale_pointer_is_found(cr):
    talk = Talk(2)
    talk.pointer()
    talk.leaf = "gone"
    talk.turn()
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_break_before_a_compaction_costs_nothing(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = "gone"
    talk.compact()
    talk.turn()
    assert "dangling-parent" in cr.leaves(talk.save()).notes


def test_a_rewind_to_the_very_start_is_no_null_parent(cr):
    talk = Talk(2)
    talk.user(parentUuid=None)
    talk.pointer("00000000-0000-0000-0000-000000000000", explicit=True)
    talk.reply()
    assert "abandoned-branch" in cr.leaves(talk.save()).notes


def test_a_summary_that_is_a_root_is_a_compaction(cr):
    talk = Talk(2, version="1.0.40")
    talk.user("Summary", parentUuid=None, isCompactSummary=True)
    talk.turn()
    cr.leaves(talk.save())


def test_a_fork_with_two_ids_is_one_session_even_across_a_break(cr):
    talk = Talk(1, session=OTHER)
    talk.session = Talk().session
    talk.turn()
    cr.leaves(talk.save())
    talk.records[6]["parentUuid"] = "gone"
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_parallel_result_whose_call_was_lost_comes_back(cr):
    talk = Talk(1)
    talk.turn(3)
    del talk.records[10]
    path = talk.save()
    cr.mends(path, "orphan-result")
    assert sorted(markers(cr.sent(path))) == markers(talk.dump())


def test_the_text_of_a_torn_line_reaches_the_model(cr):
    talk = Talk(2)
    talk.reply(text("The last words, and then the disk filled up"))
    path = talk.save()
    path.write_bytes(talk.dump().partition(b" the disk")[0])
    cr.mends(path, "torn-line")
    assert "The last words, and then [the rest of this was cut off" in cr.sent(path)


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
@pytest.mark.parametrize("fault", ["zeroed start", "stray quote", "trailing comma"])
def test_the_words_of_a_garbled_line_come_back(cr, kind, fault):
    talk = kind(2)
    talk.records[-4]["message"]["timestamp"] = 1
    lines = talk.dump().splitlines(keepends=True)
    line = lines[-4]
    lines[-4] = {
        "zeroed start": bytes(30) + line[30:],
        "stray quote": line[:20] + b'"' + line[20:],
        "trailing comma": line[:-2] + b",}\n",
    }[fault]
    path = talk.save()
    path.write_bytes(b"".join(lines))
    cr.mends(path, "nul-bytes" if fault == "zeroed start" else "torn-line")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_file_that_jq_spread_over_lines_is_put_together(cr):
    talk = Talk(2)
    path = talk.save()
    path.write_text("".join(json.dumps(record, indent=2) + "\n" for record in talk.records))
    cr.mends(path, "split-line")
    assert load(path) == talk.records


def test_a_record_type_of_a_newer_client_is_not_unknown(cr):
    talk = Talk(1, version="2.2.0")
    talk.add("new-kind")
    talk.turn()
    cr.leaves(talk.save())


def test_tidy_drops_progress_and_errors_and_answers_calls(cr):
    talk = Talk(1)
    for _ in range(12_000):
        talk.add("progress", data={})
    middle = talk.records[11_000]["uuid"]
    talk.leaf = middle
    talk.error("API Error: 529 Overloaded")
    talk.user()
    talk.reply(talk.call())
    path = talk.save()
    assert {"progress-records", "api-error", "open-call"} <= set(cr.leaves(path).notes)
    before = markers(cr.sent(path))
    assert cr("fix", "--tidy", path).report["action"] == "fixed"
    assert set(cr.leaves(path, "--tidy").notes) <= {"moved"}
    assert markers(cr.sent(path)) == before == markers(talk.dump())
    assert len(load(path)) == 10


@pytest.mark.parametrize("version", ["2.1.154", "2.0.76"])
def test_leaf_returns_to_abandoned_work(cr, version):
    talk = Talk(version=version)
    fork = talk.turn()
    for _ in range(3):
        talk.turn()
    work = markers(talk.dump())
    talk.leaf = fork["uuid"]
    talk.turn()
    path = talk.save()
    found = cr.leaves(path)
    assert "Prompt MARK-0013" in found.notes["abandoned-branch"]
    command = found.commands["abandoned-branch"]
    assert cr.sh(command).report["action"] == "fixed"
    assert markers(cr.sent(path)) == work
    assert path.read_bytes().startswith(talk.dump())
    assert cr.sh(command).report["action"] == "unchanged"
    assert cr("fix", "--leaf", "nothing", path).status == 2


def test_a_small_abandoned_branch_gets_no_command(cr):
    talk = Talk()
    fork = talk.turn()
    talk.turn(0)
    talk.leaf = fork["uuid"]
    talk.turn()
    found = cr.leaves(talk.save())
    assert "abandoned-branch" in found.notes and not found.commands


def test_leaf_reaches_a_branch_before_the_compaction_of_a_big_file(cr):
    talk = Talk()
    fork = talk.turn()
    tip = talk.turn()
    work = markers(talk.dump())
    talk.leaf = fork["uuid"]
    talk.user(toolUseResult="x" * 6_000_000)
    talk.compact()
    talk.turn()
    path = talk.save()
    assert cr("fix", "--leaf", tip["uuid"][:8], path).report["status"] == "ok"
    assert markers(cr.sent(path)) == work


def with_zeros_before(talk, at):
    lines = talk.dump().splitlines(keepends=True)
    lines[at] = bytes(40) + lines[at]
    return put(b"".join(lines))


def test_a_damaged_pointer_is_a_fault_only_if_it_decides_the_branch(cr):
    talk = Talk(1)
    fork = talk.leaf
    talk.turn()
    talk.pointer()
    assert "nul-bytes" in cr.leaves(with_zeros_before(talk, -1)).notes
    talk.leaf = fork
    talk.turn()
    talk.pointer()
    whole = cr.sent(talk.save())
    path = with_zeros_before(talk, -1)
    cr.mends(path, "nul-bytes")
    assert cr.sent(path) == whole


@pytest.mark.parametrize("has_other_break", [False, True])
def test_a_cycle_through_preserved_turns_is_cut_at_the_summary(cr, has_other_break):
    talk = Talk(1)
    talk.compact([talk.turn(0)])
    summary = talk.records[-1]
    last = talk.turn()
    whole = cr.sent(talk.save())
    cr.leaves(talk.save())
    summary["parentUuid"] = summary["uuid"]
    if has_other_break:
        last["parentUuid"] = "gone"
    path = talk.save()
    cr.mends(path, "parent-cycle")
    assert cr.sent(path) == whole


def test_a_relink_keeps_the_copies_of_a_record_alike(cr):
    talk = Talk(2)
    whole = markers(talk.dump())
    prompt = talk.records[6]
    prompt["parentUuid"] = "gone"
    talk.records.insert(6, prompt | {"message": {"role": "user", "content": "A first draft"}})
    path = talk.save()
    report = cr.mends(path, "dangling-parent")
    assert [change["code"] for change in report["changes"]] == ["dangling-parent"]
    assert markers(cr.sent(path)) == whole


def test_one_tidy_drops_a_salvaged_progress_record_too(cr):
    talk = Talk(1)
    talk.add("progress", data={})
    talk.turn()
    path = with_zeros_before(talk, 6)
    cr.mends(path, "nul-bytes", "--tidy")
    assert b"progress" not in path.read_bytes()


def parallel_calls(version="2.1.154"):
    """A talk whose second turn has three calls, the calls, and their results."""
    talk = Talk(1, version=version)
    talk.turn(3)
    return talk, talk.records[9:12], talk.records[12:15]


def test_a_result_that_was_written_twice_outlives_its_call(cr):
    talk, calls, results = parallel_calls()
    whole = markers(talk.dump())
    talk.records.insert(talk.records.index(results[1]), results[1])
    talk.records.remove(calls[1])
    path = talk.save()
    cr.mends(path, "orphan-result")
    assert sorted(markers(cr.sent(path))) == whole


def test_a_torn_line_does_not_take_the_id_of_a_lost_call(cr):
    talk, calls, results = parallel_calls()
    whole = markers(talk.dump())
    talk.records.remove(calls[1])
    line = dump([results[0]])
    path = put(talk.dump().replace(line, line[: line.index(b',"uuid"')] + b"\n"))
    cr.mends(path, "torn-line")
    assert sorted(markers(cr.sent(path))) == whole


@pytest.mark.parametrize("version", ["2.0.76", "2.1.154"])
def test_the_first_of_parallel_results_goes_back_where_its_client_put_it(cr, version):
    talk, _, results = parallel_calls(version)
    whole = load(talk.save())
    results[0]["parentUuid"] = "gone"
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert load(path) == whole


def test_a_garbled_time_is_not_the_newest(cr):
    talk = Talk(2, version="2.0.76")
    talk.records[3]["timestamp"] = "2026-05-01{00:00:30.000Z"
    cr.leaves(talk.save())


def test_half_a_character_in_an_id_is_left_to_match(cr):
    talk = ClawTalk(2)
    talk.records[4]["id"] = talk.records[5]["parentId"] = "\ud83d"
    cr.leaves(talk.save(), "--tidy")


def test_a_compaction_loses_its_kept_entry_and_stands_below_its_child(cr):
    talk = ClawTalk(2)
    talk.compact([{"id": "gone"}])
    talk.turn(0)
    talk.records[-3], talk.records[-2] = talk.records[-2], talk.records[-3]
    path = talk.save()
    cr.mends(path, "broken-segment")
    assert set(markers(cr.sent(path))) == set(markers(talk.dump()))
