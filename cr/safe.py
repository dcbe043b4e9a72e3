"""Keep transcript text from acting on a terminal or a shell."""

import re
import sys
from collections.abc import Sequence

# The bytes that make a terminal do something. 0xC2 starts the C1 controls in UTF-8.
_ACTIVE = b"\x00\x05\x07\x08\x0b\x0c\r\x0e\x0f\x1b\x7f\xc2"
# One of them, with the rest of a C1 control or of a CRLF. Starting with one class keeps it quick.
_ACTIVE_SEQUENCE = rb"[%b](?:(?<=\xc2)[\x80-\x9f]|(?<=\r)\n|(?<!\xc2))" % _ACTIVE
_SHELL_WORD = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789=./-_")


def printable(text: str) -> str:
    """On one line, with an escape for whatever is not a visible character."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def inert(text: bytes) -> bytes:
    """UTF-8 with pictures in place of control characters. Newlines and tabs stay."""
    if not any(byte in text for byte in _ACTIVE):
        return text
    return re.sub(_ACTIVE_SEQUENCE, _picture, text)


def _picture(control: re.Match[bytes]) -> bytes:
    if control[0] == b"\r\n":
        return b"\n"
    return chr(0x2400 + control[0][0] if control[0][0] < 0x20 else 0xFFFD).encode()


def shell_command(words: Sequence[str]) -> str:
    if all(word and _SHELL_WORD.issuperset(word) for word in words):
        return " ".join(words)
    if sys.platform == "win32":
        return " ".join(map(_for_windows, words))
    import shlex

    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def in_sequence(commands: Sequence[Sequence[str]]) -> str:
    """One line that runs each if the one before went well."""
    if sys.platform != "win32" or len(commands) < 2:
        return " && ".join(map(shell_command, commands))
    # PowerShell 5 has no &&, and cmd no other way. Both can start cmd, and pass over its ^.
    words = (["cd", "/d", *each[1:]] if each[0] == "cd" else each for each in commands)
    line = " && ".join(" ".join(map(_for_windows, each)) for each in words)
    line = re.sub('"([^"]*)"', lambda quoted: re.sub("([&|<>^()])", r"^\1", quoted[1]), line)
    return f'cmd /c "{line}"'


def _for_windows(word: str) -> str:
    """Double quotes are the only ones that cmd and PowerShell share. What acts in them is a ?."""
    if word and _SHELL_WORD.union(":\\").issuperset(word):
        return word
    return '"' + re.sub('["%$`\u201c-\u201e]', "?", printable(word)) + '"'


def _escaped(word: str) -> str:
    """For bash and zsh: a name that cannot be shown or pasted as it is."""
    data = word.encode("utf-8", "surrogateescape" if _is_file_name(word) else "replace")
    return "$'" + "".join(chr(b) if chr(b) in _SHELL_WORD else f"\\x{b:02x}" for b in data) + "'"


def _is_file_name(word: str) -> bool:
    return not re.search("[\ud800-\udc7f\udd00-\udfff]", word)
