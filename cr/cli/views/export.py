"""cr-export on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, short_path, totals
from cr.render.labels import counts_in_words
from cr.storage.lines import Json


def lines(report: Json, _: bool) -> Iterator[Line]:

    if "error" not in report:
        yield "good", f"Wrote {short_path(report['output'])}"
        if "counts" in report:
            yield "", f"  {counts_in_words(report['counts'])}"


def summary(tally: Counter[str]) -> Iterator[Line]:
    return totals(tally)


def outcome(report: Json) -> str:
    return "failed" * ("error" in report)
