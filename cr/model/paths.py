"""The files that a tool call reads or changes, as far as its input shows."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from cr.model.blocks import strings_in
from cr.storage.lines import mapping, parse, string

_PATH_KEY = r"(?i)(^|file_?|notebook_?)paths?$|^file(_?name)?$"
_PATCH_HEADER = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)(?=$|\r|\\n\W)"
_COMMAND_IN_SCRIPT = r'\bcmd"?\s*:\s*("(?:\\.|[^"\\])*")'
_SHELL_TOKEN = r"""'([^']*)'|"([^"]*)"|([^\s'"<>|;&()]+)|([<>]+|[|;&()\n])"""
_FILE_PROGRAMS = (
    "cat", "bat", "less", "head", "tail", "nl", "sed", "awk", "perl", "jq", "grep", "rg", "diff",
    "tee", "cp", "mv", "rm", "touch", "get-content", "set-content",
)  # fmt: skip


def paths_in(call_input: Any, folder: str) -> Iterator[str]:
    """With forward slashes, and absolute if `folder`, where the call ran, is."""
    folder = string(mapping(call_input).get("workdir")) or folder
    for path in _named_in(call_input):
        path = plain_path(path)
        is_absolute = path.startswith(("/", "~")) or path[1:3] == ":/"
        yield path if is_absolute else plain_path(posixpath.join(folder, path))


def plain_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _named_in(call_input: Any) -> Iterator[str]:
    for key, value in mapping(call_input).items():
        if re.search(_PATH_KEY, key):
            yield from strings_in(value)
        elif key in ("command", "cmd"):
            words = list(strings_in(value))
            is_script = len(words) > 1 and re.fullmatch(r"-l?c|-Command", words[-2])
            yield from _in_shell_command(words[-1] if is_script else " ".join(words))
        elif key == "input":  # free text: a patch, or a script that calls other tools
            for quoted in re.findall(_COMMAND_IN_SCRIPT, string(value)):
                held = parse(b'{"cmd":%b}' % quoted.encode(errors="replace"))
                yield from _named_in(held)
    for text in strings_in(call_input):
        if "*** Begin Patch" in text and not _writes_text(call_input):
            yield from re.findall(_PATCH_HEADER, text, re.MULTILINE)


def _writes_text(call_input: Any) -> bool:
    """If a call names its file, a patch in it is only that file's content."""
    return any(re.search(_PATH_KEY, key) for key in mapping(call_input))


def _in_shell_command(command: str) -> Iterator[str]:
    """What is redirected, or given to a program that is known to open it."""
    command = re.sub(r"""(?ms)<<-? *['"]?(\w+)['"]?([^\n]*\n).*?(^\s*\1$|\Z)""", r"\2", command)
    program = last_sign = ""
    for *quoted, sign in re.findall(_SHELL_TOKEN, command):
        word = "".join(quoted)
        if sign:
            program = program if sign[0] in "<>" else ""
        elif last_sign.startswith(("<", ">")) or program in _FILE_PROGRAMS:
            yield word
        else:
            program = program or posixpath.basename(word).lower()
        last_sign = sign
