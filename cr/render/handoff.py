"""What someone needs to carry on a session's work, taken from the transcript with no model."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from cr.model.blocks import (
    as_blocks,
    as_text,
    head_and_tail,
    one_line,
    text_of,
    type_of,
    whole_characters,
)
from cr.model.record import ASSISTANT, FILLER, SPEAKS, SUMMARY, TEXT, UNSENT, Record
from cr.model.transcript import Transcript
from cr.storage.lines import mapping, string

OPENING = "The earlier part of this session is not shown in full. These notes were taken from it"
HANDOFF_SIZE = 32_000

_DIRECTIVE = re.compile(
    r"\b(don'?t|do not|never|always|must|instead|wrong|stop|only|remember|make sure|prefer|avoid"
    r"|should(n'?t)?|actually|revert|undo|important)\b|^(no|not|wait)\b",
    re.IGNORECASE,
)
_SMALL_TALK = re.compile(
    r"(yes|y|ok(ay)?|thanks?( you)?|(please )?(continue|go on|go ahead|proceed)"
    r"|continue from where you left off|do it|sure|great)\W*",
    re.IGNORECASE,
)
_EDITORS = ("edit", "multiedit", "write", "notebookedit")
_RECENT_RESULTS = 60


def summary_of(transcript: Transcript, history: list[Record], limit: int = 24_000) -> str:
    """To stand in for `history` in the conversation itself."""
    opening = (
        f"{OPENING} by cr-fix, without a model; quotes are word for word. The whole of it is still"
        " in the transcript, and `cr-export --tools` on this session prints it."
    )
    room = limit - len(opening) - 2
    return f"{opening}\n\n{head_and_tail(_Notes(transcript, history).written(room), room)}"


def handoff(transcript: Transcript, history: list[Record], about: list[str]) -> str:
    opening = (
        "Carry on the work described here. These notes were taken from the session's transcript"
        " without a model; quotes are word for word. Check the files before you rely on them."
    )
    notes = _Notes(transcript, history).written(HANDOFF_SIZE)
    return (
        "\n\n".join(["# Handoff", opening, "\n".join(f"- {fact}" for fact in about), notes]) + "\n"
    )


class _Notes:
    def __init__(self, transcript: Transcript, history: list[Record]) -> None:
        self.transcript = transcript
        self.prompts: list[str] = []
        self.previous = self.plan = self.reply = ""
        self.todos: dict[str, tuple[str, str]] = {}
        self.files: Counter[str] = Counter()
        self.calls: dict[str, str] = {}
        self.outcomes: dict[str, str] = {}  # by call: "" if it worked, else what went wrong
        self.since_prompt: list[str] = []
        records = [r for r in history if not r.flags & (UNSENT | FILLER)]
        recent = set([r for r in records if r.results][-_RECENT_RESULTS:])
        replies = [r for r in records if r.kind is ASSISTANT and r.flags & TEXT][-1:]
        for record in records:
            if record.flags & SUMMARY:
                text = self._text(record)
                self.previous = self.previous if text.startswith(OPENING) else text
            elif record.is_prompt or record.flags & SPEAKS:
                self._note_prompt(transcript.words(record))
            elif record.results:
                self._note_results(record, record in recent)
            elif record.calls:
                self._note_calls(record)
            if record in replies:
                self.reply = self._text(record)

    def _blocks(self, record: Record, kind: str) -> list[Any]:
        blocks = self.transcript.reader.blocks(self.transcript.data(record))
        return [block for block in blocks if type_of(block) == kind]

    def _text(self, record: Record) -> str:
        return text_of(self._blocks(record, "text")).strip()

    def _note_prompt(self, words: str) -> None:
        if words and not _SMALL_TALK.fullmatch(words[:60]):
            self.prompts.append(head_and_tail(words, 8000))
            self.since_prompt, self.reply = [], ""

    def _note_calls(self, record: Record) -> None:
        for call in self._blocks(record, "tool_use"):
            name, arguments = string(call.get("name")), mapping(call.get("input"))
            path = next(
                filter(None, map(arguments.get, ("file_path", "path", "notebook_path"))), ""
            )
            subject = arguments.get("command") or path or arguments or ""
            self.calls[string(call.get("id"))] = f"{name}: {one_line(as_text(subject), 160)}"
            self.since_prompt.append(string(call.get("id")))
            if name.lower() in _EDITORS and string(path):
                self.files[path] = self.files.pop(path, 0) + 1
            self.plan = string(arguments.get("plan")) or self.plan
            self._note_todos(name, arguments)

    def _note_todos(self, name: str, arguments: dict[str, Any]) -> None:
        if name == "TodoWrite":
            items = map(mapping, as_blocks(arguments.get("todos")))
            self.todos = {
                str(at): (string(item.get("status")), string(item.get("content")))
                for at, item in enumerate(items, 1)
            }
        elif name == "TaskCreate":
            self.todos[str(len(self.todos) + 1)] = "pending", string(arguments.get("subject"))
        elif name == "TaskUpdate" and (task := str(arguments.get("taskId"))) in self.todos:
            status, subject = self.todos[task]
            self.todos[task] = string(arguments.get("status")) or status, subject

    def _note_results(self, record: Record, is_recent: bool) -> None:
        self.outcomes.update(dict.fromkeys(record.results, ""))
        # A refusal with a reason is short, and is the user speaking.
        for result in (
            self._blocks(record, "tool_result") if is_recent or record.weight < 2000 else ()
        ):
            if result.get("is_error"):
                text = text_of([result])
                if reason := text.partition("the user said:")[2].strip():
                    self.prompts.append(reason)
                elif is_recent:
                    self.outcomes[string(result.get("tool_use_id"))] = (
                        head_and_tail(text, 500) or "?"
                    )

    def written(self, limit: int) -> str:
        """Each section has its share, and the user's own words get all that is left."""

        def quoted(text: str, share: float) -> str:
            return _quote(head_and_tail(text, int(limit * share))) if text else ""

        sections = {
            "Goal": quoted(self.prompts[0], 0.1) if self.prompts else "",
            "Previous summary": quoted(self.previous, 0.3),
            "The user's later instructions and corrections": "",
            "Plan": quoted(self.plan, 0.1),
            "Todo list": _within(self._todo_lines(), limit * 0.06),
            "Files changed, latest first": _within(self._file_lines(), limit * 0.06),
            "Recent failures, latest first": _within(self._failure_lines(), limit * 0.06),
            "In flight": self._in_flight(limit),
        }
        room = limit - sum(len(title) + len(body) + 8 for title, body in sections.items())
        sections["The user's later instructions and corrections"] = self._instructions(room)
        text = "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items() if body)
        return whole_characters(text)

    def _instructions(self, room: int) -> str:
        """The latest few, then those that read like rules or corrections, then the rest."""
        later = list(dict.fromkeys(self.prompts[1:-1]))

        def priority(at: int) -> tuple[bool, bool, int]:
            return at < len(later) - 3, not _DIRECTIVE.search(later[at][:1000]), -at

        chosen, size = {}, max(min(room // 8, 1500), 200)
        for at in sorted(range(len(later)), key=priority):
            quote = _quote(head_and_tail(later[at], size))
            if len(quote) < room - 80:
                chosen[at] = quote
                room -= len(quote) + 2
        quotes = [chosen[at] for at in sorted(chosen)]
        if len(chosen) < len(later):
            quotes.append(f"({len(later) - len(chosen)} other messages of the user are left out.)")
        return "\n\n".join(quotes)

    def _todo_lines(self) -> list[str]:
        items = sorted(self.todos.values(), key=lambda item: item[0] == "completed")
        return [f"- [{status or 'pending'}] {one_line(what, 200)}" for status, what in items]

    def _file_lines(self) -> list[str]:
        edits = reversed(self.files.items())
        return [f"- {one_line(path, 200)}" + f" ({n} edits)" * (n > 1) for path, n in edits]

    def _failure_lines(self) -> list[str]:
        lines, retried = [], set()
        for call, failure in reversed(self.outcomes.items()):
            what = self.calls.get(call, "A tool call")
            if failure and what not in retried:
                lines.append(f"- {what}\n{_quote(failure, '  > ')}")
            retried.add(what)
        return lines[:5]

    def _in_flight(self, limit: int) -> str:
        parts = []
        if len(self.prompts) > 1:
            request = head_and_tail(self.prompts[-1], int(limit * 0.08))
            parts += ["The user's last request:", _quote(request)]
        if self.reply:
            parts += ["The last reply:", _quote(head_and_tail(self.reply, int(limit * 0.08)))]
        calls = [f"- {self.calls[call]}{self._fate(call)}" for call in self.since_prompt[::-1][:8]]
        if calls:
            parts += ["The last tool calls, latest first:", _within(calls, limit * 0.05)]
        return "\n\n".join(parts)

    def _fate(self, call: str) -> str:
        if call not in self.outcomes:
            return " (no result: it may not have run)"
        return " (failed)" if self.outcomes[call] else ""


def _quote(text: str, mark: str = "> ") -> str:
    return "\n".join((mark + line).rstrip() for line in text.splitlines())


def _within(lines: list[str], room: float) -> str:
    kept: list[str] = []
    for line in lines:
        room -= len(line) + 1
        if room < 0 and kept:
            return "\n".join([*kept, f"- and {len(lines) - len(kept)} more"])
        kept.append(line)
    return "\n".join(kept)
