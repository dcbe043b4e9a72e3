"""Codex, put together from its parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cr.clients.client import Client
from cr.clients.codex.home import CodexHome
from cr.clients.codex.reader import CodexReader
from cr.clients.codex.remains import deleted_sessions

if TYPE_CHECKING:
    from cr.repair.case import Repairs


def _repairs() -> Repairs:
    from cr.clients.codex.repairs import REPAIRS

    return REPAIRS


CLIENTS = [Client("codex", CodexHome(), CodexReader(), _repairs, deleted=deleted_sessions)]
