"""Edits are plain data. Rules yield them, and `apply` alone changes a transcript."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import Any

from cr.lines import Json, encode
from cr.records import LINK, PROGRESS, REFERS, UNKNOWN, Record
from cr.transcript import Transcript

# What to do, to which record, and with what.
Edit = tuple[str, Record, Any]


def set_bytes(record: Record, line: bytes) -> Edit:
    return "bytes", record, line


def set_data(record: Record, data: Json) -> Edit:
    return "data", record, data


def set_field(record: Record, key: str, value: object) -> Edit:
    return "field", record, (key, value)


def set_blocks(record: Record, blocks: list[Any]) -> Edit:
    """A message that is left with nothing goes."""
    return ("blocks", record, blocks) if blocks else unlink(record)


def link(record: Record, parent: str | None) -> Edit:
    return "link", record, parent


def place(record: Record, after: Record | None) -> Edit:
    """Insert or move a line. None is the top of the file."""
    return "place", record, after


def drop(record: Record) -> Edit:
    """Remove a line and leave the links alone."""
    return "drop", record, None


def unlink(record: Record) -> Edit:
    """Remove a record, and hand all that names it to its parent."""
    return "unlink", record, None


def place_all(records: Iterable[Record], after: Record | None) -> Iterator[Edit]:
    for record in records:
        yield place(record, after)
        after = record


class _Draft:
    """The objects of the records that one batch of edits changes."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.objects: dict[Record, Json] = {}
        self.relinked: dict[tuple[str | None, str | None], str | None] = {}  # by id and old parent

    def __getitem__(self, record: Record) -> Json:
        if record not in self.objects:
            self.objects[record] = self.transcript.exact_data(record)
        return self.objects[record]

    def link(self, record: Record, parent: str | None) -> None:
        self.transcript.dialect.link(self[record], parent)
        self.relinked[record.id, record.parent] = parent
        record.parent = parent

    def relink_copies(self) -> None:
        """The copies of a record keep one parent, or they would pass for different records."""
        names = {name for name, _ in self.relinked if name}
        for record in [r for r in self.transcript.records if r.id in names] if names else ():
            if (record.id, record.parent) in self.relinked and record not in self.objects:
                self.link(record, self.relinked[record.id, record.parent])

    def save(self) -> None:
        for record, data in self.objects.items():
            ending = b"\r\n" if self.transcript.bytes_of(record).endswith(b"\r\n") else b"\n"
            self.transcript.rewrite(record, encode(data) + ending)


def apply(transcript: Transcript, edits: Iterable[Edit]) -> list[Record]:
    """Returns the records that left the file."""
    draft = _Draft(transcript)
    places: dict[Record, Record | None] = {}
    dropped: set[Record] = set()
    unlinked: set[Record] = set()
    for action, record, value in edits:
        if action == "bytes":
            transcript.rewrite(record, value)
        elif action == "data":
            draft.objects[record] = value
        elif action == "field":
            draft[record][value[0]] = value[1]
        elif action == "blocks":
            transcript.dialect.put_blocks(draft[record], value)
        elif action == "link":
            draft.link(record, value)
        elif action == "place":
            places[record] = value
        else:
            (dropped if action == "drop" else unlinked).add(record)
    if places:
        transcript.records = _arranged(transcript.records, places)
        if overtaken := _overtaken_copies(transcript.records, places):
            transcript.records = _arranged(transcript.records, overtaken)
    if unlinked:
        dropped |= _hand_over(draft, unlinked)
    draft.relink_copies()
    draft.save()
    if dropped:
        transcript.records = [r for r in transcript.records if r not in dropped]
    if places:
        for rank, record in enumerate(transcript.records):
            record.rank = rank
    return list(dropped)


def _arranged(records: list[Record], places: dict[Record, Record | None]) -> list[Record]:
    followers: dict[Record | None, list[Record]] = {}
    for record, after in places.items():
        followers.setdefault(after, []).append(record)
    arranged = []
    stack = [r for r in reversed(records) if r not in places] + followers.pop(None, [])[::-1]
    while stack:
        record = stack.pop()
        arranged.append(record)
        if record in followers:
            stack += reversed(followers.pop(record))
    return arranged + [record for ring in followers.values() for record in ring]


def _overtaken_copies(
    records: list[Record], moved: Container[Record]
) -> dict[Record, Record | None]:
    """Of two records with one id the later counts, so older copies stay above one that moved."""
    latest: dict[str | None, tuple[Record, Record | None]] = {}
    places = {}
    for above, record in zip([None, *records], records, strict=False):
        if record.id in latest and record.rank < latest[record.id][0].rank:
            places[record] = latest[record.id][1]
        elif record.id and record in moved:
            latest[record.id] = record, above
    return places


def _hand_over(draft: _Draft, unlinked: set[Record]) -> set[Record]:
    """Relink around these records. Returns them, with any older copies that would take over."""
    records = draft.transcript.records
    above = {r.id: r.parent or None for r in unlinked if r.id}
    gone = unlinked | {r for r in records if r.id in above and r.kind <= UNKNOWN}
    for record in records:  # progress is never edited, so its children are relinked past it
        if record.kind == PROGRESS and record.id and record.parent in above:
            above.setdefault(record.id, record.parent)
    below: dict[str, str | None] = {r.parent: r.id for r in records if r.parent in above
                                    and r.parent and r.kind <= LINK}  # fmt: skip
    _skip_removed(above)
    _skip_removed(below)
    for record in records:
        if record in gone:
            continue
        if record.parent in above and record.parent and record.kind in (*range(LINK + 1), UNKNOWN):
            draft.link(record, above[record.parent])
        if record.flags & REFERS:
            data = draft.objects.get(record) or draft.transcript.exact_data(record)
            before = encode(data)
            draft.transcript.dialect.retarget(data, above, below)
            if encode(data) != before:
                draft.objects[record] = data
    return gone


def _skip_removed(steps: dict[str, str | None]) -> None:
    """Follow each step until it leaves the removed records."""
    for start in steps:
        trail: dict[str, None] = {}
        end: str | None = start
        while end is not None and end in steps and end not in trail:
            trail[end] = None
            end = steps[end]
        for passed in trail:
            steps[passed] = None if end in trail else end
