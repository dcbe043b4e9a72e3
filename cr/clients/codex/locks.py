"""While a thread is open, its client holds flock on <home>/thread-writer-locks/<thread>.lock.

Windows needs none of this, since a file that a client has open cannot be replaced there.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cr.clients.codex.places import home_of, name_of
from cr.clients.home import SOME_PROCESS
from cr.errors import Refusal

if sys.platform != "win32":
    import fcntl

_held: set[str] = set()
_SIGURG = 23  # on Linux


def _lock_of(path: str) -> str | None:
    """None for a copy, and in the home of a client that is too old to take locks."""
    home, name = home_of(path), name_of(path)
    if sys.platform == "win32" or not (home and name):
        return None
    folder = os.path.join(home, "thread-writer-locks")
    return os.path.join(folder, f"{name.thread}.lock") if os.path.isdir(folder) else None


def holder(path: str) -> int | None:
    lock = _lock_of(path)
    if not lock:
        return SOME_PROCESS if home_of(path) and _is_open_for_writing(path) else None
    with suppress(OSError), open(lock, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return None if lock in _held else _owner(os.fstat(file.fileno()).st_ino)
    return None


def _owner(inode: int) -> int:
    with suppress(OSError), open("/proc/locks") as table:
        if found := re.search(rf"FLOCK +\w+ +WRITE +([1-9]\d*) +\w+:\w+:{inode} ", table.read()):
            return int(found[1])
    return SOME_PROCESS


def _is_open_for_writing(path: str) -> bool:
    """Linux refuses a lease on such a file. One that is granted ends as the file is closed."""
    if sys.platform != "linux" or not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        # The usual signal, for a lease that a writer breaks, would end this process.
        fcntl.fcntl(file, fcntl.F_SETSIG, _SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
    return False


@contextmanager
def locked(paths: list[str]) -> Iterator[None]:
    """Hold the lock of each rollout's thread. A client that wants one is told that it is busy."""
    with ExitStack() as stack:
        for path in paths:
            if (lock := _lock_of(path)) and lock not in _held:
                # The client sweeps away unheld locks, unless this one is held.
                with open(os.path.join(os.path.dirname(lock), ".coordination.lock"), "ab") as guard:
                    fcntl.flock(guard, fcntl.LOCK_SH)
                    file = stack.enter_context(open(lock, "ab"))
                    try:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        thread = os.path.basename(lock).removesuffix(".lock")
                        why = f"thread {thread}, which would change, is open in Codex"
                        raise Refusal(f"{why}. Close that first") from None
                _held.add(lock)
                stack.callback(_held.discard, lock)
        yield
