"""Find the secrets in a text: by their form, or by what they are assigned to or passed as.

A pattern that starts with a fixed word is searched for many times faster than any other, so each
rule starts with one and runs on the text in lower case. The vendors' forms are too many for that.
They are tried only on the long words. Patterns that few texts need are compiled on first use.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain

from cr.render.patterns import Words, long_words, lowered, matches
from cr.render.secret_forms import FORMS
from cr.render.secret_labels import labelled_in
from cr.render.secret_names import kind_named
from cr.render.secret_values import (
    PASSWORD,
    VALUE,
    Secret,
    is_code,
    is_drawn,
    is_no_password,
    is_placeholder,
    is_words,
    value_at,
    whole_line,
)

LONGEST_KEY = 20_000  # a private one
_LONG_VALUE = 300  # names inside a longer one are passed over, or they would be read many times
_MOST_REMEMBERED = 50_000
_harmless: set[bytes] = set()  # long words with no key in them. Most are paths, which recur
_IN_NAMES = bytes(byte for byte in range(128) if bytes([byte]).isalnum()) + b"_.-"

# In escaped text a word can follow \n, a colour code or %3D.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\n[nrt])|(?<=\dm)|(?<=\n(?:3D|20|22|3A)))"
_ODD = re.compile(rb"[0-9A-Z](?:(?<=\d)|(?![a-z]{2}))")  # a digit, or a capital that is no initial
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,20}[mK]")

# These endings leave a name as telling as it was. Any other is a `suffix`, and weakens it.
_ENDING = (
    rb"(?:[_-]?(?:base|b64|base64|value|data|string|prod|production|live|dev|staging|admin|root"
    rb"|old|new|\d{1,2})|(?P<suffix>[\w-]{2,40}+))??"
)
_GETS = (
    rb"""(?:\\{0,7}["'\]*]){0,2}(?:(?:: ?&?| )(?:str|string))?"""
    rb"""[ \t]{0,40}(?:=>|[:?]=|[:=>]|\xef\xbc\x9a)\*{0,2}[ \t]{0,40}"""  # also a wide colon
    rb"""(?:[bru](?=["'])|\r?\n[ \t]{1,40}(?="[^"\n]{4,200}"(?!:)))?"""
)
# define("NAME", "value"), setName("value"), NAME || "value" and #define NAME "value"
_IN_CODE = rb"""(?P<code>["'], ?|\(| \|\| | \?\? | {1,40})(?=["'])"""
_NEXT_FIELD = rb"""["']?,?\s{1,40}"?value(?:"?: |=(?=["']))"""  # as in Kubernetes and XML
_BLANK = rb""" (?:is:? )?(?=\S{0,40}[\d'])"""
_AFTER_NAME = re.compile(
    b"%b(?P<link>%b)" % (_ENDING, b"|".join((_GETS, _NEXT_FIELD, _IN_CODE, _BLANK)))
)
# Only for speed: a name before a plain word, a dot or the like fits none of the above.
_MAY_FIT = rb"(?! (?!is|str)[a-z]{1,40} )(?![\w-]{0,40}+[./;)])"
_NAMES = (
    rb"pass(?:word|wd|phrase|code)?+", rb"pwd?+", rb"secret", rb"token", rb"key", rb"auth",
    rb"credentials?+",
)  # fmt: skip
_LINE_STARTS = (b"\n", b"\t", "→".encode(), b"export ")  # a read numbers its lines
_CONTINUED = rb"[\\`^] ?\r?\n"  # in sh, PowerShell and cmd
_LONGEST_COMMAND = 2000
_IDENTIFIED = rb"identified (?:with \S{1,40} )?by "
_ABOUT_A_USER = rb"(?i)\b(?:(?:create|alter) (?:user|role|login)|grant) [^;]*$"
_OPTIONS = {
    b"-p": rb"(?:mysql|mariadb)\w{0,8} .{0,200}",
    b"-p ": rb"(?:sshpass|login|mongo\w{0,8}) (?:.{0,200}\s)?",
    b"-a ": rb"redis-cli (?:.{0,200}\s)?",
    b"-P ": rb"(?:sqlcmd|bcp|ipmitool) (?:.{0,200}\s)?",
}
_BEFORE_PASSWORDS = (
    rb"""echo (?:-n )?(?=\S{4,200} ?\| ?(?:sudo -S|.{0,100}--password-stdin))""",
    rb"""uth=?\(["'][\w.@-]{1,80}["'], ?(?=["'])""",  # auth=(user, password)
    rb"pass(?:in |out | )pass:",
    rb"redis-cli [^\n]{0,100}?\b(?:AUTH|auth) ",
)
# A slash ends the host, unless the password is base64 that nobody escaped.
_IN_URL = rb"://([^\s:/@\"'\\]{0,100}:)([^\s/\"'\\]{3,300}|(?!\d+/)[\w+/=]{16,300})@[\w\[$<{]"
_AS_USER = rb"://([A-Za-z0-9]{20,300})(?::|:x-oauth-basic)?@\w"
_AFTER_AWS_ID = rb"AKIA[A-Z0-9]{16}[\s,:;|\"']{1,5}(?![0-9a-f]{40})([A-Za-z0-9+/]{40})(?![\w+/])"
_KEY_LINE = r"(?:(?<=\\n)|(?<![\\A-Za-z0-9+/]))[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]{2,15}=+"


def secrets_in(text: bytes) -> Iterator[Secret]:
    data = b"\n" + text
    if b"\x1b" in data:
        yield from _highlighted(data)
        data = _COLOUR.sub(b"", data)
    words = long_words(data)
    yield from _by_form(words)
    lower = lowered(data)
    yield from _by_name(data, lower)
    yield from _in_commands(data, lower)
    for pattern in _BEFORE_PASSWORDS:
        for found in matches(pattern, data):
            yield from value_at(data, found.start(), found.end(), PASSWORD, False)
    yield from _in_sql(data, lower)
    yield from _in_urls(data)
    yield from _in_headers(data, lower)
    for found in matches(_AFTER_AWS_ID, data):
        yield from [Secret("AWS key", found[1].decode())] * (b"EXAMPLE" not in found[0])
    yield from _private_keys(data)
    yield from _seed_phrases(data, lower)
    yield from labelled_in(data, lower, words)


def _highlighted(data: bytes) -> Iterator[Secret]:
    """A search for a key's prefix puts colour codes inside the key."""
    for word in dict.fromkeys(word for word in data.split() if b"\x1b" in word):
        for secret in _by_form(long_words(_COLOUR.sub(b"", word))):
            if secret.value.encode() not in word:
                yield Secret(secret.kind, word.decode(errors="replace"), part_of=secret.value)
                break


@cache
def _any_form() -> re.Pattern[str]:
    return re.compile(f"{_WORD_START}(?:{'|'.join(FORMS.values())})", re.ASCII)


def _by_form(all_words: Words) -> Iterator[Secret]:
    words = [word for word in all_words if word not in _harmless]
    odd = sorted(filter(_ODD.search, words))
    values = _any_form().findall(b"\n".join([b"", *odd]).decode()) if odd else ()
    if not values and len(_harmless) < _MOST_REMEMBERED:
        _harmless.update(word for word in words if len(word) < _LONG_VALUE)
    for value in values:
        if len(set(value[-16:])) > 4 and not re.search("(?i)xxxxxx|example|your[_-]", value):
            kind = (kind for kind, form in FORMS.items() if re.match(form, value, re.ASCII))
            yield Secret(next(kind), value)


def _by_name(data: bytes, lower: bytes) -> Iterator[Secret]:
    """NAME=value in any language, <name>value, --name value, and "the password is value"."""
    for word in _NAMES:
        done = 0
        for at, name_end in map(re.Match.span, matches(word + _MAY_FIT, lower)):
            if at < done or not (found := _AFTER_NAME.match(lower, name_end)):
                continue
            before = data[max(at - 40, 0) : at]
            start = at - len(before) + len(before.rstrip(_IN_NAMES))
            name = data[start:name_end].decode()
            suffix = data[slice(*found.span("suffix"))].decode()
            in_full = "api " + name if before[-4:].lower() == b"api " else name
            if not (kind := kind_named(in_full, suffix)):
                continue
            gets, end = found["link"].decode(errors="replace"), found.end()
            is_option = name.startswith("--")
            if found["code"]:
                is_assigned = is_option or _is_in_code(data, start, name, found["code"])
            elif gets.endswith(" ") and not gets.rstrip().endswith((*":=>*\uff1a", " is")):
                is_assigned = is_option or (not suffix and _is_setting(data, start, name))
            elif ">" in gets and "=" not in gets:
                is_assigned = data[start - 1 : start] == b"<"
            elif name.lower() == "pass":  # far more often, a test passes
                is_assigned = gets == "=" or data[end : end + 1] in b"\"'"
            else:
                is_assigned = True
            # In a shell or a settings file, a bare word is no variable.
            is_plain = is_option or (name.isupper() and " =" not in gets)
            secrets: list[Secret] = []
            if is_plain and gets == "=" and before.rstrip(_IN_NAMES).endswith(_LINE_STARTS):
                secrets += whole_line(data, end, kind)
            if is_assigned:
                secrets += value_at(data, start, end, kind, is_plain)
                value = VALUE.match(data, end)
                done = value.end() if value and len(value[0]) > _LONG_VALUE else 0
            # With a suffix, the name may be that of a setting, as in PASSWORD_POLICY=strict.
            yield from (each for each in secrets if not suffix or is_drawn(each, is_plain))


def _is_in_code(data: bytes, start: int, name: str, link: bytes) -> bool:
    """A list of names looks much the same as a call with a name and a value."""
    if link == b"(":
        return bool(re.search(r"(?:^|\.)(?:set|with)", name))
    if b"," in link:
        return bool(re.search(rb"""\w\( ?["']$""", data[max(start - 4, 0) : start]))
    return bool(link.strip()) or name.endswith("Password") or _is_setting(data, start, name)


def _is_setting(data: bytes, start: int, name: str) -> bool:
    """A name and a value with only a blank between them: in .netrc, SQL and `configure set`."""
    before = data[max(start - 60, 0) : start]
    verb = rb"(?:login \S+\s+|(?:setx?(?: -\w+)?|#define|ENV|WITH|with|ENCRYPTED|LOGIN) )$"
    if name.lower() == PASSWORD or "_" in name:
        return bool(re.search(verb, before)) or _is_about_a_user(data, start)
    return name in ("requirepass", "-storepass", "-keypass")


def _is_about_a_user(data: bytes, at: int) -> bool:
    """Whether this place is in an SQL statement that can set a password."""
    return bool(re.compile(_ABOUT_A_USER).search(data, max(at - 200, 0), at))


def _in_sql(data: bytes, lower: bytes) -> Iterator[Secret]:
    for found in matches(_IDENTIFIED, lower):
        start, end = found.span()
        if data.startswith(b"IDENTIFIED", start) or _is_about_a_user(data, start):
            yield from value_at(data, start, end, PASSWORD, False)


def _in_commands(data: bytes, lower: bytes) -> Iterator[Secret]:
    for found in matches(rb"-(?<=\s-)(?:p ?|[aP] |[fikLsSv]{0,4}u ?|-user[ =])(?=\S{4})", data):
        start, end = found.span()
        before = lower[max(start - _LONGEST_COMMAND, 0) : start]
        line = re.sub(_CONTINUED, b" ", before).rpartition(b"\n")[2]
        option = found[0]
        if b"u" in option:
            user = re.compile(rb"""["']?[\w.@-]{0,80}:""").match(data, end)
            if user and (b"curl" in line or not before.rpartition(b"\n")[2].strip()):
                yield from value_at(data, end, user.end(), PASSWORD, True)
        elif option in _OPTIONS and re.search(_OPTIONS[option] + b"$", line[-240:]):
            yield from value_at(data, start, end, PASSWORD, True)


def _in_urls(data: bytes) -> Iterator[Secret]:
    for found in matches(_IN_URL, data):
        user, value = (part.decode(errors="replace") for part in found.groups())
        is_word = value.isalpha() and len(value) < 12
        if is_placeholder(value) or (is_word and is_no_password(value)):
            continue
        yield Secret(PASSWORD, value, f"://{user}" * (is_word or len(value) < 6))
    for found in matches(_AS_USER, data):
        if not (is_words(value := found[1].decode()) or is_placeholder(value)):
            yield Secret("token", value)
    for found in matches(rb"@tcp\(", data):  # the address of a database in Go
        before = data[max(found.start() - 200, 0) : found.start()]
        if user := re.search(rb"""\w:(?=[^\s:"']{4,}$)""", before):
            yield from value_at(before, user.start(), user.end(), PASSWORD, True)
    for found in matches(rb"ig(?:nature)?=([\w%+/]{32,400})", data):
        if re.search(rb"[?&;](?:X-\w+-)?[sS]$", data[max(found.start() - 12, 0) : found.start()]):
            yield Secret("signature", found[1].decode())


def _in_headers(data: bytes, lower: bytes) -> Iterator[Secret]:
    scheme = (
        rb"""authorization[\\"'\]]{0,4} ?[:=,] ?[\\"'`]{0,4}(?:(?:basic|token|bot|apikey|key) )?"""
    )
    for pattern in (scheme, b"bearer "):
        for found in matches(pattern + rb"([\w.~+/=|:-]{8,2000})", lower):
            value = data[found.start(1) : found.end()].decode().rstrip(".:")
            is_random = not is_words(value) and (len(value) >= 20 or not value.isalpha())
            if is_random and not (is_placeholder(value) or is_code(value, True)):
                yield Secret("token", value)
                yield from _in_basic(value)
    sent = (rb"""cookie["']?:""", rb"curl [^\n]{0,200}?(?:-b|--cookie) ")
    cookies = (matches(start + rb""" ?["']?([^\n"'\\]{16,4000})""", lower) for start in sent)
    for found in chain.from_iterable(cookies):
        for pair in data[found.start(1) : found.end()].decode(errors="replace").split(";"):
            name, _, value = pair.strip().partition(" ")[0].partition("=")
            if re.search("(?i)sess|sid|token|auth|jwt", name) and re.fullmatch(
                r"[\w.%+/=-]{16,}", value
            ):
                yield from [Secret("cookie", value)] * (not is_words(value))


def _in_basic(value: str) -> Iterator[Secret]:
    """The password in the base64 of user:password."""
    with suppress(ValueError):
        password = a2b_base64(value).decode("ascii").partition(":")[2]
        if len(password) >= 8 and password.isprintable() and not password.isalpha():
            yield Secret(PASSWORD, password, part_of=value)


def _seed_phrases(data: bytes, lower: bytes) -> Iterator[Secret]:
    """The twelve to twenty-four words that open a wallet."""
    for name in (rb"mnemonic", rb"seed.?phrase"):
        pattern = name + rb"""["']? ?[:=] ?["']?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b"""
        for found in matches(pattern, lower):
            yield Secret("seed phrase", data[found.start(1) : found.end(1)].decode())


def _private_keys(data: bytes) -> Iterator[Secret]:
    """Line by line, since a key recurs with line numbers, indents or escapes between its lines."""
    starts = [*matches(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----", data)]
    for start, end in zip(starts, [*map(re.Match.start, starts[1:]), len(data)], strict=False):
        piece = data[start.end() : min(end, start.end() + LONGEST_KEY)]
        body, first, done = piece.partition(b"-----END")[0].decode(errors="replace"), "", 0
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
