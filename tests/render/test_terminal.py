"""The commands on an 80-column terminal."""

import os

import pytest
from talk import OTHER, SESSION, Talk, put
from terminal import on_terminal


@pytest.fixture
def path(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    talk = Talk(2)
    talk.records[0]["message"]["content"] = "Title \x1b[2J\x1b]0;owned\x07 " + "long " * 30
    talk.records[6]["parentUuid"] = "gone"
    os.utime(Talk(1, session=OTHER).save(), (1e9, 1e9))
    return talk.save()


def test_check_says_what_is_wrong_what_it_costs_and_what_to_run(path):
    screen = on_terminal("cr-check")
    assert "A resume would forget 6 of 12 messages, without a warning." in screen
    assert OTHER[:8] not in screen
    assert f"    cr-fix {SESSION}\n" in screen
    assert "2 sessions: 1 broken, 1 ok." in screen


@pytest.mark.parametrize(
    "line", ["cr-scan", "cr-scan | cr-check --full", "cr-scan | cr-fix -n", "cr-backup aaaaaaaa"]
)
def test_it_fits_and_a_title_does_not_drive_the_terminal(path, line):
    screen = on_terminal(line)
    assert SESSION[:8] in screen
    assert not set(screen) & set("\x1b\x07")
    assert max(map(len, screen.splitlines())) <= 80


def test_colour_and_json(path, monkeypatch):
    monkeypatch.delenv("NO_COLOR")
    assert "\x1b[1;31mbroken" in on_terminal("cr-check")
    assert on_terminal("cr-check --json").startswith('{"path"')


def test_the_picker_offers_broken_sessions(path):
    before = path.read_bytes()
    screen = on_terminal("cr-fix", "7\nq\n")
    assert OTHER[:8] not in screen and screen.count("Repair which?") == 2
    assert path.read_bytes() == before
    screen = on_terminal("cr-fix", "1\n\n")
    assert "before: follows a record that is not in the file" in screen
    assert "Repair it? [y/N]" in screen and path.read_bytes() == before
    screen = on_terminal("cr-fix", "1\ny\n")
    assert "6 messages came back." in screen
    assert screen.endswith(f"    claude --resume {SESSION}\n")
    assert "no broken session" in on_terminal("cr-fix")
    assert f"Session {OTHER}" in on_terminal("cr-export", "2\n")


def test_a_mixed_file_shows_a_resume_command_for_each_part(path):
    put(Talk(1).dump() + Talk(1, session="c" * 8 + OTHER[8:]).dump())
    assert on_terminal(f"cr-fix {SESSION}").count("claude --resume") == 2


def test_long_work_shows_a_bar(path):
    for number in range(1600):
        put(path.read_bytes(), f"{number:08}{SESSION[8:]}.jsonl")
    screen = on_terminal("cr-check --broken")
    assert "100%" in screen and "1,602 sessions" in screen
