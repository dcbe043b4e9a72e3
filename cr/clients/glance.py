"""What the two ends of a transcript tell about it."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from functools import cache
from itertools import islice

from cr.blocks import one_line, string, text_of, type_of, typed_words, whole_characters
from cr.clients import known
from cr.clients.session import STDIN, Session
from cr.clients.source import Source
from cr.errors import FAILURES, Trouble
from cr.lines import Json, parse, read_lines

_HEAD_LINES, _TAIL_BYTES = 60, 1 << 14
_TITLE_FIELDS = ("customTitle", "aiTitle")


@cache
def _changed(database: str) -> dict[str, float]:
    from cr.clients.openclaw.database import sessions

    return {name: changed for name, _, _, changed in sessions(database)}


def size_and_time(session: Session) -> tuple[int, float]:
    if session.measured is None:
        session.measured = 0, 0
        with suppress(*FAILURES):
            if session.in_database:
                from cr.clients.openclaw.database import measure

                size = measure(session.path, session.id)[0]
                session.measured = size, _changed(session.path).get(session.id, 0)
            elif session.path != STDIN and not session.error:
                stat = os.stat(session.path)
                session.measured = stat.st_size, stat.st_mtime
    return session.measured


def glance(session: Session) -> Json:
    """cr-scan's fields. A file that holds no record is listed too: that is for cr-check to say."""
    if session.error:
        raise Trouble(session.error)
    first: Json = {}
    title = started = ""
    with suppress(Trouble), Source(session, rows=_HEAD_LINES) as source:
        first = source.first
        started = string(first.get("timestamp"))
        title = title_of(source)
    size, changed = size_and_time(session)
    home = known.home(session.client)
    return {
        **session.identity(),
        **home.place(session, first),
        "title": title or None,
        "kind": session.kind,
        "started": started or None,
        "modified": iso_time(changed),
        "bytes": size,
        "live": home.running(session) is not None,
    }


def iso_time(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def title_of(source: Source) -> str:
    return whole_characters(one_line(_given_title(source) or _first_prompt(source), 100))


def _given_title(source: Source) -> str:
    file = source.file
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    tail = file.read(_TAIL_BYTES)
    for field in _TITLE_FIELDS if b'Title"' in tail else ():
        if (hit := tail.rfind(f'"{field}"'.encode())) >= 0:
            line = tail[tail.rfind(b"\n", 0, hit) + 1 :].partition(b"\n")[0]
            if title := string((parse(line) or {}).get(field)):
                return title
    return ""


def _first_prompt(source: Source) -> str:
    source.file.seek(0)
    dialect = source.dialect
    for _, _, data in islice(read_lines(source.file), _HEAD_LINES):
        if data and dialect.role(data) == "user" and not data.get("isMeta"):
            said = text_of([block for block in dialect.blocks(data) if type_of(block) == "text"])
            if words := typed_words(said[:20_000]):
                return words
    return ""
