"""Find a long random word by the name that stands before it, whatever the syntax in between.

A weak password needs a strict assignment to tell it from prose. A random word does not, so this
covers calls, tables, typed declarations and sentences without a rule for each.
"""

import re
from collections.abc import Iterator

from cr.render.patterns import Words
from cr.render.secret_names import kind_hinted, words_in
from cr.render.secret_values import Secret, is_placeholder, is_words

_REACH = 100  # how far before the word its name may start
_PART = re.compile(rb"[\w+/-]{20,}")
_CHANGE = re.compile(rb"\d[A-Za-z]|[a-z][A-Z](?![a-z]{3})")
_DIGIT = re.compile(rb"\d")
_CLUE = re.compile(b"pa[st]|pw|secret|salt|token|refresh|access|key|psk|appid")
# By themselves these are too common. Each names a secret only in this setting.
_SETTINGS = {
    "key": r"(?:[?&]|api |secret |access |private |tls\.)$", "keys": r"api $",
    "pass": r"(?:^|\n) *$", "appid": r"[?&]$",
    "refresh": r'"$', "access": r'"$', "pat": r"(?:^|\n) *$",
}  # fmt: skip
_BETWEEN = frozenset(
    ("str", "string", "static", "optional", "none", "value", "default", "is", "b", "r", "u", "body")
)
_ONE_STATEMENT = re.compile(r"(?:[^\n;.#]*[:=(|>][ \r]*\n)?[^\n;.#@{}]*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def labelled_in(data: bytes, lower: bytes, words: Words) -> Iterator[Secret]:
    for start, end in _mixed_parts(words):
        start += data[start - 1 : start] == b"\\"  # the letter of an escape
        reach = max(start - _REACH, 0)
        if _CLUE.search(lower, reach, start) and _is_random(value := data[start:end].decode()):
            is_file_name = re.match(rb"\.[a-z]{1,5}\b|\(", data[end : end + 7])
            if not is_file_name and (kind := _kind(data[reach:start].decode(errors="replace"))):
                yield Secret(kind, value)


def _mixed_parts(words: Words) -> Iterator[tuple[int, int]]:
    """Where those long parts of the words stand that may be random."""
    for word in filter(_DIGIT.search, words):
        for part in _PART.finditer(word):
            if _DIGIT.search(part[0]) and len(_CHANGE.findall(part[0])) >= 3:
                yield from ((at + part.start(), at + part.end()) for at in words[word])


def _is_random(value: str) -> bool:
    """Unlike a path or a long name, it changes often between letters and digits or cases."""
    if len(_CHANGE.findall(value.encode())) < 3:
        return False
    is_path = re.search(r"(?:^|/)[a-z_-]{3,}/", value)
    return not (is_path or _UUID.search(value) or is_words(value) or is_placeholder(value))


def _kind(before: str) -> str:
    before = re.sub(r"</key>\s*<string>$", "=", before)  # a property list
    names = re.finditer(r"[A-Za-z][\w-]*", before, re.ASCII)
    name = next((n for n in reversed([*names]) if n[0].lower() not in _BETWEEN), None)
    if not name or not _ONE_STATEMENT.fullmatch(before, name.end()):
        return ""
    if name[0].endswith("-") or _is_random(name[0]):  # the line above, in a block of base64
        return ""
    words = words_in(name[0])
    is_in_setting = re.search(_SETTINGS.get(words, ""), before[: name.start()].lower())
    return kind_hinted(words) if is_in_setting else ""
