"""The marks that a failed, aborted or interrupted turn leaves. They are hints, not a verdict."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from cr.actions.source import Source
from cr.clients.registry import all_clients, client_named
from cr.errors import Trouble, explain
from cr.storage.lines import chunks
from cr.storage.session import Session

LABELS = ("api-error", "aborted", "interrupted")
# As Reader.markers, for those that all clients leave.
_COMMON: Mapping[bytes, Mapping[bytes, str]] = {
    b"Request ": {rb"Request was aborted": "aborted", rb"\[Request interrupted": "interrupted"}
}
_OVERLAP = 64
_ARGUMENT_BYTES = 30_000  # Windows allows little more on a command line


def find_markers(sessions: list[Session], use_ripgrep: bool) -> dict[Session, list[str]]:
    plain = [s for s in sessions if s.storage.is_file and not (s.error or s.path.endswith(".zst"))]
    matches = _with_ripgrep([session.path for session in plain]) if use_ripgrep else {}
    found: dict[Session, list[str]] = {session: [] for session in sessions}
    for session in sessions:
        try:
            found[session] = _labels(session, matches.get(session.path))
        except OSError as error:
            session.error = explain(error, session.path)
        except Trouble:
            continue  # it holds no record, and so no marker
    return found


def _labels(session: Session, matches: set[bytes] | None) -> list[str]:
    """From what ripgrep matched or, failing that, from the whole text."""
    from stringzilla import contains

    found = set()
    for text in _whole_text(session) if matches is None else matches:
        for word, patterns in _markers(session.client).items():
            if contains(text, word):
                found |= {label for form, label in patterns.items() if re.search(form, text)}
    return [label for label in LABELS if label in found]


@cache
def _markers(client: str | None) -> Mapping[bytes, Mapping[bytes, str]]:
    found = dict(_COMMON)
    for each in [client_named(client)] if client else all_clients():
        found |= each.reader.markers
    return found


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
    for patterns in _markers(None).values():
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
