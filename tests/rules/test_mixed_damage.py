"""Two kinds of damage at once, where mending one could cost turns that the client still sends."""

import pytest
from talk import ClawTalk, Talk, dump, markers, text

ALL = [f"MARK-{number:04}" for number in range(1, 9)]


def restarted(usage=(100, 100, 100, 100), is_compacted=False):
    """Two exchanges, then two more below a second root."""
    talk = ClawTalk()
    for at, used in enumerate(usage):
        if at == 2:
            if is_compacted:
                talk.add("compaction", summary="So far", tokensBefore=1)
            talk.leaf = None
        talk.user()
        talk.reply()[0]["message"]["usage"]["input"] = used
    return talk


def older_copy_after(lines):
    return lines + lines[:-4]


def end_unreadable(lines):
    return lines[:-4] + [b"\0" + line for line in lines[-4:]]


def spoilt(talk, how):
    path = talk.save()
    path.write_bytes(b"".join(how(path.read_bytes().splitlines(keepends=True))))
    return path


@pytest.mark.parametrize("how", [older_copy_after, end_unreadable])
@pytest.mark.parametrize("usage", [(100, 100, 100, 100), (0, 0, 0, 0), (900, 1000, 1100, 1200)])
def test_turns_that_were_sent_are_not_lost_to_what_may_be_a_rewind(cr, how, usage):
    path = spoilt(restarted(usage), how)
    assert markers(cr.sent(path)) == ALL[:4]
    cr.mends(path, "null-parent")
    assert markers(cr.sent(path)) == ALL


def test_nor_to_a_root_that_has_no_reply_yet(cr):
    path = spoilt(restarted(), lambda lines: lines[:6] + lines[:5])
    cr.mends(path, "null-parent")
    assert markers(cr.sent(path)) == ALL[:5]


def test_usage_that_falls_at_a_compaction_shows_no_rewind(cr):
    path = spoilt(restarted((900, 1000, 500, 600), is_compacted=True), older_copy_after)
    cr.mends(path, "null-parent")
    assert "So far" in cr.sent(path)


@pytest.mark.parametrize("how", [older_copy_after, end_unreadable])
def test_a_rewind_that_usage_shows_stands(cr, how):
    path = spoilt(restarted((900, 5000, 900, 1000)), how)
    report = cr("fix", path).report
    assert (report["action"], report["risk"]) == ("fixed", "low")
    assert markers(cr.sent(path)) == ALL[4:]


def test_a_rewind_that_the_client_follows_stands_through_another_repair(cr):
    path = spoilt(restarted(), lambda lines: [*lines[1:3], lines[0], *lines[3:]])
    cr.mends(path, "bad-header")
    assert markers(cr.sent(path)) == ALL[4:]


def test_leaf_goes_back_and_forth_between_two_roots(cr):
    path = restarted().save()
    for line, sent in ((5, ALL[:4]), (9, ALL[4:])):
        assert cr("fix", "--leaf", str(line), path).report["action"] == "fixed"
        assert markers(cr.sent(path)) == sent


def test_a_summary_that_gives_way_to_a_later_one_is_a_risk(cr):
    talk = ClawTalk(1)
    talk.compact()
    older = talk.dump()
    talk.turn()
    talk.compact()
    talk.turn()
    path = spoilt(talk, lambda lines: [*lines, older])
    assert cr.mends(path, "line-order")["risk"] == "low"


@pytest.mark.parametrize("spoil", [(b"Reply MARK", b"Reply\nMARK"), (b'"text",', b'"t\next",')])
def test_a_damaged_copy_does_not_take_the_place_of_a_whole_line(cr, spoil):
    talk = ClawTalk()
    for _ in range(2):
        talk.user()
        talk.reply()
    path = spoilt(talk, lambda lines: [*lines[:3], lines[2].replace(*spoil), *lines[3:]])
    cr.mends(path, "split-line")
    assert path.read_bytes() == talk.dump()


def test_a_damaged_copy_that_holds_more_is_kept(cr):
    talk = ClawTalk(1)
    longer = talk.records[-1] | {"message": dict(talk.records[-1]["message"])}
    longer["message"]["content"] = [*longer["message"]["content"], text("And more")]
    path = spoilt(talk, lambda lines: [*lines, b"\0" + dump([longer])])
    cr.mends(path, "nul-bytes")
    assert "And more" in cr.sent(path)


def test_thinking_that_was_written_twice_can_go(cr):
    talk = Talk(3, version="2.0.76")
    talk.records[0]["message"]["content"] = [text(""), text("Prompt")]
    path = spoilt(talk, lambda lines: [*lines[:8], lines[7], *lines[8:]])
    cr.mends(path, "empty-text")
    assert "Pondering" not in path.read_text()


def test_a_garbled_time_does_not_send_a_line_to_the_top(cr):
    talk = ClawTalk(3)
    talk.records[3]["parentId"] = "gone"
    talk.records[9]["timestamp"] = '2026-05-"1T00:01:30.000Z'
    path = spoilt(talk, lambda lines: lines[::-1])
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


@pytest.mark.parametrize("parent", [None, "gone"])
def test_an_appended_copy_that_differs_in_one_line_does_not_become_the_end(cr, parent):
    talk = ClawTalk(3)
    older = dump(talk.records[:8])
    talk.records[4]["parentId"] = parent
    path = spoilt(talk, lambda lines: [*lines, older])
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_copy_stays_if_a_worse_version_would_count_without_it(cr):
    talk = ClawTalk(2)
    worse = dump([talk.records[2] | {"type": None}])
    path = spoilt(talk, lambda lines: [*lines[:5], worse, *lines[5:], *lines[:4]])
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


