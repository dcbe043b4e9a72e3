"""The one interface to where a session is kept: a file, a pipe, or rows of a database."""

import errno
import os
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from cr.errors import Refusal, Trouble
from cr.storage.lines import CHUNK, File, chunks, spool

STDIN = "-"

# Is shown the new content once it is safely written, and may still stop the swap by raising.
type BeforeSwap = Callable[[File], None]


class Measure:
    def __init__(self, size: int, changed: float, signature: list[int]) -> None:
        self.size = size
        self.changed = changed  # Unix time
        self.signature = signature  # numbers that change whenever the content does


class Storage(ABC):
    is_file = False  # a file that holds this session alone, and has a folder to put others in
    is_kept = True  # it is still there after it has been read
    label = ""  # the name that a database has for the session, besides its id

    def __init__(self, path: str) -> None:
        self.path = path

    @property
    def is_there(self) -> bool:
        return os.path.exists(self.path)

    @abstractmethod
    def open(self, lines: int = -1) -> File:
        """The stored bytes, readable by offset. With `lines`, that many are enough."""

    @abstractmethod
    def measure(self) -> Measure: ...

    @abstractmethod
    def check_writable(self, seen: os.stat_result) -> None:
        """Raise a Refusal if it may not be replaced. `seen` is its state when it was opened."""

    @abstractmethod
    def replace(
        self,
        old: File,
        seen: os.stat_result,
        pieces: Iterable[bytes],
        before_swap: BeforeSwap,
        stamp: Callable[[str], None] | None = None,
    ) -> None:
        """All or nothing. `stamp` may set the time and mode of a new file."""

    def clear_leftovers(self) -> None:  # noqa: B027
        """Remove what a killed run left behind."""


class FileStorage(Storage):
    is_file = True

    def open(self, lines: int = -1) -> File:
        if not stat.S_ISREG(os.stat(self.path).st_mode):
            raise Trouble("not a regular file; use - to read a transcript from standard input")
        return open(self.path, "rb", buffering=1 << 14)

    def measure(self) -> Measure:
        now = os.stat(self.path)
        signature = [now.st_size, now.st_mtime_ns, now.st_ino, now.st_mode]
        return Measure(now.st_size, now.st_mtime, signature)

    def check_writable(self, seen: os.stat_result) -> None:
        now = os.stat(self.path)
        if any(getattr(now, f) != getattr(seen, f) for f in ("st_ino", "st_size", "st_mtime_ns")):
            raise Refusal("it changed in the meantime. Is a client writing to it?")
        if now.st_nlink > 1:
            raise Refusal("it has other hard links, which would keep the old content")
        if not os.access(folder := os.path.dirname(self.path), os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)

    def replace(
        self,
        old: File,
        seen: os.stat_result,
        pieces: Iterable[bytes],
        before_swap: BeforeSwap,
        stamp: Callable[[str], None] | None = None,
    ) -> None:
        from cr.storage.writes import Draft

        with Draft(self.path) as draft:
            self.check_writable(seen)
            draft.add(pieces)
            before_swap(draft.file)  # while the disk is at work
            draft.sync()
            draft.copy_owner_and_mode(seen)
            # A second later: the picker's order stays, and sync tools still notice.
            os.utime(draft.path, ns=(seen.st_atime_ns, seen.st_mtime_ns + 10**9))
            if stamp:
                stamp(draft.path)
            self.check_writable(seen)
            if sys.platform == "win32":  # there an open file cannot be replaced
                old.close()
            draft.replace()

    def clear_leftovers(self) -> None:
        from cr.storage.writes import clear_draft

        clear_draft(self.path)


class PipeStorage(Storage):
    """Standard input, or a named pipe. What replaces it goes to standard output."""

    is_kept = False

    def open(self, lines: int = -1) -> File:
        if self.path == STDIN and sys.stdin is None:
            raise Trouble("standard input is closed")
        with open(0 if self.path == STDIN else self.path, "rb", closefd=self.path != STDIN) as pipe:
            return spool(iter(lambda: pipe.read(CHUNK), b""))

    def measure(self) -> Measure:
        return Measure(0, 0, [])

    def check_writable(self, seen: os.stat_result) -> None:
        if self.path != STDIN:
            raise Refusal("a pipe cannot be repaired in place. To filter it: cr-fix - < PIPE")

    def replace(
        self,
        old: File,
        seen: os.stat_result,
        pieces: Iterable[bytes],
        before_swap: BeforeSwap,
        stamp: Callable[[str], None] | None = None,
    ) -> None:
        with spool(pieces) as new:
            before_swap(new)
            pass_on(new)


def pass_on(file: File) -> None:
    sys.stdout.buffer.writelines(chunks(file))
    sys.stdout.buffer.flush()
