#!/usr/bin/env python3
"""Time the installed cr commands beside their rivals, and on extreme inputs.

Each rival is installed from PyPI into an environment of its own under the work folder.
"""

import argparse
import os
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import inputs
import stores
from timing import Job, in_turns, ratio

RIVALS = {
    "claude-rescue": "claude-rescue==0.2.1",
    "claude-repair": "claude-repair==0.1.0",
    "claude-extract": "claude-conversation-extractor==1.1.2",
    "claude-code-log": "claude-code-log==1.7.0",
    "fr": "fast-resume==2.14.0",
    "claude-file-recovery": "claude-file-recovery==0.2.0",
    "csb": "claude-session-backup==0.9.16",
}
OURS = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
PROJECT = ".claude/projects/-home-dev-app"
FILE = f"{PROJECT}/{inputs.SESSION}.jsonl"
FLOOR = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("floor.py"))])
DIAGNOSE = "claude-rescue diagnose .claude/projects"
FRESH = "rm -rf out .local .cache .claude/.git .claude/*.db*; git init -q .claude"
RECOVER = "claude-file-recovery extract-files --claude-dir .claude --output out"

# The job, its input, the rival's command, ours, and the goal for the ratio.
RACES = [
    ("check a tree", "tree", DIAGNOSE, "cr-scan --all | cr-check", 3),
    ("find markers", "tree", "claude-repair find-broken", "cr-scan --all --errors", 6),
    ("search", "tree", "fr --json --all timeout", "cr-scan --all --said timeout", 2),
    ("get files back", "tree", RECOVER, "cr-scan --all | cr-export -f files -o out", 3),
    ("first backup", "tree", "csb backup", "cr-scan --all | cr-backup", 4),
    ("check 26 MB", "big", DIAGNOSE, f"cr-check {FILE}", 3),
    ("check all of it", "big", f"claude-repair validate -f {FILE}", f"cr-check --full {FILE}", 4),
    ("repair it", "orphan", f"echo c | claude-repair repair --yes -f {FILE}", f"cr-fix {FILE}", 3),
    ("split it", "big", f"claude-repair split {FILE} --output out", f"cr-split -o out {FILE}", 3),
    ("export text", "big", "claude-extract --extract 1 --output out", f"cr-export {FILE}", 2),
    ("export with tools", "big", f"claude-code-log {FILE} -f md --no-cache -o -",
     f"cr-export --tools --format markdown {FILE}", 12),
    ("check 50 KB", "small", DIAGNOSE, f"cr-check {FILE}", 1),
]  # fmt: skip
COMMANDS = {
    "check": "cr-check {}",
    "full": "cr-check --full {}",
    "fix": "cr-fix {}",
    "split": "cr-split -o out {}",
    "text": "cr-export {}",
    "markdown": "cr-export --tools -f markdown {}",
    "jsonl": "cr-export -f jsonl {}",
    "html": "cr-export -f html {}",
    "handoff": "cr-export -f handoff {}",
    "files": "cr-export -f files -o out {}",
    "backup": "cr-backup {}",
}

WAYS = {
    "argument": "{} FILE",
    "pipe": "echo FILE | {}",
    "-": "{} - < FILE",
    "terminal": "script -qec '{} FILE' /dev/null",
}
STORES = {
    "OpenClaw": ".openclaw/agents/main/sessions/*.jsonl",
    "SQLite": ".openclaw/agents/main/agent/*.sqlite",
    "Codex": ".codex/sessions/*/*/*/*.jsonl",
}


def floor_of(job, home):
    if job == "check 26 MB":  # the client itself reads from the last compaction on
        data = (home / FILE).read_bytes()
        start = data.rfind(b"\n", 0, data.rfind(b"compact_boundary")) + 1
        return f"{FLOOR} links jiter {start}"
    if job in ("check a tree", "get files back"):  # the scan that feeds it needs a core too
        return f"cr-scan --all > /dev/null & {FLOOR} links msgspec; wait"
    if job in ("find markers", "search", "first backup"):
        return f"{FLOOR} marks"
    return f"{FLOOR} {'copy' if job in ('split it', 'repair it') else 'links'} jiter"


