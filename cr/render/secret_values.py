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
# In quotes, which may be escaped, or bare.
VALUE = re.compile(
    rb"""(?:"(?P<double>(?:[^"\\\n]|\\.){4,8000})"|'(?P<single>[^'\n]{4,8000})'"""
    rb"""|`(?P<tick>[^`\s]{4,8000})`|\\{1,7}"(?P<escaped>[^"\\\n]{4,8000})\\"""
    rb"""|(?P<bare>[^\s"'`\\=:>{\[(](?:[^\s"'`\\&]|&(?!\w{1,40}=)){3,8000}))"""
)
_PLACEHOLDER = re.compile(
    r"^\$[a-z]+$|^\$[a-z0-9]*_\w*$|\$\{\w+[}:.]|\$\(\w+[ )]|^\$[{(]|\{\{"  # variables
    r"|^\{.*\}$|^%\w+%$|%[sv]$"  # formats
    r"|^<[\w -]+>?$|^~/|^\.{0,2}/[a-z_.-]{1,12}/[a-z_.-]|^\w+://"  # blanks, paths, addresses
    r"|^\W*$|\.\.\.|…|xxxx|\*\*\*|redacted|masked"
    r"|your|example|placeholder|change[_-]?me|dummy|fake|replace|[_-]here$"
    r"|^(?:test|mock|sample|my|some|invalid|wrong|bad)[_ -][a-z_ -]*\d{0,3}$"
)
_NO_PASSWORD = re.compile(
    r"pass|pwd|secret|token|test|^(?:str|string|text|true|false|null|none|nil|undefined|required"
    r"|optional|bool|boolean|number|bytes|hidden|empty|value|unknown|await|self|this|user|error)$"
)
_WORD = re.compile(r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,})\d{0,3}(?![a-z])|[_.:/ -]\d{0,4}")
# A name with its attributes, and what may follow it in code.
_EXPRESSION = re.compile(
    r"[*&!$]?([A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*)(?:([(\[<{)}\]]).*|[!?]?)"
)
_TO_LINE_END = re.compile(rb"""(?!["'`$]|[A-Za-z_]{3,}[.(\[])[!-~]{8,128}(?=\r?\n|\Z)""")
_END_OF_BARE = re.compile(r"[;,]\w{1,40}=|;\w{1,20} \w{1,20}=|</")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value.lower()))


def is_no_password(words: str) -> bool:
    """A type, a keyword, or a word for a password."""
    return bool(_NO_PASSWORD.search(words.lower()))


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
        value = _END_OF_BARE.split(value)[0].rstrip(",;.)}]:")
        ends_line = data[start + len(value.encode()) :][:1] in b"\r\n\\"
        if is_code(value, is_plain, ends_line):
            return
    if len(value) < 4 or is_placeholder(value):
        return
    if kind != PASSWORD:
        if _is_key(value, is_plain):
            yield Secret(kind, value)
    elif _is_unusual(value):
        yield Secret(kind, value)
    elif _may_be_password(value, is_plain or how in ("double", "single", "escaped")):
        after = data[name_at : found.start(how)].decode(errors="replace")
        yield Secret(kind, value, after if len(value) < 12 else "")


def whole_line(data: bytes, start: int, kind: str) -> Iterator[Secret]:
    """In a file of variables, a drawn password runs to the end of its line, whatever its signs."""
    found = _TO_LINE_END.match(data, start)
    value = found[0].decode() if found else ""
    is_drawn = all(re.search(signs, value) for signs in ("[a-z]", "[A-Z]", r"\d", r"[^\w-]"))
    is_last = not re.search(r"[;&,][A-Z_]{3,}=|\\n|[,;]$", value)
    if is_drawn and is_last and not is_placeholder(value):
        yield Secret(kind, value)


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


def _may_be_password(words: str, is_literal: bool) -> bool:
    if is_no_password(words) or (" " in words and not words.islower()):
        return False
    return is_literal or (len(words) > 7 and words.isalnum())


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
