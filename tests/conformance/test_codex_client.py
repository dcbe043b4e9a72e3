"""Repairs, judged by the real Codex. Opt in by naming it: CR_TEST_CLIENTS="codex-0.177.4".

CR_TEST_CODEX=all runs every kind, on each seed in CR_TEST_SEEDS, instead of one of each family.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import codex_client
import pytest

HERE = Path(__file__).parent
NAMED = os.environ.get("CR_TEST_CLIENTS", "").split()
OF_BOTH = ["dotted-tool-name", "torn-message", "provider-gone", "healthy-compact"]
QUICK = {
    "0.177.4": [*OF_BOTH, "foreign-encrypted-compaction", "unindexed", "parent-of-a-fork"],
    "0.77.0": OF_BOTH,
}


@pytest.fixture(params=codex_client.CLIENTS)
def version(request, monkeypatch):
    if f"codex-{request.param}" not in NAMED:
        pytest.skip("not named in CR_TEST_CLIENTS")
    with monkeypatch.context() as patch:  # npm needs its settings
        patch.setenv("HOME", os.environ["CR_TEST_REAL_HOME"])
        codex_client.client_path(request.param)
    return request.param


def score(command, version, *arguments):
    argv = [sys.executable, HERE / "codex.py", "score", command, "--client", version, *arguments]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.stdout, done.stderr
    *lines, summary = done.stdout.splitlines()
    print(summary)
    return {case["kind"]: case["why"] for case in map(json.loads, lines)}


@pytest.mark.parametrize("seed", os.environ.get("CR_TEST_SEEDS", "0").split())
def test_score(version, seed):
    kinds = [] if os.environ.get("CR_TEST_CODEX") == "all" else QUICK[version]
    failures = score("cr-fix {}", version, "--seed", seed, *kinds)
    assert len(failures) >= (len(kinds) or 30)
    assert {kind: why for kind, why in failures.items() if why} == {}


def test_the_judge_fails_what_is_not_repaired(version):
    assert "rejected" in score("true", version, "dotted-tool-name")["dotted-tool-name"]
