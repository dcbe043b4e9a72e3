"""Where the backup store is, and the quick look at it that every check takes."""

import os
import sys
from functools import cache

from cr.storage.lines import File, Json, parse
from cr.storage.session import safe_name

INDEX = "index.json"
_EDGE = 4096


@cache
def store_folder(option: str | None) -> str:
    folder = option or os.environ.get("CR_BACKUP_DIR") or os.path.join(_user_data(), "cr/backups")
    return os.path.abspath(os.path.expanduser(folder))


def _user_data() -> str:
    """Spelled out, since the library that knows this takes longer to import than a check."""
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.environ.get("XDG_DATA_HOME", "").strip() or usual


@cache
def folders_by_id(store: str) -> dict[str, list[str]]:
    """The shelves that were there when this run first looked."""
    found: dict[str, list[str]] = {}
    for name in sorted(os.listdir(store)) if os.path.isdir(store) else ():
        id, _, digest = name.rpartition("-")
        if id and len(digest) == 8 and not digest.strip("0123456789abcdef"):
            found.setdefault(id, []).append(os.path.join(store, name))
    return found


def folders_of(store: str, id: str) -> list[str]:
    shelves = folders_by_id(store)
    return shelves.get(safe_name(id), []) if shelves else []


def read_index(folder: str) -> Json:
    """Empty if it is lost or cannot be parsed."""
    try:
        with open(os.path.join(folder, INDEX), "rb") as file:
            return parse(file.read()) or {}
    except FileNotFoundError:
        return {}


@cache
def _home() -> str:
    return os.path.join(os.path.realpath(os.path.expanduser("~")), "")


def portable(path: str) -> str:
    """Below the home folder, a path that still holds on another machine."""
    home = _home()
    return "~/" + path[len(home) :].replace(os.sep, "/") if path.startswith(home) else path


def local(place: str) -> str:
    return os.path.realpath(os.path.expanduser(place))


def outline(file: File, size: int | None = None) -> list[int]:
    """A size, and a checksum of the two ends of that many bytes. Appending does not change it."""
    from binascii import crc32

    size = file.seek(0, os.SEEK_END) if size is None else size
    checksum = 0
    for start in (0, max(size - _EDGE, 0)):
        file.seek(start)
        checksum = crc32(file.read(min(size, _EDGE)), checksum)
    return [size, checksum]


def has_grown_from(file: File, earlier: object) -> bool:
    """`earlier` is an outline from an index."""
    size = earlier[0] if isinstance(earlier, list) and earlier else None
    return type(size) is int and size >= 0 and outline(file, size) == earlier
