"""How many tokens a replay is, and how many its model can take. cr-check(1) has the error."""

from itertools import pairwise

from cr.records import ASSISTANT, BOUNDARY, FILLER, MEDIA, UNSENT, Record
from cr.replay import Replay

# Characters of content per token: real sessions have 1.5 to 2.9 at the median, by model.
USUAL_DENSITY = 2.5
LOWEST_DENSITY = 1.0
HIGHEST_DENSITY = 4.5
MEDIA_TOKENS = 1600
WINDOWS = (200_000, 1_000_000)
# Less growth than this says more about the client's own text than about the conversation.
_ENOUGH_GROWTH = 20_000


def media_counts(replay: Replay) -> dict[Record, int]:
    return {record: len(replay.transcript.media(record)) for record in replay.sent_with(MEDIA)}


def low_estimate(replay: Replay) -> int:
    return int(replay.weight / HIGHEST_DENSITY)


def estimate(replay: Replay) -> int:
    """What the last reply recorded, plus what came after it; failing that, a count by size."""
    reply = replay.last_reply
    is_current = reply and (not replay.boundary or reply.rank > replay.boundary.rank)
    if reply and is_current and (used := usage(replay, reply)) >= max(low_estimate(replay), 1):
        later = 0
        for record in reversed(replay.messages):
            if record is reply:
                return used + int(later / USUAL_DENSITY)
            later += record.weight
    media = sum(media_counts(replay).values())
    return int(replay.weight / USUAL_DENSITY) + media * MEDIA_TOKENS


def density(replay: Replay) -> float:
    """Characters per token, from this session's own growth. It errs towards more tokens."""
    messages = replay.messages
    replies = [at for at, record in enumerate(messages) if _has_usage(record)]
    if not replies:
        return USUAL_DENSITY
    first, last = replies[0], replies[-1]
    growth = usage(replay, messages[last]) - usage(replay, messages[first])
    if growth < _ENOUGH_GROWTH:
        return USUAL_DENSITY
    own = sum(record.weight for record in messages[first + 1 : last + 1]) / growth
    return min(max(own, LOWEST_DENSITY), USUAL_DENSITY)


def window(replay: Replay) -> int:
    """The largest that the session is seen to have used."""
    peaks = usages(replay)
    reply = None
    for record in replay.transcript.records:
        if record.kind == BOUNDARY and reply:
            peaks.append(usage(replay, reply))
        elif _has_usage(record):
            reply = record
    used = max(peaks, default=0)
    return next((size for size in WINDOWS if used <= size), used)


def exceeds(replay: Replay, limit: int) -> bool:
    """Whether even a low estimate does. Some clients clear old tool results as they go."""
    if low_estimate(replay) <= limit:
        return False
    used = usages(replay)
    if not any(before > limit / 4 and after < before * 0.9 for before, after in pairwise(used)):
        return True
    last = replay.last_reply.rank if replay.last_reply else 0
    cleared = sum(r.weight for r in replay.messages if r.results and r.rank < last)
    return (replay.weight - cleared) / HIGHEST_DENSITY > limit


def usages(replay: Replay) -> list[int]:
    """Of each reply since the last compaction."""
    floor = replay.boundary.rank if replay.boundary else -1
    replies = {r.group or r: r for r in replay.messages if _has_usage(r) and r.rank > floor}
    return [used for reply in replies.values() if (used := usage(replay, reply))]


def usage(replay: Replay, reply: Record) -> int:
    return replay.transcript.dialect.usage(replay.transcript.data(reply))


def _has_usage(record: Record) -> bool:
    return record.kind == ASSISTANT and not record.flags & (FILLER | UNSENT)
