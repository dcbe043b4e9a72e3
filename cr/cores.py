"""Work on other cores, in plain forks: importing a standard pool takes as long as a check.

Where there is no fork, as on Windows, no core is ever spare and one process does it all.
"""

import marshal
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, NoReturn

from cr.errors import Trouble

_SIGKILL = 9  # the module that names it takes a millisecond to import
_TICKETS = 256  # a ticket is one byte
_usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
_spare = min(_usable or 1, 8) - 1


def spare() -> int:
    return _spare if hasattr(os, "fork") else 0


def allow(processes: int) -> None:
    global _spare
    _spare = processes - 1


def parallel_map(
    work: Callable[[Any], Any], tasks: Sequence[Any], in_fork: Callable[[Any], Any] | None = None
) -> Generator[Any]:
    """As `map`, on all cores. Close it if it is not read to its end.

    A fork's results must be plain data. Where those of `work` are not, a fork calls `in_fork`.
    """
    for first in range(0, len(tasks), _TICKETS):
        some = tasks[first : first + _TICKETS]
        count = min(spare(), len(some) - 1)
        yield from _by_tickets(work, in_fork or work, some, count) if count else map(work, some)


def _by_tickets(
    work: Callable[[Any], Any], in_fork: Callable[[Any], Any], tasks: Sequence[Any], count: int
) -> Generator[Any]:
    """This process works too. Each takes the number of its next task from a common pipe."""
    tickets, writing = os.pipe()
    os.write(writing, bytes(range(len(tasks))))
    os.close(writing)

    def results(do: Callable[[Any], Any]) -> Iterator[dict[int, Any]]:
        while ticket := os.read(tickets, 1):
            yield {ticket[0]: do(tasks[ticket[0]])}

    with ExitStack() as stack:
        stack.callback(os.close, tickets)
        forks: list[Fork] = []
        with suppress(OSError):  # no more files may be opened
            while len(forks) < count:
                forks.append(stack.enter_context(Fork(results(in_fork))))
        own = results(work)
        done: dict[int, Any] = {}
        for turn in range(len(tasks)):
            while turn not in done:
                ready = _answering(forks, 0)
                if not ready and (result := next(own, None)):
                    done |= result
                elif not forks:
                    raise Trouble("a worker was killed, perhaps for lack of memory")
                elif result := (fork := (ready or _answering(forks, None))[0]).answer():
                    done |= result
                else:
                    forks.remove(fork)
            yield done.pop(turn)


def _answering(forks: list[Fork], timeout: int | None) -> list[Fork]:
    from select import POLLIN, poll

    watch = poll()
    for fork in forks:
        watch.register(fork.pipe, POLLIN)
    ready = dict(watch.poll(timeout))
    return [fork for fork in forks if fork.pipe.fileno() in ready]


class Fork:
    """Runs a generator meanwhile. One that cannot start, or is killed, gives fewer answers."""

    def __init__(self, answers: Iterable[Any]) -> None:
        global _spare
        reading, writing = roomy_pipe()
        _spare -= 1
        self.pid = -1
        with suppress(OSError):
            self.pid = os.fork()
        if not self.pid:
            os.close(reading)  # so that the parent's death ends this one too
            _serve(answers, writing)
        os.close(writing)
        self.pipe = open(reading, "rb", buffering=0)  # noqa: SIM115

    @property
    def has_started(self) -> bool:
        return self.pid > 0

    def answer(self) -> Any:
        """Waits for the next. None if there is no more."""
        return receive(self.pipe)

    def __enter__(self) -> Fork:
        return self

    def __exit__(self, *_: object) -> None:
        global _spare
        _spare += 1
        self.pipe.close()
        if self.has_started:
            with suppress(OSError):  # it is gone already if cr was started with SIGCHLD ignored
                os.kill(self.pid, _SIGKILL)
                os.waitpid(self.pid, 0)


def roomy_pipe() -> tuple[int, int]:
    """So that its writer need not stop work while its reader is busy."""
    reading, writing = os.pipe()
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    return reading, writing


def send(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    pipe.write(len(data).to_bytes(8, "little") + data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """None at the end. It reads no further, so that `poll` tells whether more is waiting."""
    size = _read(pipe, 8)
    data = size and _read(pipe, int.from_bytes(size, "little"))
    return marshal.loads(data) if data else None


def _read(pipe: IO[bytes], size: int) -> bytes:
    pieces = []
    while size and (piece := pipe.read(min(size, 1 << 20))):
        pieces.append(piece)
        size -= len(piece)
    return b"" if size else b"".join(pieces)


def _serve(answers: Iterable[Any], writing: int) -> NoReturn:
    try:
        allow(1)
        with open(writing, "wb") as pipe:
            for answer in answers:
                send(pipe, answer)
    except BrokenPipeError, KeyboardInterrupt, MemoryError:  # the parent deals with these
        pass
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(0)
