"""The marks that a failed, aborted or interrupted turn leaves. They are hints, not a verdict."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache

from stringzilla import find

from cr.clients.registry import all_clients, client_named
from cr.errors import Trouble
from cr.storage.joined import as_utf8
from cr.storage.lines import File, chunks
from cr.storage.session import Session

LABELS = ("api-error", "aborted", "interrupted")
# As Reader.markers, for those that all clients leave.
_COMMON: Mapping[bytes, Mapping[bytes, str]] = {
    b"Request ": {rb"Request was aborted": "aborted", rb"\[Request interrupted": "interrupted"},
}
_REACH = 64  # no marker is longer


def markers_in(session: Session) -> list[str]:
    """None in an archive that cannot be unpacked: that is for cr-check to say."""
    if session.error:
        raise Trouble(session.error)
    found = set()
    markers = _markers(session.client).items()
    with suppress(Trouble), ExitStack() as stack:
        file, _ = as_utf8(stack.enter_context(session.open()), stack)
        for text in _with_seams(file):
            for word, patterns in markers:
                at = -1
                while (at := find(text, word, at + 1)) >= 0:
                    for pattern, label in patterns:
                        if pattern.search(text, at - _REACH, at + _REACH):
                            found.add(label)
    return [label for label in LABELS if label in found]


@cache
def _markers(client: str | None) -> Mapping[bytes, list[tuple[re.Pattern[bytes], str]]]:
    found = dict(_COMMON)
    for each in [client_named(client)] if client else all_clients():
        found |= each.reader.markers
    return {
        word: [(re.compile(form), label) for form, label in forms.items()]
        for word, forms in found.items()
    }


def _with_seams(file: File) -> Iterator[bytes]:
    """Its chunks, and the text on both sides of each cut."""
    tail = b""
    for chunk in chunks(file):
        if tail:
            yield tail + chunk[:_REACH]
        yield chunk
        tail = chunk[-_REACH:]
