"""What Codex's tools do to files: `apply_patch`, and shell commands, which may run it too."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from cr.clients.codex.items import payload_of
from cr.model.operations import (
    Delete,
    FileTools,
    Hunk,
    Move,
    Operation,
    Patch,
    Read,
    Shell,
    ToolUse,
    Unknown,
    Write,
)
from cr.model.shell import other_tool
from cr.storage.lines import Json, mapping, string

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_SECTION = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n"
_BY_SHELL = (
    r"(?s)\s*(?:cd (\S+) && )?apply_?patch\s*(?:<<\s*['\"]\w+['\"]\s*)?(\*\*\* Begin Patch.*)"
)
_REFUSALS = ("apply_patch verification failed", "patch rejected", "invalid patch", "Invalid patch")
_CUT = r"tokens truncated|chars truncated|truncated output|Total output lines|omitted \d+ of"


class CodexFiles(FileTools):
    def __init__(self, transcript_path: str) -> None:
        super().__init__(transcript_path)
        self.events: dict[str, Json] = {}  # the changes of each patch whose output is yet to come
        self.applied: set[str] = set()  # the calls whose output has come

    def of_record(self, data: Json) -> Iterator[Operation]:
        """A patch's event has the text of what it deletes. In a script, it is the only record."""
        event = payload_of(data)
        item = mapping(event.get("item")) or event
        is_done = item.get("success") or item.get("status") == "completed"
        if item.get("type") in ("patch_apply_end", "FileChange") and is_done:
            self.events[string(item.get("call_id") or item.get("id"))] = mapping(
                item.get("changes")
            )
        elif event.get("type") == "task_complete":
            yield from self._pending()

    def _pending(self) -> Iterator[Operation]:
        for call, changes in self.events.items():
            for path, change in () if call in self.applied else changes.items():
                yield from _of_change(path, mapping(change))
        self.events.clear()

    def of_use(self, use: ToolUse) -> Iterator[Operation]:
        call = string(payload_of(use.data).get("call_id"))
        changes = {}
        if use.name != "exec":
            changes = self.events.pop(call, {})
            self.applied.add(call)
        for path, change in changes.items():
            if mapping(change).get("type") == "delete" and type(change.get("content")) is str:
                yield Read(path, change["content"])
        arguments = mapping(use.input)
        folder = string(arguments.get("workdir"))
        if use.name == "apply_patch":
            yield from _of_patch(string(arguments.get("input")), folder, use)
        elif use.name in _SHELLS:
            yield from _of_command(_command(arguments), folder, use)
        elif use.name == "exec":  # a script, which calls the other tools
            yield from self._pending()
            for command in re.findall(r"""cmd["']?\s*:\s*["'`](.*)""", string(arguments["input"])):
                yield Shell(command)
        elif use.name == "write_stdin":
            yield Shell(string(arguments.get("chars")))
        elif use.name != "update_plan":
            yield from other_tool(use)


def _command(arguments: Json) -> str:
    words: Any = arguments.get("cmd") or arguments.get("command")
    if type(words) is not list:
        return string(words)
    words = [*map(string, words)]
    return str(words[2]) if words[1:2] in (["-lc"], ["-c"]) and words[2:] else " ".join(words)


def _of_command(command: str, folder: str, use: ToolUse) -> Iterator[Operation]:
    if patch := re.match(_BY_SHELL, command):
        yield from _of_patch(patch[2], posixpath.join(folder, patch[1] or ""), use)
        return
    head, _, text = use.output.partition("\nOutput:\n")
    is_whole = "Process exited with code 0" in head and text and not re.search(_CUT, text)
    if (cat := re.fullmatch(r"cat ([\w./][\w./-]*)", command)) and is_whole and "\r" not in text:
        yield Read(posixpath.join(folder, cat[1]), text)
    else:
        yield Shell(command)


def _of_patch(patch: str, folder: str, use: ToolUse) -> Iterator[Operation]:
    if use.output.startswith(_REFUSALS):
        return
    parts = re.split(_SECTION, patch.rpartition("*** End Patch")[0])
    for verb, name, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        path, lines = posixpath.join(folder, name.strip()), body.split("\n")[:-1]
        if use.has_failed or "Success" not in use.output:
            yield Unknown(path)
        elif verb == "Add":
            yield Write(path, "".join(f"{line[1:]}\n" for line in lines if line[:1] == "+"))
        elif verb == "Delete":
            yield Delete(path)
        else:
            target = lines.pop(0)[13:].strip() if body.startswith("*** Move to: ") else ""
            yield Patch(path, _hunks(lines))
            if target:
                yield Move(path, posixpath.join(folder, target))


def _hunks(lines: list[str], is_unified: bool = False) -> list[Hunk]:
    """A hunk starts at `@@`. What follows that is a line above it, or a unified diff's place."""
    hunks = [Hunk([], [])]
    for line in lines:
        last = hunks[-1]
        if line.startswith("@@"):
            anchors = [] if last.old or last.new else [*hunks.pop().below]
            if is_unified and (place := re.match(r"@@ -(\d+)(,0)?", line)):
                hunks.append(Hunk([], [], int(place[1]) + bool(place[2])))
            else:
                hunks.append(Hunk([], [], below=[*anchors, line[3:]] if line[3:] else anchors))
        elif line == "*** End of File":
            hunks[-1] = last._replace(is_at_end=True)
        elif not line.startswith("\\"):
            if not line.startswith("+"):
                last.old.append(line[1:])
            if not line.startswith("-"):
                last.new.append(line[1:])
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def _of_change(path: str, change: Json) -> Iterator[Operation]:
    kind, text, diff = change.get("type"), change.get("content"), change.get("unified_diff")
    if kind == "add" and type(text) is str:
        yield Write(path, text)
    elif kind == "delete":
        if type(text) is str:
            yield Read(path, text)
        yield Delete(path)
    elif kind == "update" and type(diff) is str and diff.startswith("@@"):
        yield Patch(path, _hunks(diff.partition("\n\nMoved to: ")[0].splitlines(), is_unified=True))
        if target := string(change.get("move_path")):
            yield Move(path, target)
    else:
        yield Unknown(path)
