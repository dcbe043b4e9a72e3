"""Lines that sort, cat, git or a sync tool have put out of order, or written a second time.

Links and times still tell the order of writing. A record goes by its time, but never before its
parent; a pointer goes after the record that it names; other lines stay with the one before them.

    c<b  a  end=c  b<a  a  b<a     becomes     a  b<a  c<b  end=c
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from cr.model.record import BOUNDARY, DELIBERATE, HEADER, LINK, POINTER, SIDECHAIN, Kind, Record
from cr.model.replay import Parents, Replay, cycles, descendants, id_above
from cr.model.times import just_after, seconds
from cr.model.transcript import Transcript
from cr.repair.case import Case
from cr.repair.edits import Drop, Edit, place_all
from cr.repair.finding import Finding

CODE = "line-order"
type _Key = tuple[str, int]  # the latest time on the way from the root, and the steps since then


def scrambled_lines(case: Case) -> Iterator[Finding]:
    transcript = case.transcript
    if _is_in_order(case.replay):
        return
    records = transcript.records
    nodes = {r.id: r for r in reversed(records) if r.kind.is_linked and r.id}  # first copies
    early = _link_across_turns(records, nodes) or _start_in_the_middle(nodes)
    is_merged = not early and _repeats_itself(records, nodes)
    if not (early or is_merged) or _was_laid_out(case.replay):
        return
    copies = _exact_copies(transcript)
    edits: list[Edit] = [*map(Drop, copies)]
    ordered = [record for record in records if record not in copies]
    times = [r.time for r in ordered if r.kind.is_message and nodes.get(r.id or "") is r]
    # A repeat that differs from its original stays, and a resume must not start from it.
    end = next((r for r in reversed(ordered) if r.kind.is_node and r.id), None)
    ends_in_a_repeat = end and nodes[end.id or ""] is not end
    is_unsorted = early or (copies and (ends_in_a_repeat or times != sorted(times)))
    if is_unsorted and (by_writing := _in_order_of_writing(ordered, nodes)) != ordered:
        edits += place_all(ordered := by_writing, None)
    elif not any(record.id for record in copies) or _ends_at_the_newest(case.replay, nodes):
        return
    first = early or min(copies, key=attrgetter("rank"))
    yield Finding(CODE, first, edits, witnesses=_overtaken(ordered), drops=list(copies))


def _overtaken(ordered: list[Record]) -> list[Record]:
    """Prompts and replies that stand below a later one, where a client may miss them."""
    turns = [r for r in ordered if r.kind.is_message and not r.results]
    return [r for pair in pairwise(turns) if pair[0].rank > pair[1].rank for r in pair]


def _is_in_order(replay: Replay) -> bool:
    """A quick test that most files pass: each record stands once, and after its parent."""
    if not replay.has_sound_ids:
        return False
    if replay.records is not replay.transcript.records:  # the client reads only the end
        return replay.is_file_in_order
    roots = replay.loose_ends
    above = ((root, replay.index.get(id_above(root))) for root in roots[1:])
    is_first_sound = not roots or not id_above(roots[0]) or replay.is_start(roots[0])
    return is_first_sound and all(not up or up.rank < root.rank for root, up in above)


def _was_laid_out(replay: Replay) -> bool:
    """A repair that returns to a branch may have to move its lines past a later compaction."""
    if not replay.having(DELIBERATE) or not replay.leaf or replay.path[0].parent:
        return False
    said = (r for r in replay.transcript.records if r.kind.is_message and not r.flags & SIDECHAIN)
    return all(record.time <= replay.leaf.time for record in said)


def _ends_at_the_newest(replay: Replay, nodes: dict[str, Record]) -> bool:
    """Repeated lines do no harm if a resume still starts at the end, and no compaction repeats."""
    newest = max(nodes.values(), key=lambda r: (r.kind.is_node, r.rank))
    boundaries = [r.id for r in replay.transcript.records if r.kind is BOUNDARY]
    is_at_end = replay.leaf is not None and replay.leaf.id == newest.id
    return is_at_end and len(boundaries) == len(set(boundaries))


def _link_across_turns(records: list[Record], nodes: dict[str, Record]) -> Record | None:
    """A record that stands before an older parent. Within one turn, healthy clients do that."""
    early = [
        (record, parent)
        for record in nodes.values()
        if (parent := nodes.get(id_above(record) or "")) and parent.rank > record.rank
    ]
    prompts = [r.rank for r in records if r.is_prompt] if early else []
    for record, parent in reversed(early):
        spans_a_prompt = bisect_left(prompts, record.rank) < bisect_right(prompts, parent.rank)
        if (
            spans_a_prompt or record.is_model_reply and len(early) > 1
        ) and "" < parent.time <= record.time:
            return record
    return None


def _start_in_the_middle(nodes: dict[str, Record]) -> Record | None:
    """The first record, if its parent is lost and an older root stands further down."""
    first = min(nodes.values(), key=attrgetter("rank"), default=None)
    if not first or not first.parent or first.parent in nodes:
        return None
    roots = (r for r in nodes.values() if r.parent is None and r.session == first.session)
    return first if any("" < root.time < first.time for root in roots) else None


def _repeats_itself(records: list[Record], nodes: dict[str, Record]) -> bool:
    """Whether records come a second time after later ones, as when an older copy is merged in.

    Not if the conversation goes on from such a record: then the client wrote it.
    """
    newest = repeat = None
    is_found = False
    for record in records:
        if not record.kind.is_node or not record.id:
            continue
        if nodes[record.id] is not record:
            repeat = record if newest and newest.id != record.id else None
            is_found |= bool(repeat)
            continue
        if repeat and record.parent == repeat.id and _is_compacted_since(repeat, nodes):
            return False
        newest, repeat = record, None
    return is_found


def _is_compacted_since(repeat: Record, nodes: dict[str, Record]) -> bool:
    first = nodes[repeat.id or ""].rank
    return any(r.kind is BOUNDARY and first < r.rank < repeat.rank for r in nodes.values())


def _exact_copies(transcript: Transcript) -> set[Record]:
    """Later lines with the bytes of an earlier one. Only lines that name a record are looked at."""
    earlier: dict[tuple[Kind, str | None, str | None], list[Record]] = {}
    copies = set()
    for record in transcript.records:
        if record.id or record.kind in (POINTER, HEADER):
            alike = earlier.setdefault((record.kind, record.id, record.parent), [])
            line = transcript.bytes_of(record).rstrip() if alike else b""
            if any(transcript.bytes_of(other).rstrip() == line for other in alike[-4:]):
                copies.add(record)
            else:
                alike.append(record)
    return copies - _still_in_force(transcript, copies)


def _still_in_force(transcript: Transcript, copies: set[Record]) -> set[Record]:
    """The last record with an id counts, so a copy stays if another version would take over."""
    last = {r.id: r for r in transcript.records if r.id and r.kind.is_node}
    last_kept = {r.id: r for r in transcript.records if r not in copies}
    return {
        record
        for record in copies.intersection(last.values())
        if transcript.bytes_of(record).rstrip()
        != transcript.bytes_of(last_kept[record.id]).rstrip()
    }


def _in_order_of_writing(records: list[Record], nodes: dict[str, Record]) -> list[Record]:
    keys = _keys(nodes, _times(nodes))
    children = Counter(r.parent for r in nodes.values() if r.kind.is_node)
    start, end = ("", -1), ("~", 0)
    places: dict[Record, tuple[_Key, int]] = {}
    place = start, 0
    for record in records:
        if record.kind is HEADER:
            places[record] = start, -1
        elif record.kind is POINTER and record.parent not in nodes:
            places[record] = end if record.parent else start, 0
        elif record.kind is POINTER:
            # A rewind with no second child below it is the last thing that the user did.
            is_last = record.flags & DELIBERATE and children[record.parent] == 1
            places[record] = (end, 1) if is_last else (keys[nodes[record.parent or ""]], 1)
        else:
            if record.kind.is_linked and record.id:
                place = keys[nodes[record.id]], 0
            places[record] = place
    return sorted(records, key=places.__getitem__)


def _times(nodes: dict[str, Record]) -> dict[Record, str]:
    """When each was written. Empty for one that can only be placed after its parent."""
    times = {r: r.time if seconds(r.time) else "" for r in nodes.values()}
    # A torn line that had lost its time was put just after its neighbour, who may be anyone.
    salvaged = [r for r in nodes.values() if r.offset < 0 and r.parent in nodes]
    borrowed = {just_after(r.time) for r in nodes.values()} if salvaged else set()
    times |= {record: "" for record in salvaged if record.time in borrowed}
    for record in nodes.values():  # with no time and no parent, it goes by a child
        parent = nodes.get(record.parent or "")
        if parent and not times[parent] and id_above(parent) not in nodes:
            times[parent] = times[record]
    return times


def _keys(nodes: dict[str, Record], times: dict[Record, str]) -> dict[Record, _Key]:
    keys: dict[Record, _Key] = {}
    parents = {r: nodes.get(id_above(r) or "") for r in nodes.values()}
    # Where a link is broken anyway, one that points forward in both file and time may be too.
    is_damaged = any(r.parent and not parent for r, parent in parents.items()) or _loops(parents)
    # But healthy clients stamp some notices and opening commands earlier than their parents.
    start = min((r for r in parents if r.parent is None), key=times.__getitem__, default=None)
    rooted = set(descendants(start, parents)) if start and is_damaged else set()
    for record in parents:
        trail: dict[Record, None] = {}
        above: Record | None = record
        while above and above not in keys and above not in trail:
            trail[below := above] = None
            above = parents[below]
            is_forward = above and above.rank > below.rank and times[above] > times[below] > ""
            if is_forward and is_damaged and below.kind is not LINK and below not in rooted:
                above = None
        time, steps = keys.get(above, ("", 0)) if above else ("", 0)
        for below in reversed(trail):
            is_later = times[below] > time
            time, steps = keys[below] = (times[below], 0) if is_later else (time, steps + 1)
    return keys


def _loops(parents: Parents) -> bool:
    return any(True for _ in cycles(parents, parents))
