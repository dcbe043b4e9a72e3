"""Where a resume ends. 2.1 follows a pointer and file order; older clients, the newest time."""

from collections.abc import Iterator
from typing import cast

from cr.clients.claude.dialect import CLAUDE
from cr.clients.claude.replay import BIG_FILE, ClaudeReplay
from cr.edits import Edit, drop, link, place_all, set_field
from cr.lines import encode
from cr.records import ASSISTANT, BOUNDARY, LINK, POINTER, PROGRESS, SIDECHAIN, Record
from cr.replay import Replay, chain_to, descendants
from cr.rules.case import Case, Finding
from cr.transcript import just_after, seconds


def replay_of(case: Case) -> ClaudeReplay:
    return cast(ClaudeReplay, case.replay)


def sidechain_tail(case: Case) -> Iterator[Finding]:
    """A subagent has a root of its own. Turns that carry on the main chain are not one's."""
    replay = replay_of(case)
    last = next(reversed(replay.index.values()), None)
    if not last or not last.flags & SIDECHAIN:
        return
    chain = chain_to(last)
    if replay.last in chain and replay.last:
        tail = chain[chain.index(replay.last) + 1 :]
        below = descendants(tail[0], replay.index.values())
        yield Finding(
            "sidechain-tail", tail[0], [set_field(r, "isSidechain", False) for r in below]
        )


def stale_leaf(case: Case) -> Iterator[Finding]:
    replay = replay_of(case)
    if not replay.last or replay.pinned:
        return
    leaf = _furthest(replay)
    if leaf is not replay.leaf or (case.is_old and _old_client_stops_short(case)):
        yield Finding("stale-leaf", leaf, point_at(replay, leaf, False))


def _furthest(replay: ClaudeReplay) -> Record:
    """The leaf, or a later end of the very same conversation."""
    assert replay.last
    leaf = replay.leaf or replay.last
    if leaf is replay.last and not replay.has_children(leaf):
        return leaf
    main = [r for r in replay.index.values() if not r.flags & SIDECHAIN]
    sent = set(replay.messages)
    ends = [[*descendants(start, main)][-1] for start in (replay.last, leaf)]
    return next((end for end in ends if sent < set(replay.ending_at(end).messages)), leaf)


def _old_client_stops_short(case: Case) -> bool:
    replay = case.replay
    sees_sidechains = CLAUDE.version(case.transcript) < (2,)
    nodes = [r for r in replay.index.values() if sees_sidechains or not r.flags & SIDECHAIN]
    newest = _newest(nodes)
    if newest is replay.leaf or not all(record.time for record in replay.messages):
        return False
    reached = set(chain_to(newest))
    missed = [r for r in replay.path if r.kind <= ASSISTANT and r not in reached]
    return any(case.edited or record.kind == ASSISTANT for record in missed)


def _newest(nodes: list[Record]) -> Record:
    newest = max(nodes, key=lambda r: r.time)
    return newest if seconds(newest.time) else max(nodes, key=lambda r: seconds(r.time) or 0)


def point_at(replay: Replay, leaf: Record, deliberate: bool) -> Iterator[Edit]:
    transcript = replay.transcript
    end = transcript.records[-1]
    new = _past_last_boundary(replay)
    moved = set(new)
    like = transcript.exact_data(leaf)
    newest = _newest([r for r in transcript.records if r.kind <= LINK]).time
    notice = {"parentUuid": leaf.id, **CLAUDE.envelope(like), "type": "system"}
    notice |= {"subtype": "informational", "level": "info", "content": "Resumed here by cr-fix"}
    notice |= {"uuid": transcript.new_id("leaf", leaf), "timestamp": just_after(newest)}
    new.append(transcript.new_record(encode(notice), end))
    if not CLAUDE.is_old(transcript) or any(r.kind == POINTER for r in transcript.records):
        pointer = {"type": "last-prompt", "leafUuid": notice["uuid"], "sessionId": leaf.session}
        if deliberate:
            pointer["explicit"] = True
        new.append(transcript.new_record(encode(pointer), end))
    staying = next((r for r in reversed(transcript.records) if r not in moved), None)
    yield from place_all(new, staying)


def _past_last_boundary(replay: Replay) -> list[Record]:
    """The lines to move to the end, if a compaction on another branch would hide them."""
    transcript = replay.transcript
    last = next((r for r in reversed(transcript.records) if r.kind == BOUNDARY), None)
    if not last or last is replay.boundary:
        return []
    is_hidden = transcript.size > BIG_FILE or ClaudeReplay(transcript).spliced
    return sorted(replay.order, key=lambda r: r.rank) if is_hidden else []


def progress_records(case: Case) -> Iterator[Finding]:
    replay, code = replay_of(case), "progress-records"
    if case.wishes.tidy and case.transcript.progress_count:
        yield from _without_progress(case)
    elif replay.below_progress:
        on_path = set(replay.path) - replay.spliced
        for record in replay.below_progress:
            if record in on_path and record.up:
                edits = [link(record, record.up.id)]
                yield Finding(code, record, edits, note=case.forgives(code))


def _without_progress(case: Case) -> Iterator[Finding]:
    progress = [record for record in case.transcript.records if record.kind == PROGRESS]
    if progress:
        whole = ClaudeReplay(case.transcript, case.transcript.records[0])  # with no splice
        edits = [link(r, r.up.id if r.up else None) for r in whole.below_progress]
        for record in progress:
            yield Finding("progress-records", record, [*edits, drop(record)], note=True)
            edits = []
