"""From targets to sessions, each of them once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator

from cr.blocks import string
from cr.clients import find
from cr.clients.session import STDIN, Session
from cr.errors import FAILURES, Trouble, explain
from cr.lines import Json
from cr.pipe import Target, has_terminal_input, read_targets

# What one command says of its own work is not passed on by the next.
_NOT_PASSED_ON = ("error", "path_base64")


def sessions(options: Json, unasked: Callable[[], Iterable[Session]]) -> Iterator[list[Session]]:
    """In batches. `unasked` gives the sessions to take on a terminal when none is named."""
    if not options["TARGET"] and has_terminal_input():
        yield list(unasked())
        return
    seen = set()
    for targets in read_targets(options["TARGET"], options["--null"]):
        batch = []
        for target in targets:
            for session in resolve(target, options.get("--backup-dir")):
                key = session.path, session.in_database and session.id
                if key not in seen:
                    seen.add(key)
                    batch.append(session)
        yield batch


def each(options: Json, unasked: Callable[[], Iterable[Session]]) -> Iterator[Session]:
    return (session for batch in sessions(options, unasked) for session in batch)


def resolve(target: Target, store: str | None = None) -> list[Session]:
    name, report = target
    if report.get("kind") == "unknown":  # the lines that cr-split could not place
        return []
    if name == STDIN:
        return [Session(STDIN)]
    try:
        if os.path.exists(name):
            found = list(find.at(name, string(report.get("session")) or None))
        else:
            found = _by_id(name, store)
    except FAILURES as error:
        is_path = _is_path(name) and "\0" not in name
        found = [find.failed(os.path.abspath(name) if is_path else name, explain(error, name))]
    if report and len(found) == 1:
        found[0].fields = {key: value for key, value in report.items() if key not in _NOT_PASSED_ON}
    return found


def _is_path(name: str) -> bool:
    return os.sep in name or "/" in name or "." in name or not name


def _by_id(name: str, store: str | None) -> list[Session]:
    found = [] if _is_path(name) else find.with_id(name)
    find.refuse_several([(session.id, session.path) for session in found])
    if found:
        return found
    import shlex

    from cr.commands.restore import shelves_named
    from cr.store import store_folder

    why = "no such file" if _is_path(name) else "no such file, and no session has such an id"
    if name and "\0" not in name and shelves_named(store_folder(store), name):
        where = ["--backup-dir", store] if store else []
        command = shlex.join(["cr-backup", "--restore", *where, name])
        why = f"the session is gone, but it has a backup. Bring it back with: {command}"
    raise Trouble(why)


def newest_first(found: Iterable[Session]) -> list[Session]:
    from cr.clients.glance import size_and_time

    return sorted(found, key=lambda session: -size_and_time(session)[1])


def pick(found: Iterable[Session], question: str) -> list[Session]:
    """Offer the first five."""
    from itertools import islice

    from cr.clients.glance import glance
    from cr.render.terminal import ask

    offered = list(islice(found, 5))
    chosen = ask([glance(session) for session in offered], question) if offered else None
    return [] if chosen is None else [offered[chosen]]
