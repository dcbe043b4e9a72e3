"""Claude Code, put together from its parts."""

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

from cr.clients.claude.home import ClaudeHome
from cr.clients.claude.reader import ClaudeReader
from cr.clients.client import Client
from cr.storage.session import Session

if TYPE_CHECKING:
    from cr.repair.case import Repairs


def _repairs() -> Repairs:
    from cr.clients.claude.repairs import REPAIRS

    return REPAIRS


def _deleted(present: Container[str]) -> Iterator[Session]:
    from cr.clients.claude.remains import deleted_sessions

    return deleted_sessions(present)


CLIENTS = [Client("claude", ClaudeHome(), ClaudeReader(), _repairs, _deleted)]
