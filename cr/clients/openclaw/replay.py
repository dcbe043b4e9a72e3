"""What pi and OpenClaw replay: the chain above the last entry, back to what a compaction keeps.

a - b - c - compaction (keeps from b) - d - edit (hides c)       sent: summary, b, d
"""

from cr.model.record import BOUNDARY, DAMAGED, LINK, SIDECHAIN, SUMMARY, UNSENT, Record
from cr.model.replay import Replay, chain_to
from cr.model.times import seconds
from cr.model.transcript import Transcript

_ONE_REQUEST = 600  # seconds in which all models have been tried


class PiReplay(Replay):
    def __init__(self, transcript: Transcript, leaf: Record | None = None) -> None:
        super().__init__(transcript)
        self.link_up()
        if self.index:
            main = (r for r in reversed(self.parents) if not r.flags & SIDECHAIN)
            self.leaf = leaf or next(main, None)
            self.path = self.uncompacted(chain_to(self.leaf, self.parents))
        else:
            self.path = self._plain_list()
            self.leaf = self.path[-1] if self.path else None
        self.boundary = next((r for r in reversed(self.path) if r.kind is BOUNDARY), None)
        self.order = self._with_context_edits()

    def uncompacted(self, chain: list[Record]) -> list[Record]:
        for at in range(len(chain) - 1, -1, -1):
            if chain[at].kind is BOUNDARY:
                kept = (n for n in range(at) if chain[n].id == chain[at].group)
                return chain[next(kept, at) :]
        return chain

    def is_by_another_model(self, error: Record) -> bool:
        """OpenClaw falls back on another model if its own fails, and records no change."""
        if super().is_by_another_model(error):
            return True
        reply, data_of = self.last_reply, self.transcript.data
        if not reply or super().is_by_another_model(reply):
            return False
        model_of = self.transcript.reader.model
        usual, other = model_of(data_of(reply)), model_of(data_of(error))
        # If another model alone is asked again and again, it has become the session's own.
        since = (seconds(error.time) or 0) - _ONE_REQUEST
        lately = (data_of(r) for r in self.final_errors if (seconds(r.time) or 0) >= since)
        is_stand_in = not self.final_errors[1:] or usual in map(model_of, lately)
        return bool(usual and other and usual != other) and is_stand_in

    def withheld(self) -> dict[Record, Record | None]:
        """All before a reset, and the entries that an edit hides or replaces."""
        chain = chain_to(self.leaf, self.parents)
        resets = [r.rank for r in chain if r.kind is BOUNDARY and not r.flags & SUMMARY]
        start, sent = max(resets, default=0), set(self.order)
        gone = dict.fromkeys(r for r in self.parents if r.rank < start and r not in sent)
        return {r: None if e.flags & UNSENT else e for r, e in _latest_edits(chain).items()} | gone

    def _plain_list(self) -> list[Record]:
        """Format 1 has no ids: each entry follows the one before."""
        nodes = [r for r in self.records if r.kind.is_node]
        self.parents = dict(zip(nodes, [None, *nodes], strict=False))
        boundary = next((r for r in reversed(nodes) if r.kind is BOUNDARY), None)
        first = boundary and (kept_by_index(self.transcript, boundary) or boundary)
        return nodes[nodes.index(first) :] if first else nodes

    def _with_context_edits(self) -> list[Record]:
        """The latest edit to an entry hides it, or gives it other content."""
        if not (latest := _latest_edits(self.path)):
            return self.path
        self.overrides = {r: edit for r, edit in latest.items() if not edit.flags & UNSENT}
        return [r for r in self.path if r not in latest or r in self.overrides]


def _latest_edits(chain: list[Record]) -> dict[Record, Record]:
    edits = {r.group: r for r in chain if r.kind is LINK and r.group}
    return {r: edits[r.id] for r in chain if r.id in edits and r.kind.is_message} if edits else {}


def kept_by_index(transcript: Transcript, boundary: Record) -> Record | None:
    entries = [r for r in transcript.records if r.kind is not DAMAGED and r.size != 1]
    at = transcript.data(boundary).get("firstKeptEntryIndex")
    is_valid = isinstance(at, int) and 0 <= at < len(entries) and entries[at].kind.is_node
    return entries[at] if is_valid and isinstance(at, int) else None
