"""Every test runs in a scratch home, through the installed commands."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Anything that could lead a command to the real sessions or backups of whoever runs the tests.
LEADS_OUT = (
    "CLAUDE", "OPENCLAW", "CLAWDBOT", "CODEX", "XDG_", "PI_", "CR_BACKUP", "RIPGREP", "NO_COLOR",
)  # fmt: skip
SCRIPTS = Path(sys.executable).parent
os.environ.setdefault("JUDGE_CLIENTS", str(Path.home() / ".cache" / "transcript-judge"))
REAL_HOME = os.environ.setdefault("CR_TEST_REAL_HOME", str(Path.home()))

settings.register_profile(
    "cr",
    max_examples=int(os.environ.get("CR_TEST_CASES", 150)),
    derandomize="CR_TEST_CASES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("cr")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "home"
    home.mkdir()
    for name in [name for name in os.environ if name.startswith(LEADS_OUT)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOCALAPPDATA", str(home / ".local/share"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("PATH", f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(home)
    assert Path.home() == home
    return home


# Besides those marked `posix`: they need FIFOs, signals, links, modes, or names that Windows bars.
NOT_ON_WINDOWS = (
    "test_bad_targets_get_one_message_each", "test_ctrl_c_leaves_no_worker",
    "test_every_kind_of_target_names", "test_ids_and_folders_from_a_transcript_stay_text[\\x1b",
    "test_odd_names_pass_through_every_pipe[new", "test_odd_names_pass_through_every_pipe[bad",
    "test_odd_names_pass_through_every_pipe[\\x1b", "test_fields_order_and_filters",
    "test_one_file_for_each_session_and_one",
    "test_text_has_what_was_said_and_counts_the_rest",
)  # fmt: skip


def pytest_runtest_setup(item):
    is_posix = item.get_closest_marker("posix") or item.name.startswith(NOT_ON_WINDOWS)
    if is_posix and sys.platform == "win32":
        pytest.skip("needs POSIX")


class Result:
    def __init__(self, done):
        self.status, self.bytes = done.returncode, done.stdout
        self.out = done.stdout.decode(errors="replace").replace(os.linesep, "\n")
        self.err = done.stderr.decode(errors="replace").replace(os.linesep, "\n")
        assert "Traceback" not in self.err and "internal error" not in self.err, self.err

    @property
    def reports(self):
        return [json.loads(line) for line in self.bytes.splitlines()]

    @property
    def report(self):
        (report,) = self.reports
        return report

    @property
    def faults(self):
        return {p["code"] for p in self.report["problems"] if p["effect"] != "note"}

    @property
    def notes(self):
        return {p["code"]: p["detail"] for p in self.report["problems"] if p["effect"] == "note"}

    @property
    def commands(self):
        return {p["code"]: p["command"] for p in self.report["problems"] if "command" in p}


class Commands:
    def __call__(self, name, *arguments, stdin=b""):
        return self.run([SCRIPTS / f"cr-{name}", *arguments], stdin)

    def sh(self, line, stdin=b""):
        if sys.platform != "win32":
            return self.run(["bash", "-o", "pipefail", "-c", line], stdin)
        commands = (part.strip() for part in line.split("|"))
        if re.search(r"[;$'*(]", line) or not all(part.startswith("cr-") for part in commands):
            pytest.skip("needs a POSIX shell")
        return self.run("cmd /c " + line.replace("/dev/null", "NUL"), stdin)

    def run(self, argv, stdin=b""):
        assert os.environ["HOME"] != REAL_HOME
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        return Result(subprocess.run(argv, input=stdin, capture_output=True, timeout=120))

    def after(self, setup, name, *arguments, stdin=b""):
        """A command that starts with these lines of Python."""
        program = f"import os, sys, cr.cli.launch\n{setup}\ncr.cli.launch.launch({name!r})"
        return self.run([sys.executable, "-c", program, *arguments], stdin)

    def opened(self, name, *arguments, stdin=b""):
        """The paths that a command opens."""
        hook = 'lambda event, args: event == "open" and print("open", args[0], file=sys.stderr)'
        result = self.after(f"sys.addaudithook({hook})", name, *arguments, stdin=stdin)
        lines = result.err.splitlines()
        assert lines
        return [line.removeprefix("open ") for line in lines]

    def sent(self, path):
        """The text that a resume sends."""
        return self("export", "--replay", "--tools", "--thinking", path).out

    def mends(self, path, code, *options):
        """Check finds `code`, the repair clears it, and a second repair changes nothing."""
        found = self("check", path)
        assert (found.status, code in found.faults) == (1, True), found.report
        fixed = self("fix", *options, path)
        report = fixed.reports[0]
        assert (fixed.status, report["action"], report["status"]) == (0, "fixed", "ok"), fixed.err
        self.leaves(path, *options)
        return report

    def leaves(self, path, *options):
        before = path.read_bytes(), path.stat().st_mtime_ns
        result = self("fix", *options, path)
        assert (result.status, result.report["action"]) == (0, "unchanged"), result.report
        assert (path.read_bytes(), path.stat().st_mtime_ns) == before
        return result


@pytest.fixture
def in_process(home):
    """Like `cr`, for tests that run hundreds of commands: each is a fork of a warm process."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("support") / "saboteur.py", "serve"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:

        def run(name, *arguments, fault=("none", 0, "")):
            assert os.environ["HOME"] != REAL_HOME
            server.stdin.write(json.dumps([*map(str, (*fault, name, *arguments))]).encode() + b"\n")
            server.stdin.flush()
            status, *texts = json.loads(server.stdout.readline())
            streams = (text.encode("latin-1") for text in texts)
            return Result(subprocess.CompletedProcess([], status, *streams))

        yield run


@pytest.fixture
def cr():
    return Commands()


@pytest.fixture
def real(tmp_path_factory):
    """Masked public transcripts, which are not part of this project."""

    folder = Path(os.environ.get("CR_TEST_REAL", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("set CR_TEST_REAL to a folder with transcripts.tar.xz and labels.jsonl")
    unpacked = tmp_path_factory.getbasetemp() / "real"
    if not unpacked.exists():
        shutil.unpack_archive(folder / "transcripts.tar.xz", unpacked)
        (unpacked / "labels.jsonl").write_bytes((folder / "labels.jsonl").read_bytes())
    return unpacked
