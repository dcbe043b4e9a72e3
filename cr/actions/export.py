"""An export: one or more sessions, rendered into one stream."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from cr.actions.reading import messages_of
from cr.actions.source import Source
from cr.actions.studying import studying
from cr.model.message import Media, Message
from cr.model.stream import Stream
from cr.model.turns import Turns
from cr.render.labels import counts_in_words
from cr.render.markdown import as_markdown, contained
from cr.render.safe import inert
from cr.render.text import as_jsonl, as_plain_text
from cr.storage.decoding import expect
from cr.storage.lines import File, Json
from cr.storage.session import ARCHIVE, Session, safe_name

if TYPE_CHECKING:
    from cr.actions.page import Page
    from cr.render.masking import Mask

ENDINGS = {
    "text": "txt",
    "markdown": "md",
    "html": "html",
    "jsonl": "export.jsonl",
    "handoff": "handoff.md",
}
FOR_OTHERS = ("markdown", "html", "handoff")  # these mask secrets unless told not to
SELF_CONTAINED = ("text", "markdown", "jsonl")  # no session's output depends on those before it
_BATCH = 1 << 16
# Messages of up to so many characters wait in memory. More than that are read a second time.
_MOST_HELD, _PER_MESSAGE = 16 << 20, 600


class ExportOptions(NamedTuple):
    format: str
    replay: bool
    tools: bool
    thinking: bool
    with_counts: bool  # at the end of each session
    redact: bool
    hidden: Sequence[str]


def new_mask(options: ExportOptions) -> Mask | None:
    if not (options.redact or options.hidden):
        return None
    from cr.render.masking import Mask

    return Mask(options.hidden, options.redact)


def study(source: Source, mask: Mask) -> None:
    """Find the secrets in all that the session holds, whatever is exported of it."""
    stream = Stream(source.reader)
    with studying(mask, source.stat.st_size) as stream.on_text:
        for _ in messages_of(source, stream):
            pass


class Export:
    def __init__(self, options: ExportOptions, mask: Mask | None, is_studied: bool) -> None:
        """`is_studied` if the mask already knows the secrets of all the sessions."""
        self.options, self.mask = options, mask
        self.must_study = options.redact and not is_studied
        self.sessions = 0

    def _masked(self, text: str) -> str:
        return self.mask(text) if self.mask else text

    def file_name(self, session: Session) -> str:
        is_archive = session.kind == ARCHIVE and session.storage.is_file
        name = os.path.basename(session.path) if is_archive else session.id
        return f"{safe_name(self._masked(name))}.{ENDINGS[self.options.format]}"

    def add(self, source: Source, out: File) -> Json:
        options, session = self.options, source.session
        expect(source.stat.st_size)
        if self.mask:
            self.mask.masked.clear()
        if options.format == "handoff":
            self._study(source)
            _write(out, ["\n" * bool(self.sessions), self._handoff(source)])
            self.sessions += 1
            return {"counts": {"secrets": len(self.mask.masked)}} if self.mask else {}
        messages, counts = self._messages(source)
        if self.mask:
            messages = _counting_secrets(self.mask.in_messages(messages), self.mask, counts)
        about = {"session": self._masked(session.id), "path": self._masked(session.path)}
        if options.format == "jsonl":
            out.writelines(as_jsonl(about, messages))
        elif options.format == "html":
            _write(out, self._page.add(source, messages, counts))
        else:
            render = as_markdown if options.format == "markdown" else as_plain_text
            _write(out, render(about, messages))
            _write(out, [f"---\n\n{counts_in_words(counts)}\n\n"] * options.with_counts)
        self.sessions += 1
        return {"counts": counts}

    def _study(self, source: Source) -> None:
        if self.mask and self.must_study:
            study(source, self.mask)

    def _stream(self, source: Source) -> Stream:
        options, is_page = self.options, self.options.format == "html"
        return Stream(source.reader, options.tools or is_page, options.thinking, is_page)

    def _messages(self, source: Source) -> tuple[Iterable[Message], Json]:
        stream = self._stream(source)
        if self.options.replay or self.options.format not in ("text", "markdown"):
            self._study(source)
            read = _replayed if self.options.replay else messages_of
            return read(source, stream), stream.counts
        # Only the end of a session tells which branches were abandoned, and which words are secret.
        turns = Turns(source.reader)
        stream.on_record = turns.add
        mask = self.mask if self.must_study else None
        with studying(mask, source.stat.st_size) if mask else nullcontext() as stream.on_text:
            held = _held(messages_of(source, stream))
        if held is not None:
            return turns.marked(held), stream.counts
        stream = self._stream(source)
        return turns.marked(messages_of(source, stream)), stream.counts

    def _handoff(self, source: Source) -> str:
        from cr.actions.handoff import handoff_of

        # The messages have been studied. What is put around them has not.
        return contained(self._masked(handoff_of(source, self.mask.known if self.mask else str)))

    @cached_property
    def _page(self) -> Page:
        from cr.actions.page import Page

        return Page(self._masked)

    def finish(self, out: File) -> None:
        if self.options.format == "html":
            _write(out, self._page.finish())


def _held(messages: Iterator[Message]) -> list[Message] | None:
    """Reads them all. None if they are too many to keep."""
    held, size = [], 0
    for message in messages:
        if size <= _MOST_HELD:
            message.data = None
            held.append(message)
            size += _PER_MESSAGE
            for part in message.parts:
                if type(part) is Media:
                    part.base64 = ""
                size += len(part.text)
    return held if size <= _MOST_HELD else None


def _counting_secrets(messages: Iterable[Message], mask: Mask, counts: Json) -> Iterator[Message]:
    yield from messages
    counts["secrets"] = len(mask.masked)


def _replayed(source: Source, stream: Stream) -> Iterator[Message]:
    return stream.as_replayed(source.repairs().replay(source.transcript(), None))


def _write(out: File, texts: Iterable[str]) -> None:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size > _BATCH:
            out.write(inert("".join(batch).encode(errors="replace")))
            batch, size = [], 0
    out.write(inert("".join(batch).encode(errors="replace")))
