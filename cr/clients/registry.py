"""The clients by name. Each is imported when it is first needed, to keep start-up short."""

from collections.abc import Iterable, Iterator
from functools import cache

from cr.clients.client import Client
from cr.errors import Trouble

# By name, the module whose CLIENTS has it. Of two that could have written a file, the first wins.
_MODULES = {
    "claude": "cr.clients.claude.client",
    "openclaw": "cr.clients.openclaw.client",
    "pi": "cr.clients.openclaw.client",
    "codex": "cr.clients.codex.client",
}
CLIENT_NAMES = tuple(_MODULES)


@cache
def client_named(name: str | None) -> Client:
    if name not in _MODULES:
        raise Trouble(f"no client is known by the name {name!r}")
    found: Iterable[Client] = __import__(_MODULES[name], fromlist=["CLIENTS"]).CLIENTS
    return next(client for client in found if client.name == name)


def all_clients() -> Iterator[Client]:
    return map(client_named, CLIENT_NAMES)


@cache
def client_at(folder: str) -> Client | None:
    """The one that keeps its sessions in this very folder."""
    return next((client for client in all_clients() if client.home.holds(folder)), None)
