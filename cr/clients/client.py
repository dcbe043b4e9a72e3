"""The interface to a client: where its sessions live, how they are read, how they are repaired."""

from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING, NamedTuple

from cr.clients.home import Home
from cr.model.reader import Reader
from cr.storage.session import Session

if TYPE_CHECKING:
    from cr.repair.case import Repairs


class Client(NamedTuple):
    name: str  # as reports and --client spell it
    home: Home
    reader: Reader
    # Imports the replay, the editor and the rules, which a scan or an export has no need of.
    # None for a client whose sessions can be read, but not checked.
    repairs: Callable[[], "Repairs"] | None = None
    # Given the ids that are on disk, finds the other sessions of which the client has kept a trace.
    deleted: Callable[[Container[str]], Iterable[Session]] | None = None
