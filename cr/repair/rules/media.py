"""Images and PDFs that the API refuses, alone or together. Each gives way to a note."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from cr.model.blocks import MEDIA_TYPES, text_block, type_of
from cr.model.images import measured
from cr.model.record import DOCUMENT, MEDIA, Record, first_from
from cr.model.replay import Replay
from cr.model.tokens import media_counts, took_images, usage
from cr.repair.case import Case
from cr.repair.complaints import BAD_DOCUMENT, BAD_IMAGE, TOO_LARGE, TOO_MANY
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.storage.lines import mapping, string

# These limits differ by provider and date. The lower one counts only where the file bears it out.
LOW_IMAGE_LIMIT, IMAGE_LIMIT = 5 << 20, 10 << 20  # as base64
LOW_REQUEST_LIMIT, REQUEST_LIMIT = 32 << 20, 128 << 20
GATEWAY_LIMIT = 20 << 20
_SMALLEST_LIMIT = 1 << 20  # what a proxy takes by default
# Media that fill a request are big, and none of them costs fewer tokens than this.
_LEAST_TOKENS = 400
MAX_SIDE = 8000
MANY_IMAGES, MAX_SIDE_AMONG_MANY = 20, 2000


def _payload(block: Any) -> str | None:
    """The base64 text, or None if the media is held elsewhere."""
    source = mapping(block.get("source"))
    return string(source.get("data")) if source.get("type", "base64") == "base64" else None


def _size_of(block: Any) -> int:
    return len(_payload(block) or "")


def _decoded(payload: str) -> bytes:
    from binascii import a2b_base64

    try:
        data = a2b_base64(payload)
    except ValueError:
        return b""
    # The decoder skips foreign characters, which the API does not.
    return data if len(payload) == (len(data) + 2) // 3 * 4 else b""


def _note(block: Any, why: str) -> list[Any]:
    return [
        text_block(f"[{'An image' if block['type'] == 'image' else 'A PDF'} was removed: {why}]")
    ]


def _all_media(case: Case) -> Iterator[Any]:
    for record in case.replay.sent_with(MEDIA):
        yield from case.transcript.media(record)


def bad_images(case: Case) -> Iterator[Finding]:
    records = case.replay.sent_with(MEDIA)
    if not records:
        return
    images = [r for r in records for block in case.transcript.media(r) if block["type"] == "image"]
    was_taken = _test_for_taken(case)
    is_many = len(images) > MANY_IMAGES and not any(map(was_taken, set(images[MANY_IMAGES:])))
    max_side = MAX_SIDE_AMONG_MANY if is_many and case.needs_anthropic_shapes else MAX_SIDE
    is_strict = case.habits.refuses_big_images or case.ends_in(BAD_IMAGE)
    max_size = LOW_IMAGE_LIMIT if is_strict else IMAGE_LIMIT
    if case.habits.takes_any_size and not is_strict:
        max_size = max_side = sys.maxsize

    def flawed(records: list[Record], max_size: int, max_side: int) -> list[Finding]:
        mend = partial(_mend_image, max_size, max_side)
        return list(mend_blocks(case, records, "bad-image", mend, Risk.LOW))

    found = []
    for finding in flawed(records, max_size, max_side):
        is_excused = not is_many and was_taken(finding.record)
        found += flawed([finding.record], sys.maxsize, sys.maxsize) if is_excused else [finding]
    yield from found or _refused(case, "image", BAD_IMAGE, "bad-image")


def _test_for_taken(case: Case) -> Callable[[Record], bool]:
    """Whether the provider took a record's images, whatever limits it states, and still answers."""
    answers = [] if case.error else [r for r in case.replay.messages if r.is_model_reply]
    replies = [[*records] for _, records in groupby(answers, attrgetter("reply"))]
    starts = [reply[0] for reply in replies]

    def was_taken(record: Record) -> bool:
        at = first_from(starts, record.rank)
        return 0 < at < len(starts) and took_images(case.transcript, replies[at - 1], starts[at])

    return was_taken


