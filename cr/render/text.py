"""Plain text, and one JSON object per message."""

from collections.abc import Iterable, Iterator

from cr.model.message import Call, Message, Part, Text, Thinking
from cr.model.reader import Role
from cr.render.labels import SPEAKERS, label
from cr.render.safe import printable
from cr.storage.lines import Json, encode_line

# A summary stands in the user's place and an error in the assistant's; a remark says which it is.
_ROLES = {Role.SUMMARY: "user", Role.ERROR: "assistant"}


def as_plain_text(about: Json, messages: Iterable[Message]) -> Iterator[str]:
    yield f"=== Session {printable(about['session'])} ({printable(about['path'])}) ===\n\n"
    for message in messages:
        if parts := message.parts:
            said = parts[0].text if len(parts) == 1 and type(parts[0]) is Text else _said(parts)
            remark = message.remark and f" ({message.remark})"
            yield f"[{SPEAKERS[message.role]}] {message.time[:19]}{remark}\n{said}\n\n"
        elif message.role is Role.BOUNDARY:
            yield "--- The conversation was compacted here ---\n\n"
        else:
            yield f"--- Line {message.line} is damaged ---\n\n"


def _said(parts: list[Part]) -> str:
    return "\n".join(f"<{name}>\n{p.text}" if (name := label(p)) else p.text for p in parts)


def as_jsonl(about: Json, messages: Iterable[Message]) -> Iterator[bytes]:
    for message in messages:
        if parts := message.parts:
            is_bare = len(parts) == 1 and not isinstance(parts[0], Call | Thinking)
            row: Json = {"role": _ROLES.get(message.role, message.role.value)}
            row |= {"time": message.time or None}
            row |= {"text": parts[0].text if is_bare else _said(parts), "line": message.line}
            if remark := message.remark or (message.role in _ROLES and message.role.value):
                row["remark"] = remark
            yield encode_line(row | about)
