"""cr-split on a terminal."""

from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, heading, short_path, totals
from cr.storage.lines import Json


def lines(report: Json, _: bool) -> Iterator[Line]:
    if "error" not in report:
        word = "written" if "bytes" in report else "would be"
        if not report["session"]:
            yield "", f"Lines of no session: {short_path(report['path'])}"
            return
        yield heading("good", word, report, (report.get("started") or "")[:10].ljust(12))
        yield "run", f"    {report['resume'] or short_path(report['path'])}"


def summary(tally: Counter[str]) -> Iterator[Line]:
    return totals(tally, "file")


def outcome(report: Json) -> str:
    return "failed" * ("error" in report)
