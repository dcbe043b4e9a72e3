"""The figures of cr-check --full: what one would otherwise count with wc, awk and jq."""

from heapq import nlargest
from operator import attrgetter

from cr.model.record import BOUNDARY, DAMAGED, ERROR, PROGRESS
from cr.model.replay import Replay
from cr.model.tree import branches
from cr.storage.lines import Json


def stats_of(replay: Replay) -> Json:
    transcript, records = replay.transcript, replay.transcript.records
    messages = [r for r in records if r.kind.is_message]
    calls = [call for r in messages if r.calls for call in r.calls]
    results = [call for r in messages if r.results for call in r.results]
    damaged = [r for r in records if r.kind is DAMAGED]
    lines = [r for r in records if r.kind is not PROGRESS] if transcript.is_folded else records
    lines = lines[transcript.inherited_count :]
    longest = nlargest(5, lines, key=attrgetter("size"))
    return {
        "bytes": transcript.size - transcript.inherited,
        "lines": transcript.line_count,
        "messages": len(messages),
        "damaged_lines": len(damaged),
        "torn_last_line": records[-1].kind is DAMAGED,
        "longest_lines": [{"line": r.line, "bytes": r.size} for r in longest],
        "calls": len(calls),
        "results": len(results),
        "calls_without_result": len(set(calls).difference(results)),
        "results_without_call": len(set(results).difference(calls)),
        "api_errors": len([r for r in messages if r.flags & ERROR]),
        "sessions": len({r.session for r in messages} - {None}),
        "compactions": [r.line for r in lines if r.kind is BOUNDARY],
        "window": {
            "first_line": min([r.line for r in replay.order if r.line], default=None),
            "records": len(replay.order),
            "bytes": sum([r.size for r in replay.order]),
        },
        "branches": len(branches(replay, records)),
    }
