"""Plain text, and one JSON object per message."""

from collections.abc import Iterable, Iterator

from cr.lines import Json, encode_line
from cr.render.entries import SPEAKERS, Entry, Part, label
from cr.render.safe import printable


def text(about: Json, entries: Iterable[Entry]) -> Iterator[str]:
    yield f"=== Session {printable(about['session'])} ({printable(about['path'])}) ===\n\n"
    for role, time, line, parts, remark in entries:
        if parts:
            said = parts[0][1] if len(parts) == 1 and parts[0][0] == "text" else _said(parts)
            remark = remark and f" ({remark})"
            yield f"[{SPEAKERS[role]}] {time[:19]}{remark}\n{said}\n\n"
        elif role == "boundary":
            yield "--- The conversation was compacted here ---\n\n"
        else:
            yield f"--- Line {line} is damaged ---\n\n"


def _said(parts: list[Part]) -> str:
    return "\n".join(p[1] if p[0] in ("text", "media") else f"<{label(p)}>\n{p[1]}" for p in parts)


def jsonl(about: Json, entries: Iterable[Entry]) -> Iterator[bytes]:
    for role, time, line, parts, remark in entries:
        if parts:
            said = (
                parts[0][1]
                if len(parts) == 1 and parts[0][0] not in ("call", "thinking")
                else _said(parts)
            )
            message = {"role": role, "time": time or None, "text": said, "line": line}
            if role in ("summary", "error"):
                message |= {"role": "user" if role == "summary" else "assistant", "remark": role}
            if remark:
                message["remark"] = remark
            yield encode_line(message | about)
