"""Option values that need more than docopt."""

import time

from cr.errors import BadUsage
from cr.storage.lines import Json

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_MULTIPLES = {"k": 1000, "m": 1_000_000}


def ago(options: Json, name: str, has_minutes: bool = True) -> float | None:
    """The moment that an age like 30d names. A bare number is days."""
    text = options[name]
    if text is None:
        return None
    digits, unit = (text[:-1], text[-1]) if text[-1:] in _SECONDS else (text, "d")
    if not digits.isdecimal() or len(digits) > 12:
        examples = "90m, " * has_minutes + "12h, 30d or 2w"
        raise BadUsage(f"{name} takes an age such as {examples}, not {text!r}")
    if unit == "m" and not has_minutes:
        days = int(digits) * 30
        raise BadUsage(f"{name} {text} could mean minutes or months. For months, give {days}d")
    return time.time() - int(digits) * _SECONDS[unit]


def count(options: Json, name: str, least: int = 1) -> int | None:
    text = options[name]
    if text is None:
        return None
    multiple = _MULTIPLES.get(text[-1:].lower(), 1)
    digits = text[:-1] if multiple > 1 else text
    if not digits.isdecimal() or len(digits) > 12 or int(digits) * multiple < least:
        raise BadUsage(f"{name} takes a whole number of at least {least}, not {text!r}")
    return int(digits) * multiple


def choice(options: Json, name: str, choices: tuple[str, ...]) -> str | None:
    text: str | None = options[name]
    if text is not None and text not in choices:
        raise BadUsage(f"{name} takes one of {', '.join(choices)}, not {text!r}")
    return text
