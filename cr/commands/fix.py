import os
import sys

from cr.actions.repair import RepairOptions
from cr.cli.fixing import (
    agrees_to,
    broken_among,
    fix,
    latest_broken,
    latest_changed,
    main_sessions,
    take_back,
)
from cr.cli.options import count
from cr.cli.output import Output
from cr.cli.picking import pick
from cr.cli.targets import batches, recent
from cr.errors import BadUsage
from cr.repair.case import Wishes
from cr.storage.lines import Json
from cr.storage.session import Session
from cr.storage.storage import STDIN

USAGE = """\
Repair sessions in place. A backup is kept; a healthy session is not written.

Usage:
  cr-fix [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one. With none,
targets are the lines of standard input or, on a terminal, you pick one.
With -, a transcript goes from standard input to standard output.

Options:
  -n, --dry-run     Show the plan and its risk, and write nothing.
  --diff            Likewise, with each changed message before and after.
  --latest          Take the newest broken session, without asking.
  --tidy            Also answer open calls, and drop what is never sent.
  --fit TOKENS      Shorten the conversation to about this size.
  --keep-turns N    Keep the last N turns, and summarise the rest.
  --leaf LINE|ID    Resume from this line or record, or from the end of its
                    branch if that was abandoned.
  --move-to DIR     File the session under the project in DIR.
  --from OLD        With --move-to: the whole project has moved from OLD, so
                    each session goes to the matching folder below DIR.
  --undo            Take back the last repair or move, and keep later turns.
  --agent NAME      Take the main session of this agent.
  --unhide          Make the session show in the picker.
  --no-backup       Keep no copy of the original.
  --backup-dir DIR  Keep the copy in DIR.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble, as paths and codes.
"""


def main(options: Json) -> int:
    wishes = Wishes(
        tidy=options["--tidy"],
        fit=count(options, "--fit", least=1000),
        keep_turns=count(options, "--keep-turns"),
        leaf=options["--leaf"],
        unhide=options["--unhide"],
    )
    is_filter = STDIN in options["TARGET"]
    if is_filter and (len(options["TARGET"]) > 1 or options["--move-to"] or options["--latest"]):
        raise BadUsage("- goes with no other target, and not with --move-to or --latest")
    if options["--move-to"] is not None and not os.path.isdir(options["--move-to"]):
        raise BadUsage(f"--move-to {options['--move-to']}: no such folder")
    if options["--from"] is not None and not (options["--from"] and options["--move-to"]):
        raise BadUsage("--from takes a folder, and goes with --move-to")
    is_more = (
        wishes.are_any or options["--move-to"] or options["--latest"] or options["--no-backup"]
    )
    if options["--undo"] and (is_more or is_filter):
        raise BadUsage(
            "--undo takes sessions that are on disk, and no option that asks for a change"
        )
    if options["--agent"] is not None and (options["TARGET"] or options["--latest"]):
        raise BadUsage("--agent names the session, so give no target and no --latest")
    how = RepairOptions(
        wishes,
        dry_run=options["--dry-run"] or options["--diff"],
        diff=options["--diff"],
        keeps_backup=not options["--no-backup"],
        store=options["--backup-dir"],
        move_to=options["--move-to"],
        move_from=options["--from"],
    )

    def picked() -> list[Session]:
        if how.move_from:  # that is choice enough
            return recent()
        if options["--undo"]:
            return latest_changed(how, output)
        has_wish = wishes.are_any or how.move_to
        chosen = pick(recent() if has_wish else broken_among(recent(), output), "Repair which?")
        return [session for session in chosen if how.dry_run or agrees_to(session, how)]

    with Output("fix", options, sys.stderr if is_filter else None) as output:
        chosen = [latest_broken(options, output)] if options["--latest"] else None
        chosen = chosen if options["--agent"] is None else [main_sessions(options["--agent"])]
        for batch in chosen or batches(options, picked):
            output.expect(batch)
            for session in batch:
                (take_back if options["--undo"] else fix)(session, how, output)
        if how.move_to and not output.count:
            output.remark("no session to move")
        if output.screen:
            output.screen.facts = {"store": how.store}
    return output.status
