"""A session's messages, with those that it inherits from other files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from cr import cores
from cr.actions.source import Source
from cr.errors import FAILURES
from cr.model.feed import Feed
from cr.model.message import Message, Text
from cr.model.reader import ReadLine, Role
from cr.model.stream import Stream
from cr.storage.decoding import decoder
from cr.storage.joined import MISSING, joined
from cr.storage.lines import File, line_batches
from cr.storage.sections import Section, sections

INHERITED = "from before the fork"
_GAP = "[The first turns of this session are in another file, which was not found]"

# Some of a session's messages, as the stream that it is given reads them.
type Passage = Callable[[Stream], Iterable[Message]]


def messages_of(source: Source, stream: Stream) -> Iterator[Message]:
    """All that the session holds, in the order of writing, after all that it inherits."""
    for file, remark in _files(source):
        yield from stream.in_file_order(file, remark) if file else _gap(stream)


def _files(source: Source) -> Iterator[tuple[File | None, str]]:
    for stretch in source.home.inherited(source.session, source.opening, source):
        yield None if stretch is MISSING else joined([stretch]), INHERITED
    yield source.file, ""


def _gap(_: Stream) -> list[Message]:
    return [Message(Role.NOTICE, 0, [Text(_GAP)])]


class Passages:
    """The same messages, worked on a passage at a time. Those of a big file share all cores.

    A core reads a section as if the file began there. That is right only if nothing is pending at
    either end, such as a queued prompt or a run of damaged lines. Otherwise its result is thrown
    away, and the section is read again in its turn.
    """

    def __init__(self, source: Source, work: Callable[[Passage], Any]) -> None:
        """`work` gives plain data, and changes nothing."""
        self.source, self.work = source, work
        self.oversized = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Each result, after the number that must be added to the numbers of its lines."""
        for file, remark in _files(self.source):
            if not file:
                yield 0, self.work(_gap)
                continue
            feed = self._feed()
            if parts := [] if remark else sections(file, 0, feed.reader.ends_well):
                yield from self._on_all_cores(parts, feed)
            else:
                file.seek(0)
                yield from ((0, self._of(feed.add(each), remark)) for each in line_batches(file))
            yield 0, self._of(feed.rest(), remark)
            self.oversized += feed.oversized

    def _on_all_cores(self, parts: list[Section], feed: Feed) -> Iterator[tuple[int, Any]]:
        decoder(feed.wanted)  # imported once, for all
        with closing(cores.parallel_map(self._by_itself, parts)) as found:
            for part, (line_count, result) in zip(parts, found, strict=True):
                if line_count and feed.is_idle:
                    yield feed.line_count, result
                    feed.line_count += line_count
                else:
                    yield 0, self._of(feed.add(part.lines()))

    def _by_itself(self, part: Section) -> tuple[int, Any]:
        """Its number of lines, and its result. No lines means: read it again, in its turn."""
        feed = self._feed()
        try:
            result = self._of(feed.add(part.lines()))
        except FAILURES:
            return 0, None
        return (feed.line_count, result) if feed.is_idle and not feed.oversized else (0, None)

    def _feed(self) -> Feed:
        return Feed(self.source.reader, self.source.reader.wanted_for_messages)

    def _of(self, lines: Iterable[ReadLine], remark: str = "") -> Any:
        return self.work(lambda stream: stream.of_lines(lines, remark))