@pytest.mark.parametrize("version", ["2.1.154", "2.0.76"])
def test_a_torn_line_goes_by_its_parent_and_not_by_its_neighbours_time(cr, version):
    talk = Talk(3, version=version)
    line = dump(talk.records[5:6])
    torn = line[: line.index(b'"uuid"')]
    path = spoilt(talk, lambda lines: [*lines[6:12], *lines[:5], *lines[12:], torn])
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_root_with_no_time_goes_by_its_child(cr):
    talk = restarted()
    del talk.records[5]["timestamp"]
    path = spoilt(talk, lambda lines: lines[::-1])
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == ALL


@pytest.mark.parametrize("listed", [False, True])
def test_a_turn_that_a_compaction_kept_keeps_an_id_that_it_shares(cr, listed):
    talk = Talk(2)
    talk.compact([kept := talk.turn(0)], listed)
    talk.turn()
    talk.records[5]["uuid"] = kept["uuid"]
    talk.records[-6]["parentUuid"] = "gone"
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert kept["message"]["content"][0]["text"] in cr.sent(path)


def test_a_flag_of_the_wrong_type_can_be_made_false(cr):
    talk = ClawTalk(1)
    talk.records[3]["message"]["isError"] = "word"
    cr.mends(talk.save(), "bad-record")


def test_a_garbled_session_id_does_not_keep_a_link_broken(cr):
    talk = Talk(3)
    talk.records[6] |= {"parentUuid": "gone", "sessionId": talk.session.replace("-", "{", 1)}
    path = talk.save()
    cr.mends(path, "dangling-parent")
    assert markers(cr.sent(path)) == markers(talk.dump())


def with_a_torn_copy(at, cut, words=b"Prompt"):
    talk = Talk()
    for _ in range(4):
        talk.turn(0)
    line = dump(talk.records[at : at + 1]).replace(b"Prompt", words)
    path = talk.save()
    path.write_bytes(talk.dump() + line[: line.index(cut)])
    return path


@pytest.mark.parametrize("at", [0, 4, 5])
@pytest.mark.parametrize("cut", [b"MARK", b'"uuid"', b'"timestamp"'])
def test_a_torn_copy_of_an_earlier_line_is_no_rewind(cr, at, cut):
    path = with_a_torn_copy(at, cut)
    cr.mends(path, "torn-line")
    assert markers(cr.sent(path)) == ALL
    assert len(path.read_bytes().splitlines()) == 8


def test_a_torn_line_with_other_words_is_not_taken_for_a_copy(cr):
    path = with_a_torn_copy(4, b"MARK", words=b"Something else")
    cr("fix", path)
    assert b"Something else" in path.read_bytes()


def reversed_with_an_old_gap(is_compacted):
    """The second exchange has lost its first reply, and then the lines were turned round."""
    talk = Talk(3)
    if is_compacted:
        talk.compact()
    talk.turn()
    del talk.records[7:9]
    return talk, spoilt(talk, lambda lines: lines[::-1])


def test_a_gap_among_compacted_turns_does_not_stop_the_sorting(cr):
    talk, path = reversed_with_an_old_gap(True)
    assert markers(cr.sent(path))[0] == "MARK-0001"
    assert cr.mends(path, "line-order")["risk"] == "low"
    assert markers(cr.sent(path)) == markers(talk.dump())[-5:]
    assert sorted(markers(path.read_text())) == markers(talk.dump())


def test_without_a_compaction_the_turns_above_a_gap_are_still_sent(cr):
    talk, path = reversed_with_an_old_gap(False)
    cr.mends(path, "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_broken_link_goes_to_where_a_repeated_record_first_stood(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = "gone"
    path = spoilt(talk, lambda lines: lines + lines[2:6] + lines[-1:])
    cr.mends(path, "dangling-parent")
    assert markers(cr.sent(path)) == markers(talk.dump())


@pytest.mark.parametrize("broken", [-2, -4], ids=["next prompt", "first copy"])
def test_a_broken_link_keeps_the_turns_that_a_compaction_wrote_again(cr, broken):
    talk = Talk(2)
    talk.turn(0)
    kept = talk.records[-2:]
    talk.compact()
    for record in kept:
        talk.records.append(record | {"parentUuid": talk.leaf})
        talk.leaf = record["uuid"]
    talk.turn(0)
    whole = markers(cr.sent(talk.save()))
    talk.records[broken]["parentUuid"] = "gone"
    cr.mends(path := talk.save(), "dangling-parent")
    assert markers(cr.sent(path)) == whole


@pytest.mark.parametrize("end", [0, -1], ids=["head", "tail"])
def test_kept_turns_come_back_when_one_end_of_them_is_lost(cr, end):
    talk = Talk(2)
    for _ in range(3):
        talk.turn(0)
    kept = talk.records[-4:]
    talk.compact(kept, listed=False)
    talk.turn(0)
    whole = markers(cr.sent(talk.save()))
    talk.records.remove(kept[end])
    cr.mends(path := talk.save(), "broken-segment")
    assert markers(cr.sent(path)) == [m for m in whole if m not in markers(str(kept[end]))]
