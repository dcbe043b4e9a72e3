"""The command tests again, with a Windows Python under wine.

Set CR_TEST_WINDOWS to a folder made as below. All else happens in a scratch wine prefix.

    micromamba create -y -p DIR --platform win-64 -c conda-forge python=3.14 pip
    pip install --target DIR/Lib/site-packages --platform win_amd64 --python-version 3.14 \\
        --only-binary :all: '.[test]' colorama pip
"""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON = os.environ.get("CR_TEST_WINDOWS")
NAMES = (
    "scan",
    "check",
    "fix",
    "split",
    "export",
    "backup",
    "history",
    "move",
    "pipe",
    "on_windows",
)
TESTS = os.environ.get("CR_TEST_WINDOWS_ARGS", "").split() or [
    f"tests/commands/test_{name}.py" for name in NAMES
]
# The launchers that pip would have made, had it run on Windows.
LAUNCHERS = """
import sys, os
from pip._vendor.distlib.scripts import ScriptMaker
maker = ScriptMaker(None, os.path.dirname(sys.executable))
maker.variants, maker.clobber = {""}, True
for name in "scan check fix split export backup".split():
    maker.make(f"cr-{name} = cr.cli.launch:{name}_main")
"""


@pytest.mark.skipif(not PYTHON, reason="set CR_TEST_WINDOWS to a folder with a Windows Python")
def test_the_commands_under_wine(home):
    env = os.environ | {"WINEPREFIX": str(home / "wine"), "WINEDEBUG": "-all"}
    env |= {"PYTHONPATH": f"Z:{ROOT}"}

    def python(*arguments):
        # Wine cannot hand a Python a file as its standard streams, but it can pipes.
        argv = ["wine", f"{PYTHON}/python.exe", *arguments]
        return subprocess.run(argv, env=env, cwd=ROOT, input=b"", capture_output=True)

    assert python("-c", LAUNCHERS).returncode == 0
    done = python("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *TESTS)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
