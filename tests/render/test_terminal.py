"""The commands on an 80-column terminal."""

import os
import sys

import pytest
import wrong_rules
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


def many(count, is_broken=False):
    """Sessions with ids of version 7, all started within one minute."""
    ids = [f"019e7583-{at:04x}-7000-8000-000000000000" for at in range(count)]
    for session in ids:
        talk = Talk(2, session=session)
        if is_broken:
            talk.records[6]["parentUuid"] = "gone"
        talk.save()
    return ids


def test_ids_that_start_with_the_time_are_told_apart(path):
    ids = many(3)
    shown = [row.split()[0] for row in on_terminal("cr-scan").splitlines() if "019e" in row]
    assert sorted(shown) == [session[:13] for session in ids]


def test_the_first_report_of_a_slow_pipe_is_not_taken_for_the_only_one(path):
    screen = on_terminal(f"(echo {OTHER}; sleep 1; echo {SESSION}) | cr-check")
    assert OTHER[:8] not in screen and "2 sessions: 1 ok, 1 broken." in screen
    assert "It resumes with" in on_terminal(f"echo {OTHER} | cr-check")


def test_routine_lines_are_counted_after_the_first_few(path):
    many(10)
    screen = on_terminal("cr-scan | cr-export -o out/")
    assert screen.count("Wrote") == 8 and "... and 4 more sessions." in screen
    assert len(os.listdir("out")) == 12
    assert on_terminal("cr-scan | cr-export --json -o other/").count('"output"') == 12
    screen = on_terminal("cr-scan | cr-export -o out/")
    assert screen.count("is taken: ") == 8 and "4 more errors" in screen
    screen = on_terminal("cr-scan | cr-export -o all.md")
    assert screen.count("Wrote") == 1 and "Wrote 12 sessions to all.md" in screen
    screen = on_terminal("cr-scan | cr-split")
    assert screen == "cr-split: nothing to split in 12 files; each holds one session\n"


@pytest.mark.parametrize("targets", [SESSION, "~/.claude/projects"])
def test_the_printed_undo_finds_the_backup_folder(path, targets):
    many(2, is_broken=True)
    before = path.read_bytes()
    screen = on_terminal(f"cr-fix --backup-dir kept {targets}")
    assert screen.count("cr-fix --undo") == 1 and path.read_bytes() != before
    on_terminal(screen[screen.index("cr-fix --undo") :].splitlines()[0], "y\n")
    assert path.read_bytes() == before


def test_what_only_a_backup_can_mend_is_not_sent_to_a_repair(path):
    assert "There is no backup" in on_terminal("cr-backup --missing")
    on_terminal("cr-fix --no-backup --latest; cr-backup")
    assert "No session that has a backup is gone" in on_terminal("cr-backup --missing")
    lines = path.read_bytes().splitlines(True)
    path.write_bytes(b"".join(lines[:4] + lines[6:]))
    screen = on_terminal("cr-check")
    assert "1 to restore from a backup" in screen and "cr-fix" not in screen
    screen = on_terminal(f"cr-fix {SESSION}")
    assert "It is still broken" in screen and "Resume it with" not in screen
    assert "Title " in on_terminal("cr-backup --missing")


def test_a_check_of_deleted_sessions_says_that_they_are(cr):
    report = f'{{"path": "/gone.jsonl", "session": "{SESSION}", "kind": "deleted"}}'
    result = cr("check", stdin=report)
    assert (result.status, result.out) == (0, "") and "the session was deleted" in result.err


def test_the_advice_for_several_named_sessions_repairs_those(path):
    other = put(path.read_bytes(), "copy.jsonl", "elsewhere")
    assert "the same command with | cr-fix" in on_terminal(f"cr-check {path} {other}")
    assert "2 sessions: 2 fixed" in on_terminal(f"cr-check {path} {other} | cr-fix")


def test_a_restored_copy_from_before_a_repair_says_so(cr, path):
    cr("fix", path)
    path.unlink()
    screen = on_terminal(f"cr-backup --restore {SESSION}")
    assert f"To repair it again:\n    cr-fix {SESSION}\n" in screen


def test_a_refused_repair_names_a_way_out(path):
    program = f"{sys.executable} {wrong_rules.__file__} removes_a_prompt {Talk(3).save()}"
    screen = on_terminal(program)
    assert "the repair would lose" in screen and "Nothing was written" in screen
    assert f"  cr-export -f handoff {SESSION}\n" in screen
