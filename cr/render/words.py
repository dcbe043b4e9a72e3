"""What each command says to a person, as lines with a style."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator

from cr.lines import Json
from cr.problems import NOTE, PROBLEMS
from cr.render.safe import shell_command
from cr.transcript import seconds

Line = tuple[str, str]

SCAN_HEADING = f"{'SESSION':8}  {'CHANGED':>8}  {'SIZE':>6}  {'PROJECT':16}  TITLE"
_REASONS = {
    "backup": "",
    "repair": ", from before a repair",
    "restore": ", from before a restore",
    "appended": ", with lines added during a repair",
}
_RISKS = {
    "none": "none: nothing that the model saw is removed",
    "low": "low: only thinking, media or unreadable fragments are removed",
    "high": "high: some text is shortened, summarised or no longer sent",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def _age(stamp: str | None) -> str:
    age = max(0, time.time() - (seconds(stamp or "") or 0))
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    return next((f"{age // size:.0f}{unit} ago" for size, unit in units if age >= size), "now")


def _path(path: str) -> str:
    home = os.path.join(os.path.expanduser("~"), "")
    return "~/" + path[len(home) :] if path.startswith(home) else path


def _name(report: Json) -> str:
    """The id without a subagent's prefix, which would be all that is seen of it."""
    return str(report["session"] or "-").removeprefix("agent-")[:8]


def _target(report: Json) -> str:
    """The shortest name that a command will find it by."""
    is_filed = f"{os.sep}projects{os.sep}" in report["path"] or report["path"].endswith(".sqlite")
    path = os.path.relpath(report["path"]) if report["path"] != "-" else "-"
    if is_filed and report["path"].startswith(os.path.expanduser("~") + os.sep + "."):
        return str(report["session"])
    return str(report["path"]) if path.startswith(("..", "-")) else path


def scan_row(report: Json) -> str:
    project = os.path.basename(report["project"] or "") or "-"
    tags = [report["kind"]] * (report["kind"] != "session") + ["running"] * report["live"]
    tags += ["main"] * report.get("main", False) + report.get("markers", [])
    title = "".join(f"[{tag}] " for tag in tags) + (report["title"] or "")
    age, size = _age(report["modified"]), _size(report["bytes"])
    return f"{_name(report):8}  {age:>8}  {size:>6}  {project[:16]:16}  {title}"


def _scan(report: Json, _: bool) -> Iterator[Line]:
    if "error" not in report:
        yield " row", scan_row(report)


def _heading(style: str, word: str, report: Json, rest: str = "") -> Line:
    about = report.get("title") or _path(report["path"]).removesuffix(f"/{report['session']}.jsonl")
    room = 58 - len(rest)
    about = about if len(about) <= room or report.get("title") else "..." + about[3 - room :]
    return f"{style} row", f"{word:9} {_name(report):8}  {rest}{about}"


def _problems(report: Json, with_notes: bool) -> Iterator[Line]:
    for problem in report["problems"]:
        is_note = problem["effect"] == NOTE
        detail, _, command = problem["detail"].partition(" To return to it: ")
        if with_notes or command or not is_note:
            where = [f"line {problem['line']}"] * bool(problem["line"])
            where += [f"{problem['count']} times"] * (problem["count"] > 1)
            where_and_code = ", ".join([*where, problem["code"]])
            text = f"{'Note: ' * is_note}{detail.rstrip('.')} ({where_and_code})."
            yield "dim" if is_note and not command else "", f"  - {text}"
            if command:
                yield "", "    To return to it:"
                yield "run", f"    {command}"


def _resume(report: Json) -> Iterator[Line]:
    if report.get("resume"):
        yield "", "  Resume it with:"
        yield "run", f"    {report['resume']}"


def _check(report: Json, is_alone: bool) -> Iterator[Line]:
    if "error" in report:
        return
    replayed, lost = report["messages"]["replayed"], report["messages"]["lost"]
    if report["status"] == "ok":
        size = f"about {report['tokens']:,} tokens"
        yield _heading("good", "ok", report, "" if is_alone else f"{replayed:>5} messages  ")
        if is_alone:
            yield (
                "",
                f"  A resume sends {plural(replayed, 'message')}, {size}.",
            )
        yield from _problems(report, is_alone)
        yield from _stats(report)
        yield from _resume(report) if is_alone else ()
        return
    yield _heading("bad", "broken", report)
    if any(problem["effect"] == "blocks" for problem in report["problems"]):
        yield "", "  A resume can fail."
    if lost:
        yield "", f"  A resume would forget {lost:,} of {plural(replayed + lost, 'message')}."
    yield from _problems(report, is_alone)
    yield from _stats(report)
    yield from _next_step(report)


def _next_step(report: Json) -> Iterator[Line]:
    is_empty = any(problem["code"] == "no-messages" for problem in report["problems"])
    yield "", "  If it has a backup, restore it with:" if is_empty else "  Repair it with:"
    command = ["cr-backup", "--restore"] if is_empty else ["cr-fix"]
    yield "run", f"    {shell_command([*command, _target(report)])}"


def _stats(report: Json) -> Iterator[Line]:
    for name, value in report.get("stats", {}).items():
        if name == "longest_lines":
            value = [f"{_size(line['bytes'])} (line {line['line']})" for line in value[:3]]
        elif name == "window":
            value = [plural(value["records"], "record"), _size(value["bytes"])]
        elif name == "compactions":
            value = [f"line {line}" for line in value[-5:]] + [f"{len(value)} in all"]
        text = ", ".join(value) if isinstance(value, list) else str(value).lower()
        yield "", f"  {name.replace('_', ' '):22}{text}"


