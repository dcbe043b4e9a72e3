"""What a resume sends, and what the client drops from it on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from operator import or_

from cr.records import ASSISTANT, ERROR, FILLER, FOREIGN, LINK, META, UNSENT, Record
from cr.transcript import Transcript


class Replay:
    def __init__(self, transcript: Transcript, records: list[Record]) -> None:
        self.transcript = transcript
        self.records = records  # the lines that the client reads
        self.index: dict[str | None, Record] = {}  # the tree's nodes, by id
        self.is_tidy = True  # every node has an id, and no two share one
        self.leaf: Record | None = None
        self.boundary: Record | None = None  # the compaction in force
        self.path: list[Record] = []  # the chain that is sent, oldest first
        self.order: list[Record] = []  # the same, with what is fetched from beside the chain
        self.spliced: set[Record] = set()  # on the path by a list, not by their own links
        self.early: list[Record] = []  # results that are linked above their call
        self.pinned = False  # the user chose the leaf
        self.is_guessed = False  # the walk went round a cycle, or over a broken link by time

    def link_up(self) -> None:
        """Index the nodes and resolve their parents. Of two with one id, the later counts."""
        nodes = [r for r in self.records if r.kind <= LINK]
        index = self.index = {record.id: record for record in nodes}
        index.pop(None, None)
        if len(index) < len(nodes):
            self.is_tidy = False
            index = self.index = {r.id: r for r in nodes if index.get(r.id) is r}
        for record in nodes:
            record.up = index.get(record.parent)

    @cached_property
    def messages(self) -> list[Record]:
        return [r for r in self.order if r.kind <= ASSISTANT and not r.flags & UNSENT]

    @cached_property
    def weight(self) -> int:
        summary = self.boundary.weight if self.boundary else 0
        return summary + sum([record.weight for record in self.messages])

    @cached_property
    def _flags(self) -> int:
        return reduce(or_, {r.flags for r in self.order}, 0)

    def having(self, flag: int) -> list[Record]:
        """The records with this flag that are replayed, or would be if they were not errors."""
        return [r for r in self.order if r.flags & flag] if self._flags & flag else []

    def sent_with(self, flag: int) -> list[Record]:
        return [r for r in self.having(flag) if r.kind <= ASSISTANT and not r.flags & UNSENT]

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.messages)

    @cached_property
    def sent(self) -> list[Record]:
        """The messages that are left when the client has dropped results that answer no call."""
        strays: dict[Record, int] = {}
        for record, _ in self.pairing.strays:
            strays[record] = strays.get(record, 0) + 1
        dropped = {record for record, count in strays.items() if count == len(record.results)}
        return [r for r in self.messages if r not in dropped] if dropped else self.messages

    @cached_property
    def final_errors(self) -> list[Record]:
        """The failed requests since the last one that worked, or the last compaction."""
        errors = []
        for record in reversed(self.order):
            if record is self.boundary or record in self.spliced:
                break
            if record.flags & ERROR:
                errors.append(record)
            elif _is_reply(record):
                break
        return errors[::-1]

    @cached_property
    def last_reply(self) -> Record | None:
        return next(filter(_is_reply, reversed(self.messages)), None)

    @property
    def goes_to_claude(self) -> bool:
        return not (self.last_reply and self.last_reply.flags & FOREIGN)


def _is_reply(record: Record) -> bool:
    return record.kind == ASSISTANT and not record.flags & (FILLER | UNSENT)


class Pairing:
    """Which tool results answer a call of the reply just before them."""

    def __init__(self, messages: list[Record]) -> None:
        self.calls: dict[str, Record] = {}  # the latest call with each id
        self.open: dict[str, Record] = {}  # calls that no result in the right place answers
        self.repeated: list[Record] = []  # calls with the id of an earlier one
        self.strays: list[tuple[Record, str]] = []  # results that answer no call just before them
        # Results that a prompt or another reply keeps from their call, each with that call.
        self.late: list[tuple[Record, Record]] = []
        calls, still_open = self.calls, self.open
        waiting: set[str] = set()
        group = prompt = None
        for record in messages:
            if record.kind == ASSISTANT:
                if waiting and (prompt or record.group != group or not group):
                    waiting.clear()
                group, prompt = record.group, None
                for call in record.calls:
                    if call in calls:
                        self.repeated.append(record)
                    calls[call] = still_open[call] = record
                    waiting.add(call)
            elif record.results:
                for call in record.results:
                    if call not in waiting:
                        self.strays.append((record, call))
                        if call in still_open:
                            self.late.append((record, still_open[call]))
                        continue
                    waiting.remove(call)
                    del still_open[call]
                    if prompt:
                        self.late.append((record, calls[call]))
            elif not record.flags & META:  # the client's own notices do not end a turn
                prompt = record


def chain_to(
    leaf: Record | None, bridge: Callable[[Record, set[Record]], Record | None] | None = None
) -> list[Record]:
    """From a root down to `leaf`. `bridge` may name a way past a missing parent or a loop."""
    chain: list[Record] = []
    record = leaf
    # While every link points back in the file, there can be no loop to look out for.
    while record is not None and (up := record.up) is not None and up.rank < record.rank:
        chain.append(record)
        record = up
    is_root = record is not None and record.up is None and record.parent is None
    seen = set() if is_root else set(chain)
    while record is not None:
        chain.append(record)
        seen.add(record)
        up = record.up
        if up is None or up in seen:
            up = bridge(record, seen) if bridge and record.parent is not None else None
        record = up
    chain.reverse()
    return chain


def descendants(top: Record, nodes: Iterable[Record]) -> Iterator[Record]:
    """`top` and all below it, the deepest last."""
    children: dict[Record | None, list[Record]] = {}
    for record in nodes:
        children.setdefault(record.up, []).append(record)
    queue = [top]
    for record in queue:
        yield record
        queue += (child for child in children.pop(record, ()) if child is not top)
