"""The pieces that the views share. A line is a style and a text."""

import os
import time
from collections import Counter
from collections.abc import Iterator

from cr.actions.find import with_id
from cr.model.times import seconds
from cr.render.labels import plural
from cr.repair.problems import NOTE
from cr.safe import shell_command
from cr.storage.lines import Json

type Line = tuple[str, str]

RESTORE_ALL = "cr-backup --missing | cr-backup --restore"
TO_RESTORE = "to restore from a backup"


def size_in_words(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def age_in_words(stamp: str | None) -> str:
    age = max(0, time.time() - (seconds(stamp or "") or 0))
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    return next((f"{age // size:.0f}{unit} ago" for size, unit in units if age >= size), "now")


def short_path(path: str) -> str:
    home = os.path.join(os.path.expanduser("~"), "")
    return "~/" + path[len(home) :] if path.startswith(home) else path


def short_id(report: Json) -> str:
    """Enough of the id to tell it from others. A subagent's prefix would be all that is seen."""
    name = str(report["session"] or "-").removeprefix("agent-")
    # A UUID of version 7 starts with the time, and its first 8 digits change once a minute.
    return name[: 13 if name[13:15] == "-7" else 8]


def target_of(report: Json) -> str:
    """The shortest name that a command will find it by."""
    if [session.path for session in with_id(report["session"] or "")] == [report["path"]]:
        return str(report["session"])
    path = os.path.relpath(report["path"]) if report["path"] != "-" else "-"
    return str(report["path"]) if path.startswith(("..", "-")) else path


def heading(style: str, word: str, report: Json, rest: str = "") -> Line:
    about = report.get("title") or short_path(report["path"]).removesuffix(
        f"/{report['session']}.jsonl"
    )
    start = f"{word:9} {short_id(report):8}  {rest}"
    room = 78 - len(start)
    about = about if len(about) <= room or report.get("title") else "..." + about[3 - room :]
    return f"{style} row", start + about


def problem_lines(report: Json, with_notes: bool) -> Iterator[Line]:
    for problem in report["problems"]:
        is_note = problem["effect"] == NOTE
        detail, command = problem["detail"], problem.get("command")
        if with_notes or not is_note or (command and problem["code"] == "abandoned-branch"):
            where = f"line {problem['line']}" if problem["line"] else ""
            if where and problem["count"] > 1:
                where += f" and {problem['count'] - 1:,} more"
            where_and_code = "; ".join(filter(None, [where, problem["code"]]))
            text = f"{'Note: ' * is_note}{detail.rstrip('.')} ({where_and_code})."
            yield "dim" if is_note and not command else "", f"  - {text}"
            if command:
                yield "", "    If you want to change that:" if is_note else "    To mend that, run:"
                yield "run", f"    {command}"


def resume_lines(report: Json) -> Iterator[Line]:
    if report.get("resume"):
        yield "", "  Resume it with:"
        yield "run", f"    {report['resume']}"


def needs_restore(report: Json) -> bool:
    return any(problem["code"] == "lost-history" for problem in report["problems"])


def next_step(report: Json) -> Iterator[Line]:
    if needs_restore(report):
        return  # its own command comes first
    is_empty = any(problem["code"] == "no-messages" for problem in report["problems"])
    yield "", "  If it has a backup, restore it with:" if is_empty else "  Repair it with:"
    command = ["cr-backup", "--restore"] if is_empty else ["cr-fix"]
    yield "run", f"    {shell_command([*command, target_of(report)])}"


def totals(tally: Counter[str], noun: str = "session") -> Iterator[Line]:
    if (total := tally.total()) > 1:
        counts = ", ".join(f"{count:,} {word}" for word, count in tally.most_common() if word)
        yield "", f"{plural(total, noun)}{': ' * bool(counts)}{counts}."
