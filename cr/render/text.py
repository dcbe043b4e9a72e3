"""Plain text, and one JSON object per message."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from cr.model.message import Call, Message, Part, Result, Text, Thinking
from cr.model.reader import Role
from cr.render.entries import Entry, landmark
from cr.render.labels import TIMES, label
from cr.safe import printable
from cr.storage.lines import Json, encode_line

# A summary stands in the user's place and an error in the assistant's; a remark says which it is.
_ROLES = {Role.SUMMARY: "user", Role.ERROR: "assistant"}


def text_of_parts(parts: list[Part]) -> str:
    said = parts[0].text if len(parts) == 1 and type(parts[0]) is Text else _said(parts)
    return f"{said}\n\n"


def as_plain_text(about: Json, entries: Iterable[Entry]) -> Iterator[bytes]:
    title = f"Session {printable(about['session'])} ({printable(about['path'])})"
    yield f"=== {title} ===\n{TIMES}\n\n".encode()
    for line, speaker, time, remark, said in entries:
        if said:
            yield f"[{speaker}] {time[:19]}{remark and f' ({remark})'}\n".encode(errors="replace")
            yield said
        else:
            yield f"--- {landmark(line, speaker, remark)} ---\n\n".encode()


def _said(parts: list[Part]) -> str:
    return "\n".join(f"<{name}>\n{p.text}" if (name := label(p)) else p.text for p in parts)


def as_jsonl(about: Json, messages: Iterable[Message]) -> Iterator[bytes]:
    for message in messages:
        for parts in _rows(message.parts):
            first = parts[0]
            is_bare = len(parts) == 1 and not isinstance(first, Call | Thinking)
            row: Json = {"role": _ROLES.get(message.role, message.role.value)}
            row |= {"time": message.time or None}
            row |= {"text": first.text if is_bare else _said(parts), "line": message.line}
            if isinstance(first, Call):
                row |= {"id": first.id, "name": first.name, "input": first.input}
            elif isinstance(first, Result):
                row |= {"role": Role.TOOL.value, "call": first.call_id, "failed": first.has_failed}
            if remark := message.remark or (message.role in _ROLES and message.role.value):
                row["remark"] = remark
            yield encode_line(row | about)


def _rows(parts: list[Part]) -> Iterator[list[Part]]:
    """Each call and each result has a row of its own."""
    for is_tool, run in groupby(parts, lambda part: isinstance(part, Call | Result)):
        row = list(run)
        yield from ([part] for part in row) if is_tool else [row]
