"""What a resume sends, and what the client drops from it on the way.

Each client has a subclass that fills in `order`. Where records form a tree, it picks a leaf and
walks up to a root or a compaction. What hangs elsewhere is not sent:

    a - b - c - d - e      leaf e: path a b c d e
         \\
          x - y            an abandoned branch

Where they do not, `path` and `order` are simply the lines that count. A replay changes no record.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import takewhile
from operator import or_

from cr.model.pairing import Pairing
from cr.model.record import (
    ASSISTANT,
    BOUNDARY,
    ENDS_IN_THINKING,
    ERROR,
    FOREIGN,
    SPEAKS,
    UNSENT,
    Record,
)
from cr.model.transcript import Transcript

type Parents = Mapping[Record, Record | None]


class Replay:
    def __init__(self, transcript: Transcript, leaf: Record | None = None) -> None:
        """With `leaf`, what a resume would send from there."""
        self.transcript = transcript
        self.records = transcript.records  # the lines that the client reads
        self.index: dict[str | None, Record] = {}  # the tree's nodes, by id
        self.parents: dict[Record, Record | None] = {}  # of each node, as the client resolves them
        self.has_sound_ids = True  # every node has an id, and no two share one
        # For a node that hangs from rows which the client steps over, the id above those rows.
        self.stepped: dict[Record, str | None] = {}
        self.leaf = leaf
        self.boundary: Record | None = None  # the compaction in force
        self.path: list[Record] = []  # the chain that is sent, oldest first
        self.order: list[Record] = []  # the same, with what is fetched from beside the chain
        self.spliced: set[Record] = set()  # on the path by a list, not by their own links
        self.early: list[Record] = []  # results that are linked above their call
        self.overrides: dict[Record, Record] = {}  # later records whose content is sent instead
        self.is_pinned = False  # the user chose the leaf

    def link_up(self) -> None:
        """Index the nodes and resolve their parents. Of two with one id, the later counts."""
        nodes = [r for r in self.records if r.kind.is_node]
        index = self.index = {record.id: record for record in nodes}
        index.pop(None, None)
        if len(index) < len(nodes):
            self.has_sound_ids = False
            index = self.index = {r.id: r for r in nodes if index.get(r.id) is r}
        self.parents = {record: index.get(record.parent) for record in index.values()}

    @cached_property
    def loose_ends(self) -> list[Record]:
        """The nodes whose parent does not stand before them: roots, too."""
        return [r for r, up in self.parents.items() if up is None or up.rank >= r.rank]

    @cached_property
    def is_tangled(self) -> bool:
        """False for one tree of one session, in which each node stands below its parent.

        Its root is the conversation's start, or a compaction that is in its place in the file.
        """
        ends, sessions = self.loose_ends, {record.session for record in self.parents}
        if len(ends) != 1 or len(sessions) > 1 or not self.has_sound_ids:
            return True
        root = ends[0]
        is_compaction = root.kind is BOUNDARY and root.parent is None and not self.parents[root]
        if self.records is not self.transcript.records:  # the client reads only the end
            is_own = root.session == self.transcript.session
            return not (is_compaction and is_own and self.is_file_in_order)
        if is_compaction and root.group:  # it is the first node, so a record that it names is late
            return root.group in [record.id for record in self.records]
        return not self.is_start(root)

    @cached_property
    def is_file_in_order(self) -> bool:
        """Whether each record stands once, and after its parent, also where no client reads."""
        seen: set[str | None] = {None}
        for record in self.transcript.records:
            if record.kind.is_linked:
                if record.id in seen or (record.parent or id_above(record)) not in seen:
                    return False
                seen.add(record.id)
        return True

    def is_start(self, node: Record) -> bool:
        """Whether it names no node above it, nor a record that it compacts."""
        return self.stepped.get(node, node.parent) is None and not node.group

    def uncompacted(self, chain: list[Record]) -> list[Record]:
        """The part of a root-to-leaf chain that no compaction has put away."""
        return chain

    def earlier(self) -> list[Record]:
        """Where there is no tree: the part of the conversation that compactions have put away."""
        start = self.order[0].rank if self.order else 0
        return [r for r in self.transcript.records if r.kind.is_node and r.rank < start]

    @cached_property
    def messages(self) -> list[Record]:
        return [r for r in self.order if r.kind.is_message and not r.flags & UNSENT]

    @cached_property
    def spoken(self) -> list[Record]:
        """The records whose blocks are sent."""
        if not self.overrides and not self._flags & SPEAKS:
            return self.messages
        said = (r for r in self.order if r.kind.is_message or r.flags & SPEAKS)
        return [self.overrides.get(r, r) for r in said if not r.flags & UNSENT]

    @cached_property
    def weight(self) -> int:
        summary = self.boundary.weight if self.boundary else 0
        return summary + sum([record.weight for record in self.spoken])

    @cached_property
    def _flags(self) -> int:
        return reduce(or_, {r.flags for r in self.order}, 0)

    def having(self, flag: int) -> list[Record]:
        """The records with this flag that are replayed, or would be if they were not errors."""
        return [r for r in self.order if r.flags & flag] if self._flags & flag else []

    def sent_with(self, flag: int) -> list[Record]:
        return [r for r in self.spoken if r.flags & flag] if self._flags & flag else []

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.messages, self.overrides)

    @cached_property
    def sent(self) -> list[Record]:
        """The messages that are left when the client has dropped results that answer no call."""
        if not self.pairing.strays:
            return self.messages
        strays = Counter(record for record, _ in self.pairing.strays)
        return [r for r in self.messages if not 0 < len(r.results) == strays[r]]

    @cached_property
    def final_errors(self) -> list[Record]:
        """The failed requests since the last one that worked, or the last compaction."""
        errors = []
        for record in reversed(self.order):
            if record is self.boundary or record in self.spliced:
                break
            if record.flags & ERROR:
                errors.append(record)
            elif record.is_model_reply:
                break
        return errors[::-1]

    @cached_property
    def last_reply(self) -> Record | None:
        return next((r for r in reversed(self.messages) if r.is_model_reply), None)

    def is_by_another_model(self, error: Record) -> bool:
        """Whether the next request goes to another model than the one that gave this error."""
        later = takewhile(lambda record: record is not error, reversed(self.order))
        return any(map(self.transcript.reader.changes_model, map(self.transcript.data, later)))

    def withheld(self) -> dict[Record, Record | None]:
        """What the user put out of the model's sight, each with what is sent in its place."""
        return {}

    @property
    def ends_unanswered(self) -> bool:
        """Whether the last request got no reply, from a client that does not record why."""
        return False

    @property
    def goes_to_anthropic(self) -> bool:
        return not (self.last_reply and self.last_reply.flags & FOREIGN)


