"""The clients by name. Each part is imported when it is first needed, to keep start-up flat."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from cr.clients.claude.home import HOME
from cr.clients.home import Home
from cr.clients.session import SESSION, STDIN, Session
from cr.lines import Json

if TYPE_CHECKING:
    from cr.dialect import Dialect
    from cr.rules.engine import Phases

CLIENTS = ("claude", "openclaw", "pi")


def home(client: str | None) -> Home:
    if client in ("claude", None):
        return HOME
    from cr.clients.openclaw.home import OPENCLAW_HOME, PI_HOME

    return PI_HOME if client == "pi" else OPENCLAW_HOME


def homes() -> Iterator[Home]:
    return map(home, CLIENTS)


@cache
def client_at(folder: str) -> str | None:
    return next((place.name for place in homes() if place.holds(folder)), None)


def resume_command(session: Session, first: Json) -> str | None:
    """Safe to paste, whatever the transcript says. `first` is its first record."""
    from cr.render.safe import shell_command

    if session.path == STDIN or session.kind != SESSION:
        return None
    return " && ".join(map(shell_command, home(session.client).resume(session, first)))


def dialect(client: str | None) -> Dialect:
    if client == "claude":
        from cr.clients.claude.dialect import CLAUDE

        return CLAUDE
    from cr.clients.openclaw.dialect import OPENCLAW, PI

    return PI if client == "pi" else OPENCLAW


def phases(client: str | None) -> Phases:
    if client == "claude":
        from cr.clients.claude.phases import PHASES

        return PHASES
    from cr.clients.openclaw import phases

    return phases.PHASES
