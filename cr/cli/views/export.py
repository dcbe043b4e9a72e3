"""cr-export on a terminal."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, short_path, totals
from cr.render.labels import counts_in_words
from cr.storage.lines import Json

_EXACT, _PARTIAL = "exact", "partial"


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    if "error" in report:
        return
    if "state" in report:
        yield from _file_lines(report)
        return
    yield "good", f"Wrote {_nearby(report['output'])}"
    counts = report.get("counts", {})
    if counts and (is_alone or counts.get("malformed") or counts.get("secrets")):
        yield "", f"  {counts_in_words(counts)}"


def _file_lines(report: Json) -> Iterator[Line]:
    is_exact = report["state"] == _EXACT
    yield "good" if is_exact else "warn", f"{report['state']:8} {_nearby(report['output'])}"
    if report.get("deleted"):
        yield "", "         The session deleted it; this is what it held until then."
    if not is_exact:
        yield "", f"         {report['why'].capitalize()}."
    if "last_exact" in report:
        yield "", f"         For its last exact state, add --at {report['last_exact']}"


def _nearby(path: str) -> str:
    return short_path(path.removeprefix(os.path.join(os.getcwd(), "")))


def summary(tally: Counter[str]) -> Iterator[Line]:
    return totals(tally, "file" if tally[_EXACT] or tally[_PARTIAL] else "session")


def outcome(report: Json) -> str:
    return "failed" if "error" in report else str(report.get("state", ""))
