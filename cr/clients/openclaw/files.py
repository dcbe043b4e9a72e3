"""What the tools of OpenClaw and pi do to files."""

import re
from collections.abc import Iterator

from cr.model.operations import (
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
from cr.storage.lines import Json, mapping, parse, string

_DIFF_LINE = re.compile(r"([-+ ]) *(\d{1,9}) (.*)", re.DOTALL)
# What a read ends in if there is more, and what the client leaves where it has cut a result.
_MORE = re.compile(
    r"\n\n(?:\[|\.\.\. \()[^\n]{0,200}(?:offset=|more lines|Showing lines)[^\n]{0,200}[\])]\s*\Z"
)
_CUT = re.compile(
    r"\[(?:\.\.\. |⚠️ )?[^\n\]\[]{0,60}(?:truncated|omitted|trimmed|cleared)[^\n\]\[]{0,200}\]"
    r"|…\(truncated\)…|\A\[Line \d+ is |\ARead image file|\A\[openclaw\]"
)


class PiFiles(FileTools):
    def of_use(self, use: ToolUse) -> Iterator[Operation]:
        asked = mapping(use.input)
        details = mapping(mapping(use.data.get("message")).get("details"))
        path = string(asked.get("path") or asked.get("file_path")).removeprefix("@")
        if use.name in ("bash", "exec"):
            yield Shell(string(asked.get("command")))
        elif use.name == "apply_patch":
            yield Shell(f"edit {asked.get('input')}")
        elif use.name not in ("read", "write", "edit"):
            yield from other_tool(use)
        # OpenClaw reports a tool's failure as a result like any other, with a status.
        elif not path or use.has_failed or details.get("status") == "error":
            return
        elif use.name == "read":
            yield from _read(path, asked, use.output, details)
        elif use.name == "write" and type(asked.get("content")) is str:
            write = Write(path, asked["content"], details.get("created") is True)
            yield Unknown(path) if use.output.startswith("Appended") else write
        elif use.name == "edit":
            yield Edit(path, list(_replacements(asked)), _hunks(string(details.get("diff"))))

    def of_record(self, data: Json) -> Iterator[Operation]:
        """A command that the user ran."""
        if command := string(mapping(data.get("message")).get("command")):
            yield Shell(command)


def _read(path: str, asked: Json, output: str, details: Json) -> Iterator[Read]:
    offset = asked.get("offset") or 1
    more = _MORE.search(output, max(len(output) - 500, 0))
    text = output[: more.start()] if more else output
    # More lines than were asked for end in a remark that we do not know.
    is_odd = type(limit := asked.get("limit")) is int and text.count("\n") > limit > 0
    if type(offset) is not int or is_odd or _CUT.search(text):
        return
    is_cut = more or mapping(details.get("truncation")).get("truncated")
    total = 0 if is_cut else offset + text.count("\n")
    # The OpenClaw versions that give a read a kind also take CRLF and a BOM out of it.
    if details.get("kind") in (None, "text", "truncated"):
        yield Read(path, text, offset == 1 and not is_cut, offset, "kind" in details, total)


def _replacements(asked: Json) -> Iterator[Replacement]:
    edits = asked.get("edits")
    if type(edits) is str:  # some models send the list as JSON, and the client takes it
        edits = (parse(b'{"edits":%b}' % edits.encode(errors="replace")) or {}).get("edits")
    for edit in map(mapping, [*(edits if type(edits) is list else ()), asked]):
        if old := string(edit.get("oldText", edit.get("old_string"))):
            yield Replacement(old, string(edit.get("newText", edit.get("new_string"))))


def _hunks(diff: str) -> Iterator[Hunk]:
    """Each line of a diff has a sign and a number, and dots stand for the lines in between.

    Versions differ in whether they number the context as it was or as it is, so the first changed
    line places the hunk.
    """
    hunk, growth = Hunk([], []), 0
    for line in [*diff.split("\n"), "..."]:
        if found := _DIFF_LINE.match(line):
            sign, number, text = found[1], int(found[2]), found[3].removesuffix("\r")
            if sign != " " and not hunk.line:
                hunk = hunk._replace(line=number - len(hunk.old) - growth * (sign == "+"))
            hunk.old.extend([text] * (sign != "+"))
            hunk.new.extend([text] * (sign != "-"))
        else:
            yield from [hunk] * (hunk.line > 0)
            hunk, growth = Hunk([], []), growth + len(hunk.new) - len(hunk.old)
