import os
from collections.abc import Iterator

from cr.clients import find
from cr.clients.glance import glance, size_and_time
from cr.clients.known import CLIENTS
from cr.clients.session import Session
from cr.commands import options as values
from cr.commands.output import Output, attempt
from cr.commands.targets import newest_first, resolve
from cr.lines import Json

USAGE = """\
List the sessions of Claude Code, OpenClaw and pi, newest first.

Usage:
  cr-scan [options] [--] [DIR...]

Options:
  --errors       Only files with an API error, aborted or interrupted marker.
  --no-rg        Search for those markers without ripgrep.
  --since AGE    Only sessions changed within AGE, such as 12h or 7d.
  --project DIR  Only sessions of this folder and of those below it.
  --client NAME  Only claude, openclaw or pi.
  --agent NAME   Only this OpenClaw agent.
  --all          Subagent transcripts and archives too.
  --json         Write JSONL, also on a terminal.
  -q, --quiet    Print only trouble.
"""


def main(options: Json) -> int:
    client = values.choice(options, "--client", CLIENTS)
    since = values.ago(options, "--since")
    unique = {(s.path, s.in_database and s.id): s for s in _found(options, client)}
    found = newest_first(unique.values())
    if since is not None:
        found = [s for s in found if s.error or size_and_time(s)[1] >= since]
    markers = {}
    if options["--errors"]:
        from cr.clients.markers import find_markers

        markers = find_markers(found, not options["--no-rg"])
        found = [session for session in found if session.error or markers[session]]
    with Output("scan", options) as output:
        for session in found:
            report = attempt(session, glance)
            if markers:
                report["markers"] = markers[session]
            if "error" in report or _is_wanted(report, options):
                output.emit(report)
    return output.status


def _found(options: Json, client: str | None) -> Iterator[Session]:
    if not options["DIR"]:
        yield from find.everywhere(options["--all"], "openclaw" if options["--agent"] else client)
    for name in options["DIR"]:
        if os.path.isdir(name):
            yield from find.below(os.path.realpath(name), options["--all"])
        elif name.endswith(".sqlite") and os.path.isfile(name):
            yield from find.in_database(os.path.realpath(name), options["--all"])
        else:
            yield from resolve((name, {}))


def _is_wanted(report: Json, options: Json) -> bool:
    project = report["project"] or ""
    # Only its content shows some files to be a subagent's.
    is_unasked = report["kind"] == "subagent" and not options["--all"]
    if is_unasked and report["path"] not in map(os.path.realpath, options["DIR"]):
        return False
    if options["--client"] not in (None, report["client"]):
        return False
    if options["--agent"] and (report["client"], project) != ("openclaw", options["--agent"]):
        return False
    if folder := options["--project"]:
        folders = (os.path.abspath(folder), os.path.realpath(folder))
        if not os.path.join(project, "").startswith(tuple(os.path.join(f, "") for f in folders)):
            return False
    return True
