"""Take what can be taken from lines that do not parse."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cr.storage.lines import Json, encode, mapping, parse

# Each false start costs a pass over the line, so there is a bound on them.
MAX_FALSE_STARTS = 200
MAX_BAD_TOKENS = 50

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_OPENING = r'\{\s*"[A-Za-z_]+"\s*:'
_RECORD_START = rb'\0*\{ *("|\r?$)'
_TOKEN = r'(?s)\\.|["{}\[\],]'
_CUT_ESCAPE = r"(\\u[dD][89abAB]\w\w)?(\\(u\w{0,3})?)?$"
_BARE_WORD = r'[^\s",{}]+'
_CLOSER = {"{": "}", "[": "]"}

type IsRecord = Callable[[Json], bool]


class Piece(NamedTuple):
    data: Json | None  # None if nothing can be read from it
    raw: bytes | None  # the line to write for a whole record; None for a fragment
    is_mended: bool = False  # whole, once a bad token in it was corrected


def salvage[Item](
    run: list[Item], bytes_of: Callable[[Item], bytes], is_record: IsRecord
) -> Iterator[tuple[list[Item], bytes, list[Piece]]]:
    """Go through a run of bad lines. Yields those that belong together, their bytes and pieces."""
    lines = [*map(bytes_of, run)]
    at = 0
    while at < len(lines):
        is_wide = starts_in_utf16(lines[at])
        end = len(lines) if is_wide else at + _split_record(lines, at, is_record)
        joined = b"".join(lines[at:end])
        parts = _narrowed(joined) if is_wide else [joined]
        yield run[at:end], joined, [piece for part in parts for piece in _pieces(part, is_record)]
        at = end


def starts_in_utf16(line: bytes) -> bool:
    return line.lstrip(b"\xff\xfe").startswith(b'{\0"\0')


def _narrowed(text: bytes) -> list[bytes]:
    """Lines of UTF-16, as PowerShell's >> appends them. UTF-8 may go on after their last zero."""
    wide, zero, rest = text.rpartition(b"\0")
    return ((wide + zero).decode("utf-16", "replace").encode() + rest).splitlines()


def _split_record(lines: list[bytes], first: int, is_record: IsRecord) -> int:
    """How many lines from `first` make one record: a raw newline or an editor split it."""
    if not re.match(_RECORD_START, lines[first]):
        return 1
    end = first + 1
    while end < len(lines) and not re.match(_RECORD_START, lines[end]):
        end += 1
    text = b"".join(lines[first:end]).lstrip(b"\0").decode(errors="replace")
    data, stop = _decode(text, 0)
    return text.count("\n", 0, stop) + 1 if data and is_record(data) else 1


def _decode(text: str, start: int) -> tuple[Json | None, int]:
    try:
        data, end = _LENIENT.raw_decode(text, start)
    except ValueError, RecursionError:
        return None, start
    return (data, end) if isinstance(data, dict) else (None, start)


def _pieces(line: bytes, is_record: IsRecord) -> Iterator[Piece]:
    # Zeros stand for bytes that are gone, so the text on their two sides does not join up.
    for part in re.split(b"\0+", line):
        text = part.decode("utf-8-sig", "replace").strip()
        done = at = false_starts = 0
        while false_starts < MAX_FALSE_STARTS and (
            opening := re.compile(_OPENING).search(text, at)
        ):
            start = opening.start()
            data, end = _decode(text, start)
            if data and is_record(data) and text[end : end + 1] not in ("}", "]"):
                yield from _fragment(text[done:start], is_record)
                raw = text[start:end].encode()
                is_clean = b"\n" not in raw and parse(raw)
                yield Piece(data, raw if is_clean else encode(data))
                done = at = end
            else:
                false_starts += data is None
                at = max(end, start + 1)
        yield from _fragment(text[done:], is_record)


def _fragment(text: str, is_record: IsRecord) -> Iterator[Piece]:
    if not (text := text.strip(" \t\r\n,")):
        return
    if (whole := _with_tokens_mended(text)) and is_record(whole):
        yield Piece(whole, encode(whole), is_mended=True)
        return
    data = complete(text) if text[0] == "{" else None
    yield Piece(data if data and "message" in data else _from_message_on(text) or data, None)


def _with_tokens_mended(text: str) -> Json | None:
    """A line that is all there, but where a search and replace broke a quote or an escape."""
    if text[0] + text[-1] != "{}":
        return None
    for _ in range(MAX_BAD_TOKENS):
        try:
            return mapping(_LENIENT.decode(text))
        except json.JSONDecodeError as error:
            at, complaint = error.pos, error.msg
        except ValueError, RecursionError:
            return None
        before = text[:at].rstrip()
        if complaint.startswith("Invalid \\"):
            at = text.rindex("\\", 0, at + 1)
        elif complaint.startswith("Expecting ','") and before.endswith('"'):
            at = len(before) - 1
        elif before.endswith(":") and (word := re.compile(_BARE_WORD).match(text, at)):
            text = text[:at] + json.dumps(word[0]) + text[word.end() :]
            continue
        elif before.endswith(",") and before[:-1].rstrip().endswith('"'):
            at = before.rindex('"')  # the quote was taken for the end of a value
        else:
            return None
        text = f"{text[:at]}\\{text[at:]}"
    return None


def _from_message_on(text: str) -> Json | None:
    """What is left of a record whose start is gone or garbled."""
    found = re.search(r'"message"\s*:\s*\{', text)
    data = found and complete("{" + text[found.start() :])
    message = data.get("message") if data else None
    # Bookkeeping holds copies of messages too, but with no id or time of their own.
    is_own = data and isinstance(message, dict) and ("uuid" in data or "timestamp" in message)
    return data if data and is_own else None


def complete(text: str) -> Json | None:
    """The object that a JSON text holds up to where it is cut off, or goes wrong."""
    try:
        return dict(_LENIENT.raw_decode(text)[0])
    except json.JSONDecodeError as error:
        text = text if error.msg.startswith("Unterminated") else text[: error.pos]
    except ValueError, RecursionError:
        return None
    closers: list[str] = []
    in_string = False
    comma = depth_at_comma = 0
    for token in re.finditer(_TOKEN, text):
        char = token[0]
        if char == '"':
            in_string = not in_string
        elif in_string:
            continue
        elif char in _CLOSER:
            closers.append(_CLOSER[char])
        elif char == ",":
            comma, depth_at_comma = token.start(), len(closers)
        elif char in "}]" and closers:
            closers.pop()
            comma, depth_at_comma = token.end(), len(closers)
    endings = [text[:-12] + re.sub(_CUT_ESCAPE, "", text[-12:]), text] if in_string else [text]
    attempts = [(ending + '"' * in_string, closers) for ending in endings]
    for start, still_open in [*attempts, (text[:comma], closers[:depth_at_comma])]:
        if data := _decode(start + "".join(reversed(still_open)), 0)[0]:
            return data
    return None
