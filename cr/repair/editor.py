"""How a client's records are written. `Editor` keeps to line order; `TreeEditor` adds links."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from cr.errors import Trouble
from cr.model.reader import Role
from cr.model.record import ASSISTANT, UNSENT, Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.repair.edits import Edit, Link, Place, Remove, place_all
from cr.storage.lines import Json

type Renames = Mapping[str, str | None]


class Editor(ABC):
    link_keys: tuple[str, ...] = ()  # fields that tie records together, and are never sent

    @abstractmethod
    def put_blocks(self, data: Json, blocks: list[Any]) -> None: ...

    @abstractmethod
    def new_message(self, like: Json, role: Role, blocks: list[Json], name: str | None) -> Json:
        """A message, not yet linked, from the session and moment of `like`. `name` is its id."""

    @abstractmethod
    def rebuild(self, torn: Json, neighbour: Json, time: str) -> Json:
        """A whole record from what `Reader.torn` gave. `time` serves if it has lost its own."""

    @abstractmethod
    def mend_fields(self, data: Json, sound_reply: Json, time: str) -> bool:
        """Supply the fields that a malformed record lacks. False if it holds nothing to keep."""

    @abstractmethod
    def set_usage(self, data: Json, tokens: int) -> None: ...

    @abstractmethod
    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]:
        """Make `summary` stand for all that is sent before `first_kept`."""

    @abstractmethod
    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        """A transcript's bytes, cut at line ends, under a new session id."""

    def complete(
        self, transcript: Transcript, old: list[Record], new: list[Record]
    ) -> list[Record]:
        """What is to replace the damaged lines `old`, of which `new` could be salvaged."""
        return new

    def overhead(self, replay: Replay) -> int:
        """The characters of the client's own instructions, which `compact` has to carry on."""
        return 0

    def dismiss(self, replay: Replay, error: Record) -> list[Edit]:
        """Make a record no longer count as a failed request. Empty if it has to stay as it is."""
        return [Remove(error)]

    def point_at(self, replay: Replay, leaf: Record, is_deliberate: bool) -> Iterator[Edit]:
        """Make every version of the client resume from `leaf`."""
        raise Trouble("this client has no branches to choose from")

    def arrange(self, replay: Replay, moves: dict[Record, Record]) -> Iterator[Edit]:
        """Carry out the MoveAfter edits, which `moves` has as records and their partners."""
        for end, arrivals in arrivals_after(replay, moves)[0].items():
            yield from place_all(arrivals, end)


class TreeEditor(Editor):
    id_key: str
    parent_key: str

    @abstractmethod
    def retarget(self, data: Json, above: Renames, below: Renames) -> None:
        """Point references to removed records at the survivor above or below them."""

    def dependents(self, records: list[Record], removed: set[Record]) -> set[Record]:
        """The records that mean nothing without these, and go with them."""
        return set()

    def link(self, data: Json, parent: str | None) -> None:
        data[self.parent_key] = parent

    def arrange(self, replay: Replay, moves: dict[Record, Record]) -> Iterator[Edit]:
        """Lay the turns concerned out as one chain, with what hung beside them."""
        arrivals, turns = arrivals_after(replay, moves)
        on_path = set(replay.path)
        chain: list[Record] = []
        for record in replay.order:
            if record not in moves and (record in on_path or record in turns):
                chain += [record, *arrivals.get(record, ())]
        if chain and chain[0] is not replay.path[0]:
            yield Link(chain[0], replay.path[0].parent)
        was_above = {below: above for above, below in pairwise(replay.path)}
        for above, record in pairwise(chain):
            if was_above.get(record) is not above and record not in replay.spliced:
                yield Link(record, above.id)
                if (record in turns or record in moves) and above not in replay.spliced:
                    yield Place(record, above)


def arrivals_after(
    replay: Replay, moves: dict[Record, Record]
) -> tuple[dict[Record, list[Record]], set[Record]]:
    """The moved records by the one that they are to follow; and all of the partners' turns."""
    by_reply: dict[object, list[Record]] = {}
    for record, partner in moves.items():
        by_reply.setdefault(partner.reply, []).append(record)
    ends: dict[object, Record] = {}
    turns: set[Record] = set()
    reply = None
    for record in replay.order:
        if record in moves or not record.kind.is_message or record.flags & UNSENT:
            continue
        if record.kind is ASSISTANT or not record.results:
            reply = record.reply if record.kind is ASSISTANT else None
        if reply in by_reply:
            ends[reply] = record
            turns.add(record)
    return {end: by_reply[reply] for reply, end in ends.items()}, turns
