"""Carry out a batch of edits on a transcript in memory."""

from collections.abc import Container, Iterable

from cr.model.record import PROGRESS, REFERS, Record
from cr.model.replay import Replay
from cr.repair.editor import Editor, TreeEditor
from cr.repair.edits import (
    Drop,
    Edit,
    Link,
    MoveAfter,
    Place,
    Remove,
    SetBlocks,
    SetBytes,
    SetData,
    SetId,
)
from cr.storage.lines import Json, encode


class _Batch:
    """What the edits add up to. Each record is parsed once and written once."""

    def __init__(self, replay: Replay, editor: Editor) -> None:
        self.replay, self.transcript, self.editor = replay, replay.transcript, editor
        self.objects: dict[Record, Json] = {}
        self.relinked: dict[tuple[str | None, str | None], str | None] = {}  # by id and old parent
        self.places: dict[Record, Record | None] = {}
        self.moves: dict[Record, Record] = {}
        self.dropped: set[Record] = set()
        self.removed: set[Record] = set()

    def __getitem__(self, record: Record) -> Json:
        if record not in self.objects:
            self.objects[record] = self.transcript.own_data(record)
        return self.objects[record]

    @property
    def tree_editor(self) -> TreeEditor:
        if not isinstance(self.editor, TreeEditor):
            raise TypeError("an edit to a link, for a client that has none")
        return self.editor

    def add(self, edit: Edit) -> None:
        record = edit.record
        match edit:
            case SetBytes():
                self.transcript.rewrite(record, edit.line)
            case SetData():
                self.objects[record] = edit.data
            case SetBlocks() if edit.blocks or record in self.replay.overrides.values():
                self.editor.put_blocks(self[record], edit.blocks)
            case SetBlocks() | Remove():
                self.removed.add(record)
            case MoveAfter():
                self.moves[record] = edit.partner
            case Place():
                self.places[record] = edit.after
            case Drop():
                self.dropped.add(record)
            case Link():
                self.link(record, edit.parent)
            case SetId():
                self[record][self.tree_editor.id_key] = edit.id
            case _:
                raise TypeError(f"not an edit: {edit!r}")

    def link(self, record: Record, parent: str | None) -> None:
        self.tree_editor.link(self[record], parent)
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


def apply(replay: Replay, editor: Editor, edits: Iterable[Edit]) -> list[Record]:
    """Returns the records that left the file."""
    batch, transcript = _Batch(replay, editor), replay.transcript
    for edit in edits:
        batch.add(edit)
    for edit in list(editor.arrange(replay, batch.moves)) if batch.moves else ():
        batch.add(edit)
    if batch.places:
        transcript.records = _arranged(transcript.records, batch.places)
        is_tree = isinstance(editor, TreeEditor)  # elsewhere different records may share an id
        if is_tree and (overtaken := _overtaken_copies(transcript.records, batch.places)):
            transcript.records = _arranged(transcript.records, overtaken)
    gone = batch.dropped | batch.removed
    if batch.removed and isinstance(editor, TreeEditor):
        gone |= _hand_over(batch, editor)
    batch.relink_copies()
    batch.save()
    if gone:
        transcript.records = [r for r in transcript.records if r not in gone]
    if batch.places:
        for rank, record in enumerate(transcript.records):
            record.rank = rank
    return list(gone)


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


def _hand_over(batch: _Batch, editor: TreeEditor) -> set[Record]:
    """Relink around the removed records. Returns them, with older copies that would take over."""
    records = batch.transcript.records
    removed = batch.removed | editor.dependents(records, batch.removed)
    above = {r.id: r.parent or None for r in removed if r.id}
    gone = removed | {r for r in records if r.id in above and r.kind.is_linked}
    for record in records:  # progress is never edited, so its children are relinked past it
        if record.kind is PROGRESS and record.id and record.parent in above:
            above.setdefault(record.id, record.parent)
    orphans = [r for r in records if r.parent in above and r.kind.is_linked]
    below = {r.parent: r.id for r in orphans if r.parent and r.kind.is_node}
    _skip_removed(above)
    _skip_removed(below)
    for record in orphans:
        if record.parent and record not in gone and record.kind is not PROGRESS:
            batch.link(record, above[record.parent])
    for record in records:
        if record.flags & REFERS and record not in gone:
            data = batch.objects.get(record) or batch.transcript.own_data(record)
            before = encode(data)
            editor.retarget(data, above, below)
            if encode(data) != before:
                batch.objects[record] = data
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
