"""Find the secrets in a text: by their form, or by what they are assigned to or passed as.

A pattern that starts with a fixed word is searched for many times faster than any other, so each
rule starts with one and runs on the text in lower case. The vendors' forms are too many for that.
They are tried only on the long words, which a copy of the text with one letter for all shows.
"""

from __future__ import annotations

import re
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cr.render.secret_forms import FORMS


class Secret(NamedTuple):
    kind: str
    value: str
    # What stands before a value that is an ordinary word, and is a secret only there.
    after: str = ""
    part_of: str = ""  # the first piece, if it is one of several


_PASSWORD = "password"
_LONG_VALUE = 300  # names inside a longer one are passed over, or they would be read many times
_LETTERS = bytes(
    ord("a") if bytes([byte]).isalnum() or byte in b"_-./+:=" else ord(" ") for byte in range(256)
)
_IN_NAMES = bytes(byte for byte in range(128) if bytes([byte]).isalnum()) + b"_.-"
_LONG_WORD = b"a" * 20 + b"a*"
# In escaped text a word can follow \n, a colour code or %3D.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\n[nrt])|(?<=\dm)|(?<=\n(?:3D|20|22|3A)))"

# In quotes, which may be escaped, or bare.
_VALUE = (
    rb"""(?:"(?P<double>(?:[^"\\\n]|\\.){4,8000})"|'(?P<single>[^'\n]{4,8000})'"""
    rb"""|`(?P<tick>[^`\s]{4,8000})`|\\{1,7}"(?P<escaped>[^"\\\n]{4,8000})\\"""
    rb"""|(?P<bare>[^\s"'`\\=:>{\[(](?:[^\s"'`\\&]|&(?!\w{1,40}=)){3,8000}))"""
)
_ENDING = rb"(?:[_-]?(?:base|b64|base64|value|data|string|prod|production|live|dev|\d{1,2}))?"
_GETS = (
    rb"""(?:\\{0,7}["'\]*]){0,2}(?:: ?(?:str|string))?"""
    rb"""[ \t]{0,20}(?:=>|:=|[:=>])\*{0,2}[ \t]{0,20}"""
)
_AFTER_NAME = _ENDING + b"(?:" + _GETS + rb"| (?:is:? )?(?=\S{0,40}\d))"
_NAMES = (
    rb"pass(?:word|wd|phrase|code)?", rb"pwd", rb"secret", rb"token", rb"key", rb"auth",
    rb"credentials?",
)  # fmt: skip
_SECRET_KEY = re.compile(
    r"(?:api|secret|access|private|auth|sign|signing|crypt|encryption|master|licen[cs]e|account"
    r"|client|app|application|subscription|service|role|admin|session|shared|hmac|jwt|deploy)"
    r"[_. -]?key"
)
_NO_SECRET_NAME = re.compile(
    r"(?:by|com|sur|first_?|second_?|render_?)pass|^(?:old)?pwd$|public|publishable|page_?token"
    r"|next_?token|continuation"
)
_OPTIONS = (
    (rb"(?:mysql|mariadb)\w{0,8} .{0,200}", b"-p"),
    (rb"(?:sshpass|login|mongo\w{0,8}) (?:.{0,200} )?", b"-p "),
    (rb"redis-cli (?:.{0,200} )?", b"-a "),
)
_PLACEHOLDER = re.compile(
    r"^[$%<@~*&#{\[(/.-]\W|^\$[a-z]+$|^\$[a-z0-9]*_\w*$|^[<~]"
    r"|^\.?/[\w.-]+/[a-z]|\$[{(]|\{\{|^\{.*\}$|%[sv]\b|\.\.\.|…"
    r"|xxxx|\*\*\*|your|example|placeholder|redacted|masked|changeme|change[_-]me|dummy|fake"
    r"|replace|^(?:test|mock|sample|my|some|invalid|wrong|bad)[_ -]|[_-]here$|^\w+://|^%\w+%$"
)
_NOT_A_PASSWORD = re.compile(
    r"pass|pwd|secret|token|test|^(?:str|string|text|true|false|null|none|nil|undefined|required"
    r"|optional|bool|boolean|number|bytes|hidden|empty|value|unknown|await|self|this|user|error)$"
)
_CODE = re.compile(r"[A-Za-z_$*&!][\w$]*(?:(?:\??\.|::|->)[A-Za-z_][\w$]*)*(?:[(\[<{].*|[!?]?)")
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,}|[A-Z]{2,})\d{0,3}(?![a-z])|[_.:/ -]\d{0,4})")
_KEY_LINE = r"(?:(?<=\\n)|(?<![\\A-Za-z0-9+/]))[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]{2,15}=+"


def secrets_in(text: str) -> Iterator[Secret]:
    data = text.encode(errors="replace")
    lower = data.lower()
    yield from _by_form(data)
    yield from _by_name(data, lower)
    yield from _in_commands(data, lower)
    yield from _in_urls(data)
    yield from _in_headers(data, lower)
    yield from _private_keys(data)


