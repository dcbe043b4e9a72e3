"""What Codex replays: the items that the last compaction keeps, and every item after it.

a b c compaction(a, summary) d e f rollback(1 turn: e f) g         sent: a, summary, d, g
"""

from functools import cached_property
from itertools import islice

from cr.clients.codex.items import payload_of
from cr.clients.codex.reader import ABORTED, COMPLETE, STARTED
from cr.model.pairing import Pairing
from cr.model.record import ASSISTANT, BOUNDARY, HEADER, META, POINTER, Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript


class CodexReplay(Replay):
    def __init__(self, transcript: Transcript, leaf: Record | None = None) -> None:
        super().__init__(transcript)
        self.header = next((r for r in self.records if r.kind is HEADER and r.line), None)
        nodes: list[Record] = []
        start = 0
        for record in self.records:
            if record.kind.is_node:
                nodes.append(record)
            elif record.kind is POINTER:
                del nodes[self._rolled_back_from(nodes, record) :]
            elif record.kind is HEADER and record.id and record.line and record is not self.header:
                nodes = []
        for at, record in enumerate(nodes):
            if record.kind is BOUNDARY:
                start, self.boundary = at, record
        self._compacted = nodes[:start]
        self.path = self.order = nodes[start:]
        self.leaf = nodes[-1] if nodes else None

    def _rolled_back_from(self, nodes: list[Record], rollback: Record) -> int:
        turns = payload_of(self.transcript.data(rollback)).get("num_turns")
        prompts = (at for at in reversed(range(len(nodes))) if nodes[at].is_prompt)
        count = min(turns, len(nodes)) if type(turns) is int and turns > 0 else 0
        return min(islice(prompts, count), default=len(nodes))

    def earlier(self) -> list[Record]:
        return self._compacted

    def sent_with(self, flag: int) -> list[Record]:
        kept = [self.boundary] if self.boundary and self.boundary.flags & flag else []
        return kept + super().sent_with(flag)

    @cached_property
    def pairing(self) -> Pairing:
        """An output answers a call anywhere in the request, and a call may have several."""
        pairing = Pairing([], {})
        pairing.calls = {call: record for record in self.order for call in record.calls}
        answers = [(record, call) for record in self.messages for call in record.results]
        answered = {call for _, call in answers}
        pairing.strays = [answer for answer in answers if answer[1] not in pairing.calls]
        asked = ((call, r) for call, r in pairing.calls.items() if r is not self.boundary)
        pairing.open = {call: record for call, record in asked if call not in answered}
        return pairing

    @property
    def goes_to_anthropic(self) -> bool:
        return False

    def is_by_another_model(self, error: Record) -> bool:
        at, transcript = self.transcript.position(error), self.transcript
        then, now = (
            next(filter(None, map(transcript.reader.model, map(transcript.data, part[::-1]))), "")
            for part in (self.records[:at], self.records[at:])
        )
        return bool(then and now and then != now)

    @cached_property
    def ends_unanswered(self) -> bool:
        """Clients that number their lines also record their errors, and so are never silent.

        Where turns have a start and an end, one that has no end was cut off and did not fail.
        """
        last = next((r for r in reversed(self.messages) if not r.flags & META), None)
        if not last or last.kind is ASSISTANT or last.id or self.final_errors:
            return False
        if [r.group for r in self.records if r.group in (STARTED, COMPLETE)][-1:] == [STARTED]:
            return False
        return not any(r.group == ABORTED and r.rank > last.rank for r in self.records)
