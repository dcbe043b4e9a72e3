"""Lines that sort, tac, cat or a sync tool have put out of order, or written a second time.

A rollout has no links, so only ordinals and times tell the order of writing. Neither is enough
alone: a resume can use an ordinal again, and a clock can be set back.
"""

from collections.abc import Iterator
from itertools import pairwise

from cr.clients.codex.refusals import is_refused
from cr.clients.codex.structure import last_inherited, own_records
from cr.model.record import ASSISTANT, BOUNDARY, HEADER, THINKING, Record
from cr.model.transcript import Transcript
from cr.repair.case import Case
from cr.repair.edits import Drop, place_all
from cr.repair.finding import Finding
from cr.storage.lines import string

_FEW = 2  # so many steps back in time may be the clock's


def scrambled_lines(case: Case) -> Iterator[Finding]:
    transcript, own = case.transcript, own_records(case)
    if not _steps_back(own):
        return
    repeats = _repeats(transcript, own)
    firsts = [record for record in own if record not in repeats]
    if _is_scrambled(firsts) and (ordered := _in_order_of_writing(transcript, firsts)) != firsts:
        edits = [*map(Drop, repeats), *place_all(ordered, last_inherited(case))]
        first = next(was for was, now in zip(firsts, ordered, strict=True) if was is not now)
        yield Finding("line-order", first, edits, drops=[*repeats])


def duplicate_lines(case: Case) -> Iterator[Finding]:
    own, replay = own_records(case), case.replay
    if not (repeats := _repeats(case.transcript, own)):
        return
    # With an older copy at its end, a resume goes on from an old turn or an old compaction.
    if replay.leaf in repeats:
        is_set_back = any(record.time > replay.leaf.time for record in own)
    else:
        is_set_back = replay.boundary in repeats
    # A second header hides the first copy, so without that header both would be sent.
    note = not (is_set_back or is_refused(case) or "bad-header" in case.applied)
    for record in repeats:
        yield Finding("duplicate-lines", record, [Drop(record)], note=note, drops=[record])


def _repeats(transcript: Transcript, own: list[Record]) -> dict[Record, None]:
    """Without an ordinal, lines of one moment can be alike by chance."""
    # Two quick tests spare nearly every file the parsing of all its lines.
    if not (_steps_back(own) or _has_twice([record.id for record in own if record.id])):
        return {}
    if not _has_twice([(r.id, r.time, r.size) for r in own if r.id or r.time]):
        return {}
    moments: dict[int, int] = {}
    repeats: dict[Record, None] = {}
    moment, last_time = 0, ""
    for record in own:
        if time := _time_of(transcript, record):
            moment, last_time = moment + (time != last_time), time
        digest = hash(transcript.bytes_of(record).strip())
        if digest in moments and (record.id or (time and moments[digest] != moment)):
            repeats[record] = None
        moments.setdefault(digest, moment)
    return repeats


def _has_twice(values: list[object]) -> bool:
    return len(set(values)) < len(values)


def _time_of(transcript: Transcript, record: Record) -> str:
    return record.time or string(transcript.data(record).get("timestamp"))


def _steps_back(records: list[Record]) -> list[tuple[Record, Record]]:
    """Neighbouring items of one thread, of which the second was written first."""
    items = [record for record in records if record.time]
    return [
        (one, other)
        for one, other in pairwise(items)
        if (one.time > other.time or (one.time == other.time and _is_lower(other, one)))
        and one.session == other.session
    ]


def _is_lower(one: Record, other: Record) -> bool:
    return bool(one.id and other.id and int(one.id) < int(other.id))


def _is_scrambled(records: list[Record]) -> bool:
    """Whether anything bears out that a step back in time is not the clock's."""
    back = _steps_back(records)
    if not back or len({record.session for record in records}) > 1:
        return False
    if all(one.id and other.id for one, other in back):
        return any(_is_lower(other, one) for one, other in back)
    calls = {call: record for record in reversed(records) for call in record.calls}
    answers = ((record, calls.get(call)) for record in records for call in record.results)
    is_early = any(call and call.rank > r.rank and call.time <= r.time for r, call in answers)
    start = next(record for record in records if record.time or record.kind is HEADER)
    is_header_late = start.kind is not HEADER and any(r.kind is HEADER for r in records)
    is_frequent = len(back) > max(_FEW, sum(bool(record.time) for record in records) // 5)
    return is_early or is_header_late or is_frequent


def _in_order_of_writing(transcript: Transcript, records: list[Record]) -> list[Record]:
    """A line that cannot be read stays with the one before it."""
    times, numbers, time, number = {}, {}, "", -1
    for record in records:
        time = times[record] = _time_of(transcript, record) or time
        number = numbers[record] = int(record.id) if record.id else number
    if not all(record.id for record in records if record.time):
        return sorted(_with_ties_in_order(times), key=times.__getitem__)
    if _has_twice([record.id for record in records if record.id]):
        return sorted(records, key=lambda record: (times[record], numbers[record]))
    return sorted(records, key=numbers.__getitem__)


def _with_ties_in_order(times: dict[Record, str]) -> list[Record]:
    """Many lines share a time. Their order survives if the file was only cut up or turned round."""
    runs: list[list[Record]] = []
    for record, time in times.items():
        if not runs or time < times[runs[-1][-1]]:
            runs.append([])
        runs[-1].append(record)
    if all(times[run[0]] == times[run[-1]] for run in runs):
        return [*reversed(times)]
    if len(runs) > _FEW + 1:
        return sorted(times, key=_place_in_a_turn)
    return [record for run in sorted(runs, key=lambda run: times[run[0]]) for record in run]


def _place_in_a_turn(record: Record) -> tuple[bool, ...]:
    """A compaction, a prompt, reasoning, words, calls, and their outputs."""
    is_later, is_said = record.kind is not BOUNDARY, not record.flags & THINKING
    return is_later, bool(record.results), record.kind is ASSISTANT, is_said, bool(record.calls)
