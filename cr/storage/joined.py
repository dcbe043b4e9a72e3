"""Files that are read as something else: unpacked, as UTF-8, cut short, or one after another."""

import codecs
import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain, islice
from typing import Any

from cr.storage.lines import CHUNK, File, chunks, last_place, spool

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def is_packed(file: File) -> bool:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start == _ZSTD_MAGIC


def unpacked(file: File, lines: int | None = None) -> AbstractContextManager[File]:
    """The file itself, unless it is compressed. With `lines`, that many are enough."""
    if not is_packed(file):
        return nullcontext(file)
    from cr.storage.zstd import decompress_file

    # A piece can be as short as one of Zstandard's blocks, which may hold no line's end.
    return spool(islice(decompress_file(file), lines and lines * 8))


def as_utf8(file: File, stack: ExitStack) -> tuple[File, str]:
    """The file itself, or one that `stack` will close; and the encoding that it had."""
    if is_packed(file):
        return stack.enter_context(unpacked(file)), "utf-8"
    file.seek(0)
    start = file.read(4)
    # Zeros at the start are damage, and would pass for UTF-32.
    encoding = json.detect_encoding(start.lstrip(b"\0") if start[:2] == b"\0\0" else start)
    if encoding.startswith("utf-8"):
        return file, "utf-8"
    end = _end_of_wide_text(file)
    texts = codecs.iterdecode(chunks(file, 0, end), encoding, "replace")
    pieces = chain((text.encode() for text in texts), chunks(file, end))
    return stack.enter_context(spool(pieces)), encoding


def _end_of_wide_text(file: File) -> int:
    """A client that was still running goes on in UTF-8, which has no zeros."""
    size = file.seek(0, os.SEEK_END)
    end = file.seek(last_place(file, b"\0", size) + 1)
    before, is_plain, _ = file.read(3).partition(b'{"')
    return end + len(before) if is_plain else size


def packed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    from cr.storage.zstd import compress

    return compress(pieces)


class Stretch:
    """The start of a file."""

    def __init__(self, file: File, size: int) -> None:
        self.file, self.size = file, size

    def closed(self) -> list[Stretch]:
        """With a newline, if its last line lacks one."""
        self.file.seek(max(self.size - 1, 0))
        is_open = self.size and self.file.read(1) != b"\n"
        return [self, Stretch(io.BytesIO(b"\n"), 1)] if is_open else [self]


MISSING = Stretch(io.BytesIO(), 0)  # stands for a file that is gone


def joined(stretches: list[Stretch]) -> File:
    return io.BufferedReader(_Joined(stretches), CHUNK)


class _Joined(io.RawIOBase):
    def __init__(self, stretches: list[Stretch]) -> None:
        self.stretches, self.at = stretches, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, sum(each.size for each in self.stretches))[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        at = self.at
        for stretch in self.stretches:
            if at < stretch.size:
                stretch.file.seek(at)
                data = stretch.file.read(min(len(buffer), stretch.size - at))
                buffer[: len(data)] = data
                self.at += len(data)
                return len(data)
            at -= stretch.size
        return 0
