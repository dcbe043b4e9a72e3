"""From targets to sessions, each of them once."""

import os
from collections.abc import Callable, Iterable, Iterator

from cr.actions.find import everywhere, named_by, newest_first, refuse_several, with_id
from cr.cli.input import Target, has_terminal_input, read_targets
from cr.errors import FAILURES, explain
from cr.storage.decoding import expect
from cr.storage.lines import Json, string
from cr.storage.session import DELETED, Session, failed
from cr.storage.storage import STDIN, PipeStorage

# What one command says of its own work is not passed on by the next.
_NOT_PASSED_ON = ("error", "path_base64", "diff")

# Gives the sessions to take on a terminal when none is named.
type Unasked = Callable[[], Iterable[Session]]


def is_unasked(options: Json) -> bool:
    return not options["TARGET"] and has_terminal_input()


def batches(
    options: Json, unasked: Unasked, deleted: bool = False, gone: list[Target] | None = None
) -> Iterator[list[Session]]:
    """`deleted` is for a command that only reads, and can use what is left of a deleted session.

    The reports of such sessions are also added to `gone`.
    """
    if is_unasked(options):
        yield list(unasked())
        return
    seen: set[tuple[str, str]] = set()
    size = 0

    def new_sessions(target: Target) -> Iterator[Session]:
        nonlocal size
        if gone is not None and target[1].get("kind") == DELETED:
            gone.append(target)
        for session in resolve(target, options.get("--backup-dir"), deleted=deleted):
            if session.key not in seen:
                if seen:  # a single one is measured when it is read
                    expect(size := size + session.measure.size)
                seen.add(session.key)
                yield session

    yield from read_targets(options["TARGET"], options["--null"], new_sessions)


def each_session(options: Json, unasked: Unasked, deleted: bool = False) -> Iterator[Session]:
    return (session for batch in batches(options, unasked, deleted) for session in batch)


def recent() -> list[Session]:
    return newest_first(everywhere())


def resolve(
    target: Target, store: str | None = None, every_kind: bool = False, deleted: bool = False
) -> list[Session]:
    name, report = target
    if report.get("kind") == "unknown":  # the lines that cr-split could not place
        return []
    if report.get("kind") == DELETED:
        if not deleted:
            return []
        name = string(report.get("session")) or name
    if name == STDIN:
        return [Session(PipeStorage(STDIN), STDIN, None)]
    try:
        if os.path.exists(name):
            found = named_by(name, string(report.get("session")) or None, every_kind)
        else:
            found = _by_id(name, store, deleted)
    except FAILURES as error:
        is_path = _is_path(name) and "\0" not in name
        found = [failed(os.path.abspath(name) if is_path else name, explain(error, name))]
    if report and len(found) == 1:
        found[0].fields = {key: value for key, value in report.items() if key not in _NOT_PASSED_ON}
    return found


def _is_path(name: str) -> bool:
    return os.sep in name or "/" in name or "." in name or not name


def _by_id(name: str, store: str | None, deleted: bool) -> list[Session]:
    if found := [] if _is_path(name) else with_id(name):
        refuse_several([(session.id, session.path) for session in found])
        return found
    from cr.cli.absent import absent

    why = "no such file" if _is_path(name) else "no such file, and no session has such an id"
    return absent(name, why, store, deleted)
