"""Safe writes. A file appears whole or not at all, and what a kill leaves, the next run clears."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from cr.storage.lines import CHUNK, File, chunks

if sys.platform != "win32":
    import fcntl

_CREATE = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def _draft_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[-50:]}.cr-draft")


def clear_draft(path: str) -> None:
    """Remove what a killed run left beside `path`."""
    if os.path.lexists(_draft_of(path)):
        with suppress(OSError), Draft(path):
            pass


class Draft:
    """A private file beside `path` that is to take its place. Only one exists at a time."""

    def __init__(self, path: str) -> None:
        folder = os.path.dirname(path)
        self.target = path
        self.path = _draft_of(path)
        self.is_placed = False
        try:
            self.file = self._claim()
        except OSError as error:
            raise OSError(error.errno, error.strerror, folder or os.curdir) from None

    def _claim(self) -> File:
        while True:
            try:
                descriptor, is_new = os.open(self.path, _CREATE, 0o600), True
            except FileExistsError:
                if sys.platform == "win32" or os.path.islink(self.path):
                    os.unlink(self.path)  # Windows refuses this while its writer lives
                    continue
                try:
                    descriptor, is_new = os.open(self.path, os.O_RDONLY), False
                except FileNotFoundError:
                    continue
            if sys.platform != "win32":
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(self.path)):
                    if is_new:
                        return open(descriptor, "r+b", buffering=CHUNK)
                    os.unlink(self.path)  # its writer is dead
            os.close(descriptor)

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._release()
        if not self.is_placed:
            with suppress(OSError):
                os.unlink(self.path)
        with suppress(OSError):  # what failed to be written would fail again here
            self.file.close()

    def _release(self) -> None:
        if sys.platform == "win32":  # there an open file can be neither renamed nor removed
            self.file.close()

    def write(self, pieces: Iterable[bytes]) -> None:
        self.file.writelines(pieces)
        self.file.flush()
        os.fsync(self.file.fileno())

    def copy_owner_and_mode(self, like: os.stat_result) -> None:
        own = os.fstat(self.file.fileno())
        if sys.platform != "win32" and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
            os.chown(self.path, like.st_uid, like.st_gid)
        os.chmod(self.path, like.st_mode & 0o7777)

    def replace(self, target: str | None = None) -> None:
        self._release()
        os.replace(self.path, target or self.target)
        self.is_placed = True
        _sync_folder(self.target)

    def create(self) -> None:
        """Take the name only if it is free."""
        self._release()
        rename(self.path, self.target)
        self.is_placed = True
        _sync_folder(self.target)


def create(path: str, pieces: Iterable[bytes]) -> None:
    with Draft(path) as draft:
        refuse_taken(path)
        draft.write(pieces)
        draft.create()


def rename(old: str, new: str) -> None:
    """Rename a file, never over another."""
    try:
        os.link(old, new)
    except OSError:  # the name is taken, or this file system has no hard links
        refuse_taken(new)
        os.rename(old, new)
    else:
        os.unlink(old)


def refuse_taken(path: str) -> None:
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, "The name is taken", path)


def safe_name(name: str) -> str:
    """A file name from text that a transcript may have supplied."""
    return re.sub(r"[^A-Za-z0-9.-]", "_", name).lstrip(".-")[:100] or "session"


def make_folders(path: str) -> None:
    """Like os.makedirs, which would make only the last one private."""
    if path and not os.path.isdir(path):
        if os.path.lexists(path) and not os.path.isdir(path):
            raise NotADirectoryError(errno.ENOTDIR, "Not a folder", path)
        make_folders(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


def _sync_folder(path: str) -> None:
    # The file is whole and in place by now, and some systems cannot sync a folder.
    with suppress(OSError):
        descriptor = os.open(os.path.dirname(path) or os.curdir, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_prefix(short: str, long: str) -> bool:
    """Whether the file `long` starts with all of the file `short`."""
    try:
        with open(short, "rb") as one, open(long, "rb") as other:
            return starts_with(other, chunks(one))
    except FileNotFoundError:
        return False


def starts_with(file: File, pieces: Iterable[bytes]) -> bool:
    file.seek(0)
    return all(file.read(len(piece)) == piece for piece in pieces)
