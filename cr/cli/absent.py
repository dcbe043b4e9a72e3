"""A target that is not on disk: what is left of its session, or what to do about it."""

from cr.actions.deleted import deleted_named, left_in_words
from cr.actions.find import everywhere, refuse_several
from cr.errors import Trouble
from cr.safe import shell_command
from cr.storage.remains import Remains
from cr.storage.session import DELETED, Session


def absent(name: str, why: str, store: str | None, takes_deleted: bool) -> list[Session]:
    """`why` is the error if nothing is known of it."""
    found = deleted_named(name) or [
        session
        for session in everywhere(every_kind=True)  # an archive in a database has no path to go by
        if name and session.id.startswith(name) and not session.storage.is_file
    ]
    refuse_several([(session.id, session.path) for session in found])
    if found and (takes_deleted or found[0].kind != DELETED):
        return found
    from cr.cli.backups import why_gone

    if found and isinstance(remains := found[0].storage, Remains):
        why = f"the session was deleted. What is left of it: {left_in_words(remains.left)}."
        why += f" Read that with: {shell_command(['cr-export', found[0].id])}"
    raise Trouble(why_gone(name, store) or why)
