from contextlib import closing

from cr.cli.output import Output
from cr.cli.scanning import Listing
from cr.storage.lines import Json

USAGE = """\
List or search sessions of Claude Code, Codex, OpenClaw and pi, newest first.

Usage:
  cr-scan [options] [--said TEXT]... [--file PATH]... [--] [PLACE...]

A PLACE is a folder, a file or a session id. With none, the clients' own
folders are read. Standard input never is.

Options:
  --said TEXT    Only sessions in which the user or the assistant said TEXT.
                 Case counts only if TEXT has a capital. Repeat it to ask
                 for several texts.
  --tools        With --said, search tool calls and their results too.
  --file PATH    Only sessions that read or changed a file whose path ends so.
  --errors       Only files with an API error, aborted or interrupted marker.
  --no-rg        Has no effect: the search for markers needs no ripgrep.
  --since AGE    Only sessions changed within AGE, such as 12h or 7d.
  --until AGE    Only sessions last changed more than AGE ago.
  --project DIR  Only sessions of this folder and of those below it.
  --client NAME  Only claude, codex, openclaw or pi.
  --agent NAME   Only this OpenClaw agent.
  --all          Subagents, archives and what is left of deleted sessions too.
  --limit N      Only the newest N. A terminal otherwise shows a screenful.
  --json         Write JSONL, also on a terminal.
  -q, --quiet    Print only trouble.
"""


def main(options: Json) -> int:
    listing = Listing(options)
    with Output("scan", options) as output:
        if output.screen:
            output.screen.start_list(listing.summary_facts(), is_cut=not listing.limit)
        with closing(listing.reports(output)) as reports:
            for report in reports:
                output.emit(report)
    return output.status
