"""Past a missing parent or a loop, Claude Code takes the nearest record just before in time."""

from bisect import bisect_right
from collections.abc import Iterable

from cr.model.record import SIDECHAIN, Record
from cr.model.times import seconds

BRIDGE_SECONDS = 5


class Bridge:
    """For one walk up the tree, in which what has been seen stays seen."""

    def __init__(self, nodes: Iterable[Record]) -> None:
        self.nodes = nodes
        self._lanes: dict[int, tuple[list[float], list[Record]]] = {}

    def above(self, record: Record, seen: set[Record]) -> Record | None:
        side = record.flags & SIDECHAIN
        time = seconds(record.time)
        if time is None:
            return None
        if side not in self._lanes:
            lane = [r for r in self.nodes if r not in seen and r.flags & SIDECHAIN == side]
            timed = sorted(((seconds(r.time) or 0, r) for r in lane), key=lambda pair: pair[0])
            self._lanes[side] = [pair[0] for pair in timed], [pair[1] for pair in timed]
        times, records = self._lanes[side]
        at = bisect_right(times, time) - 1
        while at >= 0 and time - times[at] <= BRIDGE_SECONDS:
            if records[at] not in seen:
                return records[at]
            at -= 1
        return None
