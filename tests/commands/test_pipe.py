"""The contract that all six commands share."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from talk import OTHER, SESSION, Talk, put

COMMANDS = ["check", "fix", "split", "export", "backup"]
needs_ripgrep = pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")


def many(count):
    data = Talk(40).dump()
    return [put(data, f"{number:08}{SESSION[8:]}.jsonl") for number in range(count)]


def test_every_kind_of_target_names_the_same_session_once(cr, home):
    path = Talk(1).save()
    (home / "link.jsonl").symlink_to(path)
    lines = [
        str(path), str(path.parent), SESSION, SESSION[:4], "link.jsonl", json.dumps(str(path)),
        json.dumps({"path": str(path)}, indent=2),
        json.dumps({"transcript_path": str(path), "hook_event_name": "SessionEnd"}),
        json.dumps({"type": "match", "data": {"path": {"text": str(path)}}}),
    ]  # fmt: skip
    for line in lines:
        assert cr("check", stdin=line).report["path"] == str(path)
    assert cr("check", stdin="\r\n\n".join(lines)).report["session"] == SESSION


def test_fields_pass_through_unless_the_file_was_changed(cr):
    talk = Talk(2)
    path = talk.save()
    line = json.dumps({"path": str(path), "ticket": 7})
    assert cr("fix", stdin=line).report["ticket"] == 7
    talk.records[6]["parentUuid"] = None
    talk.save()
    assert "ticket" not in cr("fix", stdin=line).report


@pytest.mark.parametrize("name", COMMANDS)
def test_bad_targets_get_one_message_each_and_do_not_stop_the_rest(cr, home, name):
    good = Talk(1).save()
    put(Talk(1).dump(), f"{SESSION[:8]}{OTHER[8:]}.jsonl")
    files = {"empty": b"", "binary": bytes(range(256)) * 9, "foreign": b'{"type":"log","n":1}\n'}
    files["history"] = b'{"display":"hi","sessionId":"1","timestamp":1}\n'
    bad = [put(data, f"{label}.jsonl", "odd") for label, data in files.items()]
    os.mkfifo(home / "fifo.jsonl")
    options = ["--output", "out/"] if name in ("split", "export") else []
    result = cr(name, *options, "missing.jsonl", "ffff", SESSION[:4], "fifo.jsonl", *bad, good)
    assert result.status == 2
    assert ["error" in report for report in result.reports] == [True] * 8 + [False]
    causes = [
        "no such file",
        "no session",
        "2 sessions",
        "regular",
        "empty",
        *["not a transcript"] * 3,
    ]
    assert all(cause in line for cause, line in zip(causes, result.err.splitlines(), strict=True))
    assert [path.read_bytes() for path in bad] == list(files.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_piped_transcript_needs_a_dash(cr, name):
    result = cr(name, stdin=Talk(1).dump())
    assert (result.status, result.out) == (2, "")
    assert "give -" in result.err


def test_empty_input(cr):
    for name in ("fix", "split", "export"):
        result = cr(name)
        assert (result.status, result.out, result.err) == (0, "", "")
    assert (cr("check").status, cr("check").err) == (0, "cr-check: no sessions to check\n")
    assert cr("backup").status == 2


@pytest.mark.parametrize(
    "line", ["check --nope", "check --jobs 0", "scan --since soon", "export -f pdf", "fix --fit 3",
             "backup --list --restore", "fix - other", "scan --client vim"]
)  # fmt: skip
def test_bad_usage(cr, line):
    result = cr(*line.split())
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("name", [b"two words", b"new\nline", b"-dash", b"bad\xff", b"\x1b[2J"])
def test_odd_names_pass_through_every_pipe(cr, home, name):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = None
    path = put(talk.dump(), os.fsdecode(name) + ".jsonl", os.fsdecode(name))
    jq = "jq -c . |" if shutil.which("jq") else ""
    assert cr("check", "-0", stdin=os.fsencode(path)).status == 1
    assert cr("check", "--", path.relative_to(home)).status == 1
    assert cr.sh(f"cr-scan . | cr-check --broken | {jq} cr-fix | cr-backup --restore").status == 0
    assert path.read_bytes() == talk.dump()
    assert cr.sh("cr-scan . | cr-split -o parts | cr-fix | cr-export -o out/").status == 0
    assert "\x1b" not in cr("check", "--quiet", path).out


@needs_ripgrep
def test_ripgrep_finds_subagents_and_archives_and_fix_leaves_them(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = None
    archive = put(talk.dump(), f"{SESSION}.jsonl.superseded-1")
    for record in talk.records:
        record["isSidechain"] = True
    subagent = put(talk.dump(), "agent-1.jsonl")
    before = archive.read_bytes(), subagent.read_bytes()
    for search in ("rg --json", "rg -l"):
        result = cr.sh(f"{search} --sort path MARK .claude | cr-fix")
        assert [(r["action"], r["status"]) for r in result.reports] == [
            ("refused", "broken"),
            ("unchanged", "ok"),
        ]
    assert (archive.read_bytes(), subagent.read_bytes()) == before


def test_quiet_prints_paths_and_codes_only(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = None
    path = talk.save()
    Talk(1, session=OTHER).save()
    assert cr.sh("cr-scan | cr-check --quiet").out == f"{path}: null-parent\n"
    assert cr.sh("cr-scan | cr-check --broken").status == 0


def test_the_pool_keeps_the_order(cr):
    paths = many(200)[::-1]
    pooled = cr("check", "--jobs", "3", *paths)
    assert [report["path"] for report in pooled.reports] == [str(path) for path in paths]
    assert pooled.err == ""
    assert pooled.out == cr("check", "--jobs", "1", *paths).out


def test_the_first_report_comes_before_the_input_ends():
    with subprocess.Popen(["cr-check"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(f"{Talk(1).save()}\n".encode())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["status"] == "ok"


def test_a_closed_pipe_ends_the_work_quietly(cr):
    many(300)
    for line in ("cr-scan", "cr-scan | cr-check", "cr-scan | cr-export -q"):
        result = cr.sh(f"{line} | head -1")
        assert (result.status, result.err, len(result.out.splitlines())) == (0, "", 1)


def test_ctrl_c_leaves_no_worker():
    argv = ["cr-check", "--jobs", "2", *many(400)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def heed():  # a shell's background jobs inherit an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(argv, **pipes, start_new_session=True, preexec_fn=heed) as process:
        for _ in range(5):
            process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)
    time.sleep(0.05)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_an_id_is_resolved_without_opening_other_sessions(cr):
    Talk(1).save()
    Talk(1, session=OTHER).save()
    assert [path for path in cr.opened("check", SESSION[:8]) if OTHER in path] == []


@pytest.mark.parametrize(
    "evil",
    ["../../escape", "$(touch pwned); `touch pwned`", "/tmp'; touch pwned; '", "\x1b]0;x\x07"],
)
def test_ids_and_folders_from_a_transcript_stay_text(cr, home, evil):
    project = home / evil.replace("/", "_")
    project.mkdir()
    talk = Talk(session=evil)
    talk.cwd = str(project)
    talk.turn()
    parts = cr("split", "--output", "deep/er", "-", stdin=talk.dump()).reports
    assert [os.path.dirname(part["path"]) for part in parts] == [str(home / "deep/er")]
    output = cr("export", "--output", "deep/er/", "-", stdin=talk.dump()).report["output"]
    assert os.path.dirname(output) == str(home / "deep/er")
    assert parts[0]["resume"].isprintable()
    pasted = cr.sh(f'claude() {{ echo "$@"; }}; {parts[0]["resume"]}')
    assert pasted.out == f"--resume {parts[0]['path']}\n"
    assert not list(home.parent.rglob("pwned"))
