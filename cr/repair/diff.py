"""A plan as people read it: for each changed message, what it was and what it will be."""

from typing import Any

from cr.model.blocks import as_text, one_line, text_of, type_of, whole_characters
from cr.model.message import Call, Message, Text, Thinking
from cr.model.record import DAMAGED, DELIBERATE, POINTER, PROGRESS, SUMMARY, Record
from cr.model.stream import Stream
from cr.repair.plan import Change, Plan
from cr.storage.lines import Json, parse, string

_WORDS = 60


def diff_of(plan: Plan) -> Json:
    """The field `diff` of cr-fix's report."""
    lines = _Lines(plan)
    shortening = _shortening(plan, lines)
    # A shortening is told as a whole: it touches the usage of every reply that it keeps.
    rows = [row for change in plan.changes() if (row := lines.row(change, bool(shortening)))]
    rows += [
        {"code": finding.code, "path": step.path, "what": step.what}
        | {"before": as_text(step.before), "after": as_text(step.after)}
        for finding in plan.applied
        for step in finding.steps
    ]
    return {"lines": rows, "shortening": shortening}


class _Lines:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.reader = plan, plan.transcript.reader
        self.stream = Stream(self.reader, tools=True, thinking=True)
        self.nodes = {r.id: r for r in (*plan.removed, *plan.transcript.records) if r.id}
        self.moved = {record for part in plan.other_sessions for record in part}
        self.damaged = {record.line for record in plan.removed if record.kind is DAMAGED}
        self.salvaged = {record.line for record in plan.transcript.records if record.offset < 0}
        self.gone = {record.id for record in plan.removed if record.id}
        findings = plan.applied[::-1]
        self.codes = {f.record.line: f.code for f in findings}
        self.codes |= {
            r.line: f.code for f in findings for r in f.drops if r.line not in self.codes
        }

    def row(self, change: Change, is_shortening: bool) -> Json | None:
        record, old, new = change
        if record in self.moved or (record.kind is PROGRESS and new is None):
            return None
        was, now = (None if line is None else parse(line) for line in (old, new))
        if was and now:
            before, after = self._difference(was, now, is_shortening)
        elif old is None and record.line in self.damaged:
            before, after = "in a damaged line, which the client skips", "on a sound line"
        elif record.kind is DAMAGED and record.line in self.salvaged:
            return None
        elif old is None:
            before, after = "not there", self._new(record, now or {})
        else:
            before = self.gist(was) if was else f"damaged: {_start(old.decode(errors='replace'))}"
            after = "removed"
        if before == after or (is_shortening and old is None):
            return None
        row = {"code": self.codes.get(record.line), **self.about(record, was or now or {})}
        return row | {"before": before, "after": after}

    def about(self, record: Record, data: Json) -> Json:
        message = self.stream.message(data, record.line)
        return {
            "line": record.line,
            "time": record.time or None,
            "role": message.role.value if message else None,
            "text": _start(_said(message)) if message else "",
        }

    def gist(self, data: Json) -> str:
        message = self.stream.message(data, 0)
        kinds = ", ".join(type_of(block) or "?" for block in self.reader.blocks(data))
        said = f'"{_start(_said(message))}"' if message and message.parts else ""
        return f"[{kinds or string(data.get('type'))}] {said}".strip()

    def _new(self, record: Record, data: Json) -> str:
        if record.flags & DELIBERATE or record.kind is POINTER:
            return f"a resume starts from {self._name(record.parent)}"
        return self.gist(data)

    def _difference(self, was: Json, now: Json, is_shortening: bool) -> tuple[str, str]:
        old, new = Record(0, 0, 0), Record(0, 0, 0)
        self.reader.describe(old, was)
        self.reader.describe(new, now)
        if self.reader.blocks(was) != self.reader.blocks(now):
            before, after = self.gist(was), self.gist(now)
            if before != after:
                return before, after
            if old.weight != new.weight:
                return f"{old.weight:,} characters", f"{new.weight:,} characters"
        elif is_shortening or (old.parent != new.parent and old.parent in self.gone):
            return "", ""
        elif old.parent != new.parent:
            return f"follows {self._name(old.parent)}", f"follows {self._name(new.parent)}"
        return _first_difference(was, now, "")

    def _name(self, name: str | None) -> str:
        """The message at or above the record with this id."""
        if not name:
            return "nothing"
        record = self.nodes.get(name)
        for _ in self.nodes:
            if not record or record.kind.is_message or record.parent not in self.nodes:
                break
            record = self.nodes[record.parent]
        if not record:
            return "a record that is not in the file"
        return f"line {record.line}, {self.gist(self.plan.transcript.data(record))}"


def _first_difference(was: Any, now: Any, name: str) -> tuple[str, str]:
    if isinstance(was, list) and isinstance(now, list):
        was, now = dict(enumerate(was)), dict(enumerate(now))
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            if was.get(key) != now.get(key):
                inner = key if isinstance(key, str) else name
                return _first_difference(was.get(key), now.get(key), inner)
        return "as it was saved", "the same, in plain UTF-8 with a newline"
    before, after = ("none" if value is None else _start(as_text(value)) for value in (was, now))
    return f"{name}: {before}", f"{name}: {after}"


def _said(message: Message) -> str:
    said = [part for part in message.parts if not isinstance(part, Thinking)] or message.parts
    part = said[0] if said else Text("")
    return message.words or (f"{part.name} {part.text}" if isinstance(part, Call) else part.text)


def _start(text: str) -> str:
    return whole_characters(one_line(text, _WORDS))


def _shortening(plan: Plan, lines: _Lines) -> Json | None:
    """Which turns stay and which are summarised, if the plan makes a compaction of its own."""
    transcript, after = plan.transcript, plan.after
    if not any(finding.code == "too-long" for finding in plan.applied):
        return None
    kept = set(after.messages)

    def span(messages: list[Record]) -> Json:
        prompts = [r for r in messages if r.is_prompt and transcript.words(r)]
        ends = [lines.about(r, transcript.data(r)) for r in (prompts or messages)[:1]]
        ends += [lines.about(r, transcript.data(r)) for r in (prompts or messages)[-1:]]
        first, last = ends or (None, None)
        return {"turns": len(prompts), "messages": len(messages), "first": first, "last": last}

    new = (r for r in after.order if r.offset < 0 and r.flags & SUMMARY)
    summary = next((text_of(transcript.blocks(record)) for record in new), None)
    return {
        "summarised": span([r for r in plan.reachable if r not in kept] if summary else []),
        "kept": span([r for r in after.messages if r.offset >= 0 or not r.flags & SUMMARY]),
        "summary": summary,
    }
