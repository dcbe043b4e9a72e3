"""The README, the man pages and --help agree with the commands and with each other."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from rollouts import Rollout
from talk import SAMPLES, ClawTalk, Talk, put

from cr.repair.problems import PROBLEMS

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "man").glob("*.[157]"))
README = (ROOT / "README.md").read_text()
COMMANDS = ["scan", "check", "fix", "split", "export", "backup"]
SAMPLE = "5e551011-0000-4000-8000-00000000c0de"


def needs(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture
def sessions():
    data = (SAMPLES / "damaged.jsonl").read_bytes()
    put(Talk(1).dump(), f"{SAMPLE}.jsonl.superseded-1")
    claw = ClawTalk(2)
    index = {"agent:main:main": {"sessionId": claw.session}}
    put(json.dumps(index).encode(), "sessions.json", claw.save().parent)
    return put(data, f"{SAMPLE}.jsonl")


# By a part of an example, what it must print. The first row that fits counts.
OUTPUTS = {
    "> hosts": "",
    "> repairs.jsonl": "",
    "--client codex": '"client":"codex"',
    "--agent main": '"client":"openclaw"',
    "--client openclaw": '"client":"openclaw"',
    "--restore": '"action":"restored"',
    "--undo": '"action":"undone"',
    "--diff": '"diff":',
    "cr-split | cr-fix": '"status":"ok"',
    "cr-split --output": '"status":"broken"',
    "--branches": '"source":',
    "cr-fix": '"action":"fixed"',
    "jq .stats": '"damaged_lines": 2',
    ".messages.lost": f'["{SAMPLE}",10]',
    "cr-check": '"status":"broken"',
    "--list": '"action":"listed"',
    "cr-backup": '"action":"saved"',
    '"deleted"': "A prompt that outlived its session",
    "files": '"state":"exact"',
    "--output": '"output":',
    " -o ": '"output":',
    ".input.command": "make test",
    "src/db.py": "connection pool",
    "cr-export": "empty email",
    "--errors": '"markers":["interrupted"]',
    "--said": '"matches":',
    "cr-scan": ".jsonl",
}


def blocks_of_examples():
    for page in [ROOT / "README.md", *PAGES]:
        text = page.read_text().rpartition("## Use")[2]
        for number, block in enumerate(re.findall(r"(?m)(?:^\$ .*\n)+", text)):
            lines = [line[2:].partition("  #")[0] for line in block.splitlines()]
            yield pytest.param(lines, id=f"{page.name}-{number}")


def add_one_of_every_kind(cr):
    """So that no example passes for lack of something to find."""
    gone = Talk(1, session="dddddddd-0000-4000-8000-000000000001").save()
    cr("backup", gone)
    gone.unlink()
    prompt = {"display": "A prompt that outlived its session", "timestamp": 1, "project": "/app"}
    prompt["sessionId"] = "eeeeeeee-0000-4000-8000-000000000001"
    put(json.dumps(prompt).encode() + b"\n", "history.jsonl", ".claude")
    talk = Talk(2, session="ffffffff-0000-4000-8000-000000000001")
    talk.records[6]["parentUuid"] = "gone"
    talk.user("The connection pool has a timeout")
    talk.use(talk.call("Write", file_path="/home/dev/app/src/db.py", content="pool = 5\n"))
    talk.use(talk.call("Bash", command="make test"))
    talk.user("[Request interrupted by user]")
    talk.save()
    Rollout().save()


@pytest.mark.parametrize("examples", list(blocks_of_examples()))
def test_every_example_does_what_it_is_there_for(cr, sessions, examples):
    needs(*(tool for tool in ("jq", "rg", "parallel") if f"{tool} " in "\n".join(examples)))
    add_one_of_every_kind(cr)
    for example in examples:
        result = cr.sh(f"exec </dev/null; {example}")
        finds_damage = example.startswith("cr-check --full") or "--diff" in example
        assert result.status in (0, finds_damage), (example, result.err)
        assert next(OUTPUTS[part] for part in OUTPUTS if part in example) in result.out, example


@pytest.mark.posix
def test_the_readmes_transcript_is_what_a_terminal_shows():
    from terminal import on_terminal

    put((SAMPLES / "damaged.jsonl").read_bytes(), f"{SAMPLE}.jsonl")
    steps = README.split("```")[1].split("\n$ ")[1:]
    assert len(steps) == 2
    for step in steps:
        command, *lines = step.splitlines()
        shown = "".join("(.*\n)+" if x == "  ..." else re.escape(x) + "\n" for x in lines)
        screen = on_terminal(f"NO_COLOR=1 {command}")
        assert re.fullmatch(shown, screen), screen


def test_the_readmes_first_command_finds_the_damage(cr):
    command = re.search(r"pip install -q \. && \.venv/bin/(.*)", README)[1]
    result = cr.sh(command.replace("tests/samples", str(SAMPLES)))
    assert (result.status, result.report["messages"]["lost"]) == (0, 10)


def test_ci_ends_in_the_readmes_test_command():
    last = (ROOT / ".ci/run").read_text().splitlines()[-1]
    assert f"\n{last}\n" in README


def block(title):
    section = (ROOT / "man/cr.7").read_text().partition(f".Ss {title}\n")[2]
    return section.partition("-offset 2n\n")[2].partition("\n.Ed")[0]


def test_the_crontab_line_the_hook_and_the_makefile(cr, home, sessions):
    assert cr.sh(block("Nightly, from cron").removeprefix("@daily ")).status == 0
    assert len(cr("backup", "--list").reports) == 2
    for hooks in json.loads(block("From a hook"))["hooks"].values():
        shutil.rmtree(home / ".local")
        event = json.dumps({"transcript_path": str(sessions)})
        assert cr.sh(hooks[0]["hooks"][0]["command"], event).status == 0
        assert cr("backup", "--list").report["session"] == SAMPLE
    needs("make")
    (home / "Makefile").write_text(block("From a Makefile") + "\n")
    assert cr.sh("make && make").status == 0
    assert "empty email" in (home / "sessions.html").read_text()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_page_list_the_same_options(script_runner, name):
    usage = script_runner.run([f"cr-{name}", "--help"]).stdout
    helped = re.findall(r"^  (?:-(\w), )?--([a-z-]+)", usage, re.MULTILINE)
    page = (ROOT / f"man/cr-{name}.1").read_text()
    assert helped == re.findall(r"^\.It (?:Fl (\w) , )?Fl -([a-z-]+)", page, re.MULTILINE)
    assert max(map(len, usage.splitlines())) <= 80
    assert script_runner.run([f"cr-{name}", "--version"]).stdout.startswith(f"cr-{name} 2.")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_launchers_work_from_a_checkout(cr, name):
    assert cr.run([ROOT / f"bin/cr-{name}", "--help"]).out == cr(name, "--help").out != ""


def test_the_page_of_problems_follows_the_table():
    page = (ROOT / "man/cr-problems.7").read_text()
    listed = re.findall(r"^\.It Sy (\S+) Pq (\w+)\n(.*)", page, re.MULTILINE)
    assert listed == [(c, p.effect, f"{p.meaning}: {p.remedy}.") for c, p in PROBLEMS.items()]


def test_every_reported_field_is_documented(cr, sessions):
    documented = set(re.findall(r"\w+", (ROOT / "man/cr-report.5").read_text()))
    lines = [
        "cr-scan --errors; cr-scan | cr-check --full", "cr-scan | cr-split -o out",
        "cr-scan | cr-export -o out/", "cr-scan | cr-export -f files -o files",
        "cr-scan --said email", "cr-scan | cr-fix --diff --keep-turns 1",
        "cr-scan | cr-fix | tee log", "cr-backup --list",
        "cr-backup --restore < log",
    ]  # fmt: skip
    fields = {field for line in lines for field in re.findall(r'"(\w+)":', cr.sh(line).out)}
    assert len(fields) > 50
    assert fields - documented == set()


def test_mandoc_finds_nothing():
    needs("mandoc")
    lint = subprocess.run(["mandoc", "-Tlint", *PAGES], capture_output=True, text=True).stdout
    # Whether a page that we refer to is installed depends on the machine.
    assert [
        line
        for line in lint.splitlines()
        if "referenced manual" not in line and "mandoc.db" not in line
    ] == []
