"""Tab completion, in real shells."""

import re
import shutil
from pathlib import Path

import pytest
from terminal import on_terminal

from cr.actions.export import ENDINGS
from cr.clients.registry import CLIENT_NAMES

FOLDER = Path(__file__).parents[1] / "cr/completion"
SHELLS = {
    "bash": ("bash --norc -i", f". {FOLDER}/cr.bash"),
    "zsh": ("zsh -f -i", f"fpath+={FOLDER}; autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_an_option_and_a_value_are_completed(shell, monkeypatch):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    monkeypatch.setenv("TERM", "xterm")
    start, setup = SHELLS[shell]
    monkeypatch.delenv("EDITOR", raising=False)  # or zsh might take the keys of vi
    # Control-A goes to the start of the line, so that it is printed and not run.
    keys = f"{setup}\ncr-export --thi\t --format hand\t\x01echo typed \nexit\n"
    assert "typed cr-export --thinking --format handoff\n" in on_terminal(start, keys)


@pytest.mark.parametrize("name", ["cr.bash", "_cr"])
def test_the_values_are_those_that_the_commands_take(name):
    words = set(re.findall(r"\w+", (FOLDER / name).read_text()))
    assert {*CLIENT_NAMES, *ENDINGS} <= words
