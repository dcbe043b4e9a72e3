"""The notes on a session, written out in sections so as to fill a given room.

Each section has a share of the room. What one leaves unused goes to the others, because all shares
are scaled up together until the document is full. The conversation is fitted in the same way: each
message has a weight, and is quoted whole, as an excerpt or not at all, as its weight allows.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from cr.model.blocks import head_and_tail, one_line, whole_characters
from cr.model.message import Message
from cr.render.excerpt import DIRECTIVE, FINDING, NAME, Excerpt
from cr.render.labels import plural
from cr.render.markdown import fenced
from cr.render.notes import ASSISTANT, SUBAGENT, USER, Notes, Saying, Step

_SHORT_ANSWER = 160  # a prompt of up to this length may mean nothing without the reply before it
_SMALLEST_QUOTE = 200
_HALF_LIFE = 30  # a message with this many after it weighs half as much
_LAST_WORD = 5  # the weight of the last request and of the last reply
_SETTING = re.compile(r"/[\w-]+ \S{1,20}")
_UNFINISHED = re.compile(r"(?m)^(Process|Command) running ")
_PREAMBLE = re.compile(r"(?s)\A.{0,600}?\nOutput:\n")  # timings and the like
_TRIMMING = re.compile(r"( 2>&1)?( \| (head|tail) -n? ?\d+)?$")
_FAILURE = re.compile(r"FAIL|\b[Ee]rror\b|[1-9] (fail|error)|Traceback|not found|\.\w+:\d+:\d+: ")


def briefing(
    messages: Iterable[Message], mask: Callable[[str], str], limit: int, own_opening: str
) -> str:
    """`own_opening` is how a summary starts that was itself written here."""
    return _Document(Notes(messages, mask, own_opening)).within(limit)


class _Document:
    def __init__(self, notes: Notes) -> None:
        self.notes, talk = notes, notes.talk
        prompts = [at for at, saying in enumerate(talk) if saying.speaker == USER]
        answered = len(talk) - notes.unanswered
        self.questions = {
            talk[at - 1]
            for at in prompts
            if at and len(talk[at].text) <= _SHORT_ANSWER and talk[at - 1].speaker == ASSISTANT
        }
        self.excerpts = {s: Excerpt(s.text, s in self.questions) for s in talk}
        asked = [talk[at] for at in prompts]
        # A command such as "/model opus" sets no goal.
        goals = [s for s in asked[:5] if not _SETTING.fullmatch(s.text)] or asked
        self.goal = goals[0] if goals else None
        # In flight is the last request that was worked on, not the retries after a failure.
        start = max((at for at in prompts if at < answered), default=0)
        if start and talk[start - 1] in self.questions:
            start -= 1
        self.earlier = _Talk(self, [s for s in talk[:start] if s is not self.goal])
        self.last_turn = _Talk(self, [s for s in talk[start:answered] if s is not self.goal])
        for saying in self.last_turn.sayings:
            if saying.speaker == USER:  # however long the work on it has been
                self.last_turn.weights[saying] = _LAST_WORD
        waiting = {s.text: s for s in talk[answered:] if s is not self.goal}
        self.unanswered = _Talk(self, list(waiting.values()))
        self.previous, self.plan = Excerpt(notes.previous), Excerpt(notes.plan)

    def within(self, limit: int) -> str:
        scale = _largest(lambda scale: len(self._written(scale)) <= limit, max(limit, 1) * 8)
        return whole_characters(head_and_tail(self._written(scale), limit))

    def _written(self, scale: float) -> str:
        notes, goal = self.notes, self.goal
        sections = {
            "Goal": _quote(self.excerpts[goal].within(max(scale * 0.12, 120))) if goal else "",
            "Previous summary": _quote_within(self.previous, scale * 0.3),
            "The conversation": self.earlier.within(scale * 0.4, notes.forgotten),
            "Plan": _quote_within(self.plan, scale * 0.08),
            "Todo list": _listed(self._todos, scale * 0.04),
            "Files changed, latest first": _listed(self._changed, scale * 0.14),
            "Other files read, latest first": _listed(self._read, scale * 0.05),
            "Commits, latest first": _listed([*reversed(notes.commits)], scale * 0.03),
            "Commands that worked, latest first": self._commands_within(scale * 0.03),
            "Tried and failed, latest first": _listed(self._failures, scale * 0.04),
            "Text of the last edits, latest first": "\n\n".join(
                _fitting(self._edits, scale * 0.04)
            ),
            "Other names in the latest work": "",
            "In flight": self._in_flight(scale),
        }
        names = self._other_names("\n".join(sections.values()), min(scale * 0.1, 3500))
        sections["Other names in the latest work"] = names
        return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items() if body)

    @cached_property
    def _todos(self) -> list[str]:
        items = sorted(self.notes.todos.values(), key=lambda item: item[0] == "completed")
        return [f"({status}) {task}" for status, task in items if task and status != "deleted"]

    @cached_property
    def _changed(self) -> list[str]:
        lines = []
        for path, file in reversed(self.notes.changed.items()):
            names = ", ".join([*file.defines][-8:])
            count = f" ({file.edits} edits)" * (file.edits > 1)
            lines.append(one_line(path, 300) + count + f": {names}" * bool(names))
        return lines

    @cached_property
    def _read(self) -> list[str]:
        return [one_line(p, 300) for p in reversed(self.notes.read) if p not in self.notes.changed]

    @cached_property
    def _last_tries(self) -> list[Step]:
        """The last time that each thing was done, latest first."""
        tries: dict[str, Step] = {}
        for step in reversed(self.notes.steps.values()):
            if step.output is not None and not step.only_looks:
                tries.setdefault(_TRIMMING.sub("", step.subject), step)
        return list(tries.values())

    @cached_property
    def _commands(self) -> list[str]:
        worked = (step.command for step in self._last_tries if _has_worked(step))
        return [_TRIMMING.sub("", c) for c in worked if c and "git commit" not in c][:30]

    def _commands_within(self, room: float) -> str:
        commands = _fitting(self._commands, room)
        return fenced("\n".join(commands)) if commands else ""

    @cached_property
    def _edits(self) -> list[str]:
        written = reversed(self.notes.written)
        return [f"In {one_line(path, 300)}:\n{fenced(text)}" for path, text in written if text]

    @cached_property
    def _failures(self) -> list[str]:
        return [
            f"{_named(step)}\n{_quote(_gist(step.output or ''), '  > ')}".rstrip()
            for step in [step for step in self._last_tries if step.has_failed][:8]
        ]

    @cached_property
    def _names(self) -> list[str]:
        return self.notes.names()[:800]

    def _other_names(self, written: str, room: float) -> str:
        names = _fitting((name for name in self._names if name not in written), room)
        return ", ".join(sorted(names, key=str.lower))

    def _in_flight(self, scale: float) -> str:
        notes = self.notes
        steps = [*reversed(notes.steps.values())][: min(notes.steps_in_turn, 8)]
        calls = _listed([_named(step) + _fate(step) for step in steps], scale * 0.03)
        waiting = self.unanswered.within(max(scale * 0.05, 150))
        parts = [
            self.last_turn.within(max(scale * 0.16, 500)),
            calls and f"The last tool calls, latest first:\n\n{calls}",
            waiting and f"This has had no answer yet:\n\n{waiting}",
            notes.error and f"The last request failed:\n\n{_quote(notes.error)}",
        ]
        return "\n\n".join(filter(None, parts))


class _Talk:
    """A stretch of the conversation."""

    def __init__(self, document: _Document, sayings: list[Saying]) -> None:
        self.excerpts = document.excerpts
        self.weights: dict[Saying, float] = {}
        later = None
        for age, saying in enumerate(reversed(sayings)):
            weight = _weight(saying, later, age)
            if later and saying in document.questions:  # the two stay or go together
                weight = self.weights[later] = max(weight, self.weights[later] / 2)
            self.weights[saying], later = weight, saying
        self.sayings = sayings

    def within(self, room: float, forgotten: int = 0) -> str:
        def fits(scale: float) -> bool:
            return sum(size + 20 for size in self._sizes(scale).values()) <= room

        sizes = self._sizes(_largest(fits, room * 4))
        quotes, speaker = [], ""
        for saying, size in sizes.items():
            text = _quote(self.excerpts[saying].within(size))
            quotes.append(text if saying.speaker == speaker else f"{saying.speaker}:\n{text}")
            speaker = saying.speaker
        missing = forgotten + sum(s.speaker == USER and s not in sizes for s in self.sayings)
        if missing and quotes:
            quotes.append(f"(Left out: {plural(missing, 'other message')} of the user.)")
        return "\n\n".join(quotes)

    def _sizes(self, scale: float) -> dict[Saying, float]:
        sizes = {}
        for saying in self.sayings:
            if (room := scale * self.weights[saying]) >= _SMALLEST_QUOTE:
                pasted = self.excerpts[saying].pasted if saying.speaker == USER else 0
                sizes[saying] = min(len(saying.text) - pasted + min(pasted + 1, room / 12), room)
        return sizes


def _weight(saying: Saying, later: Saying | None, age: int) -> float:
    """The user's words weigh most, then what ends a turn, then what is found on the way."""
    freshness = _HALF_LIFE / (_HALF_LIFE + age)
    if saying.speaker == USER:
        return 4 * freshness + (3 if DIRECTIVE.search(saying.text[:1000]) else 0.5)
    if saying.speaker == SUBAGENT:
        weight = 0.35
    elif not later or later.speaker == USER:
        weight = 1.5 if later else _LAST_WORD
    elif len(saying.text) > 300 or FINDING.search(saying.text):
        weight = 0.7
    else:  # mostly "Now let me look at ...", which tells something only if it names things
        weight = 0.15 if NAME.search(saying.text) else 0.02
    return weight * freshness * (0.3 if saying.is_summarised else 1)


