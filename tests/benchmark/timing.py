"""Wall time and peak memory of whole commands, in a scratch home with no network."""

import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache

# A small process starts each command: a child's peak memory counts that of its parent at the fork.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[1]], os.environ, file_actions=[
    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


@cache
def _without_network():
    unshare = shutil.which("unshare")
    prefix = [unshare, "-n" if os.geteuid() == 0 else "-rn"]
    works = unshare and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if works else []


@dataclass
class Job:
    command: str
    home: os.PathLike
    path: str
    before: str = ""  # run first, and not timed
    seconds: list = field(default_factory=list)
    megabytes: float = 0

    def run(self):
        subprocess.run(self.before, shell=True, check=True, cwd=self.home)
        argv = [*_without_network(), sys.executable, "-IS", "-c", _STOPWATCH, self.command]
        env = {"HOME": str(self.home), "PATH": self.path, "LANG": "C.UTF-8"}
        done = subprocess.run(argv, cwd=self.home, env=env, capture_output=True, text=True)
        seconds, peak, status = done.stdout.split()
        if int(status) not in (0, 1) or "Traceback" in done.stderr:
            raise SystemExit(f"failed: {self.command}\n{done.stderr}")
        self.seconds.append(float(seconds))
        self.megabytes = max(self.megabytes, int(peak) / (1e6 if sys.platform == "darwin" else 1e3))

    @property
    def median(self):
        return statistics.median(self.seconds)


def in_turns(jobs, rounds):
    """After one round to warm the caches, so that a change in load hits all alike."""
    for job in jobs:
        job.run()
        job.seconds.clear()
    for _ in range(rounds):
        for job in jobs:
            job.run()


def ratio(slow, fast):
    """The median of the paired ratios, and their quartiles."""
    pairs = [one / other for one, other in zip(slow.seconds, fast.seconds, strict=True)]
    low, median, high = statistics.quantiles(pairs, n=4, method="inclusive")
    return median, f"{median:5.2f}x ({low:.2f}-{high:.2f})"
