"""What Claude Code's tools do to files, and the copies of them in its `file-history` folder.

The record of a result has what the tool really did, which is not always what the call asked for:
the client strips blanks from the ends of lines and curls quotes. Subagents may lack that record.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from cr.clients.claude.home import config, projects_root
from cr.clients.claude.version import version_in
from cr.model.operations import (
    Copy,
    Edit,
    FileTools,
    Hunk,
    Operation,
    Read,
    Replacement,
    Shell,
    ToolUse,
    Unknown,
    Write,
)
from cr.model.shell import other_tool
from cr.storage.decoding import Wanted
from cr.storage.lines import File, Json, mapping, parse, string
from cr.storage.session import is_uuid

_NUMBERED = re.compile(r"(?m)^ *(\d{1,9})[\t→](.*)")
_HOOK = re.compile(r"\A\S* \[(.*?)\] (?:completed|failed)")
_TYPED = re.compile(r"(?s)\A<bash-input>(.*)</bash-input>")
_MOST_LINES = _LONGEST_LINE = 2000  # of a read
_UNRECORDED = "the client may have written something else than the call asked for"
_RECORDS_CHANGES = (2, 1, 100)  # in attachments of the type edited_text_file
_WRITES_AS_GIVEN = (2, 1, 154)  # from here on at the latest; older ones keep a file's CRLF


class ClaudeFiles(FileTools):
    wanted = Wanted(
        "type parentUuid timestamp cwd version operation content",
        toolUseResult=Wanted(
            "type file content originalFile originalFileContents structuredPatch edits"
            " oldString newString replaceAll old_string new_string replace_all"
        ),
        message=Wanted("", content=Wanted("type text id name input tool_use_id content is_error")),
        attachment=Wanted("type prompt filename truncated content hookEvent command"),
        data=Wanted("hookEvent command"),
    )

    def of_use(self, use: ToolUse) -> Iterator[Operation]:
        asked, done = mapping(use.input), mapping(use.data.get("toolUseResult"))
        path = string(asked.get("file_path") or asked.get("notebook_path"))
        if use.name in ("Bash", "PowerShell"):
            yield Shell(string(asked.get("command")))
        elif use.name in ("Task", "Agent"):
            if asked.get("subagent_type") not in ("Explore", "Plan"):
                yield Unknown("")
        elif use.name.startswith("mcp__"):
            yield from other_tool(use)
        elif not path:
            return
        elif use.has_failed or use.output.startswith("<tool_use_error>"):
            if "modified since read" in use.output or "unexpectedly modified" in use.output:
                yield Unknown(path)
        elif use.name == "Read":
            is_recorded = "type" in done
            yield from _read(path, done) if is_recorded else _read_as_shown(path, asked, use.output)
        elif use.name == "Write":
            yield from _write(path, asked, done, use)
        elif use.name in ("Edit", "MultiEdit"):
            yield from _edit(path, asked, done, version_in(use.data))
        else:
            yield Unknown(path)

    def of_record(self, data: Json) -> list[Operation]:
        if data.get("type") == "assistant":
            return []
        found: list[Operation] = [*map(Shell, _commands_in(data))]
        attachment = data.get("attachment")
        if type(attachment) is dict and (path := string(attachment.get("filename"))):
            if attachment.get("type") == "edited_text_file":
                found.append(Unknown(path))
            elif attachment.get("type") == "file" and not attachment.get("truncated"):
                found += _read(path, mapping(attachment.get("content")))
        return found

    def copies(self, transcript: File, opening: Json) -> Iterator[Copy]:
        root, name = projects_root(self.transcript_path), os.path.basename(self.transcript_path)
        session = name[:36] if is_uuid(name[:36]) else string(opening.get("sessionId"))
        folder = os.path.join(os.path.dirname(root) if root else config(), "file-history", session)
        if not (is_uuid(session) and os.path.isdir(folder)):
            return
        unclaimed = set(os.listdir(folder))
        transcript.seek(0)
        for line in transcript:
            if b'"backupFileName"' in line and (data := parse(line)):
                tracked = mapping(mapping(data.get("snapshot")).get("trackedFileBackups"))
                tracked[string(data.get("trackingPath"))] = data.get("backup")
                for path, backup in tracked.items():
                    name = string(mapping(backup).get("backupFileName"))
                    if path and name in unclaimed:
                        unclaimed.remove(name)
                        time = string(backup.get("backupTime"))
                        yield Copy(time, path, os.path.join(folder, name))


def _commands_in(data: Json) -> list[str]:
    """What ran without a tool call: a hook, which is often a formatter, or the user's `!`."""
    kind = data.get("type")
    if kind == "system":
        return _HOOK.findall(string(data.get("content")))
    if kind == "user":
        said = mapping(data.get("message")).get("content")
        return _TYPED.findall(said) if type(said) is str else []
    event = data.get("attachment") or data.get("data")
    return [string(event.get("command"))] if type(event) is dict and "hookEvent" in event else []


