"""Whether what stands in a secret's place is one, and not code, a placeholder or prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Secret(NamedTuple):
    kind: str
    value: str
    # What stands before a value that is an ordinary word, and is a secret only there.
    after: str = ""
    part_of: str = ""  # the whole, if it is one of several pieces


PASSWORD = "password"
_GROUPS = "[A-Za-z0-9]{4}(?: [A-Za-z0-9]{4}){3,7}"  # an app password
# In quotes, which may be escaped, in groups, or bare.
VALUE = re.compile(
    rb"""(?:"(?P<double>(?:[^"\\\n]|\\.){4,8000})"|'(?P<single>[^'\n]{4,8000})'"""
    rb"""|`(?P<tick>[^`\s]{4,8000})`|\\{1,7}"(?P<escaped>[^"\\\n]{4,8000})\\"""
    rb"""|(?P<groups>%b)(?=[ \t]*(?:[\r\n#"'`\\]|\Z))"""
    rb"""|(?P<bare>[^\s"'`\\=:>{\[(](?:[^\s"'`\\&]|&(?!\w{1,40}=)){3,8000}))""" % _GROUPS.encode()
)
_PLACEHOLDER = re.compile(
    r"^\$[a-z]+$|^\$[a-z0-9]*_\w*$|\$\{\w+[}:.]|\$\(\w+[ )]|^\$[{(]|\{\{"  # variables
    r"|^\{.*\}$|^%\w+%$|%[sv]$"  # formats
    r"|^<[\w -]+>?$|^~/|^\.{0,2}/[a-z_.-]{1,12}/[a-z_.-]|^\w+://"  # blanks, paths, addresses
    r"|^\W*$|\.\.\.|…|xxxx|\*\*\*|redacted|masked"
    r"|your|example|placeholder|change[_-]?me|dummy|fake|replace|[_-]here$"
    r"|^(?:(?:test|mock|sample|some|invalid|wrong|bad)[_ -]|my[_-])[a-z_ -]*\d{0,3}$"
)
_NO_PASSWORD = (
    r"pass|pwd|secret|token|test|^(?:str|string|text|true|false|null|none|nil|undefined|required"
    r"|optional|bool|boolean|number|bytes|hidden|empty|value|unknown|await|self|this|user|error)$"
)
_WORD = re.compile(r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,})\d{0,3}(?![a-z])|[_.:/ -]\d{0,4}")
# A name with its attributes, and what may follow it in code.
_EXPRESSION = re.compile(
    r"[*&!$]?([A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*)(?:([(\[<{)}\]]).*|[!?]?)"
)
# What tells settings.db_url2 or String(255) from Blue.Falcon77 or Winter(2024).
_SIGN_OF_CODE = (
    r"_|\(\)|[(\[]$|(?:\b|(?<=[a-z])(?=[A-Z]))(?i:pass|password|pwd|secret|token|key|cred|credential"
    r"|env|environ|getenv|conf|config|cfg|setting|self|this|arg|opt|option|get|random|generate"
    r"|base|sha|uuid|str|string|char|n?varchar|text|column|field|u?int|byte)s?(?![a-z])"
)
_SIGN_OF_PROSE = (
    r"(?i)\b(?:pass(?:word|wort|phrase|e)?s?|secret|token|test|must|should|least|enter|required"
    r"|invalid|incorrect|characters?|chars)\b"
)
_TO_LINE_END = rb"""(?!["'`$])[!-~]{8,128}(?=\r?\n|\Z)"""
# Three words or more, of which the second is no program and the line no sentence.
_WORDS_TO_LINE_END = (
    rb"[A-Za-z]{1,20} (?!(?:psql|pg\w*|my\w*|mongo\w*|(?:create|drop)db|docker|p?npm|npx|yarn|bun"
    rb"|node|python3?|uv|poetry|go|cargo|make|bundle|rails|php|mvn|sudo|(?:ba|s)?sh|is|in|and|for)"
    rb" )\w{1,20}(?: [\w!]{1,20}){1,10}(?=\r?\n|\Z)"
)
_END_OF_BARE = re.compile(r"[;,]\w{1,40}=|;\w{1,20} \w{1,20}=|</")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value.lower()))


def is_no_password(words: str) -> bool:
    """A type, a keyword, or a word for a password."""
    return bool(re.search(_NO_PASSWORD, words.lower()))


def is_words(value: str) -> bool:
    """As in prose or a variable's name, and unlike anything that was drawn at random."""
    return not _WORD.sub("", value)


