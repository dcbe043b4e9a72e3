"""Work on several cores, with results in the order of the work.

Where it is safe, workers are plain forks: importing a standard pool takes as long as checking
several megabytes. Elsewhere a standard pool spawns them.
"""

from __future__ import annotations

import gc
import os
import pickle
import select
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from cr.errors import Trouble

CAN_FORK = sys.platform == "linux"
_TICKETS = 256  # a ticket is one byte

Work = Callable[[Any], Any]


def start(work: Work, jobs: int) -> ForkedPool | SpawnedPool:
    return ForkedPool(work, jobs) if CAN_FORK else SpawnedPool(work, jobs)


def _set_up_worker(recursion_limit: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    sys.setrecursionlimit(recursion_limit)
    gc.disable()


def _do_share(work: Work, share: list[Any]) -> list[Any]:
    return [work(item) for item in share]


class SpawnedPool:
    def __init__(self, work: Work, jobs: int) -> None:
        from multiprocessing import get_context

        self.work = partial(_do_share, work)
        self.pool = get_context("spawn").Pool(jobs, _set_up_worker, [sys.getrecursionlimit()])

    def map(self, shares: list[list[Any]]) -> Iterator[Any]:
        return (result for share in self.pool.imap(self.work, shares) for result in share)

    def close(self) -> None:
        self.pool.terminate()
        del self.pool  # its locks must be freed, and commands leave without Python's clean-up
        gc.collect()


class ForkedPool:
    """This process works too. Each takes the number of its next share from a common pipe."""

    def __init__(self, work: Work, jobs: int) -> None:
        self.work, self.jobs = work, jobs
        self.workers: dict[IO[bytes], int] = {}  # process ids, by the pipe that each answers on

    def map(self, shares: list[list[Any]]) -> Iterator[Any]:
        for first in range(0, len(shares), _TICKETS):
            yield from self._map(shares[first : first + _TICKETS])
            self.close()

    def _map(self, shares: list[list[Any]]) -> Iterator[Any]:
        reading, writing = os.pipe()
        os.write(writing, bytes(range(len(shares))))
        os.close(writing)
        with open(reading, "rb", buffering=0) as tickets:
            for _ in range(min(self.jobs, len(shares)) - 1):
                self._fork(shares, tickets)
            done: dict[int, list[Any]] = {}
            answering = list(self.workers)
            for turn in range(len(shares)):
                while turn not in done:
                    ready = select.select(answering, [], [], 0)[0]
                    if not ready and (ticket := tickets.read(1)):
                        done[ticket[0]] = _do_share(self.work, shares[ticket[0]])
                    elif not answering:
                        raise Trouble("a worker died; try --jobs 1")
                    else:
                        pipe = (ready or select.select(answering, [], [])[0])[0]
                        try:
                            done.update(pickle.load(pipe))
                        except (EOFError, pickle.UnpicklingError):
                            answering.remove(pipe)
                yield from done.pop(turn)

    def _fork(self, shares: list[list[Any]], tickets: IO[bytes]) -> None:
        reading, writing = os.pipe()
        if pid := os.fork():
            os.close(writing)
            self.workers[open(reading, "rb")] = pid  # noqa: SIM115
            return
        try:
            _set_up_worker(sys.getrecursionlimit())
            os.close(reading)  # so that the parent's death ends this one too
            with open(writing, "wb") as answers:
                while ticket := tickets.read(1):
                    pickle.dump({ticket[0]: _do_share(self.work, shares[ticket[0]])}, answers)
                    answers.flush()
        finally:
            os._exit(0)

    def close(self) -> None:
        while self.workers:
            pipe, pid = self.workers.popitem()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            pipe.close()
