"""Work on several cores, with the results in the order of the sessions.

Workers are plain forks: importing a standard pool takes as long as checking several megabytes.
Where there is no fork, as on Windows, one process does it all.
"""

from __future__ import annotations

import marshal
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import closing

from cr.errors import Trouble
from cr.storage.lines import File, Json
from cr.storage.session import Session

# Work is measured in bytes, and each session counts for this many more than it has.
_PER_SESSION = 40_000
_WORTH_A_FORK = 2 << 20
_SHARE = 1 << 19  # what a worker takes at a time
_TICKETS = 256  # a ticket is one byte

Work = Callable[[Session], Json]


def default_jobs() -> int:
    return min(os.cpu_count() or 1, 8)


def in_parallel(work: Work, sessions: list[Session], jobs: int | None = None) -> Iterator[Json]:
    """`work` must not raise, and only its result leaves the process that does it."""
    jobs = jobs or default_jobs()
    can_fork = hasattr(os, "fork") and jobs > 1 and len(sessions) > 1
    is_worth_it = can_fork and sum(map(_work_in, sessions)) > _WORTH_A_FORK
    if not is_worth_it or not all(session.storage.is_kept for session in sessions):
        yield from map(work, sessions)
        return
    shares = list(_shares(sessions))
    for first in range(0, len(shares), _TICKETS):
        with closing(_Pool(work, shares[first : first + _TICKETS])) as pool:
            yield from pool.results(jobs)


def _work_in(session: Session) -> int:
    return session.measure.size + _PER_SESSION


def _shares(sessions: list[Session]) -> Iterator[list[Session]]:
    share, work = [], 0
    for session in sessions:
        share.append(session)
        work += _work_in(session)
        if work >= _SHARE or session is sessions[-1]:
            yield share
            share, work = [], 0


class _Pool:
    """This process works too. Each takes the number of its next share from a common pipe."""

    def __init__(self, work: Work, shares: list[list[Session]]) -> None:
        self.work, self.shares = work, shares
        self.workers: dict[File, int] = {}  # process ids, by the pipe that each answers on
        reading, writing = os.pipe()
        os.write(writing, bytes(range(len(shares))))
        os.close(writing)
        self.tickets = open(reading, "rb", buffering=0)  # noqa: SIM115

    def results(self, jobs: int) -> Iterator[Json]:
        for _ in range(min(jobs, len(self.shares)) - 1):
            self._fork()
        done: dict[int, list[Json]] = {}
        answering = list(self.workers)
        for turn in range(len(self.shares)):
            while turn not in done:
                ready = select.select(answering, [], [], 0)[0]
                if not ready and (ticket := self.tickets.read(1)):
                    done |= self._do(ticket[0])
                elif not answering:
                    raise Trouble("a worker was killed, perhaps for lack of memory")
                else:
                    pipe = (ready or select.select(answering, [], [])[0])[0]
                    try:
                        done |= marshal.load(pipe)
                    except (EOFError, ValueError):
                        answering.remove(pipe)
            yield from done.pop(turn)

    def _do(self, ticket: int) -> dict[int, list[Json]]:
        return {ticket: [*map(self.work, self.shares[ticket])]}

    def _fork(self) -> None:
        reading, writing = os.pipe()
        if pid := os.fork():
            os.close(writing)
            self.workers[open(reading, "rb")] = pid  # noqa: SIM115
            return
        try:
            os.close(reading)  # so that the parent's death ends this one too
            with open(writing, "wb") as answers:
                while ticket := self.tickets.read(1):
                    marshal.dump(self._do(ticket[0]), answers)
                    answers.flush()
        except (BrokenPipeError, KeyboardInterrupt):  # the parent has had the same
            pass
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(0)

    def close(self) -> None:
        import signal

        self.tickets.close()
        for pipe, pid in self.workers.items():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            pipe.close()
