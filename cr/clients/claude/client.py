"""Claude Code, put together from its parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cr.clients.claude.home import ClaudeHome
from cr.clients.claude.reader import ClaudeReader
from cr.clients.claude.remains import deleted_sessions
from cr.clients.client import Client

if TYPE_CHECKING:
    from cr.repair.case import Repairs


def _repairs() -> Repairs:
    from cr.clients.claude.repairs import REPAIRS

    return REPAIRS


CLIENTS = [Client("claude", ClaudeHome(), ClaudeReader(), _repairs, deleted_sessions)]
