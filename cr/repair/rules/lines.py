"""Bytes that keep a client from seeing a record. Leaves ids and links to the next rules."""

from collections.abc import Iterator

from cr.model.blocks import TORN_MARK, text_of
from cr.model.record import BOOKKEEPING, DAMAGED, LOOSE, POINTER, TORN, Record
from cr.model.times import just_after
from cr.repair.case import Case
from cr.repair.edits import Drop, Edit, Link, SetBytes, place_all
from cr.repair.finding import Finding
from cr.repair.problems import Risk
from cr.storage.lines import encode
from cr.storage.salvage import Piece, salvage, starts_in_utf16

# How many lines away a damaged line's neighbours are looked for.
NEAR = 50


def encoding(case: Case) -> Iterator[Finding]:
    transcript = case.transcript
    if transcript.encoding != "utf-8" and "wrong-encoding" not in case.applied:
        first = transcript.records[0]
        detail = f"The file is {transcript.encoding.upper()}, not UTF-8"
        yield Finding("wrong-encoding", first, _written_again(case, first), detail)


def damaged_lines(case: Case) -> Iterator[Finding]:
    records = case.transcript.records if case.wishes.tidy else case.replay.records
    runs: dict[int, list[Record]] = {}  # by the position that follows each
    for at in [at for at, record in enumerate(records) if record.kind is DAMAGED]:
        run = runs[at + 1] = runs.pop(at, [])
        run.append(records[at])
    known = {record.id for record in records} if runs else set()
    children: dict[str | None, list[Record]] = {}
    for record in records if runs else ():
        children.setdefault(record.parent, []).append(record)
    for end, run in runs.items():
        start = end - len(run)
        above = next(
            (r for r in records[max(start - NEAR, 0) : start][::-1] if r.kind.is_node), None
        )
        below = next((r for r in records[end : end + NEAR] if r.kind.is_linked), None)
        yield from _Run(case, known, children, above, below).findings(run)


class _Run:
    """Damaged lines that follow each other, between the nodes `above` and `below`."""

    def __init__(
        self,
        case: Case,
        known: set[str | None],
        children: dict[str | None, list[Record]],
        above: Record | None,
        below: Record | None,
    ) -> None:
        self.case, self.known, self.children, self.above = case, known, children, above or below
        self.cut_off = [below] if below and below.id and below.parent not in known else []

    def findings(self, run: list[Record]) -> Iterator[Finding]:
        transcript = self.case.transcript
        for old, line, pieces in salvage(run, transcript.bytes_of, transcript.reader.is_record):
            if line.endswith(b"\n") or not self.case.is_live:
                yield self._finding(old, line, pieces)

    def _finding(self, old: list[Record], line: bytes, pieces: list[Piece]) -> Finding:
        found = [self._record_from(piece, old[0]) for piece in pieces]
        new = [record for record in found if record]
        lost = [piece for piece, record in zip(pieces, found, strict=True) if not record]
        is_whole = all(piece.raw for piece in pieces)
        if not is_whole or b"\0" in line:
            new = self.case.editor.complete(self.case.transcript, old, new)
        edits = [*place_all(new, old[0]), *self._links_past(lost), *map(Drop, old)]
        finding = Finding(_name(line, pieces, len(old)), old[0], edits, drops=old)
        finding.risk = Risk.NONE if is_whole else Risk.LOW
        # Old clients glue their next record to an open line, and some crash on `null`.
        is_fatal = not line.endswith(b"\n") or line.strip() == b"null"
        is_fatal |= self.case.habits.needs_utf8 and not _is_utf8(line)
        if is_fatal or self.case.habits.stops_at_bad_line:
            return finding
        if new or (self.cut_off and finding.code != "junk-line"):
            finding.witnesses = new + self.cut_off
        else:
            finding.note = True
        return finding

    def _links_past(self, pieces: list[Piece]) -> Iterator[Edit]:
        """A record that is lost may still name its parent, which need not be the line above."""
        for piece in pieces:
            lost = Record(0, 0, 0)
            self.case.transcript.reader.describe(lost, piece.data or {})
            name, parent = lost.id, lost.parent
            if name and parent and name not in self.known and parent in self.known:
                children = (r for r in self.children.get(name, ()) if r.kind.is_linked)
                yield from (Link(child, parent) for child in children if child.id != parent)

    def _record_from(self, piece: Piece, near: Record) -> Record | None:
        transcript, raw = self.case.transcript, piece.raw
        if piece.data and not raw and (torn := transcript.reader.torn(piece.data)):
            neighbour = transcript.own_data(self.above) if self.above else {}
            time = just_after(self.above.time if self.above else "")
            raw = encode(self.case.editor.rebuild(torn, neighbour, time))
        if not raw:
            return None
        record = transcript.new_record(raw, near)
        if not piece.raw:
            record.flags |= TORN
            if record.id and record.id in self.known:  # the client wrote it again, whole
                return None
            if not (record.id or self.cut_off) and self._starts_a_sibling(record):
                return None
        self.known.add(record.id)
        self.above = record if record.kind.is_node else self.above
        return record

    def _starts_a_sibling(self, torn: Record) -> bool:
        """Then it is a copy that was cut before its id, and would pass for a rewind."""
        transcript = self.case.transcript
        siblings = self.children.get(torn.parent, [])[-NEAR:] if torn.parent != "" else []
        start = text_of(transcript.blocks(torn)).removesuffix(TORN_MARK)
        return any(
            other.kind is torn.kind
            and {*torn.calls, *torn.results} <= {*other.calls, *other.results}
            and text_of(transcript.blocks(other)).startswith(start)
            for other in siblings
        )


def _name(line: bytes, pieces: list[Piece], line_count: int) -> str:
    if b"\0" in line:
        return "wrong-encoding" if starts_in_utf16(line) else "nul-bytes"
    if line_count > 1:
        return "split-line"
    if line.lstrip().startswith(b"{") and any(p.is_mended or not p.raw for p in pieces):
        return "torn-line"
    return "glued-lines" if len(pieces) > 1 else "junk-line"


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="replace").encode() == line


def loose_lines(case: Case) -> Iterator[Finding]:
    for record in [r for r in case.replay.records if r.flags & LOOSE]:
        line = case.transcript.bytes_of(record)
        if line.startswith(b"\xef\xbb\xbf"):
            code = "byte-order-mark"
            # Only the mark at the very start of a file is ever skipped.
            note = record.line == 1 and (
                case.forgives(code) or record.kind in (BOOKKEEPING, POINTER)
            )
        elif not _is_utf8(line):
            is_lost = case.habits.stops_at_bad_line or case.habits.skips_loose_lines
            code, note = "invalid-utf8", not is_lost
        else:
            continue
        yield Finding(code, record, _written_again(case, record), note=note)


def final_newline(case: Case) -> Iterator[Finding]:
    if case.transcript.is_closed or not case.transcript.records:
        return
    last = case.transcript.records[-1]
    is_open = last.offset + last.size == case.transcript.size
    if is_open and last.raw is None and last.kind is not DAMAGED and not case.is_live:
        code = "no-final-newline"
        edits = _written_again(case, last)
        yield Finding(code, last, edits, note=case.forgives(code) and not case.mended)


def _written_again(case: Case, record: Record) -> Iterator[Edit]:
    line = case.transcript.bytes_of(record).decode("utf-8-sig", "replace")
    yield SetBytes(record, line.encode().removesuffix(b"\n") + b"\n")
