"""Safe writes. A file appears whole or not at all, and what a kill leaves, the next run clears."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from cr.errors import Refusal
from cr.storage.lines import CHUNK, File

if sys.platform != "win32":
    import fcntl

_WORTH_SENDING = 2 << 20
_CREATE = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def _draft_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[-50:]}.cr-draft")


def has_draft(path: str) -> bool:
    return os.path.lexists(_draft_of(path))


def clear_draft(path: str) -> None:
    """Remove what a killed run left beside `path`."""
    if has_draft(path):
        with suppress(OSError, Refusal), Draft(path):
            pass


class Draft:
    """A private file beside `path` that is to take its place. Only one exists at a time."""

    is_durable = True  # it is on the disk before it takes its place

    def __init__(self, path: str, waits: bool = False) -> None:
        """Windows has no lock to wait on. There, `waits` says to try again and not to refuse."""
        folder = os.path.dirname(path)
        self.tries = 1200 if waits else 1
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
                    self._clear()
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

    def _clear(self) -> None:
        with suppress(FileNotFoundError):
            self._once_free(partial(os.unlink, self.path))

    def _once_free(self, change: Callable[[], None]) -> None:
        """Windows neither removes nor replaces a file that another process has open."""
        while True:
            try:
                return change()
            except PermissionError:
                self.tries -= 1
                if sys.platform != "win32":
                    raise
                if self.tries <= 0:
                    raise Refusal("it is read-only, or another program has it open") from None
                time.sleep(0.05)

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
        self.add(pieces)
        self.sync()

    def add(self, pieces: Iterable[bytes]) -> None:
        sent = self.file.tell()
        for piece in pieces:
            self.file.write(piece)
            if sys.platform == "linux" and (end := self.file.tell()) - sent > _WORTH_SENDING:
                # This sets the disk to work on it, so that the sync has little to wait for.
                os.posix_fadvise(self.file.fileno(), sent, end - sent, os.POSIX_FADV_DONTNEED)
                sent = end
        self.file.flush()

    def sync(self) -> None:
        if self.is_durable:
            _sync(self.file.fileno())

    def copy_owner_and_mode(self, like: os.stat_result) -> None:
        own = os.fstat(self.file.fileno())
        if sys.platform != "win32" and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
            os.chown(self.path, like.st_uid, like.st_gid)
        os.chmod(self.path, like.st_mode & 0o7777)

    def replace(self, target: str | None = None, syncs_folder: bool = True) -> None:
        self._release()
        self._once_free(partial(os.replace, self.path, target or self.target))
        self.is_placed = True
        if self.is_durable and syncs_folder:
            _sync_folder(self.target)

    def create(self) -> None:
        """Take the name only if it is free."""
        self._release()
        rename(self.path, self.target)
        self.is_placed = True
        _sync_folder(self.target)


def create(path: str, pieces: Iterable[bytes], like: os.stat_result | None = None) -> None:
    with Draft(path) as draft:
        refuse_taken(path)
        draft.write(pieces)
        if like:
            draft.copy_owner_and_mode(like)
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


def make_folders(path: str) -> None:
    """Like os.makedirs, which would make only the last one private."""
    if path and not os.path.isdir(path):
        if os.path.lexists(path) and not os.path.isdir(path):
            raise NotADirectoryError(errno.ENOTDIR, "Not a folder", path)
        make_folders(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there fsync leaves the data in the drive's cache
        with suppress(OSError):  # network file systems have no F_FULLFSYNC
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(path: str) -> None:
    # The file is whole and in place by now, and some systems cannot sync a folder.
    with suppress(OSError):
        descriptor = os.open(os.path.dirname(path) or os.curdir, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def starts_with(file: File, pieces: Iterable[bytes]) -> bool:
    file.seek(0)
    return all(file.read(len(piece)) == piece for piece in pieces)
