"""One stored version of a file: plain, or a Zstandard frame with a label after it."""

import hashlib
import os
import re
import struct
from collections.abc import Iterable, Iterator

from cr.errors import Trouble
from cr.storage.lines import CHUNK, File, Json, chunks, encode, parse, spool
from cr.storage.session import safe_name

PLAIN, PACKED = ".bak", ".bak.zst"
# A label is a skippable frame, which every decompressor passes over. It ends in its own length.
_SKIPPABLE = 0x184D2A50


def copy_name(original: str, sha256: str, ending: str) -> str:
    """Files of one name and content in two side folders get a copy, and a label, each."""
    folder, name = os.path.split(original)
    place = f".{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}" if folder else ""
    return f"{safe_name(name)}{place}.{sha256[:16]}{ending}"


def name_in(copy: str) -> str | None:
    """The original's name, as far as a copy's name shows it. None if this is no copy."""
    found = re.fullmatch(r"(.+)\.[0-9a-f]{16}\.bak(\.zst)?", copy)
    return found[1] if found else None


class Digest:
    """Hashes what passes through, and notes the checksum at each of some sizes."""

    def __init__(self, marks: Iterable[int] = ()) -> None:
        self.size, self.is_blank = 0, True
        self.at: dict[int, str] = {}
        self._marks = sorted(set(marks), reverse=True)
        self._hash = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def through(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            while self._marks and self._marks[-1] <= self.size + len(piece):
                mark, start = self._marks.pop(), self._hash.copy()
                start.update(piece[: mark - self.size])
                self.at[mark] = start.hexdigest()
            self._hash.update(piece)
            self.size += len(piece)
            self.is_blank = self.is_blank and not piece.lstrip(b"\0")
            yield piece

    def through_thread(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """As `through`, on another core: hashing takes as long as writing."""
        from queue import Queue
        from threading import Thread

        waiting: Queue[bytes] = Queue(8)
        thread = Thread(target=self.of, args=[iter(waiting.get, b"")], daemon=True)
        try:
            thread.start()
        except RuntimeError:  # the system allows no more
            yield from self.through(pieces)
            return
        try:
            for piece in filter(None, pieces):
                waiting.put(piece)
                yield piece
        finally:
            waiting.put(b"")
            thread.join()

    def of(self, pieces: Iterable[bytes]) -> Digest:
        for _ in self.through(pieces):
            pass
        return self


def label(facts: Json) -> bytes:
    text = encode(facts)
    return struct.pack("<II", _SKIPPABLE, len(text) + 4) + text + struct.pack("<I", len(text))


def label_of(path: str) -> Json:
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - CHUNK, 0))
        end = file.read()
    return parse(end[-4 - int.from_bytes(end[-4:], "little") : -4]) or {}


def content(path: str) -> Iterator[bytes]:
    """What a copy holds, as far as it can be read."""
    with open(path, "rb") as file:
        if path.endswith(PACKED):
            from cr.storage.zstd import decompress_file

            yield from decompress_file(file, limit=None)
        else:
            yield from chunks(file)


def digest_of(path: str, marks: Iterable[int] = ()) -> Digest | None:
    try:
        return Digest(marks).of(content(path))
    except Trouble, OSError:
        return None


def is_sound(path: str, sha256: str) -> bool:
    return (digest := digest_of(path)) is not None and digest.sha256 == sha256


def open_checked(path: str, sha256: str) -> File:
    digest = Digest()
    try:
        file = spool(digest.through(content(path)))
    except Trouble, FileNotFoundError:
        raise Trouble(f"the backup {path} is damaged: it cannot be read") from None
    if digest.sha256 != sha256:
        file.close()
        raise Trouble(f"the backup {path} is damaged: its checksum is wrong")
    return file
