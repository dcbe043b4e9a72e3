"""cr-export on a terminal."""

import os
from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, short_path, totals
from cr.render.labels import counts_in_words
from cr.storage.lines import Json

_EXACT, _PARTIAL, _UNWRITTEN = "exact", "partial", "not written"


def lines(report: Json, is_alone: bool) -> Iterator[Line]:
    if "error" in report:
        return
    if "state" in report:
        yield from _file_lines(report)
        return
    sessions = report.get("sessions", 1)
    many = f"{sessions:,} sessions to " * (sessions > 1)
    yield "good path", f"Wrote {many}{_nearby(report['output'])}"
    counts = report.get("counts", {})
    if counts and (is_alone or sessions > 1 or counts.get("malformed") or counts.get("secrets")):
        yield "", f"  {counts_in_words(counts)}"


def _file_lines(report: Json) -> Iterator[Line]:
    is_exact = report["state"] == _EXACT
    yield (
        "good path" if is_exact else "warn path",
        f"{report['state']:8} {_nearby(report['output'])}",
    )
    if report.get("deleted"):
        yield "", "         The session deleted it; this is what it held until then."
    if not is_exact:
        yield "", f"         {report['why'].capitalize()}."
    if "last_exact" in report:
        yield "", f"         For its last exact state, add --at {report['last_exact']}"


def _nearby(path: str) -> str:
    return short_path(path.removeprefix(os.path.join(os.getcwd(), "")))


def kind(report: Json) -> str:
    """Of reports that need no attention one by one."""
    if "error" in report or report.get("counts", {}).get("malformed"):
        return ""
    if "state" in report:
        return f"{report['state']} files"
    return "sessions with masked secrets" if report.get("counts", {}).get("secrets") else "sessions"


def summary(tally: Counter[str]) -> Iterator[Line]:
    is_files = tally[_EXACT] or tally[_PARTIAL] or tally[_UNWRITTEN]
    yield from totals(tally, "file" if is_files else "session")
    if tally[_PARTIAL] > 1:
        yield "", "The name of a partial file ends in .partial, and gaps in it are marked."


def outcome(report: Json) -> str:
    if "error" in report:
        return _UNWRITTEN if "state" in report else "failed"
    return str(report.get("state", "written"))
