"""The marks that a failed, aborted or interrupted turn leaves. They are hints, not a verdict."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cr.clients.session import Session
from cr.clients.source import Source
from cr.errors import FAILURES
from cr.lines import chunks

LABELS = ("api-error", "aborted", "interrupted")
# By a word that is quick to search for: the patterns that hold it, and what each is a sign of.
_CLAUDE = {b"isApiErrorMessage": {rb'"isApiErrorMessage" ?: ?true': "api-error"}}
_OPENCLAW = {
    b"stopReason": {
        rb'"stopReason" ?: ?"error"': "api-error",
        rb'"stopReason" ?: ?"aborted"': "aborted",
    }
}
_COMMON = {
    b"Request ": {rb"Request was aborted": "aborted", rb"\[Request interrupted": "interrupted"}
}
_OVERLAP = 64
_ARGUMENT_BYTES = 30_000  # Windows allows little more on a command line


def find_markers(sessions: list[Session], use_ripgrep: bool) -> dict[Session, list[str]]:
    plain = [s for s in sessions if not (s.error or s.in_database or s.path.endswith(".zst"))]
    matches = _with_ripgrep([session.path for session in plain]) if use_ripgrep else {}
    found: dict[Session, list[str]] = {session: [] for session in sessions}
    for session in sessions:
        with suppress(*FAILURES):
            found[session] = _labels(session, matches.get(session.path))
    return found


def _labels(session: Session, matches: set[bytes] | None) -> list[str]:
    """From what ripgrep matched or, failing that, from the whole text."""
    found = set()
    for text in _whole_text(session) if matches is None else matches:
        for word, patterns in (
            _COMMON | (_CLAUDE if session.client == "claude" else _OPENCLAW)
        ).items():
            if word in text:
                found |= {label for form, label in patterns.items() if re.search(form, text)}
    return [label for label in LABELS if label in found]


def _whole_text(session: Session) -> Iterator[bytes]:
    with Source(session) as source:
        tail = b""
        for chunk in chunks(source.file):
            yield tail + chunk[:_OVERLAP]
            yield chunk
            tail = chunk[-_OVERLAP:]


def _with_ripgrep(paths: list[str]) -> dict[str, set[bytes]]:
    """The matches in each file that it managed to search."""
    import subprocess

    command = ["rg", "--no-config", "--text", "--only-matching", "--null", "--with-filename"]
    for patterns in (_CLAUDE | _OPENCLAW | _COMMON).values():
        command += [f"--regexp={form.decode()}" for form in patterns]
    found: dict[str, set[bytes]] = {}
    for batch in _batches(paths):
        try:
            done = subprocess.run([*command, "--", *batch], capture_output=True, check=False)
        except OSError:
            break
        if done.returncode in (0, 1):
            found |= {path: set() for path in batch}
            for path, match in re.findall(rb"([^\0]*)\0([^\n]*)\n", done.stdout):
                found.get(os.fsdecode(path), set()).add(match)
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
