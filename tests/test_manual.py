"""The README, the man pages and --help agree with the commands and with each other."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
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


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_example_runs(cr, sessions, page):
    examples = re.findall(r"^\$ (.*)", page.read_text().rpartition("## Use")[2], re.MULTILINE)
    assert examples or not page.name.endswith((".1", "cr.7", ".md"))
    needs(*(tool for tool in ("jq", "rg", "parallel") if f"{tool} " in "\n".join(examples)))
    for example in examples:
        result = cr.sh(example)
        # Only a check of the damaged sample may find it broken.
        is_check = example.startswith("cr-check --full") or "--diff" in example
        assert result.status in (0, is_check), (example, result.err)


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
