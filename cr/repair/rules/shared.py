"""The rules that hold for every client, in the order in which they run.

Most stand in groups, each under a sign without which its rules can find nothing. A sound session
shows few signs, so most rules are not even imported for it.
"""

from cr.model.record import DAMAGED, ERROR, LOOSE, MALFORMED, MEDIA, ODD, SERVER_TOOL
from cr.model.replay import last_thoughts
from cr.model.tokens import SMALL_WINDOW, least, window
from cr.repair.case import Case, Rule, when


def _has_bad_bytes(case: Case) -> bool:
    bad = [r for r in case.replay.records if r.flags & LOOSE or r.kind is DAMAGED]
    return bool(bad) or case.transcript.encoding != "utf-8"


@when(_has_bad_bytes)
def line_rules() -> list[Rule]:
    from cr.repair.rules import lines

    return [lines.encoding, lines.damaged_lines, lines.loose_lines]


# These three are for a client whose records form a tree.


@when(lambda case: case.replay.is_tangled)
def id_rules() -> list[Rule]:
    from cr.repair.rules import links, order, sessions

    return [links.missing_ids, sessions.mixed_sessions, links.duplicate_ids, order.scrambled_lines]


@when(lambda case: case.replay.is_tangled)
def link_rules() -> list[Rule]:
    from cr.repair.rules import forks, links

    return [links.broken_links, forks.chosen_leaf]


@when(lambda case: case.branches)
def fork_rules() -> list[Rule]:
    from cr.repair.rules import forks

    return [forks.accidental_forks]


def _has_odd_blocks(case: Case) -> object:
    return case.error or case.replay.having(MALFORMED | ODD | LOOSE | MEDIA | SERVER_TOOL)


@when(_has_odd_blocks)
def _block_rules() -> list[Rule]:
    from cr.repair.rules import content, media, server_tools

    return [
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
        server_tools.results_in_replies,
        server_tools.server_pairs,
        server_tools.stale_references,
    ]


def _has_bad_pairs(case: Case) -> object:
    pairing = case.replay.pairing
    return pairing.strays or pairing.late or case.replay.early or not pairing.has_sound_ids


@when(_has_bad_pairs)
def _pair_rules() -> list[Rule]:
    from cr.repair.rules import tool_ids, tool_pairs

    return [tool_ids.tool_ids, tool_pairs.displaced_results, tool_pairs.stray_results]


def _has_odd_thinking(case: Case) -> object:
    replay = case.replay
    return _has_odd_blocks(case) or replay.pairing.open or last_thoughts(replay.messages)


@when(_has_odd_thinking)
def _thinking_rules() -> list[Rule]:
    from cr.repair.rules import thinking

    return [thinking.bad_signatures, thinking.thinking_only_replies]


def _may_be_refused(case: Case) -> object:
    size = least(case.replay)
    is_long = size > SMALL_WINDOW and size > window(case.replay)
    return is_long or case.error or case.replay.pairing.open


@when(_may_be_refused)
def _request_rules() -> list[Rule]:
    from cr.repair.rules import size, thinking, tool_pairs

    return [tool_pairs.open_calls, size.too_long, thinking.stale_thinking]


def _ends_oddly(case: Case) -> object:
    is_whole = case.replay.messages and case.transcript.is_closed
    return not is_whole or case.replay.having(ERROR) or case.branches


@when(_ends_oddly)
def end_rules() -> list[Rule]:
    from cr.repair.rules import errors, forks, lines, sessions

    return [errors.api_errors, lines.final_newline, sessions.no_messages, forks.abandoned_branches]


CONTENT = [_block_rules, _pair_rules, _thinking_rules]
LAST = [_request_rules, end_rules]
