from cr.cli.options import ago
from cr.cli.output import Output
from cr.cli.saving import save_all
from cr.errors import BadUsage
from cr.storage.lines import Json
from cr.storage.storage import STDIN
from cr.storage.store import store_folder

USAGE = """\
Keep copies of sessions outside the clients' folders, and bring them back.

Usage:
  cr-backup [options] [--] [TARGET...]

A TARGET is a file, a folder, a session id or the start of one. With none,
targets are the lines of standard input or, on a terminal, all sessions.

Options:
  --list            List the copies.
  --missing         List the sessions that are gone or have lost messages.
  --restore         Bring the targets back, and keep what they have gained.
  --verify          Read every copy, and store a damaged one again.
  --prune AGE       Remove copies older than AGE, such as 90d, if others hold
                    all of their messages.
  --forget          Remove all copies of the targets.
  --backup-dir DIR  Keep the copies in DIR.
  -n, --dry-run     Show what would be done.
  -0, --null        Targets on standard input end in NUL.
  --json            Write JSONL, also on a terminal.
  -q, --quiet       Print only trouble.
"""
_MODES = ("--list", "--missing", "--restore", "--verify", "--prune", "--forget")


def main(options: Json) -> int:
    before = ago(options, "--prune", has_minutes=False)
    modes = [mode for mode in _MODES if options[mode]]
    if len(modes) > 1:
        raise BadUsage(f"give only one of {' and '.join(modes)}")
    if STDIN in options["TARGET"]:
        raise BadUsage("a transcript on standard input has no place to be restored to")
    store = store_folder(options["--backup-dir"])
    with Output("backup", options) as output:
        if not modes:
            save_all(store, options, output)
            return output.status
        from cr.cli import backups

        if options["--restore"]:
            backups.restore_all(store, options, output)
        else:
            backups.each_shelf(store, before, options, output)
    return output.status
