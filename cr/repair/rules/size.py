"""A conversation too long to send: shorten giant results, and only then summarise old turns."""

import re
from collections.abc import Iterator
from typing import Any

from cr.model.blocks import head_and_tail, type_of
from cr.model.record import ASSISTANT, SUMMARY, USER, Record
from cr.model.tokens import (
    MEDIA_TOKENS,
    SMALL_WINDOW,
    density,
    is_sure_to_overflow,
    least,
    media_counts,
    usage,
    usage_record,
    window,
)
from cr.model.tree import history
from cr.repair.case import MAX_SUMMARY, Case
from cr.repair.complaints import LIMIT, TOO_LONG
from cr.repair.edits import Edit, SetData
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.storage.lines import mapping, string

# Shares of the window: what a cut aims at, and what still leaves room to work without one.
TARGET, ROOMY = 0.5, 0.7
# Shares of the target: a giant result, what is kept of one, and the summary.
GIANT, EXCERPT, SUMMARY_SHARE = 0.1, 0.04, 0.12
MIN_SUMMARY = 1000  # characters
# Under this size the conversation is not what the API found too long.
SMALL = 20_000
CODE = "too-long"


def too_long(case: Case) -> Iterator[Finding]:
    replay, wishes = case.replay, case.wishes
    if CODE in case.mended or not replay.messages:
        return
    is_refused = case.ends_in(TOO_LONG)
    is_wished = wishes.fit or wishes.keep_turns
    size = least(replay)
    if not (is_refused or is_wished or size > SMALL_WINDOW):
        return
    named = re.search(LIMIT, case.error) if is_refused else None
    limit = int(named[1]) if named else window(replay)
    is_over = is_sure_to_overflow(replay, size, limit)
    detail = f"At least {size:,} tokens would be sent, and the model takes {limit:,}"
    if not (is_refused or is_wished or is_over):
        if size > limit:
            detail += ", unless it runs with a larger window"
            command = ["cr-fix", "--fit", str(int(limit * TARGET)), case.target]
            yield Finding(CODE, replay.messages[0], detail=detail, note=True, command=command)
        return
    cutter = _Cutter(case)
    size = cutter.total
    if is_refused and size > SMALL:
        is_over, detail = True, "The API refused the last request as too long"
    target = enough = wishes.fit or size
    if is_over:
        limit = min(limit, size)
        target, enough = min(target, int(limit * TARGET)), min(enough, int(limit * ROOMY))
    first = _start_of_last(case, wishes.keep_turns) if wishes.keep_turns else 0
    if size > enough or first:
        edits = cutter.edits(target, enough, first)
        finding = Finding(CODE, replay.messages[0], edits, detail * is_over, is_wish=not is_over)
        finding.risk, finding.drops = Risk.HIGH, cutter.drops
        yield finding


def _start_of_last(case: Case, turns: int) -> int:
    """0 if there are no more turns than that. Only what the user typed starts one."""
    starts = [
        at
        for at, record in enumerate(case.replay.messages)
        if record.is_prompt and case.transcript.words(record)
    ]
    return starts[-turns] if len(starts) > turns else 0


class _Cutter:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.messages = case.replay.spoken
        self.density = density(case.replay)
        media = media_counts(case.replay)
        self.sizes = {
            record: record.weight / self.density + media.get(record, 0) * MEDIA_TOKENS
            for record in self.messages
        }
        boundary = case.replay.boundary
        rest = (boundary.weight if boundary else 0) - case.editor.overhead(case.replay)
        self.total = int(sum(self.sizes.values()) + rest / self.density)
        self.drops: list[Record] = []
        self.excerpts: dict[Record, Finding] = {}

    def edits(self, target: int, enough: int, first: int) -> Iterator[Edit]:
        size = self.total
        if size > enough:
            size -= self._shorten([r for r in self.messages if r.results], target)
        summary = min(max(target * SUMMARY_SHARE * self.density, MIN_SUMMARY), MAX_SUMMARY)
        summary /= self.density
        if size > enough or first:
            room = target - summary if size > enough else size
            first = max(first, self._first_kept(room))
            if self._size_from(first) > room:  # the last exchange is too long by itself
                self._shorten(self.messages[first:], target)
            size = int(self._size_from(first) + summary)
        yield from self._usage(self.messages[first:], size)
        for record in self.messages[first:]:
            if record in self.excerpts:
                self.drops.append(record)
                yield from self.excerpts[record].edits
        if first:
            yield from self._summarise(first, int(summary * self.density))

    def _size_from(self, first: int) -> float:
        return sum(self.sizes[record] for record in self.messages[first:])

    def _shorten(self, records: list[Record], target: int) -> int:
        """Plan to cut the giants among these to their head and tail. Returns the tokens saved."""
        limit = max(int(target * EXCERPT * self.density), 200)
        saved = 0

        def excerpt(block: Any) -> list[Any] | None:
            nonlocal saved
            if type_of(block) == "tool_use":
                fields = mapping(block.get("input"))
            else:
                key = "content" if type_of(block) == "tool_result" else "text"
                fields = {key: mapping(block).get(key)}
            long = {k: head_and_tail(v, limit) for k, v in fields.items() if len(string(v)) > limit}
            saved += sum(len(fields[key]) - len(text) for key, text in long.items())
            change = {"input": fields | long} if type_of(block) == "tool_use" else long
            return [block | change] if long else None

        total = 0.0
        for record in records:
            saved = 0
            if self.sizes[record] > target * GIANT and record not in self.excerpts:
                for finding in mend_blocks(self.case, [record], CODE, excerpt):
                    self.excerpts[record] = finding
                    self.sizes[record] -= saved / self.density
                    total += saved / self.density
        return int(total)

    def _first_kept(self, room: float) -> int:
        """The earliest prompt from which all fits; in a turn that is too long, a reply."""
        messages, spliced = self.messages, self.case.replay.spliced
        on_path = set(self.case.replay.path) - spliced
        prompt = reply = 0
        for at in range(len(messages) - 1, 0, -1):
            record, before = messages[at], messages[at - 1]
            room -= self.sizes[record]
            if room < 0 and (prompt or reply):
                break
            if record not in on_path or before.flags & SUMMARY:
                continue
            if record.is_prompt:
                prompt = at
            elif record.kind is ASSISTANT and before.kind is USER and before.results:
                reply = at
        return prompt or reply

    def _usage(self, kept: list[Record], size: int) -> Iterator[Edit]:
        """A client believes the recorded usage, and would compact again at once."""
        transcript = self.case.transcript
        replies = [r for r in kept if r.is_model_reply]
        for record in replies:
            holder = usage_record(transcript, record)
            data = transcript.own_data(holder)
            # A later check knows of the large window only by a usage that exceeds the small one.
            is_sign = record is replies[-1] and size > SMALL_WINDOW
            if usage(transcript, record) or is_sign:
                self.case.editor.set_usage(data, size if is_sign else 0)
                yield SetData(holder, data)

    def _summarise(self, first: int, limit: int) -> Iterator[Edit]:
        replay, kept = self.case.replay, self.messages[first]
        past = history(replay)
        self.drops += past[: past.index(kept)] + self.messages[:first]
        text = self.case.summary_of(past[: past.index(kept)], limit)
        yield from self.case.editor.compact(replay, kept, text)
