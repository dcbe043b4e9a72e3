"""Take back the last repair or move of a session, from the log on its shelf."""

import os
from collections.abc import Iterator
from itertools import takewhile

from cr.actions.move import Route, move, remove_if_empty
from cr.actions.replace import Replacement, refuse_if_unsafe
from cr.actions.versions import Versions
from cr.clients.registry import client_named
from cr.clients.system import names_in
from cr.errors import Refusal
from cr.safe import shell_command
from cr.storage.backups import Shelf
from cr.storage.index import RESTORE
from cr.storage.joined import as_utf8
from cr.storage.lines import File, Json, chunks, spool
from cr.storage.session import SESSION, Session
from cr.storage.step import Step
from cr.storage.store import has_grown_from, local
from cr.storage.writes import create, make_folders, starts_with


def last_run(shelf: Shelf) -> list[Json]:
    """What the last run did, last first."""
    return list(takewhile(lambda entry: entry["at"] == shelf.log[-1]["at"], reversed(shelf.log)))


def undo(shelf: Shelf, dry_run: bool, session: Session) -> Json:
    """Each entry leaves the log only when it is undone, and undoing it twice does no harm."""
    fields: Json = {"undone": [], "backup": None}
    for entry in last_run(shelf):
        if "from" in entry:
            fields["source"] = session.path
            _move_back(shelf, entry, dry_run, session)
        else:
            fields |= _repair_back(shelf, entry, dry_run, session)
        what = "move" if "from" in entry or entry.get("is_move") else "repair"
        if what not in fields["undone"]:
            fields["undone"].append(what)
        if not dry_run:
            with shelf.changing():
                shelf.index["log"] = [other for other in shelf.log if other != entry]
    return fields


def steps_back(entries: list[Json]) -> list[Step]:
    """`entries` are last first."""
    return [Step(**step).undone() for entry in entries for step in entry.get("steps", [])[::-1]]


def _repair_back(shelf: Shelf, entry: Json, dry_run: bool, session: Session) -> Json:
    copy = next((copy for copy in shelf.copies() if copy["sha256"] == entry["copy"]), None)
    if not copy:
        raise Refusal("the copy from before its repair has been pruned")
    with shelf.open_checked(copy) as old, session.open() as present:
        seen = os.fstat(present.fileno())
        replacement = Replacement(session, present, seen, os.path.dirname(shelf.folder))
        is_result = has_grown_from(present, entry.get("result")) or (
            "result" not in entry and seen.st_size == entry["size"]  # format 1 knows only the size
        )
        is_back = starts_with(present, chunks(old)) and not (
            is_result and entry["size"] > copy["bytes"]
        )
        if not (is_result or is_back):
            raise _refusal("it has changed since the repair", shelf, copy)
        refuse_if_unsafe(session, seen)
        if is_back:  # only its steps are left
            if not dry_run:
                replacement.write(None, None, steps=steps_back([entry]))
            return {}
        with spool(_with_later_turns(old, present, entry["size"])) as new:
            kept, replacement.dropped = _compare(session, shelf, copy, (old, present, new))
            if not dry_run:
                replacement.write(chunks(new), RESTORE, steps=steps_back([entry]))
    return replacement.fields | {"kept": kept}


def _with_later_turns(old: File, present: File, start: int) -> Iterator[bytes]:
    last = b"\n"
    for last in chunks(old):
        yield last
    if present.seek(0, os.SEEK_END) > start:
        yield b"" if last.endswith(b"\n") else b"\n"
        yield from chunks(present, start)


def _compare(
    session: Session, shelf: Shelf, copy: Json, files: tuple[File, File, File]
) -> tuple[int, set[str]]:
    """How many messages were added since the repair, and the keys of those that it made."""
    old, present, new = files
    with Versions(session.client) as versions:
        has_grown = new.seek(0, os.SEEK_END) > copy["bytes"]
        if has_grown and as_utf8(old, versions)[0] is not old:
            raise _refusal("it has gone on since, in another encoding", shelf, copy)
        lines, now = versions.lines_of(new), versions.lines_of(present)
        added = [line for line in lines if has_grown and line.record.offset >= copy["bytes"]]
        made = {line.record.id for line in now} - {line.record.id for line in lines} - {None}
        if any(line.record.parent in made and line.record.kind.is_linked for line in added):
            raise _refusal(
                "the turns since then build on a record that the repair made", shelf, copy
            )
        dropped = {line.key for line in now if line.is_said} - {line.key for line in lines}
        return sum(line.is_said for line in added), dropped


def _refusal(why: str, shelf: Shelf, copy: Json) -> Refusal:
    command = shell_command(["cr-backup", "--restore", shelf.path_of(copy)])
    return Refusal(f"{why}. To go back all the same, and set aside what came later: {command}")


def _move_back(shelf: Shelf, entry: Json, dry_run: bool, session: Session) -> None:
    folder = os.path.dirname(session.path)
    if session.path != local(entry["from"]):
        move(session, local(entry["from"]), shelf, Route(None, is_logged=False, dry_run=dry_run))
    # The project's own files are needed in both places until its last session is back.
    home = client_named(session.client).home
    is_last = not any(home.kind_of(name) == SESSION for name in names_in(folder))
    for old, new in ((local(old), local(new)) for old, new in entry["along"].items()):
        if dry_run or not os.path.isfile(new):
            continue
        with open(new, "rb") as file:
            if not os.path.lexists(old):
                make_folders(os.path.dirname(old))
                create(old, chunks(file), like=os.fstat(file.fileno()))
            with open(old, "rb") as other:
                is_spare = starts_with(other, chunks(file))
        if is_last and is_spare:
            os.unlink(new)
            remove_if_empty(os.path.dirname(new))
