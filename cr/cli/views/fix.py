"""cr-fix on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import (
    Line,
    heading,
    next_step,
    problem_lines,
    resume_lines,
    short_path,
    target_of,
    totals,
)
from cr.cli.views.diff import diff_lines
from cr.render.labels import plural
from cr.render.safe import shell_command
from cr.repair.problems import PROBLEMS
from cr.storage.lines import Json

_RISKS = {
    "none": "none: nothing that the model saw is removed",
    "low": "low: only thinking, media, fragments or turns that were rewound or compacted go",
    "high": "high: some text is shortened, summarised or no longer sent",
}


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    if action in ("failed", "refused"):
        return
    if action == "unchanged":
        if report["status"] == "broken":
            yield heading("bad", "no repair", report)
            yield from problem_lines(report, False)
            if any(problem["code"] == "no-messages" for problem in report["problems"]):
                yield from next_step(report)
        elif is_alone or "source" in report:
            yield heading("good", "healthy", report)
            yield (
                "",
                "  Taken out of the file above." if "source" in report else "  Nothing to repair.",
            )
            yield from problem_lines(report, is_alone)
            yield from resume_lines(report)
        return
    is_done = action == "fixed"
    yield heading("good" if is_done else "warn", action.replace("-", " "), report)
    for change in report["changes"]:
        times = f"{change['count']} times, " * (change["count"] > 1)
        meaning = "As asked" if change["asked"] else PROBLEMS[change["code"]].meaning
        yield "", f"  - {meaning}: {change['detail']} ({times}{change['code']})."
    if "diff" in report:
        yield from diff_lines(report["diff"])
    if plan := report.get("plan"):
        if count := plan["recovered"]:
            yield "", f"  {plural(count, 'message')} {'came' if is_done else 'would come'} back."
        was, now = plan["replayed"]
        size = f" and about {plan['tokens'][1]:,} tokens" * (report["risk"] == "high")
        sends = "now sends" if is_done else "would send"
        yield "", f"  A resume {sends} {plural(now, 'message')}{size} (before: {was:,})."
    if is_done:
        yield from problem_lines(report, False)
    yield "", f"  Risk {_RISKS[report['risk']]}."
    if report.get("appended"):
        yield "warn", f"  Lines were added meanwhile. They are in {report['appended']}"
    if report.get("source") and any(change["code"] == "moved" for change in report["changes"]):
        yield "dim", f"  It was at {short_path(report['source'])}"
    if report["backup"]:
        yield "dim", "  The original is kept. To undo the repair:"
        yield "run", f"    {shell_command(['cr-backup', '--restore', target_of(report)])}"
    yield from resume_lines(report) if is_done else [("", "  Nothing was written.")]


def summary(tally: Counter[str]) -> Iterator[Line]:
    return totals(tally)


def outcome(report: Json) -> str:
    return str(report["action"])
