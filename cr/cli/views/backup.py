"""cr-backup on a terminal."""

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import (
    RESTORE_ALL,
    Line,
    age_in_words,
    heading,
    short_id,
    short_path,
    size_in_words,
    target_of,
    totals,
)
from cr.model.times import report_time
from cr.render.labels import plural
from cr.safe import shell_command
from cr.storage.lines import Json

_REASONS = {
    "repair": ", before a repair",
    "restore": ", before a restore",
    "appended": ", with lines added during a repair",
}


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    word = action.replace("-", " ")
    if "error" in report or action == "verified":
        return
    if "saved" not in report:
        if is_alone or action not in ("unchanged", "saved", "would-save"):
            yield heading("good", word, report)
        if is_alone and report["backup"]:
            yield "dim", f"  The copy is in {short_path(os.path.dirname(report['backup']))}"
        if "copies" in report and os.path.exists(report["path"]):
            yield "", "  The session itself is still there, so the next backup will copy it again."
        return
    saved, reason = report["saved"][:16].replace("T", " "), _REASONS.get(report["reason"], "")
    copy = f"copy of {saved} UTC, {size_in_words(report['bytes'])}{reason}"
    style = {"missing": "warn", "restored": "good", "damaged": "bad"}.get(action, "")
    yield f"{style} row", f"{word:9} {short_id(report):8}  {copy}"
    if report.get("title") and action != "listed":
        yield " row", f"  {report['title']}"
    if action == "missing" and not os.path.exists(report["path"]):
        yield "", "  The session is gone."
    if count := report.get("recovered"):
        verb = "came back" if action == "restored" else "can come back"
        yield "", f"  {plural(count, 'message')} that the file had lost {verb}."
    if action in ("listed", "damaged"):
        yield "run", f"    {short_path(report['backup'])}"
    if action == "damaged":
        yield "", "  It was stored again." if report["renewed"] else "  It was not replaced."
    elif action == "unchanged":
        yield "", "  The session has lost nothing. For its other versions:"
        yield "run", f"    {shell_command(['cr-backup', '--list', target_of(report)])}"
    elif report.get("command") and action == "restored":
        yield "", "  Its database no longer knew it, so it is now a file. Import it with:"
        yield "run", f"    {report['command']}"
    elif action == "restored" and report["reason"] == "repair" and not report.get("replaced"):
        yield "", "  No copy was made since that repair. To repair it again:"
        yield "run", f"    {shell_command(['cr-fix', target_of(report)])}"
    elif report.get("replaced") and is_alone:
        yield "dim", "  What was there is kept. To go back to it:"
        yield "run", f"    {shell_command(['cr-backup', '--restore', report['replaced']])}"


def kind(report: Json) -> str:
    """Of reports that need no attention one by one."""
    return "copies (give a session's id to see its own)" if report["action"] == "listed" else ""


def summary(
    tally: Counter[str],
    if_none: str = "No copy matches.",
    store: str = "",
    size: int = 0,
    last: int = 0,
    shown: int = 0,
) -> Iterator[Line]:
    if not tally:
        yield "", if_none
    elif set(tally) == {"verified"}:
        yield "good", f"Every copy of {plural(tally['verified'], 'session')} is sound."
    else:
        yield from totals(tally, "file" if tally["listed"] or tally["pruned"] else "session")
    if tally["restored"] > 1:
        yield "dim", "Any file that was replaced is kept too; cr-backup --list ID shows it."
    if tally["restored"]:
        yield "run", "See that all resume with: cr-scan | cr-check"
    if tally["missing"]:
        yield "run", f"Bring them back with: {RESTORE_ALL}"
    if store:
        yield "", f"The store takes {size_in_words(size)} in {short_path(store)}."
    if last:
        stamp = report_time(last)
        yield "", f"Last backup: {stamp[:16].replace('T', ' ')} UTC ({age_in_words(stamp)})."


def outcome(report: Json) -> str:
    return str(report["action"]).replace("-", " ")
