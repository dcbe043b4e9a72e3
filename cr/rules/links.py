"""Ids and parents. What has come adrift is hung back where it was; valid branches never merge."""

from collections.abc import Iterable, Iterator

from cr.edits import Edit, link, set_field
from cr.records import (
    ASSISTANT,
    BOUNDARY,
    DELIBERATE,
    LINK,
    PROGRESS,
    SIDECHAIN,
    SUMMARY,
    TORN,
    UNKNOWN,
    Record,
)
from cr.replay import Replay, chain_to
from cr.rules.case import Case, Finding


def missing_ids(case: Case) -> Iterator[Finding]:
    if case.replay.is_tidy:
        return
    nodes = [r for r in case.replay.records if r.kind <= PROGRESS]
    known = {record.id for record in nodes}
    for at, record in enumerate(nodes):
        known.add(record.parent)  # what is named as a parent this early was written earlier still
        if record.id is not None or record.kind > LINK:
            continue
        # Only a neighbour's word counts: a broken link further on may have another cause.
        named = (r.parent for r in nodes[at + 1 : at + 2] if r.parent and r.parent not in known)
        new = next(named, None) or case.transcript.new_id("id", record)
        known.add(new)
        code = "torn-line" if record.flags & TORN else "missing-id"
        edits = [set_field(record, case.dialect.id_key, new)]
        yield Finding(code, record, edits, witnesses=[record])


def duplicate_ids(case: Case) -> Iterator[Finding]:
    """A record written twice is harmless. One that differs in content and parent is another."""
    if case.replay.is_tidy:
        return
    latest: dict[str | None, Record] = {}
    renamed: dict[str | None, tuple[str, list[Edit]]] = {}
    findings = []
    for record in case.replay.records:
        if record.parent in renamed and record.kind <= UNKNOWN:
            new, edits = renamed[record.parent]
            edits.append(link(record, new))
        if record.kind > LINK or not record.id:
            continue
        earlier = latest.setdefault(record.id, record)
        if earlier.parent != record.parent and _differ(case, earlier, record):
            new = case.transcript.new_id("duplicate", record)
            edits = [set_field(record, case.dialect.id_key, new)]
            renamed[record.id] = new, edits
            findings.append(Finding("duplicate-id", record, edits, witnesses=[earlier, record]))
    yield from findings


def _differ(case: Case, one: Record, other: Record) -> bool:
    if one.kind != other.kind:
        return True
    if one.kind > ASSISTANT:
        return one.time != other.time
    return case.transcript.blocks(one) != case.transcript.blocks(other)


def broken_links(case: Case) -> Iterator[Finding]:
    """Look at every link, not only those on the walk: a fault can hide the leaf itself."""
    breaks = _breaks(case)
    if not breaks:
        return
    from cr.rules.reattach import Reattacher

    was = {record: record.up for record in case.replay.index.values()}
    breaks |= dict.fromkeys(
        _hidden_cycles(was.keys() - case.replay.spliced, breaks), "parent-cycle"
    )
    Reattacher(case).reattach(breaks)
    targets = {record: record.up for record in breaks if record.up}
    needed = _needed(case)
    for record, up in was.items():
        record.up = up
    for record, code in breaks.items():
        if record in targets:
            edits = [link(record, targets[record].id)]
            harmless = record not in needed and code != "parent-cycle"
            yield Finding(code, record, edits, note=harmless)
        elif code == "parent-cycle":
            yield Finding(code, record, [link(record, None)])


def _breaks(case: Case) -> dict[Record, str]:
    replay = case.replay
    suspects = [r for r in replay.index.values() if r.up is None or r.up.rank >= r.rank]
    breaks = dict.fromkeys(_cycle_cuts([r for r in suspects if r.up], replay), "parent-cycle")
    roots = [r for r in suspects if r.up is None and (r.kind != BOUNDARY or r.parent is not None)]
    first = next(iter(replay.index.values()), None)
    if not breaks and roots in ([], [first]):
        return {}
    unknown = {r.id for r in replay.records if r.kind == UNKNOWN}
    accidents = set() if case.dialect.restarts else _accidental_roots(replay)
    for record in roots:
        if record.parent is not None:
            breaks[record] = "unknown-link" if record.parent in unknown else "dangling-parent"
        elif record in accidents:
            breaks[record] = "null-parent"
    return dict(sorted(breaks.items(), key=lambda item: item[0].rank))


def _cycle_cuts(forward: list[Record], replay: Replay) -> Iterator[Record]:
    """In each cycle, the record whose link is least likely to be right."""

    def trust(r: Record) -> tuple[bool, bool, bool, int]:
        is_backward = bool(r.up and r.up.rank < r.rank)
        return r in replay.spliced, is_backward, _is_below_its_call(r), r.rank

    walked: dict[Record, Record] = {}
    for start in forward:
        trail = []
        record: Record | None = start
        while record is not None and record not in walked:
            walked[record] = start
            trail.append(record)
            record = record.up
        if record is not None and walked[record] is start and trail:
            yield min(trail[trail.index(record) :], key=trust)


def _is_below_its_call(record: Record) -> bool:
    """Healthy clients sometimes write a result before the call that it hangs from."""
    return bool(record.up and set(record.results) & set(record.up.calls))


def _hidden_cycles(nodes: Iterable[Record], breaks: dict[Record, str]) -> list[Record]:
    """Links forward in file and time, which would close a cycle but for another break."""
    from cr.rules.reattach import top

    for record in breaks:
        record.up = None
    tops: dict[Record, Record] = {}
    forward = (r for r in nodes if r.up and r.up.rank > r.rank and r.up.time >= r.time)
    suspects = (r for r in forward if not _is_below_its_call(r))
    return [r for r in suspects if (root := top(r, tops)) in breaks and root.rank > r.rank]


def _accidental_roots(replay: Replay) -> set[Record]:
    """Roots that follow a reply of their own session, or that lead to one with no prompt."""
    found: set[Record] = set()
    replied: set[str | None] = set()
    pending: list[Record] = []
    rewound = prompted = False
    time = ""
    for record in replay.records:
        rewound |= bool(record.flags & DELIBERATE)
        if record.kind > LINK or record.flags & SIDECHAIN:
            continue
        # A prompt that is older than the reply above it was written first, and moved since.
        is_moved = record.is_prompt and "" < record.time < time
        if record.parent is None and not (is_moved or record.flags & SUMMARY):
            pending.append(record)
            prompted = False
        prompted |= record.is_prompt
        if record.kind == ASSISTANT:
            if not (rewound and prompted):  # going back to before the first prompt makes a root
                found.update(r for r in pending if r.session in replied or not prompted)
            replied.add(record.session)
            time = record.time
            pending, rewound = [], False
    return found | {r for r in pending if r.session in replied and not rewound}


def _needed(case: Case) -> set[Record]:
    """The records whose links decide what a resume sends, once every break is mended."""
    replay = case.replay
    last = max(replay.index.values(), key=lambda r: (not r.flags & SIDECHAIN, r.rank))
    needed: set[Record] = set()
    for end in [replay.leaf] if replay.pinned else [replay.leaf, last]:
        needed.update(case.dialect.window(chain_to(end))[1:])
    replies = {r.group for r in needed if r.kind == ASSISTANT and r.group}
    beside = {r for r in replay.index.values() if r.kind == ASSISTANT and r.group in replies}
    needed |= beside
    return needed | {r for r in replay.index.values() if r.results and r.up in needed}
