"""A session as commands pass it around: where it is, and what is known without opening it."""

import re
from contextlib import suppress

from cr.errors import FAILURES, Trouble
from cr.storage.lines import File, Json
from cr.storage.storage import FileStorage, Measure, Storage

# Kinds of session, as reports spell them.
SESSION, SUBAGENT, ARCHIVE, DELETED = "session", "subagent", "archive", "deleted"


class Session:
    __slots__ = ("_measure", "client", "error", "fields", "id", "kind", "storage")

    def __init__(self, storage: Storage, id: str, client: str | None, kind: str = SESSION) -> None:
        """`client` is a guess from where the session lies, until its content has been seen."""
        self.storage, self.id, self.client, self.kind = storage, id, client, kind
        self.fields: Json = {}  # from the report that named it
        self.error = ""  # why the target names no session
        self._measure: Measure | None = None

    @property
    def path(self) -> str:
        return self.storage.path

    @property
    def key(self) -> tuple[str, str]:
        """Equal for two that are the same session. A database holds several."""
        return self.path, "" if self.storage.is_file else self.id

    @property
    def measure(self) -> Measure:
        """As it was when first asked for; all zero if it cannot be had."""
        if self._measure is None:
            self._measure = Measure(0, 0, [])
            with suppress(*FAILURES):
                self._measure = self._measure if self.error else self.storage.measure()
        return self._measure

    def open(self, lines: int = -1) -> File:
        if self.error:
            raise Trouble(self.error)
        return self.storage.open(lines)

    def identity(self) -> Json:
        session = None if self.error else self.id
        return {"path": self.path, "client": self.client, "session": session}


def failed(name: str, why: str) -> Session:
    """Stands for a target that names no session."""
    session = Session(FileStorage(name), "", None)
    session.error = why
    return session


def is_uuid(text: str) -> bool:
    is_hex = not text.strip("0123456789abcdefABCDEF-")
    return is_hex and [*map(len, text.split("-"))] == [8, 4, 4, 4, 12]


def safe_name(name: str) -> str:
    """A file name from text that a transcript may have supplied."""
    return re.sub(r"[^A-Za-z0-9.-]", "_", name).lstrip(".-")[:100] or "session"
