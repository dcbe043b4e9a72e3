import os
from collections.abc import Iterator
from functools import partial

from cr.clients import find, known
from cr.clients.session import STDIN, Session
from cr.clients.write import shelf_of
from cr.commands import options as values
from cr.commands import restore, targets
from cr.commands.output import Output, attempt
from cr.errors import BadUsage, Trouble
from cr.lines import Json
from cr.store import ROUTINE, Shelf, store_folder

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
    before = values.ago(options, "--prune")
    lists = options["--list"] or options["--missing"]
    if lists + options["--restore"] + (before is not None) > 1:
        raise BadUsage("give only one of --list, --missing, --restore and --prune")
    if STDIN in options["TARGET"]:
        raise BadUsage("a transcript on standard input has no place to be restored to")
    store = store_folder(options["--backup-dir"])
    with Output("backup", options) as output:
        if options["--restore"]:
            restore.restore_all(store, options, output)
        elif lists:
            restore.list_all(store, options, output)
        elif before is not None:
            restore.prune_all(store, before, options, output)
        else:
            work = partial(_back_up, store, options["--dry-run"])
            has_input = False
            for batch in targets.sessions(options, find.everywhere):
                has_input = not options["TARGET"]
                output.expect(batch)
                for session in batch:
                    output.emit(attempt(session, work, action="failed", backup=None))
            if not (output.count or has_input):
                raise BadUsage("nothing was backed up: no sessions given. Use: cr-scan | cr-backup")
    return output.status


def _back_up(store: str, dry_run: bool, session: Session) -> Json:
    from cr.clients.source import Source

    if session.error or not session.client:  # only its content can show it to be a transcript
        Source(session, rows=1).close()
    if session.path.startswith(os.path.join(os.path.realpath(store), "")):
        raise Trouble("it is a backup itself")
    shelf = shelf_of(store, session)
    signature = _signature(session)
    has_changed = not shelf.is_current(shelf.transcript, signature)
    sides = dict(_changed_side_files(session, shelf, has_changed))
    action = "unchanged"
    if has_changed or sides:
        action = "would-save" if dry_run else "saved"
    if action == "saved" or (shelf.leftovers() and not dry_run):
        with shelf.changing():
            if has_changed:
                _keep_transcript(shelf, session, signature)
            for name, path in sides.items():
                _keep_side_file(shelf, name, path)
    copies = shelf.copies(shelf.transcript)
    return {"action": action, "backup": shelf.path_of(copies[-1]) if copies else None}


def _signature(session: Session) -> list[int]:
    if session.in_database:
        from cr.clients.openclaw.database import measure

        return measure(session.path, session.id)
    return _file_signature(os.stat(session.path))


def _file_signature(stat: os.stat_result) -> list[int]:
    return [stat.st_size, stat.st_mtime_ns, stat.st_ino, stat.st_mode]


def _changed_side_files(
    session: Session, shelf: Shelf, has_changed: bool
) -> Iterator[tuple[str, str]]:
    if session.kind != "session":
        return
    folder = os.path.dirname(session.path)
    paths = set(known.home(session.client).side_files(session, has_changed))
    paths.update(shelf.original(name) for name in shelf.index["files"] if name != shelf.transcript)
    for path in sorted(paths):
        # A link could lead anywhere, such as to credentials.
        if os.path.isfile(path) and not os.path.islink(path):
            name = os.path.relpath(path, folder).replace(os.sep, "/")
            if not shelf.is_current(name, _file_signature(os.stat(path))):
                yield name, path


def _keep_transcript(shelf: Shelf, session: Session, signature: list[int]) -> None:
    from cr.clients.source import stored

    with stored(session) as file:
        shelf.keep(shelf.transcript, file, os.fstat(file.fileno()).st_mode, ROUTINE, signature)


def _keep_side_file(shelf: Shelf, name: str, path: str) -> None:
    with open(path, "rb") as file:
        stat = os.fstat(file.fileno())
        shelf.keep(name, file, stat.st_mode, ROUTINE, _file_signature(stat))
