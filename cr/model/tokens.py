"""How many tokens a replay is, and how many its model can take. Recorded usage comes first."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from cr.model.blocks import strings_in
from cr.model.record import ASSISTANT, BOUNDARY, EVENT, LINK, MEDIA, Record, first_from
from cr.model.replay import Replay
from cr.model.transcript import Transcript

# Characters of content per token: real sessions have 1.5 to 2.9 at the median, by model.
USUAL_DENSITY = 2.5
LOWEST_DENSITY = 1.0
HIGHEST_DENSITY = 4.5
MEDIA_TOKENS = 1600
_BIG_IMAGE = 1000  # tokens, at least, for one that the API has to scale down
SMALL_WINDOW, LARGE_WINDOW = 200_000, 1_000_000
# Every other model, known or not, is taken to have the large window.
_HAS_SMALL_WINDOW = r"-3[-.].*(opus|sonnet|haiku)|(opus|sonnet|haiku)-4([-.][0-6])?(?![-.]?\d\b)"
# Less growth than this says more about the client's own text than about the conversation.
_ENOUGH_GROWTH = 20_000
# These have the large window only on request, and a transcript need not say that it was made.
_MAY_BE_LARGE = r"sonnet-4|opus-4[-.]6"
_TOKENIZER_SPREAD = 1.4  # how much more one model may count than another, for the same text
_LARGE_RECORD, _DENSE = 2000, 1.5
# What a change of tools or instructions may add to a request, in tokens.
CLEAR_MARGIN = 10_000


def media_counts(replay: Replay) -> dict[Record, int]:
    return {record: len(replay.transcript.media(record)) for record in replay.sent_with(MEDIA)}


def estimate(replay: Replay) -> int:
    """What the last reply recorded, plus what came after it; failing that, a count by size."""
    used, later = _last_usage(replay)
    if used and (used >= replay.weight / HIGHEST_DENSITY or _follows_the_file(replay)):
        return used + int(later / USUAL_DENSITY)
    media = sum(media_counts(replay).values())
    return int(replay.weight / USUAL_DENSITY) + media * MEDIA_TOKENS


def least(replay: Replay) -> int:
    """A size that the next request is sure to reach."""
    used, later = _last_usage(replay)
    by_usage, by_size = used + later / HIGHEST_DENSITY, replay.weight / HIGHEST_DENSITY
    return int(by_usage if by_usage >= by_size or (used and _follows_the_file(replay)) else by_size)


def _last_usage(replay: Replay) -> tuple[int, int]:
    """The tokens after the last reply, if it is newer than the compaction; the weight since."""
    reply, later = replay.last_reply, 0
    if not reply or (replay.boundary and reply.rank < replay.boundary.rank):
        return 0, replay.weight
    for record in reversed(replay.spoken):
        if record is reply or record is replay.overrides.get(reply):
            break
        later += record.weight
    return usage(replay.transcript, reply), later


def _follows_the_file(replay: Replay) -> bool:
    """Whether usage moves from reply to reply. A number that stands still was not measured."""
    enough = min(_ENOUGH_GROWTH, replay.weight / 100)
    last, _ = _last_usage(replay)
    return any(abs(used - last) >= enough for used in usages(replay))


def density(replay: Replay) -> float:
    """Characters per token, from this session's own growth. It errs towards more tokens."""
    messages, transcript = replay.messages, replay.transcript
    replies = [at for at, record in enumerate(messages) if record.is_model_reply]
    if not replies:
        return USUAL_DENSITY
    first, last = replies[0], replies[-1]
    growth = usage(transcript, messages[last]) - usage(transcript, messages[first])
    if growth < _ENOUGH_GROWTH:
        return USUAL_DENSITY
    own = sum(record.weight for record in messages[first + 1 : last + 1]) / growth
    return min(max(own, LOWEST_DENSITY), USUAL_DENSITY)


def window(replay: Replay) -> int:
    """That of the last reply's model, unless the session is seen to have used more."""
    transcript, reply = replay.transcript, replay.last_reply
    latest = replay.messages[:-50:-1] if transcript.reader.states_window else []
    holders = (usage_record(transcript, r) for r in latest if r.is_model_reply)
    if stated := max((transcript.reader.window(transcript.data(r)) for r in holders), default=0):
        return stated
    model = transcript.reader.model(transcript.data(reply)) if reply else ""
    is_small = re.search(_HAS_SMALL_WINDOW, model) and "[1m]" not in model
    used = usage(transcript, reply) if reply else 0
    if is_small and used <= SMALL_WINDOW and all(peak <= SMALL_WINDOW for peak in _peaks(replay)):
        return SMALL_WINDOW
    return LARGE_WINDOW if used <= LARGE_WINDOW else 2 * used


