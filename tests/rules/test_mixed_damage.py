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
