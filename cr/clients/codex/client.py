"""Codex, put together from its parts."""

from cr.clients.client import Client
from cr.clients.codex.home import CodexHome
from cr.clients.codex.reader import CodexReader

CLIENTS = [Client("codex", CodexHome(), CodexReader())]
