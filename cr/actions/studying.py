"""Find the secrets in all that the model was sent or said, whatever is exported of it."""

from collections import deque

from cr.actions.reading import Passage, Passages
from cr.actions.source import Source
from cr.model.stream import Stream
from cr.render.masking import Mask
from cr.render.secret_seams import Seams, Searched, searched


class Study:
    """`search` may run on any core. `learn` takes its results, in the order of the passages."""

    def __init__(self, source: Source, mask: Mask) -> None:
        self.source, self.mask, self._seams = source, mask, Seams()

    @staticmethod
    def search(stream: Stream) -> Searched:
        """Of a stream that has collected its `texts`."""
        return searched(stream.texts or [], stream.asides)

    def learn(self, passage: Searched) -> None:
        self.mask.add_plain(self._seams.found_with(passage))

    def read_all(self) -> None:
        for _, passage in Passages(self.source, self._read):
            self.learn(passage)

    def _read(self, passage: Passage) -> Searched:
        stream = Stream(self.source.reader)
        stream.texts = []
        deque(passage(stream), 0)
        return self.search(stream)
