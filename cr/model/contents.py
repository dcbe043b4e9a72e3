"""What is known of one file's content, and how each operation changes that.

A file is a list of lines, of which any may be a GAP. Reads fill gaps and edits replace lines. Each
also is a witness: if what it shows differs from what we hold, something else has changed the file,
and all that we held is dropped.

    read 1-2     edit 2     read 4-5     read all
    a            a          a            a
    b            B          B            B
    GAP          GAP        GAP          c
                            d            d
                            e            e          <- exact only now

A content is a value, so an earlier state costs nothing to keep.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import eq
from typing import NamedTuple

from cr.model.operations import Edit, Hunk, Patch, Read, Write

GAP = "\0gap\0"
LF, CRLF, ODD = "\n", "\r\n", "odd"  # ODD: mixed line ends, or not UTF-8
BOM = "\ufeff"
_MOST_LINES = 2_000_000  # a greater line number is damage

NEVER_WHOLE = "the session saw only parts of it"
DISTURBED = "a command or a person may have changed it between two edits"
MISFIT = "an edit does not fit what was known of it"
UNKNOWN_BYTES = "its line ends or its encoding were not recorded"


class Content(NamedTuple):
    lines: list[str] = [GAP]  # split at newlines, so a last newline leaves an empty line
    has_end: bool = False  # without it, the last line is a GAP that stands for any number
    ends: str = ""  # LF, CRLF or ODD; empty if no tool has shown them
    raw: str | None = None  # the very text, while no edit has touched it
    doubt: str = ""

    def why_partial(self) -> str:
        return NEVER_WHOLE if self.raw is None and GAP in self.lines else self.doubt

    def text(self) -> str:
        if self.raw is not None:
            return self.raw
        lines = list(_with_gaps_marked(self)) if GAP in self.lines else self.lines
        return (CRLF if self.ends == CRLF else LF).join(lines)


def _with_gaps_marked(content: Content) -> Iterator[str]:
    done = 0
    for is_gap, run in groupby(content.lines, partial(eq, GAP)):
        lines = list(run)
        first, done = done + 1, done + len(lines)
        if not is_gap:
            yield from lines
        elif done == len(content.lines) and not content.has_end:
            yield from ("[cr-export: whatever follows is not in the transcript]", "")
        else:
            yield f"[cr-export: lines {first} to {done} are not in the transcript]"


def exactly(text: str) -> Content:
    plain, ends = text, LF
    if "\r" in text:
        plain = text.replace(CRLF, LF)
        ends = CRLF if "\r" not in plain and plain.replace(LF, CRLF) == text else ODD
    try:
        text.encode()
    except UnicodeEncodeError:
        ends = ODD
    return Content(plain.split(LF), True, ends, text)


def written(old: Content, write: Write) -> Content:
    is_unsure = write.may_keep_crlf and old.ends in (CRLF, ODD) and not write.is_new
    return exactly(write.text)._replace(doubt=UNKNOWN_BYTES if is_unsure else write.doubt)


def seen(old: Content, read: Read) -> Content:
    new = exactly(read.text)
    if not read.is_whole:
        has_crlf = CRLF in read.text
        lines = [line.removesuffix("\r") for line in new.lines] if has_crlf else new.lines
        new = _with_lines(old, read.line, lines, read.total)
        new = new._replace(ends=CRLF) if has_crlf and not new.ends else new
    elif read.hides_crlf and new.ends == LF:
        if old.lines[0].startswith(BOM) and not read.text.startswith(BOM):
            new.lines[0] = BOM + new.lines[0]
        if new.lines == old.lines and not old.doubt:
            return old
        new = Content(new.lines, True, old.ends, None, UNKNOWN_BYTES * (old.ends == ODD))
    # Tools show this character for bytes that are not UTF-8.
    if "\ufffd" in read.text and new.lines != old.lines:
        return new._replace(doubt=UNKNOWN_BYTES)
    return new


def _loose(line: str) -> str:
    return line.replace("\t", "  ").removeprefix(BOM)


def _agree(held: Sequence[str], shown: Sequence[str]) -> bool:
    if held == shown or len(held) != len(shown):
        return held == shown
    if held.count(GAP) == len(held):
        return True
    pairs = zip(held, shown, strict=True)
    return all(one in (other, GAP) or _loose(one) == _loose(other) for one, other in pairs)


def _with_lines(old: Content, line: int, shown: list[str], total: int = 0) -> Content:
    """`old` with these lines in its gaps or, if it contradicts them, these lines alone."""
    start, end = line - 1, line - 1 + len(shown)
    if start < 0 or max(end, total) > _MOST_LINES or 0 < total < end:
        return old
    lines = old.lines
    if not old.has_end:
        known = len(lines) - 1
        lines = lines[:known] + [GAP] * ((total or max(end, known) + 1) - known)
    held = lines[start:end]
    if not _agree(held, shown) or (total and total != len(lines)):
        return _with_lines(Content(ends=old.ends), line, shown, total)
    if GAP not in held and lines is old.lines:
        return old
    if GAP in held:
        filled = [new if one == GAP else one for one, new in zip(held, shown, strict=True)]
        lines = [*lines[:start], *filled, *lines[end:]]
    return old._replace(lines=lines, has_end=old.has_end or bool(total))


def before(old: Content, hunks: Sequence[Hunk]) -> Content:
    """`old` as the diff of the next change shows it to be."""
    new = old
    # A late hunk that contradicts `old` drops the earlier hunks with it, so they come twice.
    for hunk in (*hunks, *hunks[:-1]):
        new = _with_lines(new, hunk.line, hunk.old)
    # What only a diff has shown may have had tabs.
    return (
        new
        if new is old or new.lines == old.lines
        else new._replace(doubt=new.doubt or NEVER_WHOLE)
    )


def edited(old: Content, edit: Edit, shown: Sequence[Hunk]) -> Content:
    doubt = old.doubt or edit.doubt or UNKNOWN_BYTES * (old.ends == ODD)
    lines, missed = old.lines, []
    for replacement in edit.replacements:
        text = LF.join(lines)
        was, now = (side.replace(CRLF, LF) for side in replacement[:2])
        at = text.find(was) if was or not text else -1
        is_once = at >= 0 and not (was and text.find(was, at + len(was)) >= 0)
        if is_once:
            lines = _replaced_at(lines, text, at, was, now)
        elif at >= 0 and replacement.everywhere:
            lines = text.replace(was, now).split(LF)
        else:
            missed.append(now)
    doubt = doubt or MISFIT * bool(missed)
    if not shown:
        return _with_pieces(old._replace(lines=lines, raw=None, doubt=doubt), missed)
    if missed or not _is_as_shown(old.lines, lines, shown):
        # The tool did more than it was asked to: it curled quotes, or removed an emptied line.
        spelling = {_loose(line): line for line in lines}
        is_ambiguous = len(spelling) != len(set(lines))
        has_tabs = "\t" in "".join(lines)
        lines = list(old.lines)
        for hunk in reversed(shown):
            if has_tabs and any(_loose(line) not in spelling for line in hunk.new):
                doubt = doubt or MISFIT
            start = max(hunk.line - 1, 0)
            lines[start : start + len(hunk.old)] = [spelling.get(_loose(n), n) for n in hunk.new]
        if is_ambiguous or not lines or bool(lines[-1]) != bool(old.lines[-1]):
            doubt = doubt or MISFIT
    return old._replace(lines=lines or [""], raw=None, doubt=doubt)


def _replaced_at(lines: list[str], text: str, at: int, was: str, now: str) -> list[str]:
    """Only the lines that are touched are made anew: splitting all of `text` takes far longer."""
    first = text.count(LF, 0, at)
    end = first + was.count(LF) + 1
    touched, start = LF.join(lines[first:end]), at - text.rfind(LF, 0, at) - 1
    new = touched[:start] + now + touched[start + len(was) :]
    return lines[:first] + new.split(LF) + lines[end:]


def _is_as_shown(old: list[str], new: list[str], hunks: Sequence[Hunk]) -> bool:
    growth = 0
    for hunk in hunks:
        start = max(hunk.line - 1, 0) + growth
        if not _agree(new[start : start + len(hunk.new)], hunk.new):
            return False
        growth += len(hunk.new) - len(hunk.old)
    return growth == (len(new) - (not new[-1])) - (len(old) - (not old[-1]))


def _with_pieces(content: Content, pieces: list[str]) -> Content:
    """New text whose place is not known goes to the end, so that the work is not lost."""
    if not pieces:
        return content
    lines = list(content.lines)
    for piece in pieces:
        lines += ["[cr-export: an edit put this somewhere in the file]", *piece.split(LF)]
    return content._replace(lines=[*lines, GAP], has_end=False, doubt=MISFIT)


def patched(old: Content, patch: Patch) -> Content:
    lines, doubt = list(old.lines), old.doubt or UNKNOWN_BYTES * (old.ends in (CRLF, ODD))
    had_newline = not lines[-1]
    if had_newline:
        lines.pop()
    missed, start, growth = [], 0, 0
    for hunk in patch.hunks:
        at = _place(lines, hunk, start, growth)
        if at is None:
            missed.append(LF.join(hunk.new))
            continue
        lines[at : at + len(hunk.old)] = hunk.new
        growth += len(hunk.new) - len(hunk.old)
        if hunk.old or hunk.line:
            start = at + len(hunk.new)
    if lines[-1:] != [GAP] and (had_newline or patch.adds_last_newline or not lines):
        lines.append("")
    return _with_pieces(old._replace(lines=lines, raw=None, doubt=doubt), missed)


def _place(lines: list[str], hunk: Hunk, start: int, growth: int) -> int | None:
    """The first place from `start` on that has the hunk's old lines to the letter."""
    size = len(hunk.old)
    if hunk.line:
        places = range(at := hunk.line - 1 + growth, min(at, len(lines)) + 1)
    elif hunk.is_at_end or not size:
        places = range(len(lines) - size, len(lines) - size + 1)
    else:
        for anchor in hunk.below:
            rest = range(start, len(lines))
            found = [at for at in rest if lines[at] == anchor]
            if not (found := found or [at for at in rest if lines[at].strip() == anchor.strip()]):
                return None
            start = found[0] + 1
        places = range(start, len(lines) - size + 1)
    return next((at for at in places if at >= 0 and lines[at : at + size] == hunk.old), None)