@cache
def _any_form() -> re.Pattern[str]:
    return re.compile(f"{_WORD_START}(?:{'|'.join(FORMS.values())})", re.ASCII)


def _by_form(data: bytes) -> Iterator[Secret]:
    words = {data[w.start() : w.end()] for w in re.finditer(_LONG_WORD, data.translate(_LETTERS))}
    for value in _any_form().findall(b"\n".join([b"", *sorted(words)]).decode()) if words else ():
        if len(set(value[-16:])) > 4 and not re.search("(?i)xxxxxx|example|your[_-]", value):
            kind = (kind for kind, form in FORMS.items() if re.match(form, value, re.ASCII))
            yield Secret(next(kind), value)


def _by_name(data: bytes, lower: bytes) -> Iterator[Secret]:
    """NAME=value in any language, <name>value, --name value, and "the password is value"."""
    for word in _NAMES:
        done = 0
        for found in re.finditer(b"(" + word + b")" + _AFTER_NAME, lower):
            if found.start() < done:
                continue
            before = data[max(found.start() - 40, 0) : found.start()]
            start = found.start() - len(before) + len(before.rstrip(_IN_NAMES))
            name = data[start : found.end(1)].decode()
            if not (kind := _kind_named(name, before)):
                continue
            gets = data[found.end(1) : found.end()].decode(errors="replace")
            is_option = name.startswith("--")
            if gets.endswith(" ") and not gets.rstrip().endswith((*":=>*", " is")):
                is_assigned = is_option or _is_setting(data, start, name)
            elif ">" in gets and "=" not in gets:
                is_assigned = data[start - 1 : start] == b"<"
            elif name.lower() == "pass":  # far more often, a test passes
                is_assigned = gets == "=" or data[found.end() : found.end() + 1] in b"\"'"
            else:
                is_assigned = True
            # In a shell or a settings file, a bare word is no variable.
            is_plain = is_option or (name.isupper() and " =" not in gets)
            if is_assigned:
                yield from _value_at(data, start, found.end(), kind, is_plain)
                value = re.compile(_VALUE).match(data, found.end())
                done = value.end() if value and len(value[0]) > _LONG_VALUE else 0


def _is_setting(data: bytes, start: int, name: str) -> bool:
    """A name and a value with only a blank between them: in .netrc, SQL and `configure set`."""
    before = data[max(start - 60, 0) : start]
    return (name.lower() == _PASSWORD or "_" in name) and bool(
        re.search(rb"(?:login \S+\s+|(?:set|ENV|WITH|with) )$", before)
    )


def _kind_named(name: str, before: bytes) -> str:
    lower = name.lower()
    if _NO_SECRET_NAME.search(lower) and name not in ("Pwd", "pwd"):
        return ""
    if lower.endswith("key"):
        is_secret = _SECRET_KEY.search(lower) or before[-4:].lower() == b"api "
        return "key" if is_secret or name.endswith("_KEY") else ""
    if lower.endswith(("secret", "token")):
        return "secret" if lower.endswith("secret") else "token"
    return "credential" if lower.endswith(("auth", "credential", "credentials")) else _PASSWORD


def _value_at(data: bytes, lead: int, start: int, kind: str, is_plain: bool) -> Iterator[Secret]:
    """The value that starts here, unless it is code or a placeholder. Its name is at `lead`."""
    found = re.compile(_VALUE).match(data, start)
    if not found or not (how := found.lastgroup):
        return
    value = found[how].decode(errors="replace")
    if how == "bare":
        value = re.split(r"[;,]\w{1,40}=|;\w{1,20} \w{1,20}=|</", value)[0].rstrip(",;.)}]:")
        if _is_code(value, is_plain, data[found.start() + len(value.encode()) :][:1]):
            return
    if len(value) < 4 or _PLACEHOLDER.search(value.lower()):
        return
    is_words, has_digit = not _WORDS.sub("", value), any(map(str.isdigit, value))
    if kind != _PASSWORD:
        if is_words:
            is_secret = is_plain and has_digit and len(value) >= 10 and not value.isupper()
        else:
            is_secret = len(value) >= (8 if has_digit else 20) and bool(
                value.strip("0123456789.e-")
            )
        yield from [Secret(kind, value)] * (is_secret and not re.search(r"[\s()\[\]{}|,]", value))
        return
    is_odd = (has_digit or not (is_words or value.isalpha())) and " " not in value
    if is_odd and len(value) >= 6 and not value.isdigit():
        yield Secret(kind, value)
    elif _NOT_A_PASSWORD.search(value.lower()) or (" " in value and not value.islower()):
        return
    elif how in ("double", "single", "escaped") or is_plain or (len(value) > 7 and value.isalnum()):
        after = data[lead : found.start(how)].decode(errors="replace")
        yield Secret(kind, value, after * (len(value) < 12))


