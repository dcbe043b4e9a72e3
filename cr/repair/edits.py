"""Edits are plain data. Rules yield them, and `apply` alone changes a transcript."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cr.model.record import Record
from cr.model.transcript import Transcript
from cr.storage.lines import Json


class SetBytes(NamedTuple):
    record: Record
    line: bytes


class SetData(NamedTuple):
    record: Record
    data: Json


class SetBlocks(NamedTuple):
    """A message that is left with nothing is removed."""

    record: Record
    blocks: list[Any]


class Remove(NamedTuple):
    """Take a record out of the conversation. What named it then names a neighbour."""

    record: Record


class MoveAfter(NamedTuple):
    """Put a record, old or new, after the reply of `partner` and that reply's results."""

    record: Record
    partner: Record


class Place(NamedTuple):
    """Insert or move a line, and leave the links alone. None is the top of the file."""

    record: Record
    after: Record | None


class Drop(NamedTuple):
    """Delete a line, and leave the links alone."""

    record: Record


class Link(NamedTuple):
    """For a client whose records form a tree, as is SetId."""

    record: Record
    parent: str | None


class SetId(NamedTuple):
    record: Record
    id: str


Edit = SetBytes | SetData | SetBlocks | Remove | MoveAfter | Place | Drop | Link | SetId


def place_all(records: Iterable[Record], after: Record | None) -> Iterator[Edit]:
    for record in records:
        yield Place(record, after)
        after = record


def set_fields(transcript: Transcript, record: Record, **fields: object) -> Edit:
    return SetData(record, transcript.exact_data(record) | fields)
