"""Images and length: the shared rules, held to what Codex and its forks need."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from cr.clients.codex import lineage
from cr.clients.codex.editor import compaction
from cr.clients.codex.items import items_of
from cr.clients.codex.reader import USAGE
from cr.model.blocks import text_block, type_of
from cr.model.record import BOUNDARY, MEDIA, Record
from cr.model.tokens import least, window
from cr.model.tree import history
from cr.repair.case import Case
from cr.repair.complaints import BAD_IMAGE, TOO_LONG
from cr.repair.edits import Edit, SetBlocks, SetBytes, SetData
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.repair.rules import media, size
from cr.storage.lines import encode

HUGE = 100 << 20
_FAR_OVER = 1.25  # times the recorded window, which leaves the client some room to compact in


def bad_images(case: Case) -> Iterator[Finding]:
    """Newer clients replace an unreadable image themselves, and all scale down a big one."""
    if case.fails_silently or case.ends_in(BAD_IMAGE):
        yield from media.bad_images(case)


def too_long(case: Case) -> Iterator[Finding]:
    """The client compacts by itself, so length is a fault only once that has failed."""
    wishes = case.wishes
    is_far_over = case.fails_silently and least(case.replay) > window(case.replay) * _FAR_OVER
    if case.ends_in(TOO_LONG) or is_far_over or wishes.fit or wishes.keep_turns:
        for finding in size.too_long(case):
            if _cuts_of_forks(case):
                finding.edits, finding.drops = _compacted_at_the_end(case), case.replay.order
            finding.edits = chain(finding.edits, _without_last_usage(case))
            yield finding


def _cuts_of_forks(case: Case) -> list[int]:
    bases = (lineage.base_of(lineage.header_at(fork)) for fork in lineage.forks_of(case.path))
    return [base.ordinal for base in bases if base]


def _compacted_at_the_end(case: Case) -> Iterator[Edit]:
    """Forks share the earlier lines, which must stay. The last turns go into the compaction."""
    replay, transcript = case.replay, case.transcript
    room: float = min(case.wishes.fit or window(replay), window(replay) // 2)
    turns = case.wishes.keep_turns or len(replay.messages)
    first = len(replay.messages)
    for at in range(first - 1, 0, -1):
        room -= replay.messages[at].weight / 2
        if room < 0 or not turns:
            break
        if replay.messages[at].is_prompt:
            first, turns = at, turns - 1
    kept = replay.messages[first:]
    past = history(replay)
    summary = case.summary_of(past[: past.index(kept[0])] if kept else past)
    items = [item for record in kept for item in items_of(transcript.own_data(record))]
    last = next(r for r in reversed(transcript.records) if transcript.data(r))
    edit = compaction(replay, last, summary, *items)
    data = transcript.data(edit.record)
    if "ordinal" in data:  # past every fork's cut
        transcript.rewrite(edit.record, encode(data | {"ordinal": data["ordinal"] + 1}) + b"\n")
    yield edit


def _without_last_usage(case: Case) -> Iterator[Edit]:
    """After a refusal the client records a full window, and would compact again at once."""
    last = next((r for r in reversed(case.transcript.records) if r.group == USAGE), None)
    if last and last.line:
        data = case.transcript.own_data(last)
        case.editor.set_usage(data, 0)
        yield SetData(last, data)


def huge_file(case: Case) -> Iterator[Finding]:
    """Each compaction copies the images of all prompts, and only the last one is ever sent."""
    transcript = case.transcript
    own = transcript.size - transcript.inherited
    if own < HUGE or "huge-file" in case.applied:
        return
    spent = _spent_compactions(case)
    detail = f"The file has {own >> 20:,} MB"
    if spent:
        detail += f", {sum(r.size for r in spent) >> 20:,} MB of it in copies that --tidy removes"
    for record in spent or transcript.records[-1:]:
        edits = _without_images(case, record) if spent else ()
        yield Finding("huge-file", record, edits, detail, note=True, risk=Risk.LOW)


def _spent_compactions(case: Case) -> list[Record]:
    """Those with images that neither this thread nor one of its forks resumes from."""
    records = case.transcript.records
    marks = [r for r in records if r.kind is BOUNDARY]
    in_force = {case.replay.boundary}
    for cut in _cuts_of_forks(case):
        in_force.update([r for r in marks if int(r.id or 0) < cut][-1:])

    return [r for r in marks if r.flags & MEDIA and r.line and r not in in_force]


def _without_images(case: Case, record: Record) -> Iterator[Edit]:
    """As bytes, or the batch would hold every parsed line, images and all."""

    def note(block: Any) -> list[Any] | None:
        is_image = type_of(block) == "image"
        return [text_block("[A copy of an earlier image was removed]")] if is_image else None

    for finding in mend_blocks(case, [record], "huge-file", note):
        for edit in finding.edits:
            assert isinstance(edit, SetBlocks)
            data = case.transcript.own_data(record)
            case.editor.put_blocks(data, edit.blocks)
            yield SetBytes(record, encode(data) + b"\n")
