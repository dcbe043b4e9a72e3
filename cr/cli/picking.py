"""Let a person choose a session, where none was named."""

from collections.abc import Iterable
from itertools import islice

from cr.storage.session import Session


def pick(found: Iterable[Session], question: str) -> list[Session]:
    """Offer the first five."""
    from cr.actions.scan import scan
    from cr.cli.screen import ask

    offered = list(islice(found, 5))
    chosen = ask([scan(session) for session in offered], question) if offered else None
    return [] if chosen is None else [offered[chosen]]