def is_sure_to_overflow(replay: Replay, size: int, limit: int) -> bool:
    """Without a refusal, the small window may be a wrong guess."""
    transcript, reply = replay.transcript, replay.last_reply
    if size <= limit or limit != SMALL_WINDOW or not reply:
        return size > limit
    if not usage(transcript, reply):  # nothing was measured, and all before the reply was taken
        return size > LARGE_WINDOW
    model = transcript.reader.model(transcript.data(reply))
    is_measured = size > replay.weight / HIGHEST_DENSITY or _follows_the_file(replay)
    return size > 2 * limit or not (is_measured and re.search(_MAY_BE_LARGE, model))


def _peaks(replay: Replay) -> Iterator[int]:
    """The usage just before each compaction, and of each reply since the last."""
    reply = None
    for record in replay.transcript.records:
        if record.kind is BOUNDARY and reply:
            yield usage(replay.transcript, reply)
        elif record.is_model_reply:
            reply = record
    yield from usages(replay)


def usages(replay: Replay) -> Iterator[int]:
    """Of each reply since the last compaction."""
    floor = replay.boundary.rank if replay.boundary else -1
    replies = (r for r in replay.messages if r.is_model_reply and r.rank > floor)
    firsts = (next(records) for _, records in groupby(replies, attrgetter("reply")))
    return filter(None, (usage(replay.transcript, reply) for reply in firsts))


def usage(transcript: Transcript, reply: Record) -> int:
    """The size of the context after this reply; 0 if it is not recorded."""
    return sum(transcript.reader.usage(transcript.data(usage_record(transcript, reply))))


def usage_record(transcript: Transcript, reply: Record) -> Record:
    return transcript.reader.usage_record(transcript.records, reply)


def had_seen(
    transcript: Transcript, reply: Record, start: Record, end: Record, margin: int = 0
) -> bool | None:
    """Whether the model, when it wrote `reply`, had the turns from the reply `start` to `end`.

    Its request is then about as large as `end`'s, or larger. Without them it is nearer to
    `start`'s. Whatever else could have made it larger is taken off first, and so is `margin`.
    None if usage was not measured.
    """
    reader, data = transcript.reader, [transcript.data(r) for r in (reply, start, end)]
    (own, _), (first, _), (last, answer) = map(reader.usage, data)
    if not (own and first and last) or own == first == last:
        return None
    counted = own if reader.model(data[0]) == reader.model(data[2]) else own / _TOKENIZER_SPREAD
    new = sum(_most_tokens(transcript, record) for record in _asked(transcript, reply))
    without = first - sum(record.weight for record in _asked(transcript, start)) / HIGHEST_DENSITY
    return counted - new - margin > (without + last + answer) / 2


def took_images(transcript: Transcript, before: list[Record], reply: Record) -> bool:
    """Whether the request for `reply` grew by more than its text explains: by its big images.

    `before` are the records of the previous reply, between which results may stand.
    """
    asked = [record for each in [*before[1:], reply] for record in _asked(transcript, each)]
    count = sum(len(transcript.media(record)) for record in asked if record.flags & MEDIA)
    most = sum(_most_tokens(transcript, record) for record in asked)
    earlier = usage(transcript, before[-1])
    own, _ = transcript.reader.usage(transcript.data(reply))
    return bool(count and earlier) and own - earlier > most - count * (MEDIA_TOKENS - _BIG_IMAGE)


def _asked(transcript: Transcript, reply: Record) -> Iterator[Record]:
    """What stands between this reply and the one before it in the file."""
    records = transcript.records
    for at in range(first_from(records, reply.rank) - 1, -1, -1):
        if records[at].kind is ASSISTANT:
            break
        yield records[at]


def _most_tokens(transcript: Transcript, record: Record) -> float:
    """A large record between messages may be a file that was attached to the prompt."""
    is_attached = record.kind is LINK and record.size > _LARGE_RECORD
    weight = record.size if is_attached else record.weight
    if record.flags & EVENT and not is_attached:  # what a hook says is sent too
        said = strings_in(transcript.reader.unread(transcript.data(record)))
        return sum(len(text) for text in said if " " in text) / USUAL_DENSITY
    media = len(transcript.media(record)) if record.flags & MEDIA else 0
    return weight / (_DENSE if weight > _LARGE_RECORD else HIGHEST_DENSITY) + media * MEDIA_TOKENS
