"""The rules for a Claude Code transcript."""

from cr.clients.claude import compaction, leaf, picker
from cr.rules import shared
from cr.rules.engine import Phases

PHASES = Phases(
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
        leaf.progress_records,
        leaf.stale_leaf,
    ],
    content=[*shared.CONTENT, picker.previous_id],
    last=[*shared.LAST, picker.hidden, picker.misplaced, picker.huge_file],
)
