"""cr-scan on a terminal."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from cr.actions.deleted import left_in_words
from cr.cli.views.common import Line, age_in_words, short_id, size_in_words
from cr.errors import FAILURES
from cr.render.labels import plural
from cr.safe import printable, shell_command
from cr.storage.lines import Json, encode
from cr.storage.session import SESSION
from cr.storage.storage import FileStorage

SCAN_HEADING = f"{'SESSION':13} {'AGE':>4}  {'SIZE':>6}  {'PROJECT':16}  TITLE"
_WIDER = {"--tools": "tool calls and results", "--all": "subagents and archives"}


class Highlighted(str):
    """A row of which one stretch stands out."""

    start = end = 0


def scan_row(report: Json) -> str:
    project, branch = _project_and_branch(report)
    title = (f"({_shortened(branch, 16)}) " if branch else "") + _tagged_title(report)
    age, size = age_in_words(report["modified"]), size_in_words(report["bytes"])
    age = age.removesuffix(" ago")
    return f"{short_id(report):13} {age:>4}  {size:>6}  {_shortened(project, 16):16}  {title}"


def _tagged_title(report: Json) -> str:
    tags = [report["kind"]] * (report["kind"] != SESSION) + ["running"] * report["live"]
    tags += ["main"] * report.get("main", False) + report.get("markers", [])
    return "".join(f"[{tag}] " for tag in tags) + (report["title"] or "(no prompt)")


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 2]}.."


def _project_and_branch(report: Json) -> tuple[str, str]:
    """A worktree's folder has a name like "3", so it goes by its repository and branch."""
    folder = (report["project"] or "").replace("\\", "/").rstrip("/")
    if not (worktree := _worktree_at(folder)):
        return folder.rpartition("/")[2] or "-", ""
    repository, name = worktree
    return repository, name if report.get("branch") in (None, "HEAD") else report["branch"]


@cache
def _worktree_at(folder: str) -> tuple[str, str] | None:
    """The names of its repository and itself. Most are soon removed, and leave only a path."""
    if os.path.isabs(folder) and not folder.startswith("//"):  # that would call on another machine
        with suppress(ValueError, *FAILURES), FileStorage(f"{folder}/.git").open() as file:
            link = os.fsdecode(file.readline(4096)).strip()
            if found := re.search(r"([^/]+?)(?:/\.bare|/?\.git)?/worktrees/([^/]+)$", link):
                return found[1], found[2]
    found = re.search(r"([^/]+?)(?:/\.\w+/|/\.?|[.-])worktrees/([^/]+)/?([^/]*)", folder)
    if not found:
        return None
    above, first, second = found.groups()
    if not re.fullmatch(r"(\w:)?/(root|(home|Users)/[^/]+)", folder[: found.end(1)]):
        return above, first
    # Those that a tool keeps in the home folder have the repository's name further down.
    return (second, first) if second and re.fullmatch("[0-9a-f]+", first) else (first, second)


def lines(report: Json, _: bool) -> Iterator[Line]:
    if "matches" in report:
        yield from _found(report)
    elif "error" not in report:
        yield " row", scan_row(report)


def _found(report: Json) -> Iterator[Line]:
    project, branch = _project_and_branch(report)
    facts = [report["modified"][:10], f"{project} ({branch})" if branch else project]
    facts += [report["client"], plural(report["match_count"], "matching message")]
    yield "good row", _tagged_title(report)
    yield "dim row", "  " + ", ".join(fact for fact in facts if fact != "-")
    yield from ((" row", row) for row in dict.fromkeys(map(_snippet, report["matches"])))
    if left := report.get("left"):
        yield "", f"  What is left of it: {left_in_words(left)}."
    yield "run", f"  {report['resume'] or _way_to_read(report)}"
    yield "", ""


def _snippet(match: Json) -> Highlighted:
    text, (start, end) = match["snippet"], match["span"]
    before, found, after = map(printable, (text[:start], text[start:end], text[end:]))
    # The match must stay in sight, and a character outside ASCII may take two columns.
    room = max(24, 60 - len(found + after)) if text.isascii() else 14
    before = before if len(before) <= room else f"...{before[3 - room :]}"
    before = f"  {match['role'] + ':':10} {before}"
    row = Highlighted(before + found + after)
    row.start, row.end = len(before), len(before + found)
    return row


def _way_to_read(report: Json) -> str:
    """For what cannot be resumed as it is."""
    if left := report.get("left"):
        command = ["cr-backup", "--restore"] if left["backup"] else ["cr-export"]
        return shell_command([*command, report["session"]])
    if report["path"].endswith(".sqlite"):
        named = encode({key: report[key] for key in ("path", "session")}).decode()
        return f"{shell_command(['echo', named])} | cr-export"
    return shell_command(["cr-export", report["path"]])


def summary(tally: Counter[str], shown: int, is_search: bool, unused: list[str]) -> Iterator[Line]:
    total = tally["listed"]
    if is_search and not total:
        yield "", "No session matches."
        yield from (("", f"To search {_WIDER[name]} too, add {name}.") for name in unused)
    elif shown < total:
        noun = "matching sessions" if is_search else "sessions"
        yield "", f"The newest {shown} of {total:,} {noun}. To see them all, add --limit {total}."
    elif is_search:
        yield "", f"{plural(total, 'matching session')}."
    else:
        yield "", f"{plural(total, 'session')}." + " Check them with: cr-check" * bool(total)
    if shown < total and not is_search:
        yield "", "To find one: cr-scan --said TEXT. To check them: cr-check"


def outcome(report: Json) -> str:
    return "failed" if "error" in report else "listed"
