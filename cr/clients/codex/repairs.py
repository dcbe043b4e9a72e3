"""What Codex gets past, and the rules for its rollouts."""

from cr.clients.codex import listing, order, refusals, size, structure
from cr.clients.codex.editor import CodexEditor
from cr.clients.codex.replay import CodexReplay
from cr.model.transcript import Transcript
from cr.repair.case import Habits, Repairs
from cr.repair.rules import content, errors, lines, media, sessions, shared, tool_pairs


class _Paginated(Habits):
    harmless = frozenset({"no-final-newline"})
    skips_loose_lines = takes_any_size = True


class _Legacy(_Paginated):
    needs_utf8 = True


def _habits(transcript: Transcript) -> Habits:
    return _Paginated() if "ordinal" in transcript.opening else _Legacy()


REPAIRS = Repairs(
    CodexReplay,
    CodexEditor,
    _habits,
    structure=[
        structure.no_branches,
        shared.line_rules,
        order.scrambled_lines,
        structure.header,
        structure.mixed_threads,
        order.duplicate_lines,
        structure.missing_ordinals,
        structure.fork_base,
    ],
    content=[
        content.lone_surrogates,
        refusals.foreign_compaction,
        refusals.foreign_reasoning,
        refusals.item_ids,
        refusals.tool_names,
        refusals.call_ids,
        refusals.huge_arguments,
        size.bad_images,
        media.request_size,
        tool_pairs.stray_results,
        listing.rows,
    ],
    last=[
        tool_pairs.open_calls,
        size.too_long,
        errors.api_errors,
        lines.final_newline,
        sessions.no_messages,
        size.huge_file,
        structure.inherited_turns,
    ],
)
