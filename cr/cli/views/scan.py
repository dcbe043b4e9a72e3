"""cr-scan on a terminal."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, age_in_words, short_id, size_in_words
from cr.render.labels import plural
from cr.storage.lines import Json

SCAN_HEADING = f"{'SESSION':8}  {'CHANGED':>8}  {'SIZE':>6}  {'PROJECT':16}  TITLE"


def scan_row(report: Json) -> str:
    project = os.path.basename(report["project"] or "") or "-"
    tags = [report["kind"]] * (report["kind"] != "session") + ["running"] * report["live"]
    tags += ["main"] * report.get("main", False) + report.get("markers", [])
    title = "".join(f"[{tag}] " for tag in tags) + (report["title"] or "")
    age, size = age_in_words(report["modified"]), size_in_words(report["bytes"])
    return f"{short_id(report):8}  {age:>8}  {size:>6}  {project[:16]:16}  {title}"


def lines(report: Json, _: bool) -> Iterator[Line]:
    if "error" not in report:
        yield " row", scan_row(report)


def summary(tally: Counter[str]) -> Iterator[Line]:
    total = tally["listed"]
    yield "", f"{plural(total, 'session')}." + " Check them with: cr-check" * bool(total)


def outcome(report: Json) -> str:
    return "failed" if "error" in report else "listed"
