"""An export: one or more sessions, rendered into one stream."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cr.actions.source import Source
from cr.errors import Trouble
from cr.model.message import Message
from cr.model.stream import Stream
from cr.render.labels import counts_in_words
from cr.render.markdown import as_markdown
from cr.render.safe import inert
from cr.render.text import as_jsonl, as_plain_text
from cr.storage.lines import File, Json
from cr.storage.session import ARCHIVE, Session
from cr.storage.writes import safe_name

ENDINGS = {
    "text": "txt",
    "markdown": "md",
    "html": "html",
    "jsonl": "export.jsonl",
    "handoff": "handoff.md",
}
_BATCH = 1 << 16


class ExportOptions(NamedTuple):
    format: str
    replay: bool
    tools: bool
    thinking: bool
    with_counts: bool  # at the end of each session


class Export:
    def __init__(self, options: ExportOptions) -> None:
        self.options = options
        self.sessions = 0
        self.page = None
        if options.format == "html":
            from cr.actions.page import Page

            self.page = Page(str)

    def file_name(self, session: Session) -> str:
        is_archive = session.kind == ARCHIVE and session.storage.is_file
        name = os.path.basename(session.path) if is_archive else session.id
        return f"{safe_name(name)}.{ENDINGS[self.options.format]}"

    def add(self, session: Session, out: File) -> Json:
        options, is_page = self.options, self.options.format == "html"
        with Source(session) as source:
            if options.format == "handoff":
                _write(out, ["\n" * bool(self.sessions), _handoff(source)])
                self.sessions += 1
                return {}
            stream = Stream(source.reader, options.tools or is_page, options.thinking, is_page)
            messages = _replayed(source, stream) if options.replay else source.messages(stream)
            about = {"session": session.id, "path": session.path}
            if options.format == "jsonl":
                out.writelines(as_jsonl(about, messages))
            else:
                _write(out, self._rendered(source, about, messages, stream.counts))
            self.sessions += 1
            return {"counts": stream.counts}

    def _rendered(
        self, source: Source, about: Json, messages: Iterator[Message], counts: Json
    ) -> Iterator[str]:
        if self.page:
            yield from self.page.add(source, messages, counts)
            return
        render = as_markdown if self.options.format == "markdown" else as_plain_text
        yield from render(about, messages)
        if self.options.with_counts:
            yield f"---\n\n{counts_in_words(counts)}\n\n"

    def finish(self, out: File) -> None:
        if self.page:
            _write(out, self.page.finish())


def _replayed(source: Source, stream: Stream) -> Iterator[Message]:
    if not source.client.repairs:
        raise Trouble(f"what {source.client.name} sends on a resume is not known")
    return stream.as_replayed(source.client.repairs().replay(source.transcript(), None))


def _handoff(source: Source) -> str:
    from cr.actions.handoff import handoff_of

    return handoff_of(source, str)


def _write(out: File, texts: Iterable[str]) -> None:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size > _BATCH:
            out.write(inert("".join(batch).encode(errors="replace")))
            batch, size = [], 0
    out.write(inert("".join(batch).encode(errors="replace")))
