"""Mend a compaction that has lost its boundary, summary or kept turns."""

from collections.abc import Iterator
from itertools import dropwhile, pairwise

from cr.clients.claude.editor import BOUNDARY_METADATA, line_before, new_boundary, new_summary
from cr.clients.claude.replay import ClaudeReplay, Segment, is_old, replay_of
from cr.model.record import BOUNDARY, ERROR, LINK, SIDECHAIN, SUMMARY, Record
from cr.model.replay import chain_to
from cr.model.tree import Tree
from cr.repair.case import Case
from cr.repair.edits import Edit, Link, Place, SetData, set_fields
from cr.repair.finding import Finding
from cr.storage.lines import Json, mapping

_MOST_KEPT = 50_000  # characters


def missing_boundary(case: Case) -> Iterator[Finding]:
    replay, transcript = replay_of(case), case.transcript
    floor = replay.last_boundary.rank if replay.last_boundary else -1
    summaries = [r for r in replay.index.values() if r.flags & SUMMARY and r.rank > floor]
    if not summaries or summaries[-1].flags & SIDECHAIN:
        return
    summary = summaries[-1]
    top, *between = chain_to(summary, replay.parents)
    earlier = [r for r in replay.index.values() if r.rank < top.rank]
    is_first = all(r.kind is LINK for r in [top, *between][:-1])
    last_said = next((r for r in reversed(earlier) if r.kind is not LINK), None)
    is_cut = top.parent and not replay.parents[top]
    if is_first and top.parent and is_cut and last_said and last_said.kind is not BOUNDARY:
        kept = [] if is_old(transcript) else _last_exchange(replay, earlier)
        metadata = _preserving(BOUNDARY_METADATA, kept, summary.id or "")
        boundary = new_boundary(transcript, top, top.parent, earlier[-1].id, metadata)
        edits = [Place(boundary, line_before(transcript, top)), *_hang_below(replay, summary)]
        yield Finding("missing-boundary", summary, edits)


def _last_exchange(replay: ClaudeReplay, earlier: list[Record]) -> list[Record]:
    """Only the lost boundary said what was kept. Mostly it is the last reply and all after it."""
    above = set(earlier)
    sent = [record for record in replay.order if record in above]
    last = next((r.reply for r in reversed(sent) if r.is_model_reply), None)
    kept = [*dropwhile(lambda record: record.reply != last, sent)]
    # One that failed, or is large, may be the very reason for the compaction.
    is_modest = sum(record.weight for record in kept) < _MOST_KEPT
    return kept if is_modest and not any(record.flags & ERROR for record in kept) else []


def _hang_below(replay: ClaudeReplay, summary: Record) -> Iterator[Edit]:
    """Some versions carry on from the preserved tail, and leave the summary with no child."""
    if not replay.has_children(summary):
        later = (r for r in replay.index.values() if r.rank > summary.rank)
        if first := next((r for r in later if not r.flags & SIDECHAIN), None):
            yield Link(first, summary.id)


def bad_boundary(case: Case) -> Iterator[Finding]:
    boundary = replay_of(case).last_boundary
    if boundary and not isinstance(case.transcript.data(boundary).get("compactMetadata"), dict):
        edit = set_fields(case.transcript, boundary, compactMetadata=BOUNDARY_METADATA)
        yield Finding("bad-boundary", boundary, [edit])


def missing_summary(case: Case) -> Iterator[Finding]:
    replay, transcript = replay_of(case), case.transcript
    boundary = replay.last_boundary
    if not boundary or case.is_live or any(r.flags & SUMMARY for r in replay.order[:50]):
        return
    later = [r for r in replay.index.values() if r.rank > boundary.rank]
    if any(r.flags & SUMMARY for r in later):
        return
    name = replay.segment.anchor if replay.segment else ""
    opening = later[: next((at + 1 for at, r in enumerate(later) if r.kind.is_message), None)]
    name = name or next((r.parent for r in opening if r.parent and not replay.parents[r]), "")
    if name in replay.index or (not name and any(r.kind.is_message for r in later)):
        return
    above = boundary
    for record in opening:
        above = record if replay.parents[record] is above and record.kind is LINK else above

    def edits() -> Iterator[Edit]:

        tree = Tree(transcript.records)
        past = list(tree.climb(boundary, set()))[:0:-1]
        uuid = name or transcript.new_id("summary", boundary)
        text = case.summary_of(past)
        yield Place(new_summary(transcript, above, uuid, above, text), above)

    yield Finding("missing-summary", boundary, edits())


