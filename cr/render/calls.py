"""What a tool call does, told from the shape of its input, since every client names its own."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cr.model.blocks import as_blocks, as_text
from cr.model.message import Call
from cr.storage.lines import Json, mapping, string

_PATHS = ("file_path", "path", "notebook_path")
_OLD = ("old_string", "oldText", "old_str")
_NEW = ("new_string", "newText", "new_str", "new_source", "content", "file_text")
_SUBJECTS = ("pattern", "query", "url", "subject", "description", *_PATHS)
_EDITORS = ("edit", "multiedit", "write", "notebookedit")
_PATCH_START = "*** Begin Patch\n"
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class FileEdit(NamedTuple):
    path: str
    old: str
    new: str
    patch: str = ""  # lines that start with +, - or a space, if the call gave it so


def path_of(call: Call) -> str:
    return _first(mapping(call.input), _PATHS)


def command_of(call: Call) -> str:
    fields = mapping(call.input)
    command = fields.get("command") or fields.get("cmd")
    if type(command) is not list:
        return string(command)
    words = [as_text(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)


def subject_of(call: Call) -> str:
    """What a person would name to tell this call from others of the same tool."""
    paths = ", ".join(dict.fromkeys(edit.path for edit in edits_of(call)))
    subject = paths or command_of(call) or _first(mapping(call.input), _SUBJECTS)
    return subject or (call.text if call.input else "")


def edits_of(call: Call) -> list[FileEdit]:
    """The changes that it asks for. Only its result tells whether they were made."""
    fields = mapping(call.input)
    patch = string(call.input) or _first(fields, ("input", "patch")) or command_of(call)
    if _PATCH_START in patch and "apply_patch" in call.name + patch.partition(_PATCH_START)[0]:
        return list(_patched(patch))
    if not (path := path_of(call)):
        return []
    changes = map(mapping, as_blocks(fields.get("edits")) or [fields])
    return [
        FileEdit(path, _first(change, _OLD), _first(change, _NEW))
        for change in changes
        if call.name.lower() in _EDITORS or not change.keys().isdisjoint(_NEW)
    ]


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _patched(patch: str) -> Iterator[FileEdit]:
    _, *pieces = _PATCHED_FILE.split(patch.partition("\n*** End Patch")[0])
    for path, lines in zip(pieces[::2], pieces[1::2], strict=True):
        added = "\n".join(line[1:] for line in lines.split("\n") if line.startswith("+"))
        yield FileEdit(path, "", added, lines)


def _first(fields: Json, keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in fields and (value := string(fields[key])):
            return value
    return ""
