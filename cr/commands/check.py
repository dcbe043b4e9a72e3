from functools import partial

from cr import cores
from cr.cli.checking import check_report
from cr.cli.input import Target
from cr.cli.options import count
from cr.cli.output import Output
from cr.cli.targets import batches, recent
from cr.cli.workers import in_parallel
from cr.storage.lines import Json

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


def main(options: Json) -> int:
    if jobs := count(options, "--jobs"):
        cores.allow(jobs)
    selects = options["--broken"]
    gone: list[Target] = []
    with Output("check", options) as output:
        for batch in batches(options, recent, gone=gone):
            output.expect(batch)
            for report in in_parallel(partial(check_report, options["--full"]), batch):
                is_ok = report["status"] == "ok"
                output.emit(report, int(not (is_ok or selects)), show=not (is_ok and selects))
        if gone and not output.count:
            which = "the session was" if len(gone) == 1 else f"all {len(gone):,} sessions were"
            output.remark(f"nothing to check: {which} deleted. cr-export shows what is left")
        elif not output.count:
            output.remark("no sessions to check")
    return output.status
