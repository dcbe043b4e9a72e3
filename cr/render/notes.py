"""What a handoff is made from, gathered in one pass over the messages and in bounded memory."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cr.model.blocks import head_and_tail, one_line
from cr.model.message import Call, Message, Result, Text, reason_for_refusal
from cr.model.reader import Role
from cr.render.calls import command_of, edits_of, path_of, subject_of, without_colours
from cr.render.excerpt import NAME
from cr.storage.lines import Json, mapping, string

USER, ASSISTANT, SUBAGENT = "User", "Assistant", "Subagent"

_LONGEST_SAYING, _LONGEST_SUMMARY, _LONGEST_SAMPLE = 12_000, 40_000, 4000
_SAYINGS_KEPT, _STEPS_KEPT, _SAMPLES_KEPT = 600, 400, 400
_NUDGE = re.compile(r"(?i)(please )?(continue( from where you left off)?|go on|thanks?( you)?)\W*")
_ONLY_LOOKS = re.compile(
    r"(cd \S+ *(&&|;)\s*)?(ls|cat|head|tail|grep|rg|find|wc|nl|echo|pwd|sleep|which|tree|sed -n"
    r"|git (-C \S+ )?(diff|status|log|show))\b(?![^\n|]*[^2]> ?[\w/.])"
)
_COMMIT = re.compile(r"(?m)^\[(\S+ (?:\(root-commit\) )?[0-9a-f]{7,40})\] (.+)")
_DEFINITION = re.compile(
    r"(?m)^[ \t]{0,4}(?:[a-z]+ ){0,3}"
    r"(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|type|interface|struct|enum) (\w{3,80})"
    r"\b(?!,| \})"  # which would be an import
)


@dataclass(eq=False, repr=False)
class Saying:
    speaker: str
    text: str
    is_summarised: bool = False  # the previous summary stands for it


@dataclass(eq=False, repr=False)
class Step:
    """A tool call, and what came of it."""

    tool: str
    subject: str
    command: str  # if it is one that can be run again: on one line, and not too long
    only_looks: bool
    output: str | None = None  # None until its result is seen
    has_failed: bool = False


@dataclass(eq=False, repr=False)
class ChangedFile:
    edits: int = 0
    defines: dict[str, None] = field(default_factory=dict)  # names, oldest first


class Notes:
    """Every text is masked before it is cut, since half a secret would no longer be known."""

    def __init__(
        self, messages: Iterable[Message], mask: Callable[[str], str], own_opening: str
    ) -> None:
        self.mask, self.own_opening = mask, own_opening
        self.talk: list[Saying] = []
        self.previous = self.plan = ""
        self.error = ""  # of the last request, if that failed
        self.unanswered = 0  # how many of the last sayings the model never reacted to
        self.forgotten = 0  # prompts that there was no memory for
        self.todos: dict[str, tuple[str, str]] = {}  # by number: the status and the task
        self.changed: dict[str, ChangedFile] = {}  # these three have the latest last
        self.read: dict[str, None] = {}
        self.steps: dict[Call, Step] = {}
        self.steps_in_turn = 0
        self.commits: deque[str] = deque(maxlen=_STEPS_KEPT)
        self.written: deque[tuple[str, str]] = deque(maxlen=30)  # a path, and its new text
        self._samples: deque[tuple[float, str]] = deque(maxlen=_SAMPLES_KEPT)
        self._command = ""  # the last without arguments, if nothing was said since
        for message in messages:
            self._note(message)
        if self.unanswered >= len(self.talk) and not (self.steps or self.error):
            self.unanswered = 0  # no reply is on record, which does not show that there was none

    def names(self) -> list[str]:
        """Those of the latest work, by how often, how lately and by whom they were used."""
        scores: dict[str, float] = {}
        for at, (weight, text) in enumerate(self._samples):
            for name in dict.fromkeys(NAME.findall(text)):
                scores[name] = scores.get(name, 0) + weight * (1 + at / len(self._samples))
        return [name for name, score in Counter(scores).most_common() if score > 1]

    def _clean(self, text: str, limit: int) -> str:
        return head_and_tail(self.mask(without_colours(text)).strip(), limit)

    def _note(self, message: Message) -> None:
        role = message.role
        self._command = "" if message.words else message.command or self._command
        if role is Role.ASSISTANT:
            self._say(USER, self._command)  # one that the model answers is a request
            self._command = ""
            if self.unanswered:
                self.steps_in_turn = 0
            self.unanswered, self.error = 0, ""
        if message.words and not _NUDGE.fullmatch(message.words[:60]):
            self._say(USER, message.words)
        for part in message.parts:
            if isinstance(part, Call):
                self._note_call(part)
            elif isinstance(part, Result) and part.call:
                self._note_result(part, part.call)
            elif isinstance(part, Text) and role is Role.ASSISTANT:
                self._say(ASSISTANT, part.text)
            elif isinstance(part, Text) and role is Role.ERROR:
                self.error = self._clean(part.text, 300)
            elif isinstance(part, Text) and role is Role.SUMMARY:
                self._note_summary(part.text)

    def _say(self, speaker: str, text: str) -> None:
        if not (text := self._clean(text, _LONGEST_SAYING)):
            return
        self.talk.append(Saying(speaker, text))
        self._samples.append((3, text))
        self.unanswered = self.unanswered + 1 if speaker == USER else 0
        if len(self.talk) > 3 * _SAYINGS_KEPT:
            self._forget()

    def _forget(self) -> None:
        """Of the older talk, keep the first and last prompts, each with the reply before it."""
        older, newer = self.talk[:-_SAYINGS_KEPT], self.talk[-_SAYINGS_KEPT:]
        prompts = [at for at, saying in enumerate(older) if saying.speaker == USER]
        some = _SAYINGS_KEPT // 4
        kept = {*prompts[:some], *prompts[-some:]}
        self.forgotten += len(prompts) - len(kept)
        self.talk = [s for at, s in enumerate(older) if at in kept or at + 1 in kept] + newer

    def _note_summary(self, text: str) -> None:
        # It may only repeat what was just read: one of our own, or a prompt that a client kept.
        if self.talk and self.own_opening in text[:400]:
            return
        text = self._clean(text, _LONGEST_SUMMARY)
        if any(saying.speaker == USER and saying.text[:200] == text[:200] for saying in self.talk):
            return
        self.previous = text
        for saying in self.talk:
            saying.is_summarised = True

    def _note_call(self, call: Call) -> None:
        subject = self._clean(subject_of(call), _LONGEST_SAMPLE)
        is_command = bool(command_of(call))
        only_looks = bool(_ONLY_LOOKS.match(subject)) if is_command else not edits_of(call)
        command = subject if is_command and "\n" not in subject and len(subject) < 300 else ""
        tool = one_line(self.mask(call.name), 80)
        self.steps[call] = Step(tool, one_line(subject, 200), command, only_looks)
        self.steps_in_turn += 1
        if len(self.steps) > _STEPS_KEPT:
            del self.steps[next(iter(self.steps))]
        self._samples.append((1.5, subject))
        self.plan = self._clean(string(mapping(call.input).get("plan")), 12_000) or self.plan

    def _note_result(self, result: Result, call: Call) -> None:
        fields, text = mapping(call.input), result.text
        output = self._clean(text, _LONGEST_SAMPLE)
        self._samples.append((0.25, output))
        if step := self.steps.get(call):
            step.output, step.has_failed = output, result.has_failed
        if result.has_failed:
            if reason := reason_for_refusal(result):
                self._say(USER, reason)
        elif "questions" in fields:  # the result has them with the user's answers
            self._say(USER, text)
        elif "prompt" in fields and "description" in fields:
            self._say(SUBAGENT, text)
        else:
            self._note_files(call)
            self._note_todos(call.name, fields)
            if "commit" in command_of(call):
                self.commits += map(": ".join, _COMMIT.findall(output))

    def _note_files(self, call: Call) -> None:
        edits = edits_of(call)
        for edit in edits:
            path, new = self.mask(edit.path), self.mask(edit.new)
            file = self.changed[path] = self.changed.pop(path, ChangedFile())
            file.edits += 1
            file.defines |= dict.fromkeys(_DEFINITION.findall(new))
            self._samples.append((1.5, head_and_tail(new, _LONGEST_SAMPLE)))
            self.written.append((path, head_and_tail(new.strip("\n"), 900)))
        if not edits and "read" in call.name.lower() and (path := self.mask(path_of(call))):
            self.read[path] = self.read.pop(path, None)

    def _note_todos(self, tool: str, fields: Json) -> None:
        def todo(item: Json) -> tuple[str, str]:
            task = string(item.get("content") or item.get("step") or item.get("subject"))
            return string(item.get("status")) or "pending", one_line(self.mask(task), 200)

        items = fields.get("todos", fields.get("plan"))
        if type(items) is list:
            self.todos = {str(at): todo(mapping(item)) for at, item in enumerate(items, 1)}
        elif tool == "TaskCreate":
            self.todos[str(len(self.todos) + 1)] = todo(fields)
        elif tool == "TaskUpdate" and (number := str(fields.get("taskId"))) in self.todos:
            status, task = self.todos[number]
            self.todos[number] = todo({"status": status, "subject": task} | fields)
