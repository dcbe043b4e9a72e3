from cr.actions.markers import find_markers
from cr.actions.scan import scan
from cr.cli.options import ago, choice
from cr.cli.output import Output, attempt
from cr.cli.scanning import is_wanted, sessions_in
from cr.clients.registry import CLIENT_NAMES
from cr.storage.lines import Json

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
    since = ago(options, "--since")
    found = sessions_in(options, choice(options, "--client", CLIENT_NAMES))
    if since is not None:
        found = [session for session in found if session.error or session.measure.changed >= since]
    markers = {}
    if options["--errors"]:
        markers = find_markers(found, not options["--no-rg"])
        found = [session for session in found if session.error or markers[session]]
    with Output("scan", options) as output:
        for session in found:
            report = attempt(session, scan)
            if markers:
                report["markers"] = markers[session]
            if "error" in report or is_wanted(report, options):
                output.emit(report)
    return output.status
