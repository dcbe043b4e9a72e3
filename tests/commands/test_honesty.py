"""Reports and messages tell the truth, and one bad target never stops the others."""

import base64
import os

import pytest
from talk import OTHER, SAMPLES, SESSION, Talk, put
from terminal import on_terminal


def broken(session=SESSION):
    talk = Talk(2, session=session)
    talk.records[6]["parentUuid"] = "gone"
    return talk


@pytest.mark.parametrize(
    "line",
    ["mkdir none; cr-fix --latest none", "cr-scan --project /nowhere | cr-fix --latest"],
)
def test_latest_among_no_sessions_is_none(cr, line):
    path = broken().save()
    assert (cr.sh(line).out, path.read_bytes()) == ("", broken().dump())


def test_the_start_of_an_option_is_not_the_option(cr):
    path = broken().save()
    assert (cr("fix", "--no", path).status, path.read_bytes()) == (2, broken().dump())


def test_a_dry_run_foresees_a_refusal(cr, home):
    os.link(path := broken().save(), home / "second name")
    assert cr("fix", "-n", path).report["action"] == "refused"


def test_a_leaf_that_one_target_lacks_stops_no_other(cr):
    talk = Talk(2, session=OTHER)
    result = cr("fix", "-n", "--leaf", talk.records[5]["uuid"], Talk(1).save(), talk.save())
    assert [report["action"] for report in result.reports] == ["failed", "would-fix"]


def test_no_report_is_written_into_an_export_or_a_filtered_transcript(cr):
    path = broken().save()
    assert cr("export", "-q", "-f", "html", "missing.jsonl", path).out.startswith("<!doctype")
    assert len(cr.sh(f"cr-fix - < {path} 2>&-").reports) == 12


def test_a_closed_output_is_no_trouble(cr):
    Talk(1).save()
    assert cr.sh("cr-scan >&-").status == 0


def test_a_process_substitution_is_a_transcript(cr):
    assert cr.sh(f"cr-check <(cat {broken().save()})").faults == {"dangling-parent"}


def test_the_command_to_paste_repairs_that_very_file(cr, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    path = put(broken().dump(), folder=".claude-work/projects/-home-dev-app")
    Talk(1).save()
    cr.sh(on_terminal(f"cr-check {path}").splitlines()[-1])
    assert cr("check", path).status == 0


def test_transcript_text_is_never_shown_as_a_command(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    talk = Talk(1)
    talk.error("API Error: 529 The way out: echo planted #")
    lines = on_terminal(f"cr-check {talk.save()}").splitlines()
    assert "planted" in "".join(lines)
    assert not [line for line in lines if line.strip().startswith("echo")]


def test_the_empty_files_that_some_clients_leave_are_no_trouble(cr):
    put(b"")
    for command in ("check", "fix", "export", "backup"):
        assert cr.sh(f"cr-scan | cr-{command}").status == 0


def test_odd_files_of_the_clients_stop_no_scan(cr, home):
    path = Talk(1).save()
    put(b'{"session":{"store":"x"},"agents":{"list":3}}', "openclaw.json", ".openclaw")
    (path.parent / "loop.jsonl").symlink_to("loop.jsonl")
    (home / ".claude/sessions").mkdir()
    os.mkfifo(home / ".claude/sessions/1.json")
    assert cr("scan").report["path"] == str(path)


def test_pi_sessions_are_found_where_pi_is_told_to_keep_them(cr, home):
    put((SAMPLES / "openclaw/pi-1.12.0/named.jsonl").read_bytes(), folder="kept")
    report = cr.sh("PI_CODING_AGENT_SESSION_DIR=$HOME/kept cr-scan").report
    assert (report["client"], report["title"]) == ("pi", "My given name")
    put(b'{"sessionDir": "~/kept"}', "settings.json", ".pi/agent")
    assert cr("scan").report == report


def test_half_an_image_header_is_a_bad_image(cr):
    data = base64.b64encode(b"RIFF\x08\0\0\0WEBPVP8 ").decode()
    talk = Talk(1)
    source = {"type": "base64", "media_type": "image/webp", "data": data}
    talk.user([{"type": "image", "source": source}])
    cr.mends(talk.save(), "bad-image")


def test_a_notice_from_the_client_is_not_the_user(cr):
    talk = Talk()
    talk.turn(0)
    talk.user("<task-notification>\n<status>completed</status>\n</task-notification>")
    rows = cr("export", "-f", "jsonl", talk.save()).reports
    assert [row["role"] for row in rows] == ["user", "assistant", "notice"]


def test_a_tail_of_zeros_is_refused_at_the_limit_of_a_line(cr):
    os.truncate(path := Talk(1).save(), 20 << 30)
    assert "line 7: longer than the limit" in cr("check", path).err
    path.unlink()
