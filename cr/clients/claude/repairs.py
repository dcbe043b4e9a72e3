"""What Claude Code gets past, and the rules for its transcripts."""

from cr.clients.claude import compaction, leaf, picker
from cr.clients.claude.editor import ClaudeEditor
from cr.clients.claude.replay import ClaudeReplay, is_old, last_version
from cr.clients.claude.tail import tail_start
from cr.model.transcript import Transcript
from cr.repair.case import Habits, Repairs
from cr.repair.rules import shared

_HARMLESS = (
    "byte-order-mark", "no-final-newline", "progress-records", "blank-text", "thinking-only-reply",
)  # fmt: skip
# The earliest versions that were seen to get past these.
_HARMLESS_SINCE = {
    "lone-surrogate": (2, 1, 154),
    "open-server-call": (2, 1, 154),
    "empty-block": (2, 1, 358),
}


def _habits(transcript: Transcript) -> Habits:
    if is_old(transcript):
        return Habits(refuses_big_images=True, chains_results=True, drops_open_calls=True)
    version = last_version(transcript)
    learnt = (name for name, since in _HARMLESS_SINCE.items() if version >= since)
    return Habits(frozenset((*_HARMLESS, *learnt)), refuses_big_images=True)


REPAIRS = Repairs(
    ClaudeReplay,
    ClaudeEditor(),
    _habits,
    structure=[
        *shared.LINES,
        *shared.IDS,
        compaction.bad_boundary,
        compaction.missing_boundary,
        compaction.missing_summary,
        compaction.broken_segment,
        compaction.bypassed_compaction,
        *shared.LINKS,
        leaf.sidechain_tail,
        leaf.stale_leaf,
        *shared.FORKS,
        leaf.progress_records,
    ],
    content=[*shared.CONTENT, picker.previous_id],
    last=[*shared.LAST, picker.hidden, picker.misplaced, picker.huge_file],
    tail_start=tail_start,
)
