"""Compactions: make one, and mend one that has lost its boundary, summary or kept turns."""

from collections.abc import Iterator
from itertools import pairwise

from cr.blocks import mapping, text_block
from cr.clients.claude.dialect import CLAUDE
from cr.clients.claude.leaf import point_at, replay_of
from cr.clients.claude.replay import ClaudeReplay
from cr.edits import Edit, link, place, place_all, set_data, set_field
from cr.lines import Json, encode
from cr.records import ASSISTANT, BOUNDARY, LINK, SIDECHAIN, SUMMARY, Record
from cr.replay import Replay, chain_to
from cr.rules.case import Case, Finding
from cr.transcript import Transcript
from cr.tree import Tree

_METADATA = {"trigger": "manual", "preTokens": 0}


def _boundary(transcript: Transcript, near: Record, uuid: str, after: str | None) -> Record:
    data = {"parentUuid": None, "logicalParentUuid": after}
    data |= CLAUDE.envelope(transcript.exact_data(near))
    data |= {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
    rest = {"uuid": uuid, "level": "info", "compactMetadata": _METADATA}
    return transcript.new_record(encode(data | rest), near)


def _summary(transcript: Transcript, near: Record, uuid: str, parent: Record, text: str) -> Record:
    data = CLAUDE.new_message(transcript.exact_data(near), "user", [text_block(text)])
    data |= {"parentUuid": parent.id, "uuid": uuid}
    data |= {"isCompactSummary": True, "isVisibleInTranscriptOnly": True}
    return transcript.new_record(encode(data), near)


def _line_before(transcript: Transcript, record: Record) -> Record | None:
    at = transcript.records.index(record)
    return transcript.records[at - 1] if at else None


def insert_compaction(replay: Replay, first_kept: Record, text: str) -> Iterator[Edit]:
    transcript = replay.transcript
    names = [transcript.new_id(part, first_kept) for part in ("boundary", "summary")]
    boundary = _boundary(transcript, first_kept, names[0], first_kept.parent or None)
    summary = _summary(transcript, first_kept, names[1], boundary, text)
    # In a big file the client reads nothing that stands above the boundary.
    top = min(replay.order[replay.order.index(first_kept) :], key=lambda r: r.rank)
    yield from place_all([boundary, summary], _line_before(transcript, top))
    yield link(first_kept, summary.id)


def missing_boundary(case: Case) -> Iterator[Finding]:
    replay, transcript = replay_of(case), case.transcript
    floor = replay.last_boundary.rank if replay.last_boundary else -1
    summaries = [r for r in replay.index.values() if r.flags & SUMMARY and r.rank > floor]
    if not summaries or summaries[-1].flags & SIDECHAIN:
        return
    summary = summaries[-1]
    top, *between = chain_to(summary)
    earlier = [r for r in replay.index.values() if r.rank < top.rank]
    is_first = all(r.kind == LINK for r in [top, *between][:-1])
    last_said = next((r for r in reversed(earlier) if r.kind <= BOUNDARY), None)
    if is_first and top.parent and top.up is None and last_said and last_said.kind != BOUNDARY:
        boundary = _boundary(transcript, top, top.parent, earlier[-1].id)
        edits = [place(boundary, _line_before(transcript, top)), *_hang_below(replay, summary)]
        yield Finding("missing-boundary", summary, edits)


def _hang_below(replay: ClaudeReplay, summary: Record) -> Iterator[Edit]:
    """Some versions carry on from the preserved tail, and leave the summary with no child."""
    if not replay.has_children(summary):
        later = (r for r in replay.index.values() if r.rank > summary.rank)
        if first := next((r for r in later if not r.flags & SIDECHAIN), None):
            yield link(first, summary.id)


def bad_boundary(case: Case) -> Iterator[Finding]:
    boundary = replay_of(case).last_boundary
    if boundary and not isinstance(case.transcript.data(boundary).get("compactMetadata"), dict):
        yield Finding("bad-boundary", boundary, [set_field(boundary, "compactMetadata", _METADATA)])


def missing_summary(case: Case) -> Iterator[Finding]:
    replay, transcript = replay_of(case), case.transcript
    boundary = replay.last_boundary
    if not boundary or case.live or any(r.flags & SUMMARY for r in replay.order[:50]):
        return
    later = [r for r in replay.index.values() if r.rank > boundary.rank]
    if any(r.flags & SUMMARY for r in later):
        return
    name = replay.segment.anchor if replay.segment else ""
    opening = later[: next((at + 1 for at, r in enumerate(later) if r.kind <= ASSISTANT), None)]
    name = name or next((r.parent for r in opening if r.parent and r.up is None), "")
    if name in replay.index or (not name and any(r.kind <= ASSISTANT for r in later)):
        return
    above = boundary
    for record in opening:
        above = record if record.up is above and record.kind == LINK else above

    def edits() -> Iterator[Edit]:
        from cr.render.handoff import summary

        tree = Tree(transcript.records)
        past = list(tree.climb(boundary, set()))[:0:-1]
        uuid = name or transcript.new_id("summary", boundary)
        yield place(_summary(transcript, above, uuid, above, summary(transcript, past)), above)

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
        span = [r for r in replay.index.values() if held[0].rank <= r.rank <= held[-1].rank]
        held = [r for r in span if r in held or first_copies[r.id] is r]
    data = case.transcript.exact_data(boundary)
    data["compactMetadata"] = _preserving(mapping(data["compactMetadata"]), held, anchor)
    edits = [link(r, above.id) for above, r in pairwise(held) if r.up is not above]
    yield Finding(code, boundary, [set_data(boundary, data), *edits])


def _preserving(metadata: Json, held: list[Record], anchor: str) -> Json:
    names = [record.id for record in held]
    span = {"headUuid": names[0], "anchorUuid": anchor, "tailUuid": names[-1]}
    listed = {"anchorUuid": anchor, "uuids": names, "allUuids": names}
    return metadata | {"preservedSegment": span, "preservedMessages": listed}


def bypassed_compaction(case: Case) -> Iterator[Finding]:
    """The chain goes on after the last boundary, and yet hangs from something before it."""
    replay, records = replay_of(case), case.transcript.records
    boundary, code = replay.last_boundary, "bypassed-compaction"
    if not boundary or not replay.leaf or replay.boundary is boundary:
        return
    first_copies = {r.id: r for r in reversed(records) if r.kind <= LINK}
    fresh = [r for r in replay.path if r.rank > boundary.rank and first_copies[r.id] is r]
    origin = first_copies.get(fresh[0].parent) if fresh and fresh[0].parent else None
    if not origin or origin.rank > boundary.rank:
        return
    record = fresh[0]
    between = [r for r in records if r.kind <= LINK and boundary.rank < r.rank < record.rank]
    new = [r for r in between if first_copies[r.id] is r and not r.flags & SIDECHAIN]
    is_below_copy = any(r.id == origin.id for r in between)
    is_below_tail = origin.id == boundary.group and bool(new) and bool(new[-1].flags & SUMMARY)
    if new and (is_below_copy or is_below_tail):
        yield Finding(code, record, [link(record, new[-1].id)])
    elif record.up is None and origin.kind != BOUNDARY:  # a rewind, in a file too big for one
        there = ClaudeReplay(case.transcript, replay.leaf)
        yield Finding(code, record, list(point_at(there, replay.leaf, False)))
