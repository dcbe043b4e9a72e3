"""The copies of a session are one history. Join them, and see what a file has lost of it.

Versions are joined two at a time, oldest first. The newer one keeps all of its lines, in its own
order. Each run of lines that only the older one has goes back after the line that it followed, if
it holds a message that no repair or restore dropped on purpose. What the client wrote after a loss
hangs from the stump or from nothing, and is hung from the end of the run.

    older    a-b-c-d
    newer    a-b-e-f         cut after b, and written on
    joined   a-b-c-d-e-f

A repair of a file that had lost something could only guess at it: it answers calls whose results
are gone, say. So what it wrote counts as the file from before it, with the turns since.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from cr.actions.versions import Line, Versions, is_stump_of
from cr.errors import FAILURES, Trouble, explain
from cr.model.record import BOUNDARY, DAMAGED, HEADER, SIDECHAIN
from cr.storage.backups import Shelf
from cr.storage.copies import Digest
from cr.storage.index import REPAIR, RESTORE
from cr.storage.lines import File, Json, chunks, spool
from cr.storage.store import has_grown_from, outline

_OVERLAP = 50  # lines of bookkeeping in a row, at most


class Joined(NamedTuple):
    lines: list[Line]
    lost: int  # messages that came from the older version
    has_own: bool  # the newer one has messages that the older lacks


class History(Versions):
    def __init__(self, shelf: Shelf) -> None:
        super().__init__(shelf.index.get("client"))
        self.lines: list[Line] = []
        self.last: Json | None = None  # the newest copy that holds a message
        self.is_exact = True  # `lines` are those of that copy
        self.damage: list[str] = []
        self._dropped: set[str] = set()
        self._unrecorded: set[str] = set()  # may have been dropped, but no index says which
        # For each repair after a loss, last first: the outline of its result, and the lines before.
        self._guesses: list[tuple[list[int], list[Line]]] = []
        self._results = {entry["copy"]: entry["result"] for entry in shelf.log if "result" in entry}
        for copy in shelf.copies():
            try:
                file = self.enter_context(shelf.open_checked(copy))
            except FAILURES as error:
                self.damage.append(explain(error))
            else:
                self._add(copy, file)
            self._dropped.update(copy.get("dropped", ()))

    def _read(self, file: File) -> list[Line]:
        with suppress(Trouble):  # such as gigabytes of zeros
            return self.lines_of(file)
        return []

    def _add(self, copy: Json, file: File) -> None:
        lines = self._version(file)
        joined, lost, _ = self._join(lines, copy["bytes"])
        if lost and (result := self._results.get(copy["sha256"])):
            self._guesses.insert(0, (result, lines))
        if any(line.is_said for line in lines):
            self.lines = joined
            self.last, self.is_exact, self._dropped = copy, not lost, set()
            is_unrecorded = copy["reason"] in (REPAIR, RESTORE) and "dropped" not in copy
            self._unrecorded = {line.key for line in lines} if is_unrecorded else set()

    def joined_with(self, file: File) -> Joined:
        return self._join(self._version(file), file.seek(0, 2))

    def _version(self, file: File) -> list[Line]:
        """The lines that it counts as."""
        lines = self._read(file)
        for result, before in self._guesses:
            written = (line for line in lines if line.record.offset < result[0])
            if has_grown_from(file, result) and not self._holds(written):
                later = self._read(self.enter_context(spool(chunks(file, result[0]))))
                return before + self._hung_below(before, later, lines)
        return lines

    def _holds(self, lines: Iterator[Line]) -> bool:
        """Byte for byte."""
        held = {hash(line.read()) for line in self.lines}
        return all(hash(line.read()) in held for line in lines)

    def _hung_below(self, before: list[Line], later: list[Line], now: list[Line]) -> list[Line]:
        """`later`, with no link to a record that is only in the repaired version, `now`."""
        made = {line.record.id for line in now} - {x.record.id for x in before + later} - {None}
        end = next((line.record.id for line in reversed(before) if _is_on_main_line(line)), None)
        return [
            self.relinked(line, end)
            if self.tree and line.record.kind.is_linked and line.record.parent in made
            else line
            for line in later
        ]

    def _join(self, new: list[Line], size: int) -> Joined:
        old, dropped = self.lines, self._dropped
        if not any(line.is_said for line in new):
            return Joined(old, sum(line.is_said for line in old), False)
        if _are_strangers(old, new):  # cr-fix takes them apart
            return Joined(old + new, sum(line.is_said for line in old), True)
        if self.last and any(line.key in self._unrecorded for line in new):
            is_the_result = size >= self.last.get("became", self.last["bytes"] // 2)
            dropped = dropped | self._unrecorded if is_the_result else dropped
        known = {line.key for line in old}
        new = [line for line in new if not is_stump_of(line, known)] or new
        runs: dict[int, list[Line]] = {}  # by the place in `new` that they go before
        # A header says where the session ran and what it continues, which no repair can know.
        has_header = any(line.record.kind is HEADER for line in new)
        header = old[0] if old and old[0].record.kind is HEADER and not has_header else None
        for at, run in _runs(old, new, known):
            is_missed = any((x.is_said and x.key not in dropped) or x is header for x in run)
            # Only damage in its place tells a lost compaction from one that was undone.
            is_damaged = at < len(new) and new[at].record.kind is DAMAGED
            if is_missed or (is_damaged and any(x.record.kind is BOUNDARY for x in run)):
                at = _in_time(new, at, run, known)
                runs.setdefault(at, []).extend(_without_overlap(run, new[at : at + _OVERLAP]))
        has_own = any(line.is_said and line.key not in known for line in new)
        lost = sum(line.is_said for run in runs.values() for line in run)
        lost = lost or len(runs)  # only the header, or a compaction
        if runs and self.tree:
            new = self._hung_again(new, runs, known)
        return Joined(list(_woven(new, runs, known)), lost, has_own)

    def _hung_again(
        self, new: list[Line], runs: dict[int, list[Line]], known: set[str]
    ) -> list[Line]:
        back = {line.record.id for run in runs.values() for line in run} - {None, ""}
        parents = {x.key: x.record.parent for x in self.lines if x.record.parent in back}
        new = [
            self.relinked(line, parents[line.key])
            if line.record.kind.is_linked
            and line.record.parent != parents.get(line.key, line.record.parent)
            else line
            for line in new
        ]
        end = next((line for line in reversed(self.lines) if _is_on_main_line(line)), None)
        at = next((at for at, run in runs.items() if any(line is end for line in run)), len(new))
        first = next((n for n in range(at, len(new)) if _is_on_main_line(new[n])), None)
        if end and first is not None and new[first].key not in known:
            record, stump = new[first].record, set()
            for line in reversed(new[:first]):  # a link to further back is a rewind
                stump.add(line.record.id)
                if line.record.is_prompt:
                    break
            if record.kind is not BOUNDARY and (not record.parent or record.parent in stump):
                new[first] = self.relinked(new[first], end.record.id)
        return new


def _are_strangers(old: list[Line], new: list[Line]) -> bool:
    """Whether another session was saved over the file. A fork would link back to it."""
    # Not by a header: pi writes one with a new id into a file that was emptied, and goes on.
    ours, theirs = ({x.record.session for x in lines if x.is_said} - {None} for lines in (old, new))
    names = {line.record.id for line in old} - {None}
    is_linked = any(line.record.parent in names for line in new)
    is_alike = not {line.key for line in old}.isdisjoint(line.key for line in new if line.is_said)
    return bool(ours and theirs) and ours.isdisjoint(theirs) and not (is_linked or is_alike)


def _is_on_main_line(line: Line) -> bool:
    return bool(line.record.kind.is_node and line.record.id and not line.record.flags & SIDECHAIN)


def _runs(old: list[Line], new: list[Line], known: set[str]) -> Iterator[tuple[int, list[Line]]]:
    """Each run that `new` lacks, with the place just after the line that it followed."""
    places = {line.key: at for at, line in enumerate(new, 1)}
    # A line with no id is known by its content, so one that was edited is known by its time.
    edited = {(x.record.time, x.record.kind) for x in new if x.is_said and x.key not in known}
    at, run = 0, list[Line]()
    for line in old:
        record = line.record
        if line.key in places:
            yield at, run
            at, run = places[line.key], []
        elif not (record.time and " " not in line.key and (record.time, record.kind) in edited):
            run.append(line)
    yield at, run


def _in_time(new: list[Line], at: int, run: list[Line], known: set[str]) -> int:
    """Lines that only `new` has stay above the run if they were written before it."""
    start = next((line.record.time for line in run if line.is_said), "")
    for place in range(at, len(new)):
        if new[place].key in known:
            break
        at = place + 1 if "" < new[place].record.time < start else at
    return at


def _without_overlap(run: list[Line], following: list[Line]) -> list[Line]:
    """Bookkeeping is known by its place, so what stood just after a loss is in both versions."""
    loose = [line.read() for line in takewhile(lambda line: not line.is_said, following)]
    end = [line.read() for line in run[-len(loose) :]] if loose else []
    count = next((n for n in range(len(end), 0, -1) if end[-n:] == loose[:n]), 0)
    return run[: len(run) - count]


def _woven(new: list[Line], runs: dict[int, list[Line]], known: set[str]) -> Iterator[Line]:
    """Without the stumps of lines that are whole again, and with one header."""
    edges = [line.read() for run in runs.values() for line in (run[0], run[-1])]
    has_header = 0 in runs and runs[0][0].record.kind is HEADER
    if new[0].record.kind is HEADER and not has_header:
        yield new[0]
    for at, line in enumerate(new):
        yield from runs.get(at, ())
        is_stump = line.record.kind is DAMAGED and any(line.read()[:-1] in e for e in edges)
        if not (is_stump or (at == 0 and line.record.kind is HEADER)):
            yield line
    yield from runs.get(len(new), ())


def lost_from(shelf: Shelf, file: File) -> int:
    """How many messages the copies hold that this version has lost."""
    copies = shelf.copies()
    if not copies:
        return 0
    last = copies[-1]
    is_whole = len(copies) == 1 or shelf.index.get("intact", [None])[0] == last["bytes"]
    if is_whole and file.seek(0, 2) >= last["bytes"]:
        start = Digest().of(chunks(file, 0, last["bytes"]))
        if start.sha256 == last["sha256"]:
            return 0
    with History(shelf) as history:
        return history.joined_with(file).lost


def keep_version(
    shelf: Shelf, file: File, reason: str, seen: list[int], modified: float | None = None
) -> Json:
    """Inside `changing`: store the transcript, and note for cr-check if it has lost nothing."""
    copies, intact = shelf.copies(), shelf.index.pop("intact", [None])
    was_whole = len(copies) < 2 or intact[0] == copies[-1]["bytes"]
    copy, has_grown = shelf.keep(shelf.transcript, file, reason, seen, modified)
    if (was_whole and has_grown) or not lost_from(shelf, file):
        shelf.index["intact"] = outline(file, min(copy["bytes"], file.seek(0, 2)))
    return copy
