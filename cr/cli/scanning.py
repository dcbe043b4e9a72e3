"""Which sessions cr-scan lists."""

from __future__ import annotations

import os

from cr.actions.find import everywhere, newest_first
from cr.cli.targets import resolve
from cr.clients.registry import client_named
from cr.storage.lines import Json
from cr.storage.session import SUBAGENT, Session


def sessions_in(options: Json, client: str | None) -> list[Session]:
    """Newest first."""
    names, every_kind = options["DIR"], options["--all"]
    found = (s for name in names for s in resolve((name, {}), every_kind=every_kind))
    unique = {s.key: s for s in (found if names else everywhere(every_kind, client))}
    return newest_first(unique.values())


def is_wanted(report: Json, options: Json) -> bool:
    project = report["project"] or ""
    # Only its content shows some files to be a subagent's.
    is_unasked = report["kind"] == SUBAGENT and not options["--all"]
    if is_unasked and report["path"] not in map(os.path.realpath, options["DIR"]):
        return False
    if options["--client"] not in (None, report["client"]):
        return False
    if agent := options["--agent"]:
        return bool(project == agent and client_named(report["client"]).home.has_agents)
    if folder := options["--project"]:
        folders = (os.path.abspath(folder), os.path.realpath(folder))
        return os.path.join(project, "").startswith(tuple(os.path.join(f, "") for f in folders))
    return True
