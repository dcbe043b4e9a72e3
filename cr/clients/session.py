"""A session as commands pass it around, and what can be told of it from its name alone."""

from __future__ import annotations

import os
import re

from cr.lines import Json

SESSION, SUBAGENT, ARCHIVE = "session", "subagent", "archive"
DATABASE = "openclaw-agent.sqlite"
STDIN = "-"

_UUID = re.compile("[0-9a-fA-F-]{36}")
_ARCHIVE_MARKS = (".orphaned-", ".checkpoint.", ".jsonl.")
_ARCHIVE_ENDINGS = ("superseded", "reset", "deleted", "bak", "corrupt", "imported", "migrated")


class Session:
    __slots__ = ("client", "error", "fields", "id", "in_database", "kind", "measured", "path")

    def __init__(self, path: str, id: str | None = None, client: str | None = None) -> None:
        """`client` is a guess from where the file lies, until its content has been seen."""
        name = os.path.basename(path)
        self.path = path
        self.id = id or id_in(name)
        self.client = client
        self.kind = kind_of(path) or (ARCHIVE if name.endswith(".bak") else SESSION)
        self.in_database = name.endswith(".sqlite")
        self.fields: Json = {}  # from upstream
        self.measured: tuple[int, float] | None = None  # its size and time, once asked for
        self.error = ""  # why the target names no session

    def identity(self) -> Json:
        return {
            "path": self.path,
            "client": self.client,
            "session": None if self.error else self.id,
        }


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text)) and [*map(len, text.split("-"))] == [8, 4, 4, 4, 12]


def id_in(name: str) -> str:
    """Transcripts are `<id>.jsonl`; pi, topics and archives put more around the id."""
    stem = name.partition(".jsonl")[0]
    if len(stem) > 36:
        words = stem.replace("-topic-", ".").replace("_", ".").split(".")
        return next(filter(is_uuid, words), stem)
    return stem


def kind_of(path: str) -> str | None:
    """None if a file of this name is no transcript."""
    folder, name = os.path.split(path)
    if ".jsonl" not in name or ".trajectory" in name or name.startswith("."):
        return None
    ending = name.partition(".jsonl")[2]
    if ending:
        is_known = ending[1:].startswith((*_ARCHIVE_ENDINGS, "zst", "pre-doctor"))
        return ARCHIVE if is_known else None
    if any(mark in name for mark in _ARCHIVE_MARKS):
        return ARCHIVE
    is_subagent = name.startswith("agent-") or os.path.basename(folder) == "subagents"
    return SUBAGENT if is_subagent else SESSION
