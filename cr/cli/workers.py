"""Work on several sessions at once, with the results in the order of the sessions."""

from collections.abc import Callable, Iterator

from cr import cores
from cr.storage.decoding import expect
from cr.storage.lines import Json
from cr.storage.session import Session

# Work is measured in bytes, and each session counts for this many more than it has.
_PER_SESSION = 40_000
_WORTH_A_FORK = 2 << 20
_SHARE = 1 << 19  # what a worker takes at a time


type Work = Callable[[Session], Json]


def in_parallel(work: Work, sessions: list[Session]) -> Iterator[Json]:
    """`work` must not raise, and only its result leaves the process that does it."""
    if len(sessions) > 1:
        expect(sum(session.measure.size for session in sessions))
    can_share = cores.spare() > 0 and len(sessions) > 1
    is_worth_it = can_share and sum(map(_work_in, sessions)) > _WORTH_A_FORK
    if not is_worth_it or not all(session.storage.is_kept for session in sessions):
        yield from map(work, sessions)
        return
    for reports in cores.parallel_map(lambda share: [*map(work, share)], [*_shares(sessions)]):
        yield from reports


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
