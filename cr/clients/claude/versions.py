"""Which version of Claude Code wrote a record."""

from cr.storage.lines import Json, string


def version_in(data: Json) -> tuple[int, ...]:
    parts = string(data.get("version")).replace("-", ".").split(".")[:3]
    return tuple(int(part) for part in parts if part.isdecimal() and len(part) < 9)
