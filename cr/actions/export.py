"""An export: one or more sessions, rendered into one stream."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from cr.actions.prose import Prose
from cr.actions.reading import messages_of
from cr.actions.source import Source
from cr.model.message import Message
from cr.model.stream import Stream
from cr.render.entries import entries_of
from cr.render.labels import counts_in_words
from cr.render.markdown import as_markdown, contained, markdown_of_parts
from cr.render.text import as_jsonl, as_plain_text, text_of_parts
from cr.safe import inert
from cr.storage.decoding import expect
from cr.storage.lines import File, Json
from cr.storage.session import ARCHIVE, Session, safe_name

if TYPE_CHECKING:
    from cr.actions.page import Page
    from cr.actions.studying import Study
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
_PROSE = {"text": (text_of_parts, as_plain_text), "markdown": (markdown_of_parts, as_markdown)}


class ExportOptions:
    def __init__(
        self,
        format: str,
        replay: bool,
        tools: bool,
        thinking: bool,
        with_counts: bool,
        redact: bool,
        hidden: Sequence[str],
    ) -> None:
        self.format, self.replay, self.tools, self.thinking = format, replay, tools, thinking
        self.with_counts = with_counts  # at the end of each session
        self.redact, self.hidden = redact, hidden


def new_mask(options: ExportOptions) -> Mask | None:
    if not (options.redact or options.hidden):
        return None
    from cr.render.masking import Mask

    return Mask(options.hidden, options.redact)


def study_of(source: Source, mask: Mask) -> Study:
    from cr.actions.studying import Study

    return Study(source, mask)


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
        expect(source.stat.st_size)
        if self.mask:
            self.mask.masked.clear()
        if self.options.format == "handoff":
            self._study(source)
            _write(out, _encoded(["\n" * bool(self.sessions), self._handoff(source)]))
            counts = {}
        elif self.options.format in _PROSE:
            counts = self._prose(source, out)
        else:
            messages, counts = self._messages(source)
            if self.options.format == "jsonl":
                out.writelines(as_jsonl(self._about(source), messages))
            else:
                _write(out, _encoded(self._page.add(source, messages, counts)))
        self.sessions += 1
        counts = self._with_secrets(counts)
        return {"counts": counts} if counts else {}

    def _with_secrets(self, counts: Json) -> Json:
        return counts | {"secrets": len(self.mask.masked)} if self.mask else counts

    def _about(self, source: Source) -> Json:
        session = source.session
        return {"session": self._masked(session.id), "path": self._masked(session.path)}

    def _prose(self, source: Source, out: File) -> Json:
        render, frame = _PROSE[self.options.format]
        self._about(source)  # a secret in the path is to be masked in the messages too
        if self.options.replay:
            messages, counts = self._messages(source)
            entries = entries_of(messages, render)
        else:
            study = self._study_of(source)
            prose = Prose(source, partial(self._stream, source), render, self.mask, study)
            entries, counts = prose.entries(), prose.counts
        _write(out, frame(self._about(source), entries))
        if self.options.with_counts:
            out.write(f"---\n\n{counts_in_words(self._with_secrets(counts))}\n\n".encode())
        return counts

    def _study_of(self, source: Source) -> Study | None:
        return study_of(source, self.mask) if self.mask and self.must_study else None

    def _study(self, source: Source) -> None:
        if study := self._study_of(source):
            study.read_all()

    def _stream(self, source: Source) -> Stream:
        options, is_page = self.options, self.options.format == "html"
        return Stream(source.reader, options.tools or is_page, options.thinking, is_page)

    def _messages(self, source: Source) -> tuple[Iterable[Message], Json]:
        self._study(source)
        stream = self._stream(source)
        messages = (_replayed if self.options.replay else messages_of)(source, stream)
        if self.mask:
            messages = _counting_secrets(self.mask.in_messages(messages), self.mask, stream.counts)
        return messages, stream.counts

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
            _write(out, _encoded(self._page.finish()))


def _counting_secrets(messages: Iterable[Message], mask: Mask, counts: Json) -> Iterator[Message]:
    yield from messages
    counts["secrets"] = len(mask.masked)


def _replayed(source: Source, stream: Stream) -> Iterator[Message]:
    return stream.as_replayed(source.repairs().replay(source.transcript(), None))


def _encoded(texts: Iterable[str]) -> Iterator[bytes]:
    return (text.encode(errors="replace") for text in texts)


def _write(out: File, pieces: Iterable[bytes]) -> None:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece)
        if size > _BATCH:
            out.write(inert(b"".join(batch)))
            batch, size = [], 0
    out.write(inert(b"".join(batch)))
