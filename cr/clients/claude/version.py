"""The version of Claude Code, as its records state it."""

from functools import lru_cache

from cr.storage.lines import Json, string


def version_in(data: Json) -> tuple[int, ...]:
    """Of the client that wrote a record."""
    return _as_numbers(string(data.get("version")))


@lru_cache(64)
def _as_numbers(version: str) -> tuple[int, ...]:
    parts = version.replace("-", ".").split(".")[:3]
    return tuple(int(part) for part in parts if part.isdecimal() and len(part) < 9)