def _number(value: Any) -> int:
    return value if type(value) is int else 0


def _read(path: str, done: Json) -> Iterator[Read]:
    file = mapping(done.get("file"))
    if done.get("type") == "text" and type(text := file.get("content")) is str:
        line, total = max(_number(file.get("startLine")), 1), _number(file.get("totalLines"))
        if text or total <= 1:  # an offset past the end shows nothing
            yield from _lines_read(path, text, line, total)


def _read_as_shown(path: str, asked: Json, output: str) -> Iterator[Read]:
    """The numbered lines that the model got, without the reminders around them."""
    numbered = _NUMBERED.findall(output)
    first = int(numbered[0][0]) if numbered else 0
    if first and [int(n) for n, _ in numbered] == list(range(first, first + len(numbered))):
        is_to_the_end = len(numbered) < (_number(asked.get("limit")) or _MOST_LINES)
        # A last newline shows as one more line, which is empty. Without it, the end is not certain.
        has_end = is_to_the_end and not numbered[-1][1] and "[Truncated" not in output[:200]
        total = first + len(numbered) - 1 if has_end else 0
        yield from _lines_read(path, "\n".join(line for _, line in numbered), first, total)


def _lines_read(path: str, text: str, line: int, total: int) -> Iterator[Read]:
    """Only down to a line that the tool may have cut."""
    step = _LONGEST_LINE // 2  # such a line covers one of these stretches
    if any(text.find("\n", at, at + step) < 0 for at in range(0, len(text) - step + 1, step)):
        lines = text.split("\n")
        if _LONGEST_LINE in (lengths := [*map(len, lines)]):
            if uncut := lengths.index(_LONGEST_LINE):
                yield Read(path, "\n".join(lines[:uncut]), False, line, True, total)
            return
    is_whole = line == 1 and text.count("\n") + 1 == max(total, not text)
    yield Read(path, text, is_whole, line, True, total)


def _original(path: str, done: Json) -> Iterator[Read]:
    # Where a large original is left out, the field is null or empty.
    if original := string(done.get("originalFile") or done.get("originalFileContents")):
        yield Read(path, original, hides_crlf=True)


def _may_be_stripped(path: str, text: str) -> bool:
    return not path.endswith((".md", ".mdx")) and bool(re.search(r"(?m)[ \t]\r?$", text))


def _write(path: str, asked: Json, done: Json, use: ToolUse) -> Iterator[Operation]:
    yield from _original(path, done)
    text = done.get("content", asked.get("content"))
    if type(text) is not str:
        yield Unknown(path)
        return
    is_new = done.get("type") == "create" or use.output.startswith("File created")
    doubt = _UNRECORDED * ("content" not in done and _may_be_stripped(path, text))
    yield Write(path, text, is_new, version_in(use.data) < _WRITES_AS_GIVEN, doubt)


def _edit(path: str, asked: Json, done: Json, version: tuple[int, ...]) -> Iterator[Operation]:
    edits = done.get("edits") or asked.get("edits")
    replacements = [
        Replacement(
            string(edit.get("oldString", edit.get("old_string"))),
            string(edit.get("newString", edit.get("new_string"))),
            bool(edit.get("replaceAll", asked.get("replace_all") or edit.get("replace_all"))),
        )
        for edit in map(mapping, edits if type(edits) is list else [asked | done])
    ]
    yield from _original(path, done)
    if replacements and not replacements[0].old:  # this makes a new file
        yield Write(path, "", is_new=True)
    patch = done.get("structuredPatch")
    hunks = patch if type(patch) is list else []
    is_unsure = not hunks and any(
        _may_be_stripped(path, each.new) or not (each.new or each.old.endswith("\n"))
        for each in replacements
    )
    is_watched = bool(hunks) and version >= _RECORDS_CHANGES
    yield Edit(path, replacements, _hunks(hunks, replacements), _UNRECORDED * is_unsure, is_watched)


def _hunks(recorded: list[Any], replacements: list[Replacement]) -> Iterator[Hunk]:
    has_tabs = any("\n\t" in f"\n{each.old}\n{each.new}" for each in replacements)
    yield from (_hunk(mapping(hunk), has_tabs) for hunk in recorded)


def _hunk(hunk: Json, has_tabs: bool) -> Hunk:
    """The client's diffs have two spaces for each tab."""
    shown = hunk.get("lines")
    old, new = [], []
    for line in shown if type(shown) is list else ():
        line = line.removesuffix("\r") if type(line) is str else ""
        sign, text = line[:1], line[1:]
        if has_tabs and text.startswith("  "):
            depth = (len(text) - len(text.lstrip(" "))) // 2
            text = "\t" * depth + text[2 * depth :]
        if sign in " -":
            old.append(text)
        if sign in " +":
            new.append(text)
    return Hunk(old, new, max(_number(hunk.get("oldStart")), 1))
