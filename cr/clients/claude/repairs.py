"""What Claude Code gets past, and the rules for its transcripts."""

import os
from typing import TYPE_CHECKING

from cr.clients.claude import picker
from cr.clients.claude.replay import ClaudeReplay, is_big, is_old, last_version, replay_of
from cr.model.record import SUMMARY
from cr.model.transcript import Transcript
from cr.repair.case import Case, Habits, Repairs, Rule, when
from cr.repair.rules import shared
from cr.storage.lines import File

if TYPE_CHECKING:
    from cr.repair.editor import Editor

_HARMLESS = (
    "byte-order-mark", "no-final-newline", "progress-records", "blank-text", "thinking-only-reply",
)  # fmt: skip
# The earliest versions that were seen to get past these.
_HARMLESS_SINCE = {
    "lone-surrogate": (2, 1, 154),
    "open-server-call": (2, 1, 154),
    "empty-block": (2, 1, 358),
}


class _Old(Habits):
    refuses_big_images = chains_results = drops_open_calls = True


class _Current(Habits):
    refuses_big_images = drops_repeated_calls = True

    def __init__(self, version: tuple[int, ...]) -> None:
        learnt = [name for name, since in _HARMLESS_SINCE.items() if version >= since]
        self.harmless = frozenset((*_HARMLESS, *learnt))


def _habits(transcript: Transcript) -> Habits:
    return _Old() if is_old(transcript) else _Current(last_version(transcript))


def _editor() -> Editor:
    from cr.clients.claude.editor import ClaudeEditor

    return ClaudeEditor()


def _tail_start(file: File) -> int:
    if not is_big(size := file.seek(0, os.SEEK_END)):
        return 0
    from cr.clients.claude.tail import tail_start

    return tail_start(file, size)


def _was_compacted(case: Case) -> object:
    return replay_of(case).last_boundary or [r for r in case.replay.parents if r.flags & SUMMARY]


@when(_was_compacted)
def _compaction_rules() -> list[Rule]:
    from cr.clients.claude import compaction

    return [
        compaction.bad_boundary,
        compaction.missing_boundary,
        compaction.missing_summary,
        compaction.broken_segment,
        compaction.bypassed_compaction,
    ]


def _may_stop_short(case: Case) -> bool:
    replay = case.replay
    is_at_end = not replay.is_tangled and replay.leaf is next(reversed(replay.parents))
    return not is_at_end or is_old(case.transcript)


@when(_may_stop_short)
def _leaf_rules() -> list[Rule]:
    from cr.clients.claude import leaf

    return [leaf.sidechain_tail, leaf.stale_leaf]


@when(lambda case: case.transcript.progress_count)
def _progress_rules() -> list[Rule]:
    from cr.clients.claude import leaf

    return [leaf.progress_records]


@when(lambda case: case.error)
def _envelope_rules() -> list[Rule]:
    from cr.clients.claude import envelopes

    return [envelopes.previous_id]


REPAIRS = Repairs(
    ClaudeReplay,
    _editor,
    _habits,
    structure=[
        shared.line_rules,
        shared.id_rules,
        _compaction_rules,
        shared.link_rules,
        _leaf_rules,
        shared.fork_rules,
        _progress_rules,
    ],
    content=[*shared.CONTENT, _envelope_rules],
    last=[*shared.LAST, picker.hidden, picker.misplaced, picker.huge_file],
    tail_start=_tail_start,
)
