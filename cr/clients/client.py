"""The interface to a client: where its sessions live, how they are read, how they are repaired."""

from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING

from cr.clients.home import Home
from cr.model.reader import Reader
from cr.storage.session import Session

if TYPE_CHECKING:
    from cr.repair.case import Repairs


class Client:
    def __init__(
        self,
        name: str,
        home: Home,
        reader: Reader,
        repairs: Callable[[], Repairs] | None = None,
        deleted: Callable[[Container[str]], Iterable[Session]] | None = None,
    ) -> None:
        self.name = name  # as reports and --client spell it
        self.home, self.reader = home, reader
        # Imports the replay and the rules, which a scan or an export has no need of.
        # None for a client whose sessions can be read, but not checked.
        self.repairs = repairs
        # Given the ids that are on disk, finds the other sessions that have left a trace.
        self.deleted = deleted
