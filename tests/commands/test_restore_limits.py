"""What a restore or --forget must take back, and what it must leave."""

import shutil

import pytest
from rollouts import Rollout
from talk import OTHER, SESSION, ClawTalk, Talk, dump, markers, put

BRING_BACK = "cr-backup --missing | cr-backup --restore"


def zeroed(data, at):
    return data[:at] + bytes(1000) + data[at + 1000 :]


@pytest.mark.parametrize("kind", [Talk, ClawTalk, Rollout])
@pytest.mark.parametrize("harm", [zeroed, lambda data, at: data[:at]])
@pytest.mark.parametrize("share", [0.5, 0.65, 0.8])
def test_a_restore_takes_back_a_repair_that_had_to_guess(cr, kind, harm, share):
    path = kind().path if kind is Rollout else kind(5).save()
    whole, sent = path.read_bytes(), cr.sent(path)
    cr("backup", path)
    at = whole.rindex(b'"arguments"' if kind is Rollout else b"MARK-", 0, int(len(whole) * share))
    path.write_bytes(harm(whole, at))
    assert cr("fix", path).report["action"] == "fixed"
    assert cr.sh(BRING_BACK).report["action"] == "restored"
    assert cr.sent(path) == sent
    assert (cr("check", path).status, cr("backup", "--missing").out) == (0, "")


def saved_cut_and_repaired(cr, talk):
    cr("backup", path := talk.save())
    whole = talk.dump()
    path.write_bytes(whole[: whole.index(b"MARK-0007") + 9])
    cr("fix", path)
    return path, whole


def test_the_turns_since_such_a_repair_stay(cr):
    path, whole = saved_cut_and_repaired(cr, Talk(3))
    later = Talk(session=OTHER, first_marker=100)
    later.session, later.leaf = SESSION, cr.sh(f"tail -1 {path}").report["uuid"]
    later.now = lambda: "2026-06-01T00:00:00.000Z"
    later.turn()
    path.write_bytes(path.read_bytes() + later.dump())
    cr("backup", path)
    cr.sh(BRING_BACK)
    assert markers(cr.sent(path)) == markers(whole + later.dump())
    assert "cut off" not in path.read_text()
    assert (cr("check", path).status, cr("backup", "--missing").out) == (0, "")


def test_a_compaction_that_was_zeroed_comes_back(cr):
    talk = ClawTalk(2)
    talk.compact()
    talk.turn()
    cr("backup", path := talk.save())
    path.write_bytes(talk.dump().replace(b'"type":"compaction"', bytes(19)))
    cr.sh(BRING_BACK)
    assert markers(cr.sent(path)) == markers(talk.dump())[-5:]


def test_a_session_that_was_saved_over_another_is_not_joined_to_it(cr):
    talk, other = Talk(2), Talk(2, session=OTHER, first_marker=50)
    cr("backup", path := talk.save())
    path.write_bytes(other.dump())
    cr.sh(BRING_BACK)
    cr("fix", path)
    assert markers(cr.sent(path)) == markers(talk.dump())
    assert markers(cr.sent(OTHER)) == markers(other.dump())


@pytest.mark.parametrize("line", ["cr-backup --restore .claude", "cr-scan | cr-backup --restore"])
def test_only_a_session_that_is_named_has_its_repair_undone(cr, line):
    talk = Talk(3)
    talk.records[6]["parentUuid"] = "gone"
    cr.mends(path := talk.save(), "dangling-parent")
    assert cr.sh(line).report["action"] == "unchanged"
    cr("backup", "--restore", SESSION)
    assert path.read_bytes() == talk.dump()


@pytest.fixture
def memory(cr):
    folder = Talk(1).save().with_name("memory")
    folder.mkdir()
    for name in "MEMORY.md", "deploy.md":
        (folder / name).write_text("notes")
    cr.sh("cr-scan | cr-backup")
    return folder


@pytest.mark.parametrize(("now", "then"), [(bytes(5), b"notes"), (b"\0new", b"\0new")])
def test_a_side_file_comes_back_if_it_is_all_zeros(cr, memory, now, then):
    (memory / "MEMORY.md").write_bytes(now)
    cr("backup", "--restore", SESSION)
    assert (memory / "MEMORY.md").read_bytes() == then


def test_memory_that_was_wiped_and_begun_again_is_not_taken_as_deleted_on_purpose(cr, memory):
    shutil.rmtree(memory)
    memory.mkdir()
    (memory / "MEMORY.md").write_text("begun again")
    cr.sh("cr-scan | cr-backup")
    cr("backup", "--restore", SESSION)
    assert {path.read_text() for path in memory.iterdir()} == {"begun again", "notes"}


def test_forgetting_a_path_spares_another_session_with_the_same_id(cr):
    talks = [ClawTalk(1, session="main", first_marker=first) for first in (1, 50)]
    talks[1].records[1]["id"] = talks[1].records[2]["parentId"] = "other"
    folders = ".pi/agent/sessions/--a--", ".pi/agent/sessions/--b--"
    one, other = (
        put(dump(t.records), "main.jsonl", f) for t, f in zip(talks, folders, strict=True)
    )
    cr("backup", one, other)
    other.unlink()
    cr("backup", "--forget", one)
    assert cr.sh(BRING_BACK).report["path"] == str(other)
    assert other.read_bytes() == talks[1].dump()


def test_a_session_that_pi_began_again_in_its_emptied_file_is_joined(cr):
    talk, again = ClawTalk(2), ClawTalk(session=OTHER, first_marker=50)
    again.now = lambda: "2026-06-01T00:00:00.000Z"
    again.turn()
    cr("backup", path := talk.save())
    path.write_bytes(again.dump())
    cr.sh(BRING_BACK)
    assert markers(cr.sent(path)) == markers(talk.dump() + again.dump())


def test_the_stump_of_a_torn_line_gives_way_to_the_whole_one(cr):
    path, whole = saved_cut_and_repaired(cr, ClawTalk(3))
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:2] + lines[4:]))
    cr.sh(BRING_BACK)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("name", ["fork", "revert"])
def test_a_fork_is_not_cut_off_from_a_parent_that_a_backup_holds(cr, name):
    fork = Rollout(name)
    sent = cr.sent(fork.path)
    cr("backup", fork.path)
    fork.parent.path.unlink()
    assert "cr-backup --restore" in cr("fix", fork.path).report["error"]
    cr.sh(BRING_BACK)
    assert (cr.sent(fork.path), cr("backup", "--missing").out) == (sent, "")


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
def test_a_repair_of_a_copy_under_any_name_can_be_undone(cr, kind):
    talk = kind(3)
    talk.records[6][talk.parent_key] = "gone"
    cr.mends(path := put(talk.dump(), "copy.jsonl", "elsewhere"), "dangling-parent")
    assert cr("fix", "--undo", path).report["action"] == "undone"
    assert path.read_bytes() == talk.dump()