def broken_segment(case: Case) -> Iterator[Finding]:
    replay, code = replay_of(case), "broken-segment"
    boundary, segment = replay.last_boundary, replay.segment
    if not boundary or not segment or not segment.names:
        return
    anchor = segment.anchor
    if anchor not in replay.index:
        summaries = (
            r for r in replay.index.values() if r.flags & SUMMARY and r.rank > boundary.rank
        )
        anchor = next((record.id or "" for record in summaries), anchor)
    if replay.spliced and anchor == segment.anchor:
        return
    held = [r for r in replay.index.values() if r.id in segment.names and r.rank < boundary.rank]
    if not held:
        detail = "A compaction kept turns that are not in this file"
        yield Finding(code, boundary, detail=detail, note=True)
        return
    if not segment.listed:
        first_copies = {r.id: r for r in reversed(case.transcript.records)}
        first, last = _ends_of_span(replay, segment, held)
        span = [r for r in replay.index.values() if first.rank <= r.rank <= last.rank]
        held = [r for r in span if r in held or first_copies[r.id] is r]
    data = case.transcript.own_data(boundary)
    data["compactMetadata"] = _preserving(mapping(data["compactMetadata"]), held, anchor)
    edits = [Link(r, above.id) for above, r in pairwise(held) if replay.parents[r] is not above]
    yield Finding(code, boundary, [SetData(boundary, data), *edits])


def _ends_of_span(
    replay: ClaudeReplay, segment: Segment, held: list[Record]
) -> tuple[Record, Record]:
    """Where its head or its tail is lost, the next record inside it stands in."""
    boundary, first, last = replay.last_boundary, held[0], held[-1]
    above = [r for r in replay.index.values() if boundary and r.rank < boundary.rank]
    if segment.head not in replay.index:
        first = next((r for r in above if r.parent == segment.head and r.rank < first.rank), first)
    if segment.tail not in replay.index and boundary and boundary.group == segment.tail:
        last = next((r for r in reversed(above) if not r.flags & SIDECHAIN), last)
    return first, last


def _preserving(metadata: Json, held: list[Record], anchor: str) -> Json:
    if not (names := [record.id for record in held]):
        return metadata
    span = {"headUuid": names[0], "anchorUuid": anchor, "tailUuid": names[-1]}
    listed = {"anchorUuid": anchor, "uuids": names, "allUuids": names}
    return metadata | {"preservedSegment": span, "preservedMessages": listed}


def bypassed_compaction(case: Case) -> Iterator[Finding]:
    """The chain goes on after the last boundary, and yet hangs from something before it.

    A client that compacts twice writes old records again, and hangs the next one from a copy. Only
    a rewind has the same shape, but without the copy:

        a  boundary  summary  b  copy of a  c<a     ->     c<b
    """
    replay, records = replay_of(case), case.transcript.records
    boundary, code = replay.last_boundary, "bypassed-compaction"
    if not boundary or not replay.leaf or replay.boundary is boundary:
        return
    first_copies = {r.id: r for r in reversed(records) if r.kind.is_node}
    top = replay.path[0]
    if top.rank > boundary.rank and top.parent and top.parent not in first_copies:
        return  # once that link is mended, the chain may well lead to the boundary
    fresh = [r for r in replay.path if r.rank > boundary.rank and first_copies[r.id] is r]
    origin = first_copies.get(fresh[0].parent) if fresh and fresh[0].parent else None
    if not origin or origin.rank > boundary.rank:
        return
    record = fresh[0]
    between = [r for r in records if r.kind.is_node and boundary.rank < r.rank < record.rank]
    new = [r for r in between if first_copies[r.id] is r and not r.flags & SIDECHAIN]
    is_below_copy = any(r.id == origin.id for r in between)
    is_below_tail = origin.id == boundary.group and bool(new) and bool(new[-1].flags & SUMMARY)
    if new and (is_below_copy or is_below_tail):
        yield Finding(code, record, [Link(record, new[-1].id)])
    elif not replay.parents[record] and origin.kind is not BOUNDARY:
        # A rewind, but in a big file the client does not read the turns that it goes back to.
        there = ClaudeReplay(case.transcript, replay.leaf)
        yield Finding(code, record, list(case.editor.point_at(there, replay.leaf, False)))
