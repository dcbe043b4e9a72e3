"""Stored bytes as UTF-8 lines, however they are packed or encoded."""

import codecs
import json
from contextlib import ExitStack

from cr.storage.joined import is_packed, unpacked
from cr.storage.lines import File, chunks, spool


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
    texts = codecs.iterdecode(chunks(file), encoding, "replace")
    return stack.enter_context(spool(text.encode() for text in texts)), encoding
