"""Find a long random word by the name that stands before it, whatever the syntax in between.

A weak password needs a strict assignment to tell it from prose. A random word does not, so this
covers calls, tables, typed declarations and sentences without a rule for each.
"""

import re
from collections.abc import Iterator

from cr.render.patterns import long_words
from cr.render.secret_values import PASSWORD, Secret, is_placeholder, is_words

_REACH = 100  # how far before the word its name may start
_KINDS = {
    **dict.fromkeys(("password", "passwords", "passwd", "passphrase", "pass", "pw"), PASSWORD),
    **dict.fromkeys(("secret", "secrets", "salt"), "secret"),
    **dict.fromkeys(("token", "tokens", "pat", "refresh", "access"), "token"),
    **dict.fromkeys(("key", "keys", "apikey", "psk", "appid"), "key"),
}
_DIGIT = re.compile(rb"\d")
_CLUE = re.compile(b"pa[st]|pw|secret|salt|token|refresh|access|key|psk|appid")
# By themselves these are too common. Each names a secret only in this setting.
_SETTINGS = {
    "key": r"(?:[?&]|api |secret |access |private |tls\.)$", "keys": r"api $",
    "pass": r"(?:^|\n) *$", "appid": r"[?&]$",
    "refresh": r'"$', "access": r'"$', "pat": r"(?:^|\n) *$",
}  # fmt: skip
_HARMLESS = re.compile(
    r"\b(?:id|ids|name|path|file|dir|url|hash|sha\d*|digest|fingerprint|checksum|address|contract"
    r"|mint|public|pub|publishable|site|page|next|continuation|cache|idempotency|sort|primary"
    r"|foreign|partition|row|object|storage|host|gpg|dedupe?|commit|test|tests)\b"
)
_BETWEEN = frozenset(
    ("str", "string", "static", "optional", "none", "value", "default", "is", "b", "r", "u", "body")
)
_ONE_STATEMENT = re.compile(r"(?:[^\n;.#]*[:=(|>][ \r]*\n)?[^\n;.#@{}]*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def labelled_in(data: bytes, lower: bytes) -> Iterator[Secret]:
    for start, end in long_words(data, b"_-+/"):
        if not _DIGIT.search(data, start, end):
            continue
        start += data[start - 1 : start] == b"\\"  # the letter of an escape
        reach = max(start - _REACH, 0)
        if _CLUE.search(lower, reach, start) and _is_random(value := data[start:end].decode()):
            is_file_name = re.match(rb"\.[a-z]{1,5}\b|\(", data[end : end + 7])
            if not is_file_name and (kind := _kind(data[reach:start].decode(errors="replace"))):
                yield Secret(kind, value)


def _is_random(value: str) -> bool:
    """Unlike a path or a long name, it changes often between letters and digits or cases."""
    if len(re.findall(r"\d[A-Za-z]|[a-z][A-Z](?![a-z]{3})", value)) < 3:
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
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[0])]
    if _HARMLESS.search(" ".join(words)):
        return ""
    setting = _SETTINGS.get(words[0], "") if len(words) == 1 else ""
    if not re.search(setting, before[: name.start()].lower()):
        return ""
    return next((_KINDS[word] for word in reversed(words) if word in _KINDS), "")
