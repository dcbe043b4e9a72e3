"""The rules for an OpenClaw or pi transcript."""

from cr.clients.openclaw import entries, imports
from cr.rules import shared
from cr.rules.engine import Phases

PHASES = Phases(
    structure=[
        *shared.LINES,
        entries.old_format,
        entries.header,
        imports.cut_import,
        *shared.IDS,
        *shared.LINKS,
        entries.kept_entries,
    ],
    content=[entries.aborted_calls, entries.partial_json, *shared.CONTENT],
    last=shared.LAST,
)
