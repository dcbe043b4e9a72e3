"""Bytes that keep a client from seeing a record. Leaves ids and links to the next rules."""

from collections.abc import Iterator

from cr.edits import Edit, drop, place_all, set_bytes
from cr.lines import encode
from cr.problems import LOW, NONE
from cr.records import DAMAGED, LINK, LOOSE, PROGRESS, TORN, Record
from cr.rules.case import Case, Finding
from cr.salvage import Piece, salvage
from cr.transcript import just_after

# How many lines away a damaged line's neighbours are looked for.
NEAR = 50


def encoding(case: Case) -> Iterator[Finding]:
    transcript = case.transcript
    if transcript.encoding != "utf-8" and "wrong-encoding" not in case.mended:
        first = transcript.records[0]
        detail = f"The file is {transcript.encoding.upper()}, not UTF-8"
        yield Finding("wrong-encoding", first, _written_again(case, first), detail)


def damaged_lines(case: Case) -> Iterator[Finding]:
    records = case.transcript.records if case.wishes.tidy else case.replay.records
    runs: dict[int, list[Record]] = {}  # by the position that follows each
    for at in [at for at, record in enumerate(records) if record.kind == DAMAGED]:
        run = runs[at + 1] = runs.pop(at, [])
        run.append(records[at])
    known = {record.id for record in records} if runs else set()
    for end, run in runs.items():
        start = end - len(run)
        above = next(
            (r for r in records[max(start - NEAR, 0) : start][::-1] if r.kind <= LINK), None
        )
        below = next((r for r in records[end : end + NEAR] if r.kind <= PROGRESS), None)
        yield from _Run(case, known, above, below).findings(run)


class _Run:
    """Damaged lines that follow each other, between the nodes `above` and `below`."""

    def __init__(
        self, case: Case, known: set[str | None], above: Record | None, below: Record | None
    ) -> None:
        self.case, self.known, self.above = case, known, above or below
        self.cut_off = [below] if below and below.parent not in known else []

    def findings(self, run: list[Record]) -> Iterator[Finding]:
        lines = [self.case.transcript.bytes_of(record) for record in run]
        at = 0
        for count, pieces in salvage(lines, self.case.dialect.is_record):
            line = b"".join(lines[at : at + count])
            if line.endswith(b"\n") or not self.case.live:
                yield self._finding(run[at : at + count], line, pieces)
            at += count

    def _finding(self, old: list[Record], line: bytes, pieces: list[Piece]) -> Finding:
        new = [record for piece in pieces if (record := self._record_from(piece, old[0]))]
        code = _name(line, pieces, len(old))
        edits = [*place_all(new, old[0]), *map(drop, old)]
        risk = NONE if all(piece.raw for piece in pieces) else LOW
        # Old clients glue their next record to an open line, and some crash on `null`.
        if (
            not line.endswith(b"\n")
            or line.strip() == b"null"
            or self.case.dialect.stops_at_bad_line
        ):
            return Finding(code, old[0], edits, risk=risk)
        if new or (self.cut_off and code != "junk-line"):
            return Finding(code, old[0], edits, risk=risk, witnesses=new + self.cut_off)
        return Finding(code, old[0], edits, risk=risk, note=True)

    def _record_from(self, piece: Piece, near: Record) -> Record | None:
        transcript = self.case.transcript
        raw = piece.raw
        if piece.data and not raw:
            neighbour = transcript.exact_data(self.above) if self.above else {}
            neighbour["timestamp"] = just_after(self.above.time if self.above else "")
            message = self.case.dialect.rebuild(piece.data, neighbour | {"isSidechain": False})
            raw = encode(message) if message else None
        if not raw:
            return None
        record = transcript.new_record(raw, near)
        if not piece.raw:
            record.flags |= TORN
            if record.id and record.id in self.known:  # the client wrote it again, whole
                return None
        self.known.add(record.id)
        self.above = record if record.kind <= LINK else self.above
        return record


def _name(line: bytes, pieces: list[Piece], line_count: int) -> str:
    if b"\0" in line:
        return "nul-bytes"
    if line_count > 1:
        return "split-line"
    if line.lstrip().startswith(b"{") and not all(piece.raw for piece in pieces):
        return "torn-line"
    return "glued-lines" if len(pieces) > 1 else "junk-line"


def loose_lines(case: Case) -> Iterator[Finding]:
    for record in [r for r in case.replay.records if r.flags & LOOSE]:
        line = case.transcript.bytes_of(record)
        if line.startswith(b"\xef\xbb\xbf"):
            code = "byte-order-mark"
            # Only the mark at the very start of a file is ever skipped.
            note = record.line == 1 and (case.forgives(code) or record.kind > LINK)
        elif line.decode(errors="replace").encode() != line:
            code, note = "invalid-utf8", not case.dialect.stops_at_bad_line
        else:
            continue
        yield Finding(code, record, _written_again(case, record), note=note)


def final_newline(case: Case) -> Iterator[Finding]:
    last = case.transcript.records[-1]
    is_open = last.offset + last.size == case.transcript.size and not case.transcript.is_closed
    if is_open and last.raw is None and last.kind != DAMAGED and not case.live:
        code = "no-final-newline"
        edits = _written_again(case, last)
        yield Finding(code, last, edits, note=case.forgives(code) and not case.edited)


def _written_again(case: Case, record: Record) -> Iterator[Edit]:
    line = case.transcript.bytes_of(record).decode("utf-8-sig", "replace")
    yield set_bytes(record, line.encode().removesuffix(b"\n") + b"\n")
