"""The plan of cr-fix --diff on a terminal."""

from collections import Counter
from collections.abc import Iterator

from cr.cli.views.common import Line, short_path
from cr.render.labels import plural
from cr.storage.lines import Json

_SHOWN_OF_A_KIND = 4


def diff_lines(diff: Json) -> Iterator[Line]:
    seen: Counter[str | None] = Counter()
    for row in diff["lines"]:
        seen[row["code"]] += 1
        if seen[row["code"]] <= _SHOWN_OF_A_KIND:
            about = f"{row['what']} in {short_path(row['path'])}" if "path" in row else _about(row)
            yield " row", f"  {about}"
            yield "bad row", f"    before: {row['before']}"
            yield "good row", f"    after:  {row['after']}"
    if more := sum(max(count - _SHOWN_OF_A_KIND, 0) for count in seen.values()):
        yield "dim", f"  And {plural(more, 'more line')} like these; --json lists them all."
    if shortening := diff["shortening"]:
        yield from _span("Summarised", shortening["summarised"])
        yield from _span("Kept", shortening["kept"])
        if shortening["summary"]:
            yield "", "  The summary:"
            yield from (("dim", f"    {line}") for line in shortening["summary"].splitlines())


def _about(row: Json) -> str:
    time = f", {row['time'][:16].replace('T', ' ')} UTC" if row["time"] else ""
    said = f", {row['role']}: {row['text']}" if row["text"] else ""
    return f"Line {row['line']}{time}{said}"


def _span(title: str, span: Json) -> Iterator[Line]:
    if span["messages"]:
        yield (
            "",
            f"  {title}: {plural(span['turns'], 'turn')}, {plural(span['messages'], 'message')}",
        )
        yield " row", f"    first: {_about(span['first'])}"
        if span["last"] != span["first"]:
            yield " row", f"    last:  {_about(span['last'])}"
