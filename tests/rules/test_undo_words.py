"""An undo says what it took back, also where a move has to rewrite a line."""

import pytest
from rollouts import Rollout
from talk import ClawTalk, Talk

SESSIONS = {
    "claude": lambda: Talk(1).save(),
    "pi": lambda: ClawTalk(1).save(".pi/agent/sessions/--home-dev-app--"),
    "codex": lambda: Rollout("compact").save(),
}


@pytest.mark.parametrize("client", SESSIONS)
def test_a_move_is_undone_as_a_move(cr, home, client):
    path = SESSIONS[client]()
    before = path.read_bytes()
    (project := home / "renamed").mkdir()
    moved = cr("fix", "--move-to", project, path).report
    assert cr("fix", "--undo", moved["path"]).report["undone"] == ["move"]
    assert path.read_bytes() == before


def test_a_move_with_a_repair_is_undone_as_both(cr, home):
    talk = ClawTalk(2)
    talk.records[5]["parentId"] = "gone"
    (project := home / "renamed").mkdir()
    path = talk.save(".pi/agent/sessions/--home-dev-app--")
    moved = cr("fix", "--tidy", "--move-to", project, path).report
    assert cr("fix", "--undo", moved["path"]).report["undone"] == ["repair", "move"]
