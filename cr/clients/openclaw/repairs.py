"""What OpenClaw and pi get past, and the rules for their transcripts."""

from functools import partial

from cr.clients.openclaw import entries, imports
from cr.clients.openclaw.editor import PiEditor
from cr.clients.openclaw.replay import PiReplay
from cr.repair.case import Habits, Repairs
from cr.repair.rules import shared

_HARMLESS = {"empty-text", "blank-text", "lone-surrogate", "bad-signature", "thinking-only-reply"}
_PI = Habits(
    frozenset({*_HARMLESS, "aborted-call"}),
    restarts=True,
    adapts_foreign_ids=True,
    needs_reply=True,
)
# It is the import into SQLite that stops at a bad line.
_OPENCLAW = _PI._replace(
    harmless=frozenset({*_HARMLESS, "byte-order-mark"}), stops_at_bad_line=True, takes_any_size=True
)

_LINES = [*shared.LINES, entries.old_format, entries.header]
_LINKS = [*shared.IDS, *shared.LINKS, entries.kept_entries]
_OF_PI = Repairs(
    PiReplay,
    PiEditor(),
    lambda _: _PI,
    structure=[*_LINES, *_LINKS],
    content=[entries.aborted_calls, *shared.CONTENT],
    last=shared.LAST,
)
_OF_JSONL = _OF_PI._replace(
    habits=lambda _: _OPENCLAW,
    content=[entries.aborted_calls, entries.mirrors, entries.partial_json, *shared.CONTENT],
)
REPAIRS = {
    "pi": _OF_PI,
    "openclaw": _OF_JSONL._replace(
        structure=[*_LINES, partial(imports.cut_import, _OF_JSONL), *_LINKS]
    ),
}