def _mend_image(max_size: int, max_side: int, block: Any) -> list[Any] | None:
    if type_of(block) != "image" or (payload := _payload(block)) is None:
        return None
    if len(payload) > max_size:
        return _note(block, f"it was over {max_size >> 20} MB")
    if not (found := measured(_decoded(payload))):
        return _note(block, "it could not be read")
    kind, side = found
    if side > max_side:
        return _note(block, f"it was over {max_side} pixels wide or high")
    source = block["source"]
    is_right = source.get("media_type") == kind
    return None if is_right else [block | {"source": source | {"media_type": kind}}]


def bad_documents(case: Case) -> Iterator[Finding]:
    def mend(block: Any) -> list[Any] | None:
        payload = _payload(block) if type_of(block) == "document" else None
        if payload is None or b"%PDF-" in _decoded(payload[:1400]):
            return None
        return _note(block, "it could not be read")

    found = list(mend_blocks(case, case.replay.sent_with(DOCUMENT), "bad-document", mend, Risk.LOW))
    yield from found or _refused(case, "document", BAD_DOCUMENT, "bad-document")


def _refused(case: Case, kind: str, error: str, code: str) -> Iterator[Finding]:
    """The API named this kind of media and none looks wrong, so the newest go, or else all."""

    def remove(block: Any) -> list[Any] | None:
        return _note(block, "the API refused it") if type_of(block) == kind else None

    is_about_all = case.ends_in(TOO_LARGE) or case.ends_in(TOO_MANY)
    if case.ends_in(error) and not is_about_all and code not in case.mended:
        records, reply = case.replay.sent_with(MEDIA), case.replay.last_reply
        untried = [record for record in records if not reply or record.rank > reply.rank]
        found = list(mend_blocks(case, untried, code, remove, Risk.LOW))
        yield from found or mend_blocks(case, records, code, remove, Risk.LOW)


def request_size(case: Case) -> Iterator[Finding]:
    code = "request-too-large"
    lines = case.replay.sent_with(MEDIA)
    most = sum(record.size_now for record in lines) + case.replay.weight
    if most <= GATEWAY_LIMIT and not case.error:
        return
    size = sum(map(_size_of, _all_media(case)))
    total = size and size + case.replay.weight
    is_mostly_text = case.replay.weight > max(3 * size, _SMALLEST_LIMIT) if size else True
    is_refused = not is_mostly_text and case.ends_in(TOO_LARGE) and code not in case.mended
    is_refused = is_refused or (total > LOW_REQUEST_LIMIT and _were_left_out(case.replay))
    is_refused = is_refused or (total > GATEWAY_LIMIT and case.fails_silently)
    if not is_refused and total <= REQUEST_LIMIT:
        return
    excess = size - min(size, LOW_REQUEST_LIMIT) // 2
    yield from _remove_oldest(case, excess, _size_of, "the request was too large")


def media_count(case: Case) -> Iterator[Finding]:
    """The limit differs by model, so it is taken from the error. A fifth is left free."""
    named = re.search(TOO_MANY, case.error) if case.error else None
    if not named or (count := sum(media_counts(case.replay).values())) <= int(named[1]):
        return
    excess = count - int(named[1]) * 4 // 5
    yield from _remove_oldest(case, excess, lambda _: 1, "the request held too many")


def _remove_oldest(
    case: Case, excess: int, share: Callable[[Any], int], why: str
) -> Iterator[Finding]:
    """Until the shares of the removed media add up to `excess`."""

    def oldest(block: Any) -> list[Any] | None:
        nonlocal excess
        if excess <= 0 or type_of(block) not in MEDIA_TYPES:
            return None
        excess -= share(block)
        return _note(block, why)

    records = case.replay.sent_with(MEDIA)
    yield from mend_blocks(case, records, "request-too-large", oldest, Risk.LOW)


def _were_left_out(replay: Replay) -> bool:
    """Whether later replies were written without the media: their usage grew, but by too little."""
    counts = media_counts(replay)
    first, last = min(r.rank for r in counts), max(r.rank for r in counts)
    replies = [record for record in replay.messages if record.is_model_reply]
    ends = [r for r in replies if r.rank < first][-1:] + [r for r in replies if r.rank > last][:1]
    used = [usage(replay.transcript, reply) for reply in ends]
    return len(used) == 2 and 0 < used[1] - used[0] < sum(counts.values()) * _LEAST_TOKENS