def _is_code(value: str, is_plain: bool, following: bytes) -> bool:
    """Whether a value with no quotes is a variable, a call or a type."""
    if re.match(r"[A-Za-z_.]{1,40}[)}\]]", value):
        return True
    if not _CODE.fullmatch(value):
        return False
    if re.search(r"^[\w$.*&!:?>-]+[(\[<{]", value):
        return bool(re.match(r"[\W]?[A-Za-z_.$:?>-]+\d{0,2}[A-Za-z_.]*[(\[<{]", value))
    if _WORDS.sub("", value.strip("*&!?$")):  # nobody names a variable so
        return bool(re.search(r"\.[a-zA-Z_]+$", value))
    if "." in value or value.isupper():
        return True
    is_alone = following in b"\r\n\\" and value.islower() and "_" not in value
    return not (is_plain or is_alone or value.rstrip("!?")[-1:].isdigit())


def _in_commands(data: bytes, lower: bytes) -> Iterator[Secret]:
    for found in re.finditer(rb" -(?:p ?|a |u ?|-user[ =])(?=\S{4})", data):
        start, end = found.span()
        line = lower[max(start - 240, 0) : start + 1].rpartition(b"\n")[2]
        option = found[0][1:]
        if b"u" in option:
            user = re.compile(rb"""["']?[\w.@-]{0,80}:""").match(data, end)
            if user and (b"curl" in line or not line.strip()):
                yield from _value_at(data, end, user.end(), _PASSWORD, True)
        elif any(option == flag and re.search(command + b"$", line) for command, flag in _OPTIONS):
            yield from _value_at(data, start, end, _PASSWORD, True)


def _in_urls(data: bytes) -> Iterator[Secret]:
    for found in re.finditer(rb"://([^\s:/@\"'\\]{0,100}:)([^\s/\"'\\]{3,300})@[\w\[$<{]", data):
        user, value = (part.decode(errors="replace") for part in found.groups())
        is_word = value.isalpha() and len(value) < 12
        if _PLACEHOLDER.search(value.lower()) or (
            is_word and _NOT_A_PASSWORD.search(value.lower())
        ):
            continue
        yield Secret(_PASSWORD, value, f"://{user}" * (is_word or len(value) < 6))
    for found in re.finditer(rb"ig(?:nature)?=([\w%+/]{32,400})", data):
        if re.search(rb"[?&;](?:X-\w+-)?[sS]$", data[max(found.start() - 12, 0) : found.start()]):
            yield Secret("signature", found[1].decode())


def _in_headers(data: bytes, lower: bytes) -> Iterator[Secret]:
    scheme = (
        rb"""authorization[\\"'\]]{0,4} ?[:=,] ?[\\"'`]{0,4}(?:(?:basic|token|bot|apikey|key) )?"""
    )
    for pattern in (scheme, b"bearer "):
        for found in re.finditer(pattern + rb"([\w.~+/=|:-]{8,2000})", lower):
            value = data[found.start(1) : found.end()].decode().rstrip(".:")
            is_random = _WORDS.sub("", value) and (len(value) >= 20 or not value.isalpha())
            if is_random and not (_PLACEHOLDER.search(value.lower()) or _is_code(value, True, b"")):
                yield Secret("token", value)
                yield from _in_basic(value)
    for found in re.finditer(rb"""cookie["']?: ?["']?([^\n"'\\]{16,4000})""", lower):
        for pair in data[found.start(1) : found.end()].decode(errors="replace").split(";"):
            name, _, value = pair.strip().partition("=")
            if re.search("(?i)sess|sid|token|auth|jwt", name) and re.fullmatch(
                r"[\w.%+/=-]{16,}", value
            ):
                yield from [Secret("cookie", value)] * bool(_WORDS.sub("", value))


def _in_basic(value: str) -> Iterator[Secret]:
    """The password in the base64 of user:password."""
    with suppress(ValueError):
        password = a2b_base64(value).decode("ascii").partition(":")[2]
        if len(password) >= 8 and password.isprintable() and not password.isalpha():
            yield Secret(_PASSWORD, password, part_of=value)


def _private_keys(data: bytes) -> Iterator[Secret]:
    """Line by line, since a key recurs with line numbers, indents or escapes between its lines."""
    pieces = re.split(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----", data)
    for piece in pieces[1:]:
        body, first, done = piece[:20_000].partition(b"-----END")[0].decode(errors="replace"), "", 0
        for line in re.finditer(_KEY_LINE, body):
            if line.start() - done > (40 if first else 200):  # the key has ended, or never began
                break
            if (
                len(line[0]) >= 40
                or (first and len(line[0]) >= 6)
                or re.search(r"\d", line[0][15:])
            ):
                first, done = first or body, line.end()
                yield Secret("private key", line[0], part_of=first)
