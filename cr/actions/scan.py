"""What the two ends of a transcript tell about it."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from cr.actions.find import session_at
from cr.actions.source import Source
from cr.clients.registry import client_named
from cr.errors import FAILURES, Trouble
from cr.model.blocks import one_line, text_of, whole_characters
from cr.model.reader import Role
from cr.model.times import report_time
from cr.storage.lines import Json, read_lines
from cr.storage.remains import Remains
from cr.storage.session import Session

_HEAD_LINES = 60
# What clients and channels put before the words that tell one session from another.
_PREAMBLE = r"""(?sx)(
    \s+ | \#+\  | (Implementation\ )?Plan: | \[Image\ \#\d+\]
  | (?i:(please\ )?implement\ (the\ following|this)\ plan:)
  | A\ previous\ agent\ produced\ the\ plan\ below[^\n]*\n
  | [\w ,]{1,40}\(untrusted[\w ,]*\):\s*```json.*?```
  | \[\w{3}\ \d{4}-\d\d-\d\d\ [^\]\n]*\]
)*"""
# Prompts that make a title only if no other does.
_SAYS_LITTLE = ("/", "<", "!", "Warmup", "A new session was started", "Read HEARTBEAT.md")


def scan(session: Session) -> Json:
    """cr-scan's fields. A file that holds no record is listed too: that is for cr-check to say."""
    if session.error:
        raise Trouble(session.error)
    with suppress(Trouble), Source(session, _HEAD_LINES) as source:
        return describe(session, source)
    return describe(session, None)


def describe(session: Session, source: Source | None) -> Json:
    home = client_named(session.client).home if session.client else None
    fields = {
        **session.identity(),
        **(home.place(session, source.opening if source else {}) if home else {"project": None}),
        "branch": (source and source.envelope.git_branch) or None,
        "title": (source and title_of(source)) or None,
        "kind": session.kind,
        "started": (source and source.envelope.time) or None,
        "modified": report_time(session.measure.changed),
        "bytes": session.measure.size,
    }
    if isinstance(session.storage, Remains):
        return fields | {"live": False, "left": session.storage.left}
    return fields | {"live": bool(home and home.is_live(session))}


def title_of(source: Source, mask: Callable[[str], str] = str) -> str:
    given = source.home.title(source.session) or source.reader.given_title(source.file)
    title = given or _first_prompt(source)
    return whole_characters(one_line(mask(title), 100))


def title_at(path: str, id: str, client: str | None) -> str | None:
    with suppress(*FAILURES), Source(session_at(path, id, client), _HEAD_LINES) as source:
        return title_of(source)
    return None


def _first_prompt(source: Source) -> str:
    source.file.seek(0)
    records = (data for _, _, data in islice(read_lines(source.file), _HEAD_LINES) if data)
    reader, first, command = source.reader, "", ""
    for data in records:
        if not (words := reader.words_of(data)):
            if reader.role(data) is Role.USER and not first:
                # The last one, since /clear and the like come before the one that does the work.
                command = reader.bare_command(text_of(reader.blocks(data)[:1])) or command
            continue
        gist = _without_preamble(words)
        is_task = gist.startswith("/") and len(gist.split(None, 3)) > 2  # not "/model opus"
        if is_task or (gist and not gist.startswith(_SAYS_LITTLE)):
            return gist
        first = first or gist or words
    return first or command


def _without_preamble(words: str) -> str:
    """Of a plan, its heading is the title."""
    end = found.end() if (found := re.match(_PREAMBLE, words)) else 0
    return words[end:].partition("\n")[0] if "# " in words[:end] else words[end:]
