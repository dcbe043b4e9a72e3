"""What OpenClaw and pi get past, and the rules for their transcripts."""

from collections.abc import Sequence
from functools import partial

from cr.clients.openclaw import entries, imports
from cr.clients.openclaw.editor import PiEditor
from cr.clients.openclaw.replay import PiReplay
from cr.repair.case import Habits, Repairs, Rule
from cr.repair.rules import shared

_HARMLESS = {"empty-text", "blank-text", "lone-surrogate", "bad-signature", "thinking-only-reply"}


class _Pi(Habits):
    harmless = frozenset({*_HARMLESS, "aborted-call"})
    restarts = adapts_foreign_ids = needs_reply = True


class _OpenClaw(_Pi):
    harmless = frozenset({*_HARMLESS, "byte-order-mark"})
    stops_at_bad_line = True  # in the import into SQLite
    takes_any_size = True


def _repairs(
    habits: Habits, structure: Sequence[Rule] = (), content: Sequence[Rule] = ()
) -> Repairs:
    """With these rules besides those of both clients."""
    return Repairs(
        PiReplay,
        PiEditor,
        lambda _: habits,
        structure=[
            shared.line_rules,
            entries.old_format,
            entries.header,
            *structure,
            shared.id_rules,
            shared.link_rules,
            entries.kept_entries,
        ],
        content=[entries.aborted_calls, *content, *shared.CONTENT],
        last=shared.LAST,
    )


_CONTENT = [entries.mirrors, entries.partial_json]
_OF_ARCHIVE = _repairs(_OpenClaw(), content=_CONTENT)
REPAIRS = {
    "pi": _repairs(_Pi()),
    "openclaw": _repairs(_OpenClaw(), [partial(imports.cut_import, _OF_ARCHIVE)], _CONTENT),
}
