"""Rebuild the files that one session wrote or edited, by replaying what its tools did."""

import ntpath
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cr.actions.source import Source
from cr.errors import Trouble
from cr.model import contents
from cr.model.blocks import RESULT_AS_TEXT, type_of
from cr.model.feed import TORN, Feed
from cr.model.file_history import FileHistory
from cr.model.message import Result, result_of
from cr.model.operations import (
    Copy,
    FileTools,
    Move,
    Operation,
    Read,
    Shell,
    ToolUse,
    Unknown,
)
from cr.model.shell import changes_of
from cr.model.times import seconds
from cr.storage.decoding import expect
from cr.storage.lines import Json, string

_LINES_TO_A_LATE_CALL = 50
_ON_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")


class Selection(NamedTuple):
    names: Sequence[str]  # the ends of paths; with none, all files
    until: float | None
    is_start: bool  # the state before the first change

    def includes(self, path: str) -> bool:
        if not self.names:
            return True
        path = "/" + path.replace("\\", "/")
        ends = (posixpath.normpath(name.replace("\\", "/")).lstrip("/") for name in self.names)
        return any(path.endswith(f"/{end}") for end in ends)


def files_of(source: Source, wanted: Selection) -> list[Json]:
    """The state of each file that the session changed or saw. `content` is None if it had none."""
    tools = source.reader.file_tools()
    if not tools:
        raise Trouble(f"how {source.client.name} changes files is not known")
    expect(source.stat.st_size)
    files: dict[str, FileHistory] = {}
    for time, folder, operation in _operations(source, tools(source.session.path)):
        if wanted.until is None or (seconds(time) or 0) <= wanted.until:
            _apply(files, operation, folder, time)
    found = (_state(path, file, wanted) for path, file in files.items() if wanted.includes(path))
    return [state for state in found if state]


def _apply(files: dict[str, FileHistory], operation: Operation, folder: str, time: str) -> None:
    if isinstance(operation, Shell):
        calm = [file for file in files.values() if not file.is_suspected]
        may_change = changes_of(operation.command if calm else "")
        for file in calm:
            if may_change(file.name):
                file.add(operation, time)
    elif not operation.path:  # which file it was is not known either
        for file in files.values():
            file.add(operation, time)
    elif isinstance(operation, Move):
        _file(files, operation.path, folder).move_to(_file(files, operation.to, folder), time)
    else:
        _file(files, operation.path, folder).add(operation, time)


def _file(files: dict[str, FileHistory], path: str, folder: str) -> FileHistory:
    path = _absolute(path, folder)
    return files.get(path) or files.setdefault(path, FileHistory(path))


@lru_cache(1024)
def _absolute(path: str, folder: str) -> str:
    system = ntpath if _ON_WINDOWS.match(path) or _ON_WINDOWS.match(folder) else posixpath
    return str(system.normpath(path if path.startswith("~") else system.join(folder, path)))


def _state(path: str, file: FileHistory, wanted: Selection) -> Json | None:
    file.catch_up()
    kept = file.start if wanted.is_start else file.best
    if not kept:
        return None
    time, content = kept
    state: Json = {"file": path, "as_of": time or None, "is_changed": file.is_changed}
    if not content or (file.is_moved and not wanted.is_start):
        return state | {"content": None}
    why = content.why_partial()
    if not content.ends and _ON_WINDOWS.match(path) and len(content.lines) > 1:
        why = why or contents.UNKNOWN_BYTES  # there LF is no more likely than CRLF
    # A file that was only read, and only in part, is handed out only if it is asked for by name.
    if why and not (file.is_changed or wanted.names):
        return state | {"content": None, "ends": content.ends}
    try:
        data = content.text().encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half a character, for which the clients write U+FFFD
        data = content.text().encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    state |= {"content": data, "state": "partial" if why else "exact", "ends": content.ends}
    if not (why or content.ends) and len(content.lines) > 1:
        state["line_ends"] = "assumed"
    if why:
        state["why"] = why
        if file.last_exact and file.last_exact != time and not wanted.is_start:
            state["last_exact"] = file.last_exact
    return state | ({"deleted": True} if file.is_deleted and not wanted.is_start else {})


def _operations(source: Source, tools: FileTools) -> Iterator[tuple[str, str, Operation]]:
    """Each with its time and the working folder, and with the client's copies in between."""
    copies = sorted(tools.copies(source.file, source.opening), reverse=True)
    time, folder = "", source.envelope.folder
    for data, uses in _uses(source, tools):
        # A damaged line may have been an edit.
        found: list[Operation] = [*tools.of_record(data)] if data is not None else [Unknown("")]
        if uses:
            for use in uses:
                found += tools.of_use(use)
        elif uses is not None and not found:
            continue
        if data and (found or uses is None) and (envelope := source.reader.envelope(data)):
            time, folder = envelope.time or time, envelope.folder or folder
        while found and copies and copies[-1].time <= time:
            yield from _read_copy(copies.pop(), source)
        for operation in found:
            yield time, folder, operation
    for copy in reversed(copies):
        yield from _read_copy(copy, source)


def _uses(source: Source, tools: FileTools) -> Iterator[tuple[Json | None, list[ToolUse] | None]]:
    """Each record with the calls that it answers, or None if it has no content.

    A quick tool's result can stand above its call. It waits for that, and so does all below it.
    """
    blocks_of = source.reader.blocks
    calls: dict[str, Json] = {}
    done: set[str] = set()  # a line that was copied is still one call
    waiting: deque[tuple[Json | None, list[Result] | None]] = deque()

    def answered(
        data: Json | None, results: list[Result] | None
    ) -> tuple[Json | None, list[ToolUse] | None]:
        uses = []
        for result in results or ():
            if call := calls.pop(result.call_id, None):
                done.add(result.call_id)
                name, asked = string(call.get("name")), call.get("input")
                uses.append(ToolUse(name, asked, result.text, result.has_failed, data or {}))
        return data, None if results is None else uses

    for _, data, remark in Feed(source.reader, tools.wanted).whole(source.file):
        blocks = blocks_of(data) if data and remark != TORN else ()
        results: list[Result] = []
        for block in blocks:
            if (kind := type_of(block)) == "tool_use":
                if (name := string(block.get("id"))) not in done:
                    calls[name] = block
            elif kind == "tool_result" and string(block.get("tool_use_id")) not in done:
                results.append(result_of(block))
            elif kind == "text" and string(block.get("text")).startswith(RESULT_AS_TEXT):
                waiting.append((None, None))  # a repair has found its call to be lost
        if not waiting and (not results or results[-1].call_id in calls):
            yield answered(data, results) if results else (data, [] if blocks else None)
            continue
        waiting.append((data, results if blocks else None))
        while waiting and (
            not (first := waiting[0][1])
            or first[-1].call_id in calls
            or len(waiting) > _LINES_TO_A_LATE_CALL
        ):
            yield answered(*waiting.popleft())
    while waiting:
        yield answered(*waiting.popleft())


def _read_copy(copy: Copy, source: Source) -> Iterator[tuple[str, str, Operation]]:
    with suppress(OSError), open(copy.kept_at, "rb") as file:
        text = file.read().decode(errors="surrogateescape")
        yield copy.time, source.envelope.folder, Read(copy.path, text)
