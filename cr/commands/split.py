from functools import partial

from cr.actions.source import Source
from cr.actions.split import describe_part, split
from cr.cli.output import Output, attempt
from cr.cli.picking import pick
from cr.cli.targets import each_session, recent
from cr.storage.lines import Json
from cr.storage.session import Session

USAGE = """\
Write each session, or each abandoned branch, of a file as a session of its own.

Usage:
  cr-split [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one; - is a
transcript on standard input. With none, targets are the lines of standard
input or, on a terminal, you pick one. The source stays as it is.

Options:
  -o, --output DIR  Write into DIR, and not beside the source.
  --branches        One session for each abandoned branch.
  -n, --dry-run     Show what would be written.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble.
"""


def main(options: Json) -> int:
    whole: list[str] = []

    def work(session: Session) -> Json:
        before = output.count
        with Source(session) as source:
            for part in split(
                source, options["--output"], options["--branches"], options["--dry-run"]
            ):
                output.emit(attempt(part, partial(describe_part, source)))
        if output.count == before:
            whole.append(session.path)
        return {}

    with Output("split", options) as output:
        for session in each_session(options, lambda: pick(recent(), "Split which?")):
            if "error" in (report := attempt(session, work)):
                output.emit(report)
    held = "no abandoned branch" if options["--branches"] else "one session"
    if len(whole) > 1:
        output.remark(f"nothing to split in {len(whole):,} files; each holds {held}")
    elif whole:
        output.remark(f"{whole[0]}: nothing to split; it holds {held}")
    return output.status
