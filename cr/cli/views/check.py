"""cr-check on a terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from cr.cli.views.common import (
    RESTORE_ALL,
    TO_RESTORE,
    Line,
    heading,
    needs_restore,
    next_step,
    problem_lines,
    resume_lines,
    size_in_words,
    totals,
)
from cr.render.labels import plural
from cr.repair.problems import BLOCKS, NOTE
from cr.storage.lines import Json


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    if "error" in report:
        return
    if report["status"] != "ok":
        yield from _broken(report, is_alone)
    elif is_alone or "stats" in report:
        count, size = plural(report["messages"]["replayed"], "message"), report["tokens"]
        yield heading("good", "ok", report)
        yield "", f"  It resumes with {count}, which are about {size:,} tokens."
        yield from problem_lines(report, True)
        yield from _stats(report)
        yield from resume_lines(report)


def _broken(report: Json, is_alone: bool) -> Iterator[Line]:
    replayed, lost = report["messages"]["replayed"], report["messages"]["lost"]
    yield heading("bad", "broken", report)
    faults = [problem for problem in report["problems"] if problem["effect"] != NOTE]
    if any(problem["effect"] == BLOCKS for problem in faults):
        yield "", "  It may not open, or every request in it may be rejected."
    elif not lost:
        yield "", "  It opens, but the model can miss a part of the conversation."
    if lost:
        total = plural(replayed + lost, "message")
        yield "", f"  A resume would forget {lost:,} of {total}, without a warning."
    yield from problem_lines(report, is_alone)
    yield from _stats(report)
    if not all("command" in problem for problem in faults):
        yield from next_step(report)


def _stats(report: Json) -> Iterator[Line]:
    if not (stats := report.get("stats")):
        return
    longest = (f"{size_in_words(x['bytes'])} (line {x['line']})" for x in stats["longest_lines"])
    compactions, sent = stats["compactions"], stats["window"]
    rows = {
        "Size": f"{size_in_words(stats['bytes'])} in {plural(stats['lines'], 'line')}",
        "Longest lines": ", ".join(islice(longest, 3)),
        "Damaged lines": f"{stats['damaged_lines']:,}" + ", the last too" * stats["torn_last_line"],
        "Messages": f"{stats['messages']:,}, in {plural(stats['sessions'], 'session')}",
        "Tool calls": f"{stats['calls']:,}; {stats['calls_without_result']:,} without a result",
        "Tool results": f"{stats['results']:,}; {stats['results_without_call']:,} without a call",
        "Failed requests": f"{stats['api_errors']:,}",
        "Compactions": f"{len(compactions)}, the last at line {compactions[-1]}"
        if compactions
        else "0",
        "Side branches": f"{stats['branches']:,}",
        "A resume reads": f"{plural(sent['records'], 'line')}, {size_in_words(sent['bytes'])}",
    }
    yield from (("", f"  {name:17}{value}") for name, value in rows.items())


def summary(tally: Counter[str]) -> Iterator[Line]:
    yield from totals(tally)
    if tally[TO_RESTORE] and tally.total() > 1:
        yield "run", f"Restore with: {RESTORE_ALL}"
        if tally["broken"]:
            yield "run", "Then repair the rest with: cr-scan | cr-fix"
    elif tally["broken"] > 1:
        yield "run", "To repair them all, run the same command with | cr-fix at its end."


def outcome(report: Json) -> str:
    return TO_RESTORE if needs_restore(report) else str(report["status"])
