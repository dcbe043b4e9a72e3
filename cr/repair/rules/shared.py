"""The rules that hold for every client, in the order in which they run."""

from cr.repair.case import Rule
from cr.repair.rules import (
    content,
    errors,
    forks,
    lines,
    links,
    media,
    order,
    server_tools,
    sessions,
    size,
    thinking,
    tool_ids,
    tool_pairs,
)

LINES: list[Rule] = [lines.encoding, lines.damaged_lines, lines.loose_lines]
# These three are for a client whose records form a tree.
IDS: list[Rule] = [
    links.missing_ids,
    sessions.mixed_sessions,
    links.duplicate_ids,
    order.scrambled_lines,
]
LINKS: list[Rule] = [links.broken_links, forks.chosen_leaf]
FORKS: list[Rule] = [forks.accidental_forks]
CONTENT: list[Rule] = [
    content.malformed_records,
    content.bad_blocks,
    content.empty_texts,
    content.blank_texts,
    content.bad_calls,
    content.lone_surrogates,
    content.nuls_in_text,
    content.extra_fields,
    content.refused_blocks,
    media.bad_images,
    media.bad_documents,
    media.request_size,
    media.media_count,
    content.bad_results,
    content.media_in_failures,
    server_tools.server_pairs,
    server_tools.stale_references,
    tool_ids.tool_ids,
    tool_pairs.displaced_results,
    tool_pairs.stray_results,
    thinking.bad_signatures,
    thinking.thinking_only_replies,
]
LAST: list[Rule] = [
    tool_pairs.open_calls,
    size.too_long,
    thinking.stale_thinking,
    errors.api_errors,
    lines.final_newline,
    sessions.no_messages,
    forks.abandoned_branches,
]
