"""cr-check on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import (
    Line,
    heading,
    next_step,
    problem_lines,
    resume_lines,
    size_in_words,
    totals,
)
from cr.render.labels import plural
from cr.storage.lines import Json


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    if "error" in report:
        return
    replayed, lost = report["messages"]["replayed"], report["messages"]["lost"]
    if report["status"] == "ok":
        size = f"about {report['tokens']:,} tokens"
        yield heading("good", "ok", report, "" if is_alone else f"{replayed:>5} messages  ")
        if is_alone:
            yield (
                "",
                f"  A resume sends {plural(replayed, 'message')}, {size}.",
            )
        yield from problem_lines(report, is_alone)
        yield from _stats(report)
        yield from resume_lines(report) if is_alone else ()
        return
    yield heading("bad", "broken", report)
    if any(problem["effect"] == "blocks" for problem in report["problems"]):
        yield "", "  A resume can fail."
    if lost:
        yield "", f"  A resume would forget {lost:,} of {plural(replayed + lost, 'message')}."
    yield from problem_lines(report, is_alone)
    yield from _stats(report)
    yield from next_step(report)


def _stats(report: Json) -> Iterator[Line]:
    for name, value in report.get("stats", {}).items():
        if name == "longest_lines":
            value = [f"{size_in_words(line['bytes'])} (line {line['line']})" for line in value[:3]]
        elif name == "window":
            value = [plural(value["records"], "record"), size_in_words(value["bytes"])]
        elif name == "compactions":
            value = [f"line {line}" for line in value[-5:]] + [f"{len(value)} in all"]
        text = ", ".join(value) if isinstance(value, list) else str(value).lower()
        yield "", f"  {name.replace('_', ' '):22}{text}"


def summary(tally: Counter[str]) -> Iterator[Line]:
    yield from totals(tally)
    if tally["broken"] > 1:
        yield "run", "Repair them all with: cr-scan | cr-fix"


def outcome(report: Json) -> str:
    return str(report["status"])
