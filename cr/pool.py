"""Work on several cores, with results in the order of the work."""

from __future__ import annotations

import gc
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from cr.errors import Trouble


def _serve(work: Callable[[Any], Any], line: Connection, others: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    sys.setrecursionlimit(5000)
    gc.disable()
    for other in others:  # so that the parent's death is noticed
        other.close()
    try:
        while True:
            line.send([work(item) for item in line.recv()])
    except (EOFError, OSError):
        pass


class Pool:
    """No threads, unlike the standard pools: they cost more to start than a small tree takes."""

    def __init__(self, work: Callable[[Any], Any], jobs: int) -> None:
        self.lines: list[Any] = []
        self.workers = []
        for _ in range(jobs):
            ours, theirs = multiprocessing.Pipe()
            self.lines.append(ours)
            worker = multiprocessing.Process(target=_serve, args=(work, theirs, self.lines))
            worker.start()
            theirs.close()
            self.workers.append(worker)

    def map(self, shares: Iterable[list[Any]]) -> Iterator[Any]:
        waiting = deque(enumerate(shares))
        idle, busy, done = list(self.lines), dict[Any, int](), dict[int, list[Any]]()
        for turn in range(len(waiting)):
            while turn not in done:
                while idle and waiting:
                    line = idle.pop()
                    busy[line], share = waiting.popleft()
                    line.send(share)
                for line in wait(list(busy)):
                    try:
                        done[busy.pop(line)] = line.recv()  # type: ignore[union-attr]
                    except EOFError:
                        raise Trouble("a worker died; try --jobs 1") from None
                    idle.append(line)
                    if waiting:
                        busy[line], share = waiting.popleft()
                        idle.pop().send(share)
            yield from done.pop(turn)

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()
        for worker in self.workers:
            worker.join()
