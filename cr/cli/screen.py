"""Reports on a terminal: plain words first, codes second, and the next command to run."""

import os
import sys
import textwrap
from collections import Counter
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

from cr.actions.scan import title_at
from cr.cli.terminal import terminal_to_ask_on
from cr.cli.views.common import Line
from cr.cli.views.scan import SCAN_HEADING, Highlighted, scan_row
from cr.safe import printable
from cr.storage.lines import Json

if TYPE_CHECKING:
    from rich.progress import Progress

# Work that takes long enough to deserve a progress bar.
LONG_COUNT, LONG_BYTES = 1500, 150 << 20
_COLOURS = {"good": "32", "bad": "1;31", "warn": "33", "dim": "2", "run": "1", "match": "1;33"}
_SPARE_ROWS = 4  # below a list: for its summary, and for the shell's prompt
_SHOWN_OF_A_KIND = 8


class Screen:
    def __init__(self, command: str, stream: TextIO) -> None:
        self.command, self.stream = command, stream
        self.view = import_module(f"cr.cli.views.{command}")
        self.size = os.get_terminal_size(stream.fileno())
        self.width = min(self.size.columns or 80, 120)
        self.room = sys.maxsize  # in rows, for reports
        self.facts: Json = {}  # for the summary of a list
        self.has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self.expected = self.bytes = self.shown = 0
        self.tally: Counter[str] = Counter()
        self.progress: Progress | None = None
        self.first: Json | None = None  # it waits until we know whether it is the only one
        self.folds = True
        self.alike: Counter[str] = Counter()

    def start_list(self, facts: Json, is_cut: bool) -> None:
        """A list that is cut ends after a screenful, and its other reports are only counted."""
        self.facts = facts
        if is_cut:
            self.room = (self.size.lines or 24) - _SPARE_ROWS

    def expect(self, count: int, size: int) -> None:
        self.expected += count
        self.bytes += size
        if self.expected > 1:
            self._show_first(False)
        if not self.progress and (self.expected > LONG_COUNT or self.bytes > LONG_BYTES):
            from rich.console import Console
            from rich.progress import Progress

            self.progress = Progress(console=Console(file=self.stream), transient=True)
            self.progress.add_task(f"cr-{self.command}")
            self.progress.start()
        if self.progress:
            total = self.expected if self.expected > 1 else None  # one big file only pulses
            self.progress.reset(self.progress.task_ids[0], completed=self.tally.total())
            self.progress.tasks[0].total = total

    def add(self, report: Json, show: bool) -> None:
        self.tally[self.view.outcome(report)] += 1
        if self.progress:
            self.progress.advance(self.progress.task_ids[0])
        self._show_first(self.expected == 1)
        kind = self.view.kind(report) if hasattr(self.view, "kind") else ""
        if not show or (kind and self.is_folded(kind)):
            return
        report = _with_title(report)
        if self.tally.total() == 1 and self.expected <= 1 and not self.facts:
            self.first = report
        else:
            self._show(report, False)

    def is_folded(self, kind: str) -> bool:
        """After the first few lines of a kind, the others are only counted."""
        self.alike[kind] += self.folds
        return self.alike[kind] > _SHOWN_OF_A_KIND

    def _show_first(self, is_alone: bool) -> None:
        report, self.first = self.first, None
        if report:
            self._show(report, is_alone)

    def _show(self, report: Json, is_alone: bool) -> None:
        if self.room > 0 or not self.shown:
            lines = list(self.view.lines(report, is_alone))
            if lines and not self.shown and self.facts.get("is_search") is False:
                lines.insert(0, ("dim", SCAN_HEADING))
            self.room -= sum(self._rows(*line) for line in lines)
            if self.room >= 0 or not self.shown:
                self.shown += bool(lines)
                self.print(lines)

    def _rows(self, style: str, line: str) -> int:
        return 1 if style.endswith(" row") else 1 + max(len(line) - 1, 0) // self.width

    def print(self, lines: list[Line]) -> None:
        text = "".join(self._formatted(style, printable(line)) for style, line in lines)
        if self.progress:
            from rich.text import Text

            self.progress.console.print(Text.from_ansi(text), end="", soft_wrap=True)
        else:
            self.stream.buffer.write(text.encode(self.stream.encoding, "replace"))
            self.stream.buffer.flush()

    def _formatted(self, style: str, line: str) -> str:
        """A row is cut to fit. A command or a path is never wrapped, so that it can be pasted."""
        style, is_path, _ = style.partition(" path")
        style, is_row, _ = style.partition(" row")
        if isinstance(line, Highlighted) and self.has_colour:
            start, end, line = line.start, line.end, self._cut(line)
            line = f"{line[:start]}\x1b[{_COLOURS['match']}m{line[start:end]}\x1b[0m{line[end:]}"
        elif is_row:
            line = self._cut(line)
        elif style != "run" and not is_path and len(line) > self.width:
            indent = " " * (len(line) - len(line.lstrip(" -")))
            line = textwrap.fill(
                line, self.width, subsequent_indent=indent, break_on_hyphens=False,
                break_long_words=False,
            )  # fmt: skip
        colour = self.has_colour and _COLOURS.get(style)
        return f"\x1b[{colour}m{line}\x1b[0m\n" if colour else f"{line}\n"

    def _cut(self, line: str) -> str:
        if line.isascii():
            return line if len(line) <= self.width else line[: self.width - 3] + "..."
        from rich.cells import cell_len, set_cell_size

        fits = cell_len(line) <= self.width
        return line if fits else set_cell_size(line, self.width - 3) + "..."

    def close(self, with_summary: bool) -> None:
        if self.progress:
            self.progress.stop()
            self.progress = None
        self._show_first(True)
        for kind, count in self.alike.items():
            if count > _SHOWN_OF_A_KIND:
                self.print([("dim", f"... and {count - _SHOWN_OF_A_KIND:,} more {kind}.")])
        if with_summary:
            facts = {"shown": self.shown, **self.facts} if self.facts else {}
            self.print(list(self.view.summary(self.tally, **facts)))


def _with_title(report: Json) -> Json:
    """People know a session by its title, whether or not cr-scan came first."""
    path = report["backup"] if report.get("action") == "missing" else report["path"]
    if "title" not in report and "error" not in report and os.path.isfile(path):
        return report | {"title": title_at(path, report["session"], report["client"])}
    return report


def confirm(report: Json, question: str) -> bool:
    """Show a plan of cr-fix. Only a yes is taken for one."""
    screen = Screen("fix", terminal_to_ask_on())
    screen.print(list(screen.view.lines(report, True)))
    print(f"{question} [y/N] ", end="", file=screen.stream, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def ask(reports: list[Json], question: str) -> int | None:
    """The index of the session that the user picks, or None."""
    stream = terminal_to_ask_on()
    screen = Screen("scan", stream)
    rows = [(" row", f"{at}  {scan_row(report)}") for at, report in enumerate(reports, 1)]
    screen.print([("dim", f"   {SCAN_HEADING}"), *rows])
    choices = {str(at + 1): at for at in range(len(reports))}
    while True:
        print(f"{question} [1-{len(reports)}, Enter for 1, q to quit] ", end="", file=stream)
        stream.flush()
        answer = sys.stdin.readline()
        if not answer or answer.strip().lower() in ("q", "n"):
            return None
        if (answer.strip() or "1") in choices:
            return choices[answer.strip() or "1"]
