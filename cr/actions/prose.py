"""A session as entries for text or Markdown, from one reading if that is enough.

Only the end of a session tells which branches were abandoned, and which words are secret. So the
entries are held until then. If a secret was found, they are made again, with it masked.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from cr.actions.reading import Passage, Passages
from cr.actions.source import Source
from cr.model.message import Part
from cr.model.stream import Stream
from cr.model.turns import Runs, Turns
from cr.render.entries import Entry, entries_of, marked
from cr.storage.held import Held
from cr.storage.lines import Json

if TYPE_CHECKING:
    from cr.actions.studying import Study
    from cr.render.masking import Mask

_PER_ENTRY = 300  # bytes of memory, besides what was said


class Prose:
    def __init__(
        self,
        source: Source,
        new_stream: Callable[[], Stream],
        render: Callable[[list[Part]], str],
        mask: Mask | None,
        study: Study | None,
    ) -> None:
        self.source, self.new_stream, self.render = source, new_stream, render
        self.mask, self.study = mask, study
        self.counts: Json = {}

    def entries(self) -> Iterator[Entry]:
        """Reads the whole session before it returns."""
        mask, turns, held = self.mask, Turns(), Held(self.source)
        counts: Counter[str] = Counter()
        known = len(mask.secrets) if mask else 0
        passages = Passages(self.source, self._first_reading)
        for before, (entries, masked, runs, secrets, counted) in passages:
            turns.add(runs, before)
            counts.update(counted)
            if self.study:
                self.study.learn(secrets)
            if mask and len(mask.secrets) > known:
                held.give_up()
            size = sum([len(entry[-1]) for entry in entries]) + _PER_ENTRY * len(entries)
            held.add((before, (entries, masked)), size)
        self.counts = dict(counts, oversized=passages.oversized)
        results = held if held.is_whole else Passages(self.source, self._second_reading)
        found: Iterator[Entry] = chain.from_iterable(self._numbered(results))
        abandoned = turns.abandoned_lines()
        return (
            marked(found, abandoned, turns.session_at) if abandoned or turns.session_at else found
        )

    def _first_reading(self, passage: Passage) -> tuple[Any, ...]:
        stream, runs = self.new_stream(), Runs(self.source.reader)
        stream.on_record, stream.texts = runs.add, [] if self.study else None
        entries, masked = self._rendered(passage, stream)
        secrets = self.study and self.study.search(stream)
        return entries, masked, runs.found, secrets, stream.counts

    def _second_reading(self, passage: Passage) -> tuple[list[Entry], set[str]]:
        return self._rendered(passage, self.new_stream())

    def _rendered(self, passage: Passage, stream: Stream) -> tuple[list[Entry], set[str]]:
        """With the secrets that were masked in them."""
        if not self.mask:
            return [*entries_of(passage(stream), self.render)], set()
        with self.mask.apart() as masked:
            return [*entries_of(self.mask.in_messages(passage(stream)), self.render)], masked

    def _numbered(self, results: Iterable[tuple[int, Any]]) -> Iterator[list[Entry]]:
        for before, (entries, masked) in results:
            if self.mask:
                self.mask.masked |= masked
            yield [(before + line, who, at, why, said) for line, who, at, why, said in entries]
