"""cr-backup on a terminal."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import (
    Line,
    heading,
    short_id,
    short_path,
    size_in_words,
    target_of,
    totals,
)
from cr.render.safe import shell_command
from cr.storage.lines import Json

_REASONS = {
    "backup": "",
    "repair": ", from before a repair",
    "restore": ", from before a restore",
    "appended": ", with lines added during a repair",
}


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    if "error" in report:
        return
    if "saved" not in report:
        if is_alone or action != "unchanged":
            yield heading("good", action, report)
        if is_alone and report["backup"]:
            yield "dim", f"  The copy is in {short_path(os.path.dirname(report['backup']))}"
        return
    saved = report["saved"][:16].replace("T", " ")
    copy = f"copy of {saved} UTC, {size_in_words(report['bytes'])}{_REASONS[report['reason']]}"
    style = "warn" if action == "missing" else "good" if action == "restored" else ""
    yield f"{style} row", f"{action:9} {short_id(report):8}  {copy}"
    if action == "listed":
        yield "run", f"    {short_path(report['backup'])}"
    elif action == "unchanged":
        yield "", "  The session already holds all of that copy. For other versions:"
        yield "run", f"    {shell_command(['cr-backup', '--list', target_of(report)])}"
    elif report.get("replaced"):
        yield "dim", "  What was there is kept. To go back to it:"
        yield "run", f"    {shell_command(['cr-backup', '--restore', report['replaced']])}"


def summary(tally: Counter[str]) -> Iterator[Line]:
    if not tally:
        yield "", "No copy matches."
    yield from totals(tally, "file" if tally["listed"] or tally["pruned"] else "session")
    if tally["restored"]:
        yield "run", "See that all resume with: cr-check"
    if tally["missing"]:
        yield "run", "Bring them back with: cr-backup --missing | cr-backup --restore"


def outcome(report: Json) -> str:
    return str(report["action"])
