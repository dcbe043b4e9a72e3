"""Text and Markdown are made in two steps: each message by itself, and then the headings.

The first step can be taken on any core, and before it is known which turns were abandoned.
"""

from collections.abc import Callable, Iterable, Iterator

from cr.model.message import Message, Part
from cr.model.reader import Role
from cr.render.labels import SPEAKERS
from cr.safe import printable

# A message's line, speaker, time, remark and rendered parts. A landmark has no parts.
type Entry = tuple[int, str, str, str, bytes]

_COMPACTION, _DAMAGE, _NEW_SESSION = "compaction", "damage", "session"
_NAMES = SPEAKERS | {Role.BOUNDARY: _COMPACTION, Role.DAMAGE: _DAMAGE}
_ABANDONED = "abandoned branch"


def entries_of(messages: Iterable[Message], render: Callable[[list[Part]], str]) -> Iterator[Entry]:
    for each in messages:
        said = render(each.parts).encode(errors="replace") if each.parts else b""
        yield each.line, _NAMES[each.role], each.time, each.remark, said


def marked(
    entries: Iterable[Entry], abandoned: set[int], session_at: dict[int, str]
) -> Iterator[Entry]:
    for line, speaker, time, remark, said in entries:
        if session := session_at.pop(line, ""):
            yield line, _NEW_SESSION, "", session, b""
        if line in abandoned:
            remark = ", ".join(filter(None, (remark, _ABANDONED)))
        yield line, speaker, time, remark, said


def landmark(line: int, kind: str, remark: str) -> str:
    if kind == _NEW_SESSION:
        return f"Another session starts here: {printable(remark)}"
    return (
        "The conversation was compacted here" if kind == _COMPACTION else f"Line {line} is damaged"
    )
