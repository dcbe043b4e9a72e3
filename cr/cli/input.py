"""Targets in: arguments, or lines of standard input that are names, reports or events."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from cr import cores
from cr.cli.terminal import is_terminal
from cr.errors import BadUsage
from cr.storage.lines import Json, mapping, parse, string

# A path or an id, and the report that it came in, if it did.
type Target = tuple[str, Json]
type Resolve[T] = Callable[[Target], Iterable[T]]

MAX_TARGET = 16 << 20
_MOST_WAITING = 1000
_PAUSE = 0.02  # seconds without input, after which its writer is taken to be idle
_TRANSCRIPT = "standard input looks like a transcript. To read it as one, give - as the target"


def has_terminal_input() -> bool:
    return is_terminal(sys.stdin)


def has_piped_input() -> bool:
    """A pipe or a file, even an empty one: a filter that selects nothing does not mean all."""
    mode = 0 if sys.stdin is None else os.fstat(sys.stdin.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def read_targets[T](arguments: list[str], null: bool, resolve: Resolve[T]) -> Iterator[list[T]]:
    """What they resolve to, in batches as they arrive: work starts before the input ends."""
    if arguments:
        yield [found for argument in arguments for found in resolve((argument, {}))]
    elif cores.spare():
        yield from _gathered(_arrivals(null, resolve))
    else:
        yield from (batch for batch in _arrivals(null, resolve) if batch is not None)


def _gathered[T](arrivals: Iterator[list[T] | None]) -> Iterator[list[T]]:
    """Few batches, since each starts its own workers and waits for the slowest.

    Input is drained whenever there is some, so that its writer never waits. In between, while that
    writer still needs a core, targets go one at a time. Once it ends or pauses, all the rest go.
    """
    from select import select

    def has_more() -> bool:
        return bool(select([sys.stdin], [], [], 0)[0])

    waiting: list[T] = []
    try:
        for batch in arrivals:
            if batch == []:  # there was input, though it named no session
                yield []
            waiting += batch or ()
            deadline = time.monotonic() + _PAUSE
            while waiting and (len(waiting) >= _MOST_WAITING or not has_more()):
                count = 1 if len(waiting) < _MOST_WAITING and time.monotonic() < deadline else None
                yield waiting[:count]
                del waiting[:count]
    except BadUsage:  # the targets before a bad line still count
        yield from [waiting] if waiting else []
        raise
    if waiting:
        yield waiting


def _arrivals[T](null: bool, resolve: Resolve[T]) -> Iterator[list[T] | None]:
    """What each read of standard input brings. None if it completes no line."""
    separator = b"\0" if null else b"\n"
    rest = spread = b""
    while sys.stdin is not None:
        chunk = os.read(sys.stdin.fileno(), 1 << 20)
        *lines, rest = (rest + (chunk or separator)).split(separator)
        if len(rest) + len(spread) > MAX_TARGET:
            raise BadUsage(_TRANSCRIPT)
        batch: list[T] = []
        for line in lines:
            line = line if null else line.removesuffix(b"\r").removeprefix(b"\xef\xbb\xbf")
            if spread or line == b"{":  # jq without -c
                spread += line
                if line != b"}":
                    continue
                line, spread = spread, b""
            if line.strip():
                batch += (found for target in _target(line) for found in resolve(target))
        yield batch if any(line.strip() for line in lines) else None
        if not chunk:
            return


def _target(line: bytes) -> list[Target]:
    data = parse(line) if line.startswith(b"{") else None
    if data is None:
        if line.startswith((b'{"', b"\xff\xfe", b"\xfe\xff")) and not _exists(line):
            raise BadUsage(_TRANSCRIPT)
        if b"\0" in line:
            raise BadUsage("standard input holds NULs. For names separated by them, give -0")
        quoted = line.startswith(b'"') and not _exists(line) and parse(b'{"name":%b}' % line)
        return [(string(quoted["name"]) if quoted else os.fsdecode(line), {})]
    if isinstance(data.get("path"), str):
        return [(_exact(data["path"], data.get("path_base64")), data)]
    if isinstance(data.get("transcript_path"), str):
        path = os.path.expanduser(data["transcript_path"])
        # A session in which nothing was said ends without a file.
        return [(path, {})] if os.path.exists(path) or "hook_event_name" not in data else []
    if data.get("type") in ("begin", "match", "context", "end", "summary") and "data" in data:
        found = mapping(mapping(data["data"]).get("path"))
        return [(_exact(string(found.get("text")), found.get("bytes")), {})] if found else []
    if "type" in data or "message" in data:
        raise BadUsage(_TRANSCRIPT)
    if isinstance(data.get("session"), str):
        return [(data["session"], data)]
    raise BadUsage("a line of standard input is JSON with no `path` in it")


def _exists(line: bytes) -> bool:
    return b"\0" not in line and os.path.lexists(line)


def _exact(path: str, as_base64: object) -> str:
    if not isinstance(as_base64, str):
        return path
    from binascii import a2b_base64

    try:
        return os.fsdecode(a2b_base64(as_base64))
    except ValueError:
        return path
