"""Files that real clients have just written come back. Opt in as for test_clients.py."""

import subprocess
import sys
from pathlib import Path

import resume
from test_clients import HERE, clients, installed  # noqa: F401

EXACT = {"large.txt", "bare.txt", "refused.txt", "new.txt", "new-crlf.txt", "empty.txt"}
# These clients keep no copies, and their tools show neither CRLF nor a BOM.
HIDDEN = {"1.0.128", "openclaw-2026.9.6"}
OTHERS = ("pi-0.73.1", "pi-1.12.0", "openclaw-2026.2.1", "openclaw-2026.9.6")


@clients(*resume.CLIENTS, *OTHERS)
def test_byte_for_byte(cr, tmp_path, client):
    root = tmp_path / "client"
    argv = [sys.executable, HERE / "record_files.py", root, client, "--file-history"]
    subprocess.run(argv, check=True)
    found = [*root.rglob("*.jsonl"), *root.rglob("openclaw-agent.sqlite")]
    reports = cr("export", "--format", "files", "--output", "out", *found).reports
    exact = {Path(r["file"]).name: r for r in reports if r.get("state") == "exact"}
    assert set(exact) >= EXACT | {"crlf.txt", "bom.txt"}
    for name, report in exact.items():
        if client in HIDDEN and name in ("crlf.txt", "mixed.txt", "bom.txt"):
            assert report["line_ends"] == "assumed"
        else:
            assert Path(report["output"]).read_bytes() == Path(report["file"]).read_bytes(), name
    if client not in HIDDEN:
        start = cr("export", "--file", "crlf.txt", "--at", "start", *found)
        assert start.bytes == (root / "before/crlf.txt").read_bytes()