def _fix(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    if action in ("failed", "refused"):
        return
    if action == "unchanged":
        if report["status"] == "broken":
            yield _heading("bad", "no repair", report)
            yield from _problems(report, False)
            if any(problem["code"] == "no-messages" for problem in report["problems"]):
                yield from _next_step(report)
        elif is_alone or "source" in report:
            yield _heading("good", "healthy", report)
            yield (
                "",
                "  Taken out of the file above." if "source" in report else "  Nothing to repair.",
            )
            yield from _problems(report, is_alone)
            yield from _resume(report)
        return
    is_done = action == "fixed"
    yield _heading("good" if is_done else "warn", action.replace("-", " "), report)
    for change in report["changes"]:
        times = f"{change['count']} times, " * (change["count"] > 1)
        meaning = "As asked" if change["asked"] else PROBLEMS[change["code"]].meaning
        yield "", f"  - {meaning}: {change['detail']} ({times}{change['code']})."
    if plan := report.get("plan"):
        if count := plan["recovered"]:
            yield "", f"  {plural(count, 'message')} {'came' if is_done else 'would come'} back."
        was, now = plan["replayed"]
        size = f" and about {plan['tokens'][1]:,} tokens" * (report["risk"] == "high")
        sends = "now sends" if is_done else "would send"
        yield "", f"  A resume {sends} {plural(now, 'message')}{size} (before: {was:,})."
    if is_done:
        yield from _problems(report, False)
    yield "", f"  Risk {_RISKS[report['risk']]}."
    if report.get("appended"):
        yield "warn", f"  Lines were added meanwhile. They are in {report['appended']}"
    if report.get("source") and any(change["code"] == "moved" for change in report["changes"]):
        yield "dim", f"  It was at {_path(report['source'])}"
    if report["backup"]:
        yield "dim", "  The original is kept. To undo the repair:"
        yield "run", f"    {shell_command(['cr-backup', '--restore', _target(report)])}"
    yield from _resume(report) if is_done else [("", "  Nothing was written.")]


def _split(report: Json, _: bool) -> Iterator[Line]:
    if "error" not in report:
        word = "written" if "bytes" in report else "would be"
        if not report["session"]:
            yield "", f"Lines of no session: {_path(report['path'])}"
            return
        yield _heading("good", word, report, (report.get("started") or "")[:10].ljust(12))
        yield "run", f"    {report['resume'] or _path(report['path'])}"


def _export(report: Json, _: bool) -> Iterator[Line]:
    from cr.render.entries import counts_in_words

    if "error" not in report:
        yield "good", f"Wrote {_path(report['output'])}"
        if "counts" in report:
            yield "", f"  {counts_in_words(report['counts'])}"


def _backup(report: Json, is_alone: bool) -> Iterator[Line]:
    action = report["action"]
    if "error" in report:
        return
    if "saved" not in report:
        if is_alone or action != "unchanged":
            yield _heading("good", action, report)
        if is_alone and report["backup"]:
            yield "dim", f"  The copy is in {_path(os.path.dirname(report['backup']))}"
        return
    saved = report["saved"][:16].replace("T", " ")
    copy = f"copy of {saved} UTC, {_size(report['bytes'])}{_REASONS[report['reason']]}"
    style = "warn" if action == "missing" else "good" if action == "restored" else ""
    yield f"{style} row", f"{action:9} {_name(report):8}  {copy}"
    if action == "listed":
        yield "run", f"    {_path(report['backup'])}"
    elif action == "unchanged":
        yield "", "  The session already holds all of that copy. For other versions:"
        yield "run", f"    {shell_command(['cr-backup', '--list', _target(report)])}"
    elif report.get("replaced"):
        yield "dim", "  What was there is kept. To go back to it:"
        yield "run", f"    {shell_command(['cr-backup', '--restore', report['replaced']])}"


VIEWS: dict[str, Callable[[Json, bool], Iterator[Line]]] = {
    "scan": _scan, "check": _check, "fix": _fix, "split": _split, "export": _export,
    "backup": _backup,
}  # fmt: skip


def outcome(command: str, report: Json) -> str:
    if command in ("fix", "backup"):
        return str(report["action"])
    return str(report["status"]) if command == "check" else "failed" * ("error" in report)


def summary(command: str, tally: Counter[str]) -> Iterator[Line]:
    total = tally.total()
    if command == "scan":
        yield "", f"{plural(tally[''], 'session')}." + " Check them with: cr-check" * bool(total)
    elif command == "backup" and not total:
        yield "", "No copy matches."
    elif total > 1:
        counts = ", ".join(f"{count:,} {word}" for word, count in tally.most_common() if word)
        noun = "file" if command == "split" or tally["listed"] or tally["pruned"] else "session"
        yield "", f"{plural(total, noun)}{': ' * bool(counts)}{counts}."
    if tally["broken"] > 1:
        yield "run", "Repair them all with: cr-scan | cr-fix"
    if tally["restored"]:
        yield "run", "See that all resume with: cr-check"
    if tally["missing"]:
        yield "run", "Bring them back with: cr-backup --missing | cr-backup --restore"
