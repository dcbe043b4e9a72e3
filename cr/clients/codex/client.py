"""Codex, put together from its parts."""

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

from cr.clients.client import Client
from cr.clients.codex.home import CodexHome
from cr.clients.codex.reader import CodexReader
from cr.storage.session import Session

if TYPE_CHECKING:
    from cr.repair.case import Repairs


def _repairs() -> Repairs:
    from cr.clients.codex.repairs import REPAIRS

    return REPAIRS


def _deleted(present: Container[str]) -> Iterator[Session]:
    from cr.clients.codex.remains import deleted_sessions

    return deleted_sessions(present)


CLIENTS = [Client("codex", CodexHome(), CodexReader(), _repairs, _deleted)]