def id_above(record: Record) -> str | None:
    """Its parent's, or that of the record which it compacts."""
    return record.group if record.kind is BOUNDARY and not record.parent else record.parent


def last_thoughts(messages: list[Record]) -> list[Record]:
    """Those that end a reply, and end in thinking."""
    found = []
    for at in [at for at, record in enumerate(messages, 1) if record.flags & ENDS_IN_THINKING]:
        record, after = messages[at - 1], messages[at] if at < len(messages) else None
        if not (after and after.kind is ASSISTANT and after.reply == record.reply):
            found.append(record)
    return found


def chain_to(
    leaf: Record | None,
    parents: Parents,
    bridge: Callable[[Record, set[Record]], Record | None] | None = None,
) -> list[Record]:
    """From a root down to `leaf`. `bridge` may name a way past a missing parent or a loop."""
    chain: list[Record] = []
    record, above = leaf, parents.get
    # While every link points back in the file, there can be no loop to look out for.
    while record is not None and (up := above(record)) is not None and up.rank < record.rank:
        chain.append(record)
        record = up
    is_root = record is not None and above(record) is None and record.parent is None
    seen = set() if is_root else set(chain)
    while record is not None:
        chain.append(record)
        seen.add(record)
        up = above(record)
        if up is None or up in seen:
            up = bridge(record, seen) if bridge and record.parent is not None else None
        record = up
    chain.reverse()
    return chain


def descendants(top: Record, parents: Parents, without: int = 0) -> list[Record]:
    """`top` and all below it, the deepest last. Records with a flag of `without` are left out."""
    children: dict[Record | None, list[Record]] = {}
    for record, parent in parents.items():
        if not record.flags & without:
            children.setdefault(parent, []).append(record)
    found = [top]
    for record in found:
        found += (child for child in children.pop(record, ()) if child is not top)
    return found


def cycles(starts: Iterable[Record], parents: Parents) -> Iterator[list[Record]]:
    """Each loop that is met on the way up from one of `starts`."""
    walked: dict[Record, Record] = {}
    for start in starts:
        trail = []
        record: Record | None = start
        while record is not None and record not in walked:
            walked[record] = start
            trail.append(record)
            record = parents.get(record)
        if record is not None and walked[record] is start and trail:
            yield trail[trail.index(record) :]