class Bench:
    def __init__(self, work, transcripts, rounds, way):
        self.work, self.transcripts, self.rounds, self.way = work, transcripts, rounds, way

    def home(self, name, fill):
        """A scratch home, made once. `pristine` has its first session as it was written."""
        home = self.work / "homes" / name
        if not home.exists():
            (home / PROJECT).mkdir(parents=True)
            fill(home)
            if (home / FILE).exists():
                os.link(home / FILE, home / "pristine")
        return home

    def standard(self, name):
        def tree(home):
            if not self.transcripts:
                return inputs.tree(home / PROJECT)
            return inputs.real_tree(home / ".claude/projects", self.transcripts)

        if name == "tree":
            return self.home(f"tree-{self.transcripts.name}" if self.transcripts else name, tree)
        size = 0.04 if name == "small" else 26
        return self.home(name, lambda h: inputs.session(h / FILE, size, orphan=name == "orphan"))

    def rival_path(self):
        """Nothing else is on it: claude-repair finds nothing when ripgrep is."""
        for name, package in RIVALS.items():
            folder = self.work / "rivals" / name
            if not (folder / "bin" / name).exists():
                subprocess.run([sys.executable, "-m", "venv", folder], check=True)
                subprocess.run([folder / "bin/pip", "install", "-q", package], check=True)
        git = self.work / "rivals/claude-code-log/bin/git"  # two of them need it
        if not git.exists():
            git.symlink_to(shutil.which("git"))
        return os.pathsep.join(str(self.work / "rivals" / name / "bin") for name in RIVALS)

    def ours(self, command, home, before=FRESH):
        if "fix" in command and (home / "pristine").exists():
            before += f"; rm {PROJECT}/*.jsonl; cp pristine {FILE}; sync"
        return Job(command, home, OURS, before)

    def rivals(self, only):
        path = self.rival_path()
        print(f"{'job':18} {'rival':>8} {'cr':>8} {'floor':>8}  {'ratio (quartiles)':19} goal  MB")
        for name, input_name, theirs, ours, goal in RACES:
            if only and not any(word in name for word in only):
                continue
            home = self.standard(input_name)
            cr = self.ours(ours, home)
            rival = Job(theirs, home, path, cr.before)
            floor = Job(floor_of(name, home), home, OURS, FRESH)
            in_turns([rival, cr, floor], self.rounds)
            median, spread = ratio(rival, cr)
            times = " ".join(f"{job.median * 1000:5.0f} ms" for job in (rival, cr, floor))
            verdict = "met" if median >= goal else "MISSED"
            print(f"{name:18} {times} {spread:19} {goal:4}x {cr.megabytes:3.0f}  {verdict}")

    def backup(self, _):
        home = self.standard("tree")
        copy = Job("cp -a .claude out", home, OURS, f"{FRESH}; sync")
        first = Job("cr-scan --all | cr-backup", home, OURS, f"{FRESH}; sync")
        again, scan = Job(first.command, home, OURS), Job("cr-scan --all", home, OURS)
        in_turns([copy, first, again, scan], self.rounds)
        for name, job, other in (("first backup", first, copy), ("unchanged", again, scan)):
            print(f"{name:18} {job.median * 1000:5.0f} ms {ratio(job, other)[1]} {other.command}")

    def clients(self, _):
        def fill(home):
            stores.openclaw(home / ".openclaw", 26)
            stores.codex(home / ".codex", 26)

        home = self.home("clients", fill)
        print("time against that for a Claude Code session of the same size, and peak memory")
        print(" " * 9 + "".join(f"{name:27}" for name in STORES))
        for name in ("full", "fix", "split", "text", "backup"):
            claude = self.ours(COMMANDS[name].format(FILE), self.standard("big"))
            jobs = [self.ours(COMMANDS[name].format(store), home) for store in STORES.values()]
            in_turns([claude, *jobs], self.rounds)
            cells = [f"{ratio(job, claude)[1]} {job.megabytes:3.0f} MB" for job in jobs]
            print(f"{name:8} {'  '.join(cells)}  against {claude.median * 1000:.0f} ms")
        unpack = [f"{FLOOR} rows {STORES['SQLite']}"] * self.rounds
        times = [float(subprocess.check_output(line, shell=True, cwd=home)) for line in unpack]
        print(f"fetching and unpacking the rows alone: {statistics.median(times) * 1000:.0f} ms")

    def ways(self, _):
        print(f"{'ms':16}" + "".join(f"{way:>10}" for way in WAYS))
        for size in ("small", "big"):
            for name, command in COMMANDS.items():
                lines = [way.format(command[:-3]).replace("FILE", FILE) for way in WAYS.values()]
                if name == "backup":  # it takes no transcript on standard input
                    del lines[2]
                jobs = [self.ours(line, self.standard(size)) for line in lines]
                in_turns(jobs, 3)
                cells = [f"{job.median * 1000:10.0f}" for job in jobs]
                if name == "backup":
                    cells.insert(2, f"{'n/a':>10}")
                print(f"{size:6}{name:10}{''.join(cells)}")

    def extremes(self, only):
        def shaped(shape):
            def fill(home, scale):
                with open(home / FILE, "wb") as file:
                    shape(inputs.Writer(file), scale)

            return fill

        def with_side_files(home, scale):
            inputs.session(home / FILE, 0.04)
            inputs.side_files(home / PROJECT / inputs.SESSION / "tool-results", int(5000 * scale))

        fills = {
            "tiny_sessions": lambda h, s: inputs.tiny_sessions(h / PROJECT, int(20_000 * s)),
            "database": lambda h, s: stores.database_sessions(h / ".openclaw", int(2000 * s)),
            "codex": lambda h, s: stores.codex(h / ".codex", 260 * s),
            "forks": lambda h, s: inputs.forked_sessions(h / FILE, int(2000 * s)),
            "side_files": with_side_files,
            "compacted": lambda h, s: inputs.session(h / FILE, 260 * s),
            "preserved": lambda h, s: inputs.session(h / FILE, 260 * s, preserved=True),
            "uncompacted": lambda h, s: inputs.session(h / FILE, 260 * s, every=0),
        } | {shape.__name__: shaped(shape) for shape in inputs.SHAPES}
        targets = {"tiny_sessions": PROJECT, "database": STORES["SQLite"], "codex": STORES["Codex"]}
        print("seconds at full size, growth from a tenth of it, and peak memory")
        for name, fill in fills.items():
            if only and name not in only:
                continue
            homes = [self.home(f"{name}-{s}", lambda h, s=s, f=fill: f(h, s)) for s in (0.1, 1)]
            for label, command in COMMANDS.items():
                line = WAYS[self.way].format(command[:-3]).replace("FILE", targets.get(name, FILE))
                tenth, whole = jobs = [self.ours(line, home) for home in homes]
                for job in jobs:
                    job.before += f"; cp -p pristine {FILE} 2>&- || true" * (label == "split")
                    job.run()
                figures = f"{whole.median:7.2f} s {whole.median / tenth.median:5.1f}x"
                print(f"{name:20} {label:9}{figures} {whole.megabytes:5.0f} MB", flush=True)
            for home in homes:
                shutil.rmtree(home)


def main():
    parts = ("rivals", "backup", "clients", "ways", "extremes")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--transcripts", type=Path, help="a folder of real Claude Code transcripts")
    parser.add_argument("--work", type=Path, help="a folder in which to keep rivals and inputs")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--only", action="append", help="only rows with this name")
    ways = ("argument", "pipe", "terminal")
    parser.add_argument("--way", choices=ways, default=ways[0], help="how extremes are called")
    args = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).resolve()
        bench = Bench(work, args.transcripts, args.rounds, args.way)
        for part in args.parts or parts:
            print(f"\n{part}")
            getattr(bench, part)(args.only)


if __name__ == "__main__":
    main()
