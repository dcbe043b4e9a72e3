"""The figures of cr-check --full: what one would otherwise count with wc, awk and jq."""

from heapq import nlargest
from operator import attrgetter

from cr.model.record import BOUNDARY, DAMAGED, ERROR, PROGRESS, Record
from cr.model.replay import Replay
from cr.model.tree import branches
from cr.storage.lines import Json


def stats_of(replay: Replay) -> Json:
    transcript, records = replay.transcript, replay.transcript.records
    calls: list[str] = []
    results: list[str] = []
    others: list[Record] = []
    sessions: set[str | None] = set()
    errors = 0
    for record in records:
        if not record.kind.is_message:
            others.append(record)
            continue
        calls += record.calls
        results += record.results
        sessions.add(record.session)
        if record.flags & ERROR:
            errors += 1
    called, answered = set(calls), set(results)
    lines = [r for r in records if r.kind is not PROGRESS] if transcript.is_folded else records
    longest = nlargest(5, lines[transcript.inherited_count :], key=attrgetter("size"))
    return {
        "bytes": transcript.size - transcript.inherited,
        "lines": transcript.line_count,
        "messages": len(records) - len(others),
        "damaged_lines": len([r for r in others if r.kind is DAMAGED]),
        "torn_last_line": records[-1].kind is DAMAGED,
        "longest_lines": [{"line": r.line, "bytes": r.size} for r in longest],
        "calls": len(calls),
        "results": len(results),
        "calls_without_result": len(called - answered),
        "results_without_call": len(answered - called),
        "api_errors": errors,
        "sessions": len(sessions - {None}),
        "compactions": [r.line for r in others if r.kind is BOUNDARY and r.line],
        "window": {
            "first_line": min([r.line for r in replay.order if r.line], default=None),
            "records": len(replay.order),
            "bytes": sum([r.size for r in replay.order]),
        },
        "branches": len(branches(replay, records)),
    }
