from functools import partial

from cr.actions.backup import back_up
from cr.cli.backups import list_all, prune_all, restore_all
from cr.cli.options import ago
from cr.cli.output import Output, attempt
from cr.cli.targets import batches, recent
from cr.errors import BadUsage
from cr.storage.backups import store_folder
from cr.storage.lines import Json
from cr.storage.storage import STDIN

USAGE = """\
Keep copies of sessions outside the clients' folders, and bring them back.

Usage:
  cr-backup [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one. With none,
targets are the lines of standard input or, on a terminal, all sessions.

Options:
  --list            List the copies.
  --missing         List the sessions that are gone and have a copy.
  --restore         Bring the targets back. What is there now is saved first.
  --prune AGE       Remove older copies, but never the newest or the largest.
  --backup-dir DIR  Keep the copies in DIR.
  -n, --dry-run     Show what would be done.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble.
"""


def main(options: Json) -> int:
    before = ago(options, "--prune")
    lists = options["--list"] or options["--missing"]
    if lists + options["--restore"] + (before is not None) > 1:
        raise BadUsage("give only one of --list, --missing, --restore and --prune")
    if STDIN in options["TARGET"]:
        raise BadUsage("a transcript on standard input has no place to be restored to")
    store = store_folder(options["--backup-dir"])
    with Output("backup", options) as output:
        if options["--restore"]:
            restore_all(store, options, output)
        elif lists:
            list_all(store, options, output)
        elif before is not None:
            prune_all(store, before, options, output)
        else:
            work = partial(back_up, store, options["--dry-run"])
            has_input = False
            for batch in batches(options, recent):
                has_input = not options["TARGET"]
                output.expect(batch)
                for session in batch:
                    output.emit(attempt(session, work, action="failed", backup=None))
            if not (output.count or has_input):
                raise BadUsage("nothing was backed up: no sessions given. Use: cr-scan | cr-backup")
    return output.status
