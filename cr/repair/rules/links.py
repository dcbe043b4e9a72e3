"""Ids and parents. What has come adrift is hung back where it was; valid branches never merge."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    DELIBERATE,
    LINK,
    POINTER,
    SIDECHAIN,
    SUMMARY,
    TORN,
    UNKNOWN,
    Record,
    in_file_order,
)
from cr.model.replay import Parents, Replay, chain_to, cycles
from cr.model.tokens import CLEAR_MARGIN, had_seen
from cr.model.transcript import Transcript
from cr.repair.case import Case
from cr.repair.edits import Drop, Edit, Link, SetId
from cr.repair.finding import Finding
from cr.repair.rules.reattach import Roots, reattached


def missing_ids(case: Case) -> Iterator[Finding]:
    if case.replay.has_sound_ids:
        return
    nodes = [r for r in case.replay.records if r.kind.is_linked]
    known = {record.id for record in nodes}
    for at, record in enumerate(nodes):
        known.add(record.parent)  # an id that is already someone's parent cannot be the missing one
        if record.id is not None or not record.kind.is_node:
            continue
        # Only a neighbour's word counts: a broken link further on may have another cause.
        named = (r.parent for r in nodes[at + 1 : at + 2] if r.parent and r.parent not in known)
        new = next(named, None) or case.transcript.new_id("id", record)
        known.add(new)
        code = "torn-line" if record.flags & TORN else "missing-id"
        yield Finding(code, record, [SetId(record, new)], witnesses=[record])


def duplicate_ids(case: Case) -> Iterator[Finding]:
    """A record written twice is harmless. One that differs in content and parent is another."""
    if case.replay.has_sound_ids:
        return
    records = [record for record in case.replay.records if record.kind.is_linked]
    holders: dict[str | None, list[Record]] = {}
    for record in records:
        if record.kind.is_node and record.id:
            holders.setdefault(record.id, []).append(record)
    if damaged := [r for group in holders.values() for r in _damaged_copies(case, group)]:
        yield from (Finding("duplicate-lines", r, [Drop(r)], witnesses=[]) for r in damaged)
        return
    boundary = next((r for r in reversed(records) if r.kind is BOUNDARY), None)
    groups = (_keeper_first(case, group, boundary) for group in holders.values() if group[1:])
    new_ids = {r: new for group in groups for r, new in _new_ids(case, group)}
    shared = {record.id for record in new_ids}
    edits: dict[Record, list[Edit]] = {r: [SetId(r, new)] for r, new in new_ids.items()}
    for record in records:
        if record.parent in shared:
            parent = max(holders[record.parent], key=partial(_nearness, record))
            if parent in new_ids:
                edits[parent].append(Link(record, new_ids[parent]))
    for record, own in edits.items():
        yield Finding("duplicate-id", record, own, witnesses=[holders[record.id][0], record])


def _damaged_copies(case: Case, holders: list[Record]) -> Iterator[Record]:
    """Copies out of damaged lines that would override a whole one, and lack some of its content."""
    whole: dict[tuple[str | None, str], Record] = {}
    for record in holders:
        if record.offset >= 0:
            whole[record.parent, record.time] = record
        elif (other := whole.get((record.parent, record.time))) and other.kind.is_message:
            held = case.transcript.blocks(record) if record.kind is other.kind else []
            if any(block not in held for block in case.transcript.blocks(other)):
                yield record


def _new_ids(case: Case, holders: list[Record]) -> Iterator[tuple[Record, str]]:
    """For those that are no copy of the first. Copies of one another get the same."""
    originals = {holders[0]: ""}
    for record in holders[1:]:
        copied = (r for r in originals if r.parent == record.parent or not _differ(case, r, record))
        original = next(copied, record)
        if original is record:
            originals[record] = case.transcript.new_id("duplicate", record)
        if originals[original]:
            yield record, originals[original]


def _keeper_first(case: Case, holders: list[Record], boundary: Record | None) -> list[Record]:
    """The first keeps its id, unless the last compaction means another by it."""
    name = f'"{holders[0].id}"'.encode(errors="replace")
    if not (boundary and name in case.transcript.bytes_of(boundary)):
        return holders
    keeper = max(holders, key=partial(_nearness, boundary))
    return sorted(holders, key=lambda record: record is not keeper)


def _nearness(child: Record, parent: Record) -> tuple[bool, bool, str, int]:
    """Of several records with the id that a child names, it means the last one before it."""
    is_older = parent.time <= child.time and parent is not child
    is_above = parent.rank < child.rank
    return is_older, is_older or is_above, parent.time * is_older, parent.rank * is_above


def _differ(case: Case, one: Record, other: Record) -> bool:
    if one.kind != other.kind:
        return True
    if not one.kind.is_message:
        return one.time != other.time
    return case.transcript.blocks(one) != case.transcript.blocks(other)


def broken_links(case: Case) -> Iterator[Finding]:
    """Look at every link, not only those on the walk: a fault can hide the leaf itself."""
    replay = case.replay
    breaks = _breaks(case)
    if not breaks:
        return
    breaks |= dict.fromkeys(_hidden_cycles(replay, breaks), "parent-cycle")
    parents = reattached(replay, breaks, case.habits.chains_results)
    needed = _needed(replay, parents)
    # A cycle can lead a resume through any branch, so then every link matters.
    has_cycle = "parent-cycle" in breaks.values()
    for record, code in breaks.items():
        if parent := parents[record]:
            is_harmless = record not in needed and not has_cycle
            yield Finding(code, record, [Link(record, parent.id)], note=is_harmless)
        elif code == "parent-cycle":
            yield Finding(code, record, [Link(record, None)])
        elif "line-order" in case.applied and (notice := _opening_notice(replay, record)):
            yield Finding(code, record, [Link(record, notice.id)])


def _opening_notice(replay: Replay, record: Record) -> Record | None:
    """The last of those before a lost first prompt. A resume sent them while they stood last."""
    for above, below in pairwise(replay.parents):
        if above.kind is not LINK or above.session != record.session:
            break
        if below is record and record.parent:
            return above
    return None


def _breaks(case: Case) -> dict[Record, str]:
    replay, parents = case.replay, case.replay.parents
    suspects = replay.loose_ends
    loops = cycles([r for r in suspects if parents[r]], parents)
    breaks = {min(loop, key=partial(_trust, replay)): "parent-cycle" for loop in loops}
    roots = [r for r in suspects if not parents[r] and (r.kind is not BOUNDARY or r.parent)]
    if not breaks and roots in ([], [next(iter(parents), None)]):
        return {}
    unknown = {r.id for r in replay.records if r.kind is UNKNOWN}
    accidents = _accidental_roots(case)
    for record in roots:
        if record.parent is not None:
            breaks[record] = "unknown-link" if record.parent in unknown else "dangling-parent"
        elif record in accidents:
            breaks[record] = "null-parent"
    return {record: breaks[record] for record in in_file_order(breaks)}


def _trust(replay: Replay, record: Record) -> tuple[bool, bool, bool, int]:
    """In a cycle, the link that is least likely to be right is cut."""
    parent = replay.parents[record]
    is_backward = bool(parent and parent.rank < record.rank)
    return record in replay.spliced, is_backward, _answers(record, parent), record.rank


def _answers(record: Record, parent: Record | None) -> bool:
    """Healthy clients sometimes write a result before the call that it hangs from."""
    return bool(parent and set(record.results) & set(parent.calls))


def _hidden_cycles(replay: Replay, breaks: dict[Record, str]) -> list[Record]:
    """Links forward in file and time, which would close a cycle but for another break."""
    parents = replay.parents | dict.fromkeys(breaks)
    roots = Roots(parents)
    return [
        record
        for record, parent in parents.items()
        if parent and parent.rank > record.rank and parent.time >= record.time
        if record not in replay.spliced and not _answers(record, parent)
        if (root := roots.of(record)) in breaks and root.rank > record.rank
    ]


def _accidental_roots(case: Case) -> set[Record]:
    """Roots in the middle of a conversation, other than rewinds to before its first prompt.

    Some versions record such a rewind as a second root and nothing else. The usage of the next
    reply tells the two apart: it goes on growing across a lost link, and falls after a rewind.
    Where no usage was measured, more than one exchange is kept rather than lost.
    """
    replay, restarts = case.replay, case.habits.restarts
    found: set[Record] = set()
    unproven: list[Record] = []  # taken for rewinds, though nothing shows that they are
    first: dict[str | None, Record] = {}  # by session, the first reply and the latest
    last: dict[str | None, Record] = {}
    roots: list[Record] = []  # since the latest reply
    root_ids: set[str | None] = set()
    is_rewound = is_prompted = False
    for record in replay.records:
        is_rewound |= record.kind is POINTER and bool(record.flags & DELIBERATE)
        if not record.kind.is_node or record.flags & SIDECHAIN:
            continue
        if record.parent is None and record.id:
            if record.id in root_ids:  # a repeated line starts nothing
                continue
            root_ids.add(record.id)
        session = record.session
        # A prompt that is older than the reply above it was written first, and moved since.
        is_moved = record.is_prompt and session in last and "" < record.time < last[session].time
        if record.parent is None and not (is_moved or record.flags & SUMMARY):
            roots.append(record)
            is_prompted = False
        elif record.parent is None and is_moved:
            unproven.append(record)
        is_prompted |= record.is_prompt
        if not record.is_model_reply:
            continue
        if not is_prompted:
            found.update(roots)
        elif roots and session in last and not is_rewound:
            start, end, margin = first[session], last[session], CLEAR_MARGIN if restarts else 0
            had = had_seen(replay.transcript, record, start, end, margin)
            if had or (had is None and not restarts and start.reply != end.reply):
                found.update(roots)
            elif case.applied and not _usage_fell(replay, end, record):
                unproven += roots
        first.setdefault(session, record)
        last[session] = record
        roots, is_rewound = [], False
    # With no reply after it, nothing shows that a prompt at a root was not a rewind.
    if not (is_rewound or is_prompted):
        found.update(r for r in roots if r.session in last and (r.results or not restarts))
    if not is_rewound:
        unproven += (r for r in roots if r.session in last)
    return found | _roots_that_hide_sent_turns(case, unproven)


def _usage_fell(replay: Replay, earlier: Record, later: Record) -> bool:
    """From one reply to the next, with no compaction between them to explain it."""
    transcript = replay.transcript
    was, now = (transcript.reader.usage(transcript.data(r))[0] for r in (earlier, later))
    boundaries = (r for r in replay.records if r.kind is BOUNDARY)
    return 0 < now < was and not any(earlier.rank < r.rank < later.rank for r in boundaries)


def _roots_that_hide_sent_turns(case: Case, roots: list[Record]) -> set[Record]:
    """The root above the leaf, if it hides turns that the client sends from the file as stored.

    Damage can keep a resume on the turns before a root. Mending it must not cost those turns.
    """
    replay, mended = case.replay, case.transcript
    if not (roots and case.applied and replay.leaf) or case.wishes.leaf is not None:
        return set()
    root = chain_to(replay.leaf, replay.parents)[0]
    if root not in roots:
        return set()
    stored = Transcript(mended.file, mended.reader, mended.session)  # read again, without edits
    kept = {record.id for record in replay.order}
    hidden = (r for r in case.repairs.replay(stored, None).order if r.id not in kept)
    return {root} if any("" < r.time < root.time or not root.time for r in hidden) else set()


def _needed(replay: Replay, parents: Parents) -> set[Record]:
    """The records whose links decide what a resume sends, once every break is mended."""
    last = max(parents, key=lambda r: (not r.flags & SIDECHAIN, r.rank))
    needed: set[Record] = set()
    for end in [replay.leaf] if replay.is_pinned else [replay.leaf, last]:
        needed.update(replay.uncompacted(chain_to(end, parents))[1:])
    replies = {r.reply for r in needed if r.kind is ASSISTANT}
    needed.update(r for r in parents if r.kind is ASSISTANT and r.reply in replies)
    return needed | {r for r, parent in parents.items() if r.results and parent in needed}
