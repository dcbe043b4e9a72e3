"""The marks that a failed, aborted or interrupted turn leaves. They are hints, not a verdict."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cr.clients.session import Session
from cr.errors import FAILURES
from cr.lines import File, chunks

# Each pattern starts with text that is quick to search for. ripgrep is given the same ones.
PATTERNS = {
    "api-error": (rb'"isApiErrorMessage" ?: ?true', rb'"stopReason" ?: ?"error"'),
    "aborted": (rb"Request was aborted", rb'"stopReason" ?: ?"aborted"'),
    "interrupted": (rb"\[Request interrupted",),
}
_OVERLAP = 64
_ARGUMENT_BYTES = 30_000  # Windows allows little more on a command line


def _labels(text: bytes) -> Iterator[str]:
    return (label for label, forms in PATTERNS.items() if any(re.search(f, text) for f in forms))


def find_markers(sessions: list[Session], use_ripgrep: bool) -> dict[Session, list[str]]:
    plain = [s for s in sessions if not (s.error or s.in_database or s.path.endswith(".zst"))]
    by_path = _with_ripgrep([session.path for session in plain]) if use_ripgrep else {}
    found = {}
    for session in sessions:
        labels = by_path.get(session.path)
        if labels is None:
            with suppress(*FAILURES):
                labels = _with_python(session)
        found[session] = [label for label in PATTERNS if label in (labels or ())]
    return found


def _with_python(session: Session) -> set[str]:
    from cr.clients.source import Source

    with Source(session) as source:
        return _search(source.file)


def _search(file: File) -> set[str]:
    found: set[str] = set()
    tail = b""
    for chunk in chunks(file):
        found.update(_labels(tail + chunk[:_OVERLAP]), _labels(chunk))
        tail = chunk[-_OVERLAP:]
    return found


def _with_ripgrep(paths: list[str]) -> dict[str, set[str]]:
    """The labels of the files that it managed to search."""
    import subprocess

    command = ["rg", "--no-config", "--text", "--only-matching", "--null", "--with-filename"]
    command += [f"--regexp={form.decode()}" for forms in PATTERNS.values() for form in forms]
    found: dict[str, set[str]] = {}
    for batch in _batches(paths):
        try:
            done = subprocess.run([*command, "--", *batch], capture_output=True, check=False)
        except OSError:
            break
        if done.returncode in (0, 1):
            found |= {path: set() for path in batch}
            for path, match in set(re.findall(rb"([^\0]*)\0([^\n]*)\n", done.stdout)):
                found.get(os.fsdecode(path), set()).update(_labels(match))
    return found


def _batches(paths: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    room = limit = _ARGUMENT_BYTES if os.name == "nt" else _ARGUMENT_BYTES * 4
    for path in paths:
        if room < len(path):
            yield batch
            batch, room = [], limit
        batch.append(path)
        room -= len(path) + 9
    if batch:
        yield batch
