"""One session on the page: its messages in order, each call with its result, and the marks."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from html import escape
from typing import NamedTuple

from cr.model.message import Call, Media, Message, Part, Result, Text
from cr.model.reader import Role
from cr.model.times import report_time, seconds
from cr.render.html_parts import ToolUse, part_html, prompt_html
from cr.render.labels import SPEAKERS

GROUP = 40  # items; the browser lays out only the groups that are in view
_PAUSE = 600  # seconds after which a turn shows the time again
_ITEMS_HELD, _CHARACTERS_HELD = 200, 4 << 20
_COMPACTED = "Compacted here. Of all above, a resume sends at most a summary and the last turns."


class About(NamedTuple):
    title: str
    id: str
    project: str
    time: str


class Aside(NamedTuple):
    """What a run of messages has in common that a resume misses."""

    kind: str
    tag: str  # for each of them
    note: str  # for the start of the run


class Marks(NamedTuple):
    verdict: str
    faults: list[tuple[int, str]]  # in the order of their lines
    asides: dict[int, Aside]  # by line
    compactions: set[int]  # their lines, since some clients record one as just a summary


type Item = list[str | ToolUse]


def session_html(
    anchor: str, about: About, marks: Marks, messages: Iterable[Message], counts: Callable[[], str]
) -> Iterator[str]:
    """`counts` is called when the messages have been read."""
    yield f'<section><div class="group">{_header(anchor, about, marks.verdict)}'
    for number, item in enumerate(_Session(anchor, marks).items(messages), 1):
        if not number % GROUP:
            yield '</div><div class="group">'
        yield "".join(map(str, item))
    yield f'<footer id="{anchor}-end">{escape(counts())}</footer></div></section>\n'


def _header(anchor: str, about: About, verdict: str) -> str:
    facts = {"date": _in_utc(seconds(about.time)), "project": about.project, "id": about.id}
    spans = (
        f'<span class="{kind}">{escape(fact).replace("/", "/<wbr>")}</span>'
        for kind, fact in facts.items()
        if fact
    )
    return (
        f'<header id="{anchor}" tabindex="-1"><h1>{escape(about.title or f"Session {about.id}")}'
        f'</h1><p class="facts">{" ".join(spans)}</p>'
        + f'<p class="verdict">{escape(verdict)}</p>' * bool(verdict)
        + "</header>\n"
    )


def _in_utc(moment: float | None) -> str:
    return _minute(moment // 60) if moment else ""


@lru_cache(maxsize=1)
def _minute(number: float) -> str:
    return f"{report_time(number * 60)[:16].replace('T', ' ')} UTC"


class _Session:
    """Items are held back while a call in them awaits its result, which is then shown inside it."""

    def __init__(self, anchor: str, marks: Marks) -> None:
        self.anchor, self.asides = anchor, marks.asides
        self.faults, self.compactions = deque(marks.faults), set(marks.compactions)
        self.held: deque[tuple[Item, int]] = deque()  # each with the characters read up to it
        self.characters = 0
        self.waiting: dict[Call, tuple[ToolUse, Aside | None]] = {}
        self.anchors: Counter[str] = Counter()
        self.aside: Aside | None = None
        self.turn: object = None  # what the last heading said
        self.moment = 0.0  # and its time

    def items(self, messages: Iterable[Message]) -> Iterator[Item]:
        for message in messages:
            self._add(message)
            while self.held and (not self.waiting or self._holds_too_much()):
                item, _ = self.held.popleft()
                for piece in item:
                    if isinstance(piece, ToolUse):
                        self.waiting.pop(piece.call, None)
                yield item
        while self.faults:
            self._mark_faults(self.faults[0][0])
        yield from (item for item, _ in self.held)

    def _holds_too_much(self) -> bool:
        return len(self.held) > _ITEMS_HELD or self.characters - self.held[0][1] > _CHARACTERS_HELD

    def _add(self, message: Message) -> None:
        line = message.line
        self._mark_faults(line, message.role is Role.DAMAGE)
        if message.role is Role.BOUNDARY or line in self.compactions:
            self.compactions.discard(line)
            self._mark("compaction", line, _COMPACTED)
        aside = self.asides.get(line)
        if not (parts := self._without_results(message, aside)):
            return
        if aside and aside != self.aside:
            self._mark(aside.kind, line, aside.note)
        self.aside = aside
        self.held.append((self._article(message, parts, aside), self.characters))

    def _new_anchor(self, line: int, kind: str = "") -> str:
        """Named for its line, so that a link holds when the session has grown."""
        name = f"{self.anchor}-{kind}{line}"
        self.anchors[name] += 1
        return name if self.anchors[name] == 1 else f"{name}-{self.anchors[name]}"

    def _mark(self, kind: str, line: int, text: str) -> None:
        anchor = self._new_anchor(line, "mark")
        mark = f'<p class="mark {kind}" id="{anchor}" tabindex="-1">{escape(text)}</p>\n'
        self.held.append(([mark], self.characters))
        self.turn = None

    def _mark_faults(self, line: int, is_damaged: bool = False) -> None:
        """Those up to this line, since some are on lines that hold no message."""
        due: dict[int, list[str]] = {}
        while self.faults and self.faults[0][0] <= line:
            at, what = self.faults.popleft()
            due.setdefault(at, []).append(what)
        if is_damaged:
            due.setdefault(line, ["It is damaged. Whatever could be read of it is shown."])
        for at, whats in due.items():
            self._mark("damage", at, f"Line {at}: " * bool(at) + " ".join(dict.fromkeys(whats)))

    def _without_results(self, message: Message, aside: Aside | None) -> list[Part]:
        """Hand each result, with its images, to its call. What is left is shown in its place."""
        left: list[Part] = []
        use = None
        for part in message.parts:
            self.characters += len(part.base64 if isinstance(part, Media) else part.text)
            if isinstance(part, Result) and part.call in self.waiting:
                use, its_aside = self.waiting.pop(part.call)
                if its_aside == aside:
                    use.answer(part, self._new_anchor(message.line), _when(message))
                    continue
                use.is_answered_elsewhere = True
            elif isinstance(part, Media) and use:
                use.media.append(part)
                continue
            use = None
            left.append(part)
        return left

    def _article(self, message: Message, parts: list[Part], aside: Aside | None) -> Item:
        role = message.role
        if role is Role.TOOL and isinstance(parts[0], Text):
            role = Role.USER if message.words else Role.NOTICE
        anchor, moment = self._new_anchor(message.line), seconds(message.time) or self.moment
        tags = [tag for tag in (message.remark, aside and aside.tag) if tag]
        continues = (role, tags) == self.turn and abs(moment - self.moment) < _PAUSE
        if continues and role is not Role.USER:
            heading = f'<a class="link" href="#{anchor}" title="{_when(message)}">#</a>'
        else:
            self.turn, self.moment = (role, tags), moment
            heading = f"<h2><b>{SPEAKERS[role]}</b>"
            heading += "".join(f" <i>{escape(tag)}</i>" for tag in tags)
            heading += f' <a href="#{anchor}">{_when(message)}</a></h2>'
        classes = f"{role.value} {aside.kind}" if aside else role.value
        item: Item = [f'<article class="{classes}" id="{anchor}" tabindex="-1">{heading}']
        if role is Role.USER:
            text = "\n".join(part.text for part in parts if isinstance(part, Text))
            item.append(prompt_html(text, message.words))
            parts = [part for part in parts if not isinstance(part, Text)]
        for part in parts:
            if isinstance(part, Call):
                item.append(use := ToolUse(part))
                self.waiting[part] = use, aside
            else:
                item.append(part_html(part, role))
        return [*item, "</article>\n"]


def _when(message: Message) -> str:
    facts = _in_utc(seconds(message.time)), f"line {message.line}" if message.line else ""
    return " &middot; ".join(filter(None, facts)) or "link"
