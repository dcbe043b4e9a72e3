"""Find the sessions whose transcripts are gone, in what the clients and the backups still hold."""

from collections.abc import Iterable, Iterator
from functools import cache

from cr.actions.find import everywhere
from cr.clients.registry import all_clients, client_named
from cr.errors import FAILURES, explain
from cr.render.labels import plural
from cr.storage.lines import Json
from cr.storage.session import SUBAGENT, Session, failed


def deleted_beside(present: Iterable[Session], client: str | None, backups: bool) -> list[Session]:
    """`present` must be all that are on disk, archives too. A backup wins over other remains."""
    ids = {session.id for session in present if session.kind != SUBAGENT}
    found: list[Session] = []
    if backups:
        from cr.actions.shelved import only_in_backups

        try:
            found += only_in_backups(ids, client)
        except OSError as error:
            found.append(failed(error.filename or "backups", explain(error, error.filename)))
        ids.update(session.id for session in found)
    return found + list(_left_by_clients(ids, client))


def _left_by_clients(ids: set[str], client: str | None) -> Iterator[Session]:
    for each in all_clients() if client is None else [client_named(client)]:
        try:
            yield from each.deleted(ids) if each.deleted else ()
        except FAILURES as error:
            yield failed(each.home.roots()[0], f"looking for deleted sessions: {explain(error)}")


@cache
def _all_deleted() -> dict[str, Session]:
    found = deleted_beside(everywhere(every_kind=True), None, backups=True)
    return {session.id: session for session in found if not session.error}


def deleted_named(name: str) -> list[Session]:
    """By its id, the start of that, or the path that its report has."""
    if name in _all_deleted():
        return [_all_deleted()[name]]
    found = _all_deleted().values()
    return [s for s in found if name and (s.id.startswith(name) or s.path == name)]


def left_in_words(left: Json) -> str:
    if left["backup"]:
        return "a backup"
    counts = {"prompt": left["prompts"], "side file": left["side_files"]}
    return " and ".join(plural(count, noun) for noun, count in counts.items() if count)
