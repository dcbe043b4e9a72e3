"""cr-fix on a terminal."""

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import (
    RESTORE_ALL,
    TO_RESTORE,
    Line,
    heading,
    needs_restore,
    next_step,
    problem_lines,
    resume_lines,
    short_path,
    size_in_words,
    target_of,
    totals,
)
from cr.cli.views.diff import diff_lines
from cr.render.labels import plural
from cr.repair.problems import PROBLEMS
from cr.safe import shell_command
from cr.storage.lines import Json
from cr.storage.store import store_folder

_RISKS = {
    "none": "none: nothing that the model saw is removed",
    "low": "low: the current prompts and replies stay. The repair may drop thinking, media,"
    " broken fragments, or turns that were already rewound or compacted",
    "high": "high: some text is shortened, summarised or no longer sent",
}


# Changes that the user asked for, where the problem's own words would not be true.
_ASKED = {
    "too-long": "As you asked, the older turns give way to a summary",
    "abandoned-branch": "As you asked, it resumes from another point",
    "moved": "As you asked, it is filed where the picker lists it",
}


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    if action in ("failed", "refused"):
        if is_alone and report.get("error", "").startswith("the repair would"):
            yield "", "Nothing was written. To start afresh from a briefing of the session:"
            yield "run", f"  {shell_command(['cr-export', '-f', 'handoff', target_of(report)])}"
        return
    if "undone" in report:
        yield from _undo_lines(report)
        return
    if _is_only_moved(report):
        yield heading("good", "moved" if action == "fixed" else "to move", report)
        yield "dim row", f"  to {short_path(report['project'])}"
        for path in report.get("left", ()):
            yield "warn", f"  The new place has a file of that name, so this stays: {path}"
        yield from resume_lines(report) if is_alone and action == "fixed" else ()
        return
    if action == "unchanged":
        if report["status"] == "broken":
            yield heading("bad", "no repair", report)
            yield from problem_lines(report, False)
            if any(problem["code"] == "no-messages" for problem in report["problems"]):
                yield from next_step(report)
        elif is_alone or "source" in report:
            is_part = "source" in report
            yield heading("good", "split off" if is_part else "healthy", report)
            yield "", "  Taken out of the file above." if is_part else "  Nothing to repair."
            yield from problem_lines(report, is_alone)
            yield from resume_lines(report)
        return
    yield from _repair_lines(report, is_alone)


def _repair_lines(report: Json, is_alone: bool) -> Iterator[Line]:
    """What would be the same for each of many sessions is left to the summary."""
    is_done = report["action"] == "fixed"
    is_well = is_done and report["status"] == "ok"
    yield heading("good" if is_well else "warn", report["action"].replace("-", " "), report)
    for change in report["changes"]:
        times = f"{change['count']:,} times; " * (change["count"] > 1)
        meaning = PROBLEMS[change["code"]].meaning
        what = _ASKED.get(change["code"]) if change["asked"] else None
        what = what or f"{meaning}. The repair: {change['detail']}"
        yield "", f"  - {what} ({times}{change['code']})."
    if "diff" in report:
        yield from diff_lines(report["diff"])
    if plan := report.get("plan"):
        if count := plan["recovered"]:
            is_split = any(change["code"] == "mixed-sessions" for change in report["changes"])
            back = f"{'came' if is_done else 'would come'} back"
            back += ", here or in a session that is split off" * is_split
            yield "", f"  {plural(count, 'message')} {back}."
        was, now = plan["replayed"]
        sends = "now sends" if is_done else "would send"
        before = f" instead of {was:,}" if was != now else ", as before"
        if is_alone or was != now:
            yield "", f"  A resume {sends} {plural(now, 'message')}{before}."
        if report["risk"] == "high":
            yield "", "  That is about {1:,} tokens instead of {0:,}.".format(*plan["tokens"])
        if plan.get("freed", 0) > 0:
            yield (
                "",
                f"  This {'freed' if is_done else 'would free'} {size_in_words(plan['freed'])}.",
            )
    if is_alone or report["risk"] != "none":
        yield "", f"  Risk {_RISKS[report['risk']]}."
    if report.get("appended"):
        yield "warn", f"  Lines were added meanwhile. They are in {report['appended']}"
    if report.get("source") and any(change["code"] == "moved" for change in report["changes"]):
        yield "dim", f"  It was at {short_path(report['source'])}"
    if report["backup"] and is_alone:
        yield "dim", "  The original is kept. To undo the repair:"
        store = os.path.dirname(os.path.dirname(report["backup"]))
        yield "run", f"    {_undo_command(store, target_of(report))}"
    if is_done:
        if not is_well:
            yield "bad", "  It is still broken:"
        yield from problem_lines(report, False)
        yield from resume_lines(report) if is_well else ()
    elif is_alone:
        yield "", "  Nothing was written."


def _undo_command(store: str, *targets: str) -> str:
    where = [] if store == store_folder(None) else ["--backup-dir", store]
    return shell_command(["cr-fix", "--undo", *where, *targets])


def _is_only_moved(report: Json) -> bool:
    codes = [change["code"] for change in report["changes"]]
    return codes == ["moved"] and bool(report.get("project"))


def _undo_lines(report: Json) -> Iterator[Line]:
    if not report["undone"]:
        return
    is_done = report["action"] == "undone"
    yield heading("good" if is_done else "warn", "undone" if is_done else "to undo", report)
    what = " and ".join(report["undone"])
    yield "", f"  {'Took' if is_done else 'This would take'} back the last {what}."
    if report.get("kept"):
        yield "", f"  It keeps the {plural(report['kept'], 'message')} added since."


def kind(report: Json) -> str:
    """Of reports that need no attention one by one."""
    if "error" in report or report.get("left") or report.get("kept"):
        return ""
    return "sessions" if report.get("undone") or _is_only_moved(report) else ""


def summary(tally: Counter[str], store: str | None = None, shown: int = 0) -> Iterator[Line]:
    if tally.total() < 2:
        return
    yield from totals(tally)
    if tally["would fix"]:
        yield "", "Nothing was written."
    if tally["fixed"] or tally["moved"]:
        yield "run", f"To take this run back: {_undo_command(store_folder(store))}"
    if tally[TO_RESTORE]:
        yield "run", f"Restore with: {RESTORE_ALL}"


def outcome(report: Json) -> str:
    if report["action"] == "fixed" and _is_only_moved(report):
        return "moved"
    is_settled = report["action"] in ("fixed", "unchanged") and "undone" not in report
    if is_settled and report["status"] == "broken":
        return TO_RESTORE if needs_restore(report) else "still broken"
    if report["action"] == "fixed" and not report["backup"]:
        return "fixed without a backup"
    is_healthy = report["action"] == "unchanged" and report["status"] == "ok"
    return "healthy" if is_healthy else str(report["action"]).replace("-", " ")
