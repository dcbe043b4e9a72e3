"""Edits are plain data. Rules yield them, and `apply` alone changes a transcript."""

from collections.abc import Iterable, Iterator
from typing import Any

from cr.model.record import Record
from cr.model.transcript import Transcript
from cr.storage.lines import Json


class Edit:
    def __init__(self, record: Record) -> None:
        self.record = record


class SetBytes(Edit):
    def __init__(self, record: Record, line: bytes) -> None:
        self.record, self.line = record, line


class SetData(Edit):
    def __init__(self, record: Record, data: Json) -> None:
        self.record, self.data = record, data


class SetBlocks(Edit):
    """A message that is left with nothing is removed."""

    def __init__(self, record: Record, blocks: list[Any]) -> None:
        self.record, self.blocks = record, blocks


class Remove(Edit):
    """Take a record out of the conversation. What named it then names a neighbour."""


class MoveAfter(Edit):
    """Put a record, old or new, after the reply of `partner` and that reply's results."""

    def __init__(self, record: Record, partner: Record) -> None:
        self.record, self.partner = record, partner


class Place(Edit):
    """Insert or move a line, and leave the links alone. None is the top of the file."""

    def __init__(self, record: Record, after: Record | None) -> None:
        self.record, self.after = record, after


class Drop(Edit):
    """Delete a line, and leave the links alone."""


class Link(Edit):
    """For a client whose records form a tree, as is SetId."""

    def __init__(self, record: Record, parent: str | None) -> None:
        self.record, self.parent = record, parent


class SetId(Edit):
    def __init__(self, record: Record, id: str) -> None:
        self.record, self.id = record, id


def place_all(records: Iterable[Record], after: Record | None) -> Iterator[Edit]:
    for record in records:
        yield Place(record, after)
        after = record


def set_fields(transcript: Transcript, record: Record, **fields: object) -> Edit:
    return SetData(record, transcript.own_data(record) | fields)
