"""An export: one or more sessions, rendered into one stream."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from cr.blocks import string
from cr.clients.session import ARCHIVE, Session
from cr.clients.source import Source
from cr.lines import File, Json
from cr.render.entries import Entry, Reader, counts_in_words
from cr.render.safe import inert, printable

ENDINGS = {
    "text": "txt",
    "markdown": "md",
    "html": "html",
    "jsonl": "export.jsonl",
    "handoff": "handoff.md",
}
_BATCH = 1 << 16


class Document:
    def __init__(
        self, format: str, replay: bool, tools: bool, thinking: bool, with_counts: bool
    ) -> None:
        self.format, self.replay, self.with_counts = format, replay, with_counts
        self.tools, self.thinking = tools or format == "html", thinking
        self.sessions = 0

    def file_name(self, session: Session) -> str:
        from cr.files import safe_name

        name = os.path.basename(session.path)
        name = name if session.kind == ARCHIVE and not session.in_database else session.id
        return f"{safe_name(name)}.{ENDINGS[self.format]}"

    def add(self, session: Session, stream: File) -> Json:
        with Source(session) as source:
            if self.format == "handoff":
                _write(stream, ["\n" * bool(self.sessions), _handoff(source)])
                self.sessions += 1
                return {}
            reader = Reader(source.dialect, self.tools, self.thinking, self.format == "html")
            if self.replay:
                entries = reader.as_replayed(source.dialect.replay(source.transcript()))
            else:
                entries = reader.in_file_order(source.file)
            about = {"session": session.id, "path": session.path}
            if self.format == "jsonl":
                from cr.render.text import jsonl

                stream.writelines(jsonl(about, entries))
            else:
                _write(stream, self._rendered(source, about, entries, reader.counts))
            self.sessions += 1
            return {"counts": reader.counts}

    def _rendered(
        self, source: Source, about: Json, entries: Iterator[Entry], counts: Json
    ) -> Iterator[str]:
        if self.format == "html":
            from cr.clients.glance import title_of
            from cr.render import html

            marks = _marks(source)
            facts = about | {"project": source.first.get("cwd"), "title": title_of(source)}
            if not self.sessions:
                yield html.opening(about["session"])
            yield from html.session(facts, entries, marks)
            yield html.session_end(counts_in_words(counts))
            return
        if self.format == "markdown":
            from cr.render.markdown import markdown as render
        else:
            from cr.render.text import text as render
        yield from render(about, entries)
        if self.with_counts:
            yield f"---\n\n{counts_in_words(counts)}\n\n"

    def finish(self, stream: File) -> None:
        if self.format == "html" and self.sessions:
            from cr.render import html

            _write(stream, [html.closing()])


def _write(stream: File, texts: Iterable[str]) -> None:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size > _BATCH:
            stream.write(inert("".join(batch).encode(errors="replace")))
            batch, size = [], 0
    stream.write(inert("".join(batch).encode(errors="replace")))


def _marks(source: Source) -> dict[int, str]:
    """By line: "branch" for an abandoned message, else what is wrong with its link."""
    from cr.clients.verdict import examine
    from cr.problems import PROBLEMS
    from cr.tree import branches

    outcome = examine(source, source.transcript())
    replay = outcome.case.replay
    found = branches(replay, replay.transcript.records)
    marks = {record.line: "branch" for branch in found for record in branch.messages}
    faults = (f for f in outcome.applied if not f.note and "line" not in f.code)
    return marks | {finding.line: PROBLEMS[finding.code].meaning for finding in faults}


def _handoff(source: Source) -> str:
    from cr.clients.verdict import examine
    from cr.records import SIDECHAIN
    from cr.render.handoff import handoff
    from cr.render.markdown import contained
    from cr.tree import history

    transcript = source.transcript()
    past = history(examine(source, transcript).case.replay)
    if not past:  # a subagent's
        past = transcript.records
        for record in past:
            record.flags &= ~SIDECHAIN
    last = source.first | transcript.data(transcript.last_linked())
    facts = {"Session": source.session.id, "Transcript": source.session.path}
    for title, key in (
        ("Folder", "cwd"),
        ("Git branch", "gitBranch"),
        ("Last active", "timestamp"),
    ):
        facts[title] = string(last.get(key))
    about = [f"{title}: {printable(value)}" for title, value in facts.items() if value]
    return contained(handoff(transcript, past, about))
