"""OpenClaw and pi, put together from their parts."""

from functools import partial
from typing import TYPE_CHECKING

from cr.clients.client import Client
from cr.clients.openclaw.home import OpenClawHome
from cr.clients.openclaw.pi_home import PiHome
from cr.clients.openclaw.reader import PiReader

if TYPE_CHECKING:
    from cr.repair.case import Repairs


def _repairs(name: str) -> Repairs:
    from cr.clients.openclaw.repairs import REPAIRS

    return REPAIRS[name]


CLIENTS = [
    Client("openclaw", OpenClawHome(), PiReader(), partial(_repairs, "openclaw")),
    Client("pi", PiHome(), PiReader(), partial(_repairs, "pi")),
]
