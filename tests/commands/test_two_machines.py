"""Sessions that a sync tool, git or a rename has left in two versions or under an old name."""

import re

import pytest
from talk import SESSION, Talk, dump, markers, put


def diverged():
    """The common start, a longer side, and a newer one."""
    talk = Talk(2)
    fork, start = talk.leaf, len(talk.records)
    talk.turn()
    middle, talk.leaf = len(talk.records), fork
    talk.turn(0)
    return (dump(talk.records[a:b]) for a, b in ((0, start), (start, middle), (middle, None)))


def test_a_conflict_copy_does_not_take_the_id_of_its_session(cr):
    start, ours, theirs = diverged()
    path = put(start + ours)
    copy = put(start + theirs, f"{SESSION}.sync-conflict-20270107-101010-ABCDEFG.jsonl")
    assert cr("check", SESSION).report["path"] == str(path)
    assert len({report["output"] for report in cr.sh("cr-scan | cr-export -o out/").reports}) == 2
    cr.sh(cr("check", copy).commands["hidden"])
    sent = sorted(markers(cr.sent(report["session"])) for report in cr("scan").reports)
    assert sent == [markers(start + ours), markers(start + theirs)]


def test_after_a_merge_the_newer_side_comes_with_the_way_back(cr):
    start, older, newer = diverged()
    path = put(b"%b<<<<<<< HEAD\n%b=======\n%b>>>>>>> main\n" % (start, newer, older))
    cr.sh(cr.leaves(path).commands["abandoned-branch"])
    assert markers(cr.sent(path)) == markers(start + newer)


def test_a_project_that_is_renamed_twice_is_found_by_its_second_name(cr, home):
    talk = Talk()
    talk.cwd = str(home / "first")
    talk.turn()
    talk.save()
    (home / "second").mkdir()
    cr("fix", "--move-to", home / "second", SESSION)
    (home / "second").rename(home / "third")
    assert cr("scan", "--project", home / "second").report["session"] == SESSION
    assert cr("scan", "--project", home / "other").reports == []


@pytest.mark.posix
def test_a_move_into_a_link_to_its_own_folder_deletes_nothing(cr, home):
    path = Talk(1).save()
    (home / "snapshot").hardlink_to(path)
    (home / "new").mkdir()
    path.parent.with_name(re.sub("[^A-Za-z0-9]", "-", str(home / "new"))).symlink_to(path.parent)
    assert cr("fix", "--move-to", home / "new", path).report["action"] == "refused"
    assert path.read_bytes() == Talk(1).dump()
