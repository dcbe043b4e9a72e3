import pytest
from talk import SESSION, Talk, markers, put


@pytest.mark.parametrize("field", [{"entrypoint": "sdk-cli"}, {"teamName": "crew"}])
def test_unhide(cr, field):
    talk = Talk(2)
    assert "hidden" not in cr.leaves(talk.save(), "--unhide").notes
    for record in talk.records:
        record |= field
    path = talk.save()
    assert cr.leaves(path).commands["hidden"] == f"cr-fix --unhide {path}"
    assert cr("fix", "--unhide", path).report["action"] == "fixed"
    assert "hidden" not in cr.leaves(path, "--unhide").notes
    assert path.read_bytes() == Talk(2).dump()


def test_unhide_when_the_first_record_is_flagged_as_a_subagents(cr):
    talk = Talk(2)
    talk.records[0]["isSidechain"] = True
    path = talk.save()
    assert "subagent" in cr("check", path).notes["hidden"]
    cr("fix", "--unhide", path)
    assert path.read_bytes() == Talk(2).dump()


def test_unhide_gives_a_file_a_uuid_for_a_name(cr):
    old = put(Talk(1).dump(), "rescued.jsonl")
    assert "UUID" in cr("check", old).notes["hidden"]
    report = cr("fix", "--unhide", old).report
    assert not old.exists()
    assert report["resume"] == f"claude --resume {report['session']}"


def test_move_to_takes_the_side_folder_along(cr, home):
    path = Talk(2).save()
    side = put(b"result", "out.txt", f"{path.with_suffix('')}/tool-results")
    archive = put(Talk(1).dump(), f"{SESSION}.jsonl.superseded-1")
    project = home / "new place"
    project.mkdir()
    modified = path.stat().st_mtime_ns
    assert "--move-to" in cr("check", path).notes["moved"]
    cr("backup", path)
    assert cr("fix", "--dry-run", "--move-to", project, path).report["action"] == "would-fix"
    assert path.exists()
    report = cr("fix", "--move-to", project, SESSION).report
    moved = type(path)(report["path"])
    assert moved.parent.name.endswith("-home-new-place")
    assert (moved.read_bytes(), moved.stat().st_mtime_ns) == (Talk(2).dump(), modified)
    assert (moved.with_suffix("") / "tool-results/out.txt").read_bytes() == b"result"
    assert not (path.exists() or side.exists() or archive.exists())
    assert report["resume"] == f"cd '{project}' && claude --resume {SESSION}"
    assert cr.leaves(moved, "--move-to", project).notes == {}
    assert cr("scan", "--project", project).report["path"] == str(moved)
    assert cr("backup", "--missing").out == ""


def test_move_to_never_replaces_a_file(cr, home):
    first = cr("fix", "--move-to", home, Talk(1).save()).report["path"]
    path = Talk(2).save()
    result = cr("fix", "--move-to", home, path)
    assert (result.status, result.report["action"]) == (1, "refused")
    assert len(markers(cr.sent(first))) == 4
    assert path.exists()
