"""cr-scan on a terminal of 80 columns and 24 rows."""

import os

import pytest
from talk import SESSION, Talk
from terminal import on_terminal


@pytest.fixture(autouse=True)
def colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_a_long_list_stops_after_a_screenful(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    for number in range(40):
        os.utime(Talk(1, session=f"{number:08}{SESSION[8:]}").save(), (1e9, 1e9 - number))
    rows = on_terminal("cr-scan").splitlines()
    assert len(rows) < 24 and rows[1].startswith("00000000")
    assert "The newest 19 of 40 sessions. To see them all, add --limit 40." in rows
    assert on_terminal("cr-scan --limit 40").count("Prompt MARK") == 40
    rows = on_terminal("cr-scan --said prompt").splitlines()
    assert len(rows) < 24 and "of 40 matching sessions" in rows[-1]
    assert on_terminal("cr-scan --said walrus").startswith("No session matches.\n")


def test_a_match_is_highlighted_and_stays_text():
    talk = Talk()
    talk.user("日本語" * 30 + "\x1b[2J a Walrus\x1b]0;owned\x07 " + "long " * 30)
    talk.save()
    screen = on_terminal("cr-scan --said walrus")
    assert "\x1b[1;33mWalrus\x1b[0m\\x1b]0;owned\\x07" in screen and "\x1b[2J" not in screen
    assert f"claude --resume {SESSION}" in screen and "2026-" not in screen.split("\n")[0]


@pytest.mark.parametrize(
    "folder",
    [
        "/src/shop/.claude/worktrees/3",
        "/src/shop.worktrees/3",
        "/home/dev/.codex/worktrees/a1b2/shop",
        "{home}/trees/3",
    ],
)
def test_a_worktree_shows_its_repository_and_branch(home, folder):
    (home / "trees/3").mkdir(parents=True)
    (home / "trees/3/.git").write_text("gitdir: /src/shop/.git/worktrees/3\n")
    talk = Talk()
    talk.cwd = folder.format(home=home)
    talk.user("Hello", gitBranch="fix/cart")
    talk.save()
    assert on_terminal("cr-scan").split("\n")[1].split()[-3:] == ["shop", "(fix/cart)", "Hello"]