def _largest(fits: Callable[[float], bool], most: float) -> float:
    """About the largest number up to `most` that fits, or else 1."""
    if fits(most):
        return most
    low, high = 1.0, most
    while high > low * 1.01:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def _has_worked(step: Step) -> bool:
    """A pipe hides the status of all but its last command, so there the output has to tell."""
    output = step.output or ""
    hides_failure = "|" in step.command and _FAILURE.search(output)
    return not (step.has_failed or hides_failure or _UNFINISHED.search(output[:600]))


def _gist(output: str) -> str:
    return Excerpt(_PREAMBLE.sub("", output) or output).within(300)


def _named(step: Step) -> str:
    return f"{step.tool}: {_code(step.subject)}" if step.subject else step.tool


def _fate(step: Step) -> str:
    if step.output is None:
        return " (no result: it may not have run)"
    return " (failed)" if step.has_failed else ""


def _code(text: str) -> str:
    return text if "`" in text or "|" in text else f"`{text}`"


def _quote(text: str, mark: str = "> ") -> str:
    return "\n".join((mark + line).rstrip() for line in text.splitlines())


def _quote_within(excerpt: Excerpt, room: float) -> str:
    return _quote(excerpt.within(room)) if room >= _SMALLEST_QUOTE else ""


def _fitting(items: Iterable[str], room: float) -> list[str]:
    kept = []
    for item in items:
        if (room := room - len(item) - 3) < 0:
            break
        kept.append(item)
    return kept


def _listed(items: list[str], room: float) -> str:
    kept = _fitting(items, room)
    if 0 < len(kept) < len(items):
        kept.append(f"and {len(items) - len(kept)} more")
    return "\n".join(f"- {item}" for item in kept)
