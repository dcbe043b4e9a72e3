import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from cr.clients import find
from cr.clients.session import STDIN, Session
from cr.clients.source import Source
from cr.clients.verdict import check
from cr.commands import options as values
from cr.commands import targets
from cr.commands.output import Output, attempt
from cr.lines import Json

USAGE = """\
Say whether a session resumes, what it would forget, and why.

Usage:
  cr-check [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, all sessions.

Options:
  --broken     Print only sessions that are not ok, and do not exit 1.
  --full       Read the whole file, and add statistics.
  --jobs N     Use at most N processes. The default is one for each core.
  -0, --null   Targets on standard input end in NUL.
  --json       Write JSONL, also on a terminal.
  -q, --quiet  Print only trouble, as paths and codes.
"""

# In bytes, with each file counted as a little more: when workers pay, and what one takes at a time.
POOL_WORK, SHARE_WORK, FILE_WORK = 4 << 20, 1 << 19, 40_000


def main(options: Json) -> int:
    jobs = values.count(options, "--jobs") or min(os.cpu_count() or 1, 8)
    selects = options["--broken"]
    with Output("check", options) as output:
        batches = targets.sessions(options, lambda: targets.newest_first(find.everywhere()))
        for report in _reports(partial(report_on, options["--full"]), batches, jobs, output):
            is_ok = report["status"] == "ok"
            output.emit(report, int(not (is_ok or selects)), show=not (is_ok and selects))
        if not output.count:
            output.remark("no sessions to check")
    return output.status


def report_on(full: bool, session: Session) -> Json:
    def work(session: Session) -> Json:
        with Source(session) as source:
            return check(source, full)

    return attempt(session, work, status="unreadable", problems=[])


def _reports(
    work: Callable[[Session], Json], batches: Iterable[list[Session]], jobs: int, output: Output
) -> Iterator[Json]:
    pool = None
    try:
        for batch in batches:
            output.expect(batch)
            if batch and not output.count:  # the first report waits for no worker
                yield work(batch.pop(0))
            shares = list(_shares(batch)) if jobs > 1 and len(batch) > 1 else []
            is_shared = len(shares) > 1 and sum(map(_work_in, batch)) > POOL_WORK
            is_shared = is_shared and all(session.path != STDIN for session in batch)
            if is_shared and not pool:
                from cr.pool import start

                pool = start(work, jobs)
            yield from pool.map(shares) if pool and is_shared else map(work, batch)
    finally:
        if pool:
            pool.close()


def _work_in(session: Session) -> int:
    from cr.clients.glance import size_and_time

    return size_and_time(session)[0] + FILE_WORK


def _shares(batch: list[Session]) -> Iterator[list[Session]]:
    share, work = [], 0
    for session in batch:
        share.append(session)
        work += _work_in(session)
        if work >= SHARE_WORK or session is batch[-1]:
            yield share
            share, work = [], 0