def value_at(data: bytes, name_at: int, start: int, kind: str, is_plain: bool) -> Iterator[Secret]:
    """The value that starts here, if it is a secret. Where `is_plain`, a word is no variable."""
    found = VALUE.match(data, start)
    if not found or not (how := found.lastgroup):
        return
    value = found[how].decode(errors="replace")
    if how == "bare":
        value = _without_closers(_END_OF_BARE.split(value)[0])
        ends_line = data[start + len(value.encode()) :][:1] in b"\r\n\\"
        if is_code(value, is_plain, ends_line) and not _only_looks_like_code(value, is_plain):
            return
    if len(value) < 4 or is_placeholder(value):
        return
    is_literal = is_plain or how in ("double", "single", "escaped")
    if kind != PASSWORD and _is_key(value, is_plain):
        yield Secret(kind, value)
    elif kind != PASSWORD:
        # Unlike a key or a token, a secret may have been made up by a person.
        is_chosen = kind == "secret" and len(value) >= 16 and not value.isupper()
        is_odd = is_plain or re.search(r" .*\d", value)
        if is_chosen and is_odd and _may_be_password(value, is_literal, is_plain):
            yield Secret(kind, value)
    elif _is_unusual(value):
        yield Secret(kind, value)
    elif _may_be_password(value, is_literal or how == "groups", is_plain):
        after = data[name_at : found.start(how)].decode(errors="replace")
        yield Secret(kind, value, after if len(value) < 12 else "")
        if re.fullmatch(_GROUPS, value):  # it works without the blanks too
            yield Secret(kind, value.replace(" ", ""), part_of=value)


def _without_closers(value: str) -> str:
    """Without the punctuation after it, but with a bracket that closes one of its own."""
    kept = value.rstrip(",;.)}]:")
    is_closed = re.match(r"[^(]*\([^()]+\)|[^[]*\[[^][]+\]", value)
    return is_closed[0] if is_closed and is_closed.end() > len(kept) else kept


def whole_line(data: bytes, start: int, kind: str) -> Iterator[Secret]:
    """In a file of variables, a password runs to the end of its line, whatever its signs."""
    if kind == PASSWORD and (found := re.compile(_WORDS_TO_LINE_END).match(data, start)):
        words = found[0].decode()
        if not (re.search(_SIGN_OF_PROSE, words) or is_placeholder(words)):
            yield Secret(kind, words)
    elif found := re.compile(_TO_LINE_END).match(data, start):
        value = found[0].decode()
        if re.match(r"[A-Za-z_]{3,}[.(\[]", value):
            is_secret = kind == PASSWORD and not re.search(_SIGN_OF_CODE, value)
        else:
            is_secret = all(
                re.search(signs, value) for signs in ("[a-z]", "[A-Z]", r"\d", r"[^\w-]")
            )
        is_last = not re.search(r"[;&,][A-Z_]{3,}=|\\n|[,;]$", value)
        if is_secret and is_last and not is_placeholder(value):
            yield Secret(kind, value)


def is_drawn(secret: Secret, is_plain: bool) -> bool:
    """Unlike the value of a setting. In a shell, words with a number are odd enough."""
    value = secret.value
    if secret.after or len(value) < 8 or re.fullmatch(r"0x\w{1,18}|[A-Z\d]*_[A-Z\d_]*", value):
        return False
    if is_words(value) or " " in value:
        is_odd = re.search(r"[a-z ]\d", value) or re.fullmatch(_GROUPS, value)
        return is_plain and secret.kind == PASSWORD and bool(is_odd)
    return bool(re.search(r"\d", value)) and (is_plain or not re.search(r"[(\[{]", value))


def _is_key(value: str, is_plain: bool) -> bool:
    has_digit = any(map(str.isdigit, value))
    if " " in value or not value.strip("0123456789.e-"):
        return False
    if is_words(value):
        return is_plain and has_digit and len(value) >= 10 and not value.isupper()
    has_brackets = any(sign in value for sign in "()[]{}|,")
    return len(value) >= (24 if has_brackets else 8 if has_digit else 16)


def _is_unusual(value: str) -> bool:
    """So that it can be masked anywhere without spoiling other text."""
    if len(value) < 6 or " " in value or value.isdigit() or value.isalpha():
        return False
    return any(map(str.isdigit, value)) or not is_words(value)


def _may_be_password(words: str, is_literal: bool, is_plain: bool) -> bool:
    if " " not in words:
        return not is_no_password(words) and (is_literal or (len(words) > 7 and words.isalnum()))
    # A passphrase in lower case may hold any word but one for a password.
    is_prose = is_no_password(words) if words.islower() else re.search(_SIGN_OF_PROSE, words)
    if is_prose or not re.fullmatch(r"\w.*\S", words):
        return False
    is_label = not (words[0].islower() or re.search(r"\d", words))  # such as "Sign in"
    return is_literal and (is_plain or not is_label)


def _only_looks_like_code(value: str, is_plain: bool) -> bool:
    has_number = re.search(r"\d" if is_plain else r"^[A-Z].*\d\d", value)
    return bool(has_number) and not re.search(_SIGN_OF_CODE, value)


def is_code(value: str, is_plain: bool, ends_line: bool = False) -> bool:
    """Whether a value with no quotes is a variable, a call or a type."""
    if not (found := _EXPRESSION.fullmatch(value)):
        return False
    name, bracket = found.groups()
    if not is_words(name):  # a short or odd name, such as os.b64 or x
        is_tidy = re.fullmatch(r"[a-z_][a-z_0-9.]*|[A-Za-z_]+", name)
        is_attribute = re.search(r"\.[A-Za-z][a-z_]{2}[A-Za-z_]*$", name)
        return bool(is_attribute or (is_tidy and bracket and not is_plain))
    if bracket or "." in name:
        return True
    if name.isupper():
        return not name[-1].isdigit()
    is_setting = ends_line and name.islower() and "_" not in name  # as in YAML
    return not (is_plain or is_setting or name[-1].isdigit())
