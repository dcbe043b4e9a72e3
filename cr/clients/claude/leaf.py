"""Where a resume ends. 2.1 follows a pointer and file order; older clients, the newest time."""

from collections.abc import Iterator

from cr.clients.claude.editor import newest
from cr.clients.claude.replay import ClaudeReplay, is_old, last_version, replay_of
from cr.model.record import ASSISTANT, PROGRESS, SIDECHAIN, Record
from cr.model.replay import Replay, chain_to, descendants
from cr.model.tree import Tree
from cr.repair.case import Case
from cr.repair.edits import Drop, Edit, Link, set_fields
from cr.repair.finding import Finding


def sidechain_tail(case: Case) -> Iterator[Finding]:
    """A subagent has a root of its own. Turns that carry on the main chain are not one's."""
    replay = replay_of(case)
    last = next(reversed(replay.index.values()), None)
    if not last or not last.flags & SIDECHAIN:
        return
    chain = chain_to(last, replay.parents)
    if replay.last in chain and replay.last:
        first = chain[chain.index(replay.last) + 1]
        below = descendants(first, replay.parents)
        edits = [set_fields(case.transcript, record, isSidechain=False) for record in below]
        yield Finding("sidechain-tail", first, edits)


def stale_leaf(case: Case) -> Iterator[Finding]:
    replay = replay_of(case)
    if not replay.last or replay.is_pinned:
        return
    leaf = _furthest(replay)
    if leaf is not replay.leaf or (is_old(case.transcript) and _old_client_stops_short(case)):
        yield Finding("stale-leaf", leaf, case.editor.point_at(replay, leaf, False))


def _furthest(replay: ClaudeReplay) -> Record:
    """The leaf, or a later end of the very same conversation."""
    assert replay.last
    leaf = replay.leaf or replay.last
    if leaf is replay.last and not replay.has_children(leaf):
        return leaf

    sent = set(replay.messages)
    ends = [_newest_end(replay, start) for start in (replay.last, leaf)]
    # A compaction may lie between the leaf and the end, so the end need not send all that it does.
    if ends[0].time > leaf.time and leaf in Tree(replay.records).climb(ends[0], set()):
        return ends[0] if set(replay.ending_at(ends[0]).messages) - sent else leaf
    return next((end for end in ends if sent < set(replay.ending_at(end).messages)), leaf)


def _newest_end(replay: Replay, start: Record) -> Record:
    """Below the newest message that is below `start`."""
    below = descendants(start, replay.parents, SIDECHAIN)
    said = [record for record in reversed(below) if record.kind.is_message]
    return descendants(newest(said) if said else start, replay.parents, SIDECHAIN)[-1]


def _old_client_stops_short(case: Case) -> bool:
    replay = case.replay
    sees_sidechains = last_version(case.transcript) < (2,)
    nodes = [r for r in replay.index.values() if sees_sidechains or not r.flags & SIDECHAIN]
    latest = newest(nodes)
    if latest is replay.leaf or not all(record.time for record in replay.messages):
        return False
    reached = set(chain_to(latest, replay.parents))
    missed = [r for r in replay.path if r.kind.is_message and r not in reached]
    return any(case.mended or record.kind is ASSISTANT for record in missed)


def progress_records(case: Case) -> Iterator[Finding]:
    replay, code = replay_of(case), "progress-records"
    if case.wishes.tidy and case.transcript.progress_count:
        yield from _without_progress(case)
    elif replay.stepped:
        on_path = set(replay.path) - replay.spliced
        for record in replay.stepped:
            if record in on_path and (parent := replay.parents[record]):
                edits = [Link(record, parent.id)]
                yield Finding(code, record, edits, note=case.forgives(code))


def _without_progress(case: Case) -> Iterator[Finding]:
    progress = [record for record in case.transcript.records if record.kind is PROGRESS]
    if progress:
        whole = ClaudeReplay(case.transcript, case.transcript.records[0])  # with no splice
        parents = whole.parents
        edits: list[Edit] = [Link(r, up.id if (up := parents[r]) else None) for r in whole.stepped]
        for record in progress:
            edits.append(Drop(record))
            yield Finding("progress-records", record, edits, note=True, drops=[record])
            edits = []
