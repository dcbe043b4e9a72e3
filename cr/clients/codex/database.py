"""The two SQLite databases: the picker's list of threads, and the history on the screen."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from urllib.parse import quote

from cr.clients.codex.config import database_folder
from cr.clients.system import names_in
from cr.errors import Refusal

STATE, HISTORY = "state_5.sqlite", "thread_history_1.sqlite"
_WAIT = 2  # seconds


class BadDatabase(Refusal):
    """It is corrupt, locked or of a kind that we do not know."""

    is_corrupt = False


def path_in(home: str | None, name: str) -> str | None:
    """None if the client has no such database."""
    if not home:
        return None
    folder = database_folder(home)
    stem, _, version = name.removesuffix(".sqlite").rpartition("_")
    names = names_in(folder)
    for other in names:
        if (found := re.fullmatch(rf"{stem}_(\d+)\.sqlite", other)) and int(found[1]) > int(
            version
        ):
            raise BadDatabase(f"{os.path.join(folder, other)} is of a newer Codex. Update cr")
    return os.path.join(folder, name) if name in names else None


@contextmanager
def connected(path: str, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """With `writes`, in one transaction."""
    try:
        if not writes:
            now = os.stat(path)
            state = os.getpid(), now.st_ino, now.st_mtime_ns
            # A reader of a database that is not in use would leave -wal and -shm files behind.
            mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
            yield _reader(path, mode, state)
            return
        _reader.cache_clear()
        with closing(_connect(path, "mode=rw")) as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise _explained(path, str(error)) from None


def _connect(path: str, mode: str) -> sqlite3.Connection:
    uri = f"file:{quote(os.fsencode(path))}?{mode}"
    database = sqlite3.connect(uri, timeout=_WAIT, uri=True, isolation_level=None)
    database.row_factory = sqlite3.Row
    return database


@lru_cache(2)
def _reader(path: str, mode: str, state: object) -> sqlite3.Connection:
    """Kept while `state` holds, since reading the schema takes longer than most checks."""
    return _connect(path, mode)


def _explained(path: str, cause: str) -> BadDatabase:
    is_corrupt = "malformed" in cause or "not a database" in cause
    if is_corrupt:
        what = "is corrupt. Close Codex and move that file away, and Codex builds a new one"
    elif "locked" in cause:
        what = "is locked. Close Codex and try again"
    elif "no such" in cause or "constraint" in cause or "no column" in cause:
        what = f"is not laid out as cr knows it ({cause}). Update cr"
    else:
        what = f"cannot be used: {cause}"
    error = BadDatabase(f"{path} {what}")
    error.is_corrupt = is_corrupt
    return error


def columns(database: sqlite3.Connection, table: str) -> list[sqlite3.Row]:
    return database.execute(f"PRAGMA table_info({table})").fetchall()
