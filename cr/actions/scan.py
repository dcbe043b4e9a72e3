"""What the two ends of a transcript tell about it."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

from cr.actions.find import session_at
from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.errors import FAILURES, Trouble
from cr.model.blocks import one_line, whole_characters
from cr.model.times import report_time
from cr.storage.lines import Json, read_lines
from cr.storage.session import Session

_HEAD_LINES = 60


def scan(session: Session) -> Json:
    """cr-scan's fields. A file that holds no record is listed too: that is for cr-check to say."""
    if session.error:
        raise Trouble(session.error)
    opening: Json = {}
    title = started = ""
    with suppress(Trouble), Source(session, _HEAD_LINES) as source:
        opening, started, title = source.opening, source.envelope.time, title_of(source)
    home = client_named(session.client).home if session.client else None
    return {
        **session.identity(),
        **(home.place(session, opening) if home else {"project": None}),
        "title": title or None,
        "kind": session.kind,
        "started": started or None,
        "modified": report_time(session.measure.changed),
        "bytes": session.measure.size,
        "live": bool(home and home.running(session)),
    }


def title_of(source: Source) -> str:
    title = source.reader.given_title(source.file) or _first_prompt(source)
    return whole_characters(one_line(title, 100))


def title_at(path: str, id: str, client: str | None) -> str | None:
    with suppress(*FAILURES), Source(session_at(path, id, client), _HEAD_LINES) as source:
        return title_of(source)
    return None


def _first_prompt(source: Source) -> str:
    source.file.seek(0)
    records = (data for _, _, data in islice(read_lines(source.file), _HEAD_LINES) if data)
    return next(filter(None, map(source.reader.words_of, records)), "")
