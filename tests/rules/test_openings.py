"""Damage near the notices and commands with which real Claude Code sessions start."""

from talk import Talk, dump, load, markers, put

START = "2026-05-01T00:00:00.000Z"


def saved(talk, change):
    return put(dump(change(talk.records)))


def opened_with_notices():
    talk = Talk()
    for _ in range(4):
        talk.add("attachment", attachment={"type": "skills", "content": "Some"}, timestamp=START)
    talk.turn()
    talk.turn()
    talk.pointer()
    return talk


def test_repeated_opening_lines_are_no_circle(cr):
    path = saved(opened_with_notices(), lambda lines: lines + lines[:3])
    assert cr.leaves(path).report["status"] == "ok"


def test_a_file_that_lost_its_first_prompt_can_be_sorted(cr):
    talk = opened_with_notices()
    del talk.records[4]
    cr.leaves(talk.save())
    cr.mends(path := saved(talk, lambda lines: lines[-2::-1]), "line-order")
    assert markers(cr.sent(path)) == markers(talk.dump())


def test_a_command_that_is_older_than_its_caveat_keeps_its_place(cr):
    talk = Talk()
    talk.add("progress", data={})
    talk.user(f"<local-command-caveat>{talk.mark()}</local-command-caveat>", isMeta=True)
    talk.user(f"<command-name>/clear</command-name> {talk.mark()}", timestamp=START)
    talk.turn(0)
    talk.turn(0)
    talk.turn(0)
    del talk.records[5]
    cr.mends(path := saved(talk, lambda lines: lines[::-1]), "line-order")
    parents = [record["parentUuid"] for record in load(path)[1:4]]
    assert parents == [record["uuid"] for record in talk.records[:3]]
