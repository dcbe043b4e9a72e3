"""JSON lines: read them forwards or backwards, parse them, write them."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, count
from typing import IO, Any

from cr.errors import Trouble
from cr.storage.decoding import MAX_DEPTH, Wanted, decoder, every_field

type Json = dict[str, Any]
type File = IO[bytes]

MAX_LINE = 128 << 20
CHUNK = 1 << 18
SHRANK = "the file shrank while it was being read"
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
_WORTH_ORJSON = 1 << 20  # the standard library writes this much while orjson is imported
_written = 0


def _no_constant(name: str) -> None:
    raise ValueError(name)


_LIKE_A_CLIENT = json.JSONDecoder(parse_constant=_no_constant)


def string(value: Any) -> str:
    return value if type(value) is str else ""


def mapping(value: Any) -> Json:
    return value if type(value) is dict else {}


def read_lines(file: File) -> Iterator[tuple[int, bytes, Json | None]]:
    """Each line's number, bytes and object. None is the cue to look closer at the line."""
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE), b""), 1):
        yield number, line, object_in(number, line)


def line_batches(file: File) -> Iterator[list[bytes]]:
    """For a whole file, which is read faster so than line by line."""
    while lines := io.BytesIO(file.read(CHUNK)).readlines():
        if not lines[-1].endswith(b"\n"):
            lines[-1] += file.readline(MAX_LINE - len(lines[-1]))
        yield lines


def objects_in(lines: list[bytes], wanted: Wanted | None, first: int) -> list[Json | None]:
    """As `object_in` for each. `first` is the number of the first line."""
    with suppress(ValueError, RecursionError):
        found = decoder(wanted)(lines)
        if {*map(type, found)} == {dict}:
            return found
    return [*map(object_in, count(first), lines)]


def object_in(number: int, line: bytes) -> Json | None:
    """None unless the line is an object in strict JSON."""
    try:
        (data,) = every_field([line])
    except ValueError:
        data = _strictly(number, line)
    return data if type(data) is dict else None


def _strictly(number: int, line: bytes) -> Any:
    if line.isspace():
        return None
    import orjson

    try:
        return orjson.loads(line)
    except ValueError as error:
        _check_limits(number, line, str(error))
        return None


def _check_limits(number: int, line: bytes, complaint: str) -> None:
    if len(line) == MAX_LINE:
        raise Trouble(f"line {number}: longer than the limit of {MAX_LINE >> 20} MiB")
    if "depth" in complaint or "recursion" in complaint or _is_too_deep(line):
        raise Trouble(f"line {number}: nested deeper than the limit of {MAX_DEPTH} levels")
    if "memory" in complaint:
        raise MemoryError


def _is_too_deep(line: bytes) -> bool:
    """Of a line that orjson has refused before it got that far. The json module has no limit."""
    if line.count(b"[") + line.count(b"{") <= MAX_DEPTH:
        return False
    # A torn line can start inside a string. There a bracket after a letter is text, as in colours.
    brackets = re.sub(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++|(?<=\w)[\[{]', b"", line)
    return max(accumulate(1 if sign in b"[{" else -1 for sign in brackets), default=0) > MAX_DEPTH


def parse(line: bytes) -> Json | None:
    """Parse as the clients do: past a BOM, bad UTF-8 and half emoji. Big integers stay whole."""
    try:
        (data,) = every_field([line])
    except ValueError:
        try:
            data = _LIKE_A_CLIENT.decode(line.decode("utf-8-sig", "replace"))
        except ValueError, RecursionError:
            return None
    return data if type(data) is dict else None


def encode(value: object) -> bytes:
    """Compact JSON as the clients write it. orjson has no way to write half a surrogate pair."""
    return _COMPACT.encode(value).encode("utf-8", "backslashreplace")


def encode_line(value: object) -> bytes:
    """For output, which may reach a terminal: JSON lets the C1 controls pass unescaped."""
    global _written
    line = (encode(value) if _written < _WORTH_ORJSON else _encode_quickly(value)) + b"\n"
    _written += len(line)
    if 0xC2 in line:
        return re.sub(rb"\xc2([\x80-\x9f])", lambda found: b"\\u00%x" % ord(found[1]), line)
    return line


def _encode_quickly(value: object) -> bytes:
    import orjson

    try:
        return orjson.dumps(value)
    except TypeError:
        return encode(value)


def chunks(file: File, start: int = 0, size: int | None = None) -> Iterator[bytes]:
    """`size` bytes from `start`; by default, all that the file holds now."""
    end = file.seek(0, os.SEEK_END) if size is None else start + size
    while start < end:
        file.seek(start)
        chunk = file.read(min(CHUNK, end - start))
        if not chunk:
            raise Trouble(SHRANK)
        start += len(chunk)
        yield chunk


def search_back(file: File, needle: bytes, end: int) -> Iterator[tuple[int, Json]]:
    """The offset and object of each line before `end` that holds `needle`, last first."""
    file.seek(max(end - CHUNK, 0))
    if end > MAX_LINE and not file.read(CHUNK).strip(b"\0"):
        return  # zeros can go on for gigabytes, and reading forwards finds the limit sooner
    while (hit := last_place(file, needle, end)) >= 0:
        end = last_place(file, b"\n", hit, 1 << 13) + 1
        file.seek(end)
        if data := parse(file.readline(MAX_LINE)):
            yield end, data


def last_place(file: File, needle: bytes, end: int, step: int = CHUNK) -> int:
    """Where `needle` last stands before `end`; -1 if nowhere."""
    from stringzilla import rfind  # ten times as fast as the method

    while True:
        start = max(0, end - step)
        file.seek(start)
        hit: int = rfind(file.read(end - start), needle)
        if hit >= 0 or not start:
            return start + hit
        end = start + len(needle) - 1


def spool(pieces: Iterable[bytes]) -> File:
    """A private, nameless file that holds `pieces`, for sources that cannot be read by offset."""
    import tempfile

    file = tempfile.TemporaryFile(buffering=CHUNK)  # noqa: SIM115
    file.writelines(pieces)
    file.seek(0)
    return file
