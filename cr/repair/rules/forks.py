"""Forks in the conversation: those that a person chose stand, and accidents are joined again.

A rewind forks at a prompt that someone typed. The client forks by accident when it hangs a hook or
error row, its own "continue" or a late result from an old record. The hidden side was written
first, so it goes back in before the side that is resumed:

    prompt - reply                               hidden
        |                                  ->    prompt - reply - hook - next prompt
        hook - next prompt                       resumed
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from cr.errors import Trouble
from cr.model.blocks import one_line
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    DELIBERATE,
    EVENT,
    FILLER,
    META,
    PROGRESS,
    SIDECHAIN,
    TEXT,
    USER,
    Record,
    first_from,
)
from cr.model.replay import Replay, descendants
from cr.model.tokens import CLEAR_MARGIN, USUAL_DENSITY, estimate, had_seen, window
from cr.model.transcript import Transcript
from cr.model.tree import Branch, Tree
from cr.repair.case import Case
from cr.repair.edits import Link
from cr.repair.finding import Finding
from cr.repair.problems import NOTE, PROBLEMS, Risk

# The share of the window that the joined conversation may take.
ROOM = 0.9


def accidental_forks(case: Case) -> Iterator[Finding]:
    if not case.branches:
        return
    line = _Line(case)
    joined: set[Record] = set()
    for branch in reversed(case.branches):
        finding = line.accident(branch) if branch.length == len(branch.messages) else None
        if finding and (moved := {edit.record for edit in finding.edits}).isdisjoint(joined):
            joined |= moved
            yield finding


class _Line:
    """The records from the root to the leaf, with the progress rows that a replay leaves out."""

    def __init__(self, case: Case) -> None:
        self.case, self.replay = case, case.replay
        records = case.replay.records
        self.records = list(Tree(records).climb(case.replay.leaf, set()))[::-1]
        self.places = {record: at for at, record in enumerate(self.records)}
        self.reply_places = [at for at, r in enumerate(self.records) if r.is_model_reply]
        self.sent = set(case.replay.order) - case.replay.spliced
        self.chosen = {r.parent for r in records if r.flags & DELIBERATE}
        self.later = _messages_after(case.replay)

    def accident(self, branch: Branch) -> Finding | None:
        replies = [r for r in branch.messages if r.is_model_reply and (r.flags & TEXT or r.calls)]
        opening = self._opening(branch) if replies else []
        if not opening or not self.chosen.isdisjoint(record.parent for record in opening):
            return None
        *before, starter = opening
        early = [record for record in before if record.kind.is_message]
        had = self._had_seen(starter, replies)
        is_accident: bool | None
        if starter.results or starter.flags & (META | FILLER) == META | FILLER:
            is_accident = had or len(branch.messages) > self.later[starter] + 1
        else:
            is_at_event = any(r.flags & EVENT or r.kind is PROGRESS for r in before)
            # Nobody can rewind to the middle of a turn.
            is_mid_turn = branch.messages[0].kind is ASSISTANT or bool(branch.messages[0].results)
            is_accident = is_at_event and starter.kind is USER and (is_mid_turn or had)
            is_accident = is_accident or (had and self._had_seen(starter, replies, CLEAR_MARGIN))
        if not is_accident or (early and not starter.results):
            return None
        if not had and not self._has_room_for(branch):
            return _way_back(self.case, "accidental-branch", branch, self.later[starter] + 1)
        first = starter if early else next(r for r in opening if r.kind is not PROGRESS)
        edits = [Link(first, branch.tip.id)]
        if early:
            top = branch.top if branch.top.kind.is_node else branch.messages[0]
            edits.append(Link(top, starter.parent))
        hidden = len(branch.messages)
        detail = f"The client forked the conversation, which hides {hidden} message"
        detail += "s" * (hidden > 1)
        return Finding("accidental-branch", starter, edits, detail, alters_content=had is False)

    def _opening(self, branch: Branch) -> list[Record]:
        """The resumed side, from the fork to its first message that is newer than the branch."""
        fork, end = branch.fork, branch.messages[-1]
        if fork is None:
            return []
        at = self.places.get(fork)
        if at is None:  # a parallel call or its result
            at = first_from(self.records, fork.rank) - 1
            while at > 0 and not self.records[at].kind.is_message:
                at -= 1
        opening = []
        for record in map(self.records.__getitem__, range(at + 1, len(self.records))):
            opening.append(record)
            if record.kind.is_node and record not in self.sent:
                break
            if record.kind.is_message and record.rank > end.rank:
                return opening
            if record.kind is BOUNDARY or record.is_prompt:
                break
        return []

    def _had_seen(self, starter: Record, replies: list[Record], margin: int = 0) -> bool | None:
        at = bisect_left(self.reply_places, self.places[starter])
        if at == len(self.reply_places):
            return None
        reply = self.records[self.reply_places[at]]
        return had_seen(self.case.transcript, reply, replies[0], replies[-1], margin)

    def _has_room_for(self, branch: Branch) -> bool:
        hidden = sum(record.weight for record in branch.messages) / USUAL_DENSITY
        return hidden < self._room

    @cached_property
    def _room(self) -> float:
        return window(self.replay) * ROOM - estimate(self.replay)


def _messages_after(replay: Replay) -> dict[Record | None, int]:
    """How many messages are resumed after each record, and after None, the start."""
    later: dict[Record | None, int] = {}
    count = 0
    for record in reversed(replay.order):
        later[record] = count
        count += record.kind.is_message
    return later if replay.boundary else later | {None: count}


def abandoned_branches(case: Case) -> Iterator[Finding]:
    """The one that outweighs what is resumed, or was written last, comes with the way back."""
    replay, found, code = case.replay, case.branches, "abandoned-branch"
    if not found:
        return
    later = _messages_after(replay)
    heaviest = max(found, key=lambda b: b.length - later.get(b.fork, b.length))
    is_heavier = heaviest.length > later.get(heaviest.fork, heaviest.length)
    # A merge of two machines' files can put the newer side first.
    latest = max(reversed(found), key=lambda branch: branch.messages[-1].time)
    last, leaf = latest.messages[-1], replay.leaf
    is_latest = leaf and (last.rank > leaf.rank or last.time > leaf.time > "")
    if is_heavier or (is_latest and not replay.is_pinned):
        branch = heaviest if is_heavier else latest
        yield _way_back(case, code, branch, later.get(branch.fork, len(replay.messages)))
    for branch in found:
        yield Finding(code, branch.messages[0], note=True)


def _way_back(case: Case, code: str, branch: Branch, resumed: int) -> Finding:
    prompts = (r for r in reversed(branch.messages) if r.is_prompt)
    prompt = next(filter(None, map(case.transcript.words, prompts)), "")
    detail = f"A side branch holds {branch.length} messages"
    detail += f", and the resumed one {resumed} from where the two part"
    detail += f'; its last prompt is "{one_line(prompt, 80)}"' if prompt else ""
    command = ["cr-fix", "--leaf", branch.tip.id or "", case.target]
    is_note = PROBLEMS[code].effect == NOTE
    return Finding(code, branch.messages[0], detail=detail, note=is_note, command=command)


def chosen_leaf(case: Case) -> Iterator[Finding]:
    """--leaf: resume from this record or, on an abandoned branch, from the end of that."""
    replay, code = case.replay, "abandoned-branch"
    if case.wishes.leaf is None or code in case.mended:
        return
    leaf = _named(case.transcript, case.wishes.leaf)
    if leaf in replay.parents and leaf not in Tree(case.transcript.records).history(replay):
        leaf = descendants(leaf, replay.parents)[-1]
    there = case.repairs.replay(case.transcript, leaf)
    if there.messages != replay.messages:
        edits = case.editor.point_at(there, leaf, True)
        kept = set(there.order)
        drops = [record for record in replay.order if record not in kept]
        risk = Risk.HIGH if drops else Risk.NONE
        yield Finding(code, leaf, edits, is_wish=True, risk=risk, drops=drops)


def _named(transcript: Transcript, name: str) -> Record:
    """By its line, if the file has such a line; else by the start of its id."""
    nodes = [record for record in transcript.records if record.kind.is_node]
    if re.fullmatch("[1-9][0-9]{0,6}", name) and int(name) <= transcript.line_count:
        named = [record for record in nodes if record.line == int(name)][-1:]
        if not named:
            raise Trouble(f"--leaf {name}: that line is no part of the conversation")
    else:
        by_id = {r.id: r for r in nodes if r.id and r.id.startswith(name)}
        named = [by_id[name]] if name in by_id else list(by_id.values())
        if len(named) != 1:
            raise Trouble(f"--leaf {name}: {len(named) or 'no'} records have an id that starts so")
    if named[0].flags & SIDECHAIN:
        raise Trouble(f"--leaf {name}: that record is a subagent's")
    return named[0]
