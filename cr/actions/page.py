"""One page for any number of sessions, with marks for what is wrong with them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from cr.actions.check import examine
from cr.actions.reading import INHERITED
from cr.actions.scan import title_of
from cr.actions.source import Source
from cr.model.message import Message
from cr.model.record import BOUNDARY, Record, in_file_order
from cr.model.tree import branches
from cr.render import html
from cr.render.html_session import About, Aside, Marks, session_html
from cr.render.labels import counts_in_words, plural
from cr.repair.plan import Plan
from cr.repair.problems import BLOCKS, PROBLEMS
from cr.storage.lines import Json

_MARKS_OF_A_KIND = 20


class Page:
    def __init__(self, mask: Callable[[str], str]) -> None:
        """`mask` is for text that does not come through the messages, such as a title."""
        self.mask = mask
        self.sessions = 0

    def add(self, source: Source, messages: Iterable[Message], counts: Json) -> Iterator[str]:
        marks, mask, envelope = self._marks(source), self.mask, source.envelope
        facts = source.session.id, envelope.folder, envelope.time
        about = About(title_of(source, mask), *map(mask, facts))
        if not self.sessions:
            yield html.opening(about.title or about.id)
        self.sessions += 1
        anchor, messages = f"s{self.sessions}", map(_without_foreign_line, messages)
        yield from session_html(anchor, about, marks, messages, lambda: counts_in_words(counts))

    def finish(self) -> Iterator[str]:
        if self.sessions:
            yield html.closing()

    def _marks(self, source: Source) -> Marks:
        if not source.client.repairs:
            return Marks("", [], {}, set())
        plan = examine(source, source.transcript())
        faults = [(line, self.mask(what)) for line, what in _faults(plan)]
        boundaries = {
            r.line for r in plan.transcript.records if r.kind is BOUNDARY and r.raw is None
        }
        marks = Marks(_verdict(plan), sorted(faults), _asides(plan), boundaries - {0})
        plan.release()
        return marks


def _without_foreign_line(message: Message) -> Message:
    """The marks go by this file's lines, and what a fork inherits is in another."""
    if message.remark == INHERITED:
        message.line = 0
    return message


def _verdict(plan: Plan) -> str:
    if not plan.faults:
        return ""
    if any(finding.effect == BLOCKS for finding in plan.faults):
        harm = "a resume fails"
    else:
        harm = f"a resume misses {plural(len(plan.lost), 'message') if plan.lost else 'some of it'}"
    can_mend = all(finding.is_mendable for finding in plan.faults)
    return f"This session is broken: {harm}. " + (
        "cr-fix can repair it." if can_mend else "cr-check tells what can be done."
    )


def _faults(plan: Plan) -> Iterator[tuple[int, str]]:
    seen: Counter[str] = Counter()
    for finding in plan.faults:
        seen[finding.code] += 1
        if seen[finding.code] <= _MARKS_OF_A_KIND:
            # A detail that cuts a quote short may hold half a secret, which no mask would know.
            is_whole = finding.detail and "..." not in finding.detail
            what = (finding.detail if is_whole else PROBLEMS[finding.code].meaning).rstrip(".")
            yield finding.record.line, f"{what}." + " A resume fails." * (finding.effect == BLOCKS)


def _asides(plan: Plan) -> dict[int, Aside]:
    """By line, the messages that a resume does not send, although no summary stands for them."""
    asides: dict[int, Aside] = {}

    def add(records: list[Record], kind: str, tag: str, why: str) -> None:
        first, last = records[0].line, records[-1].line
        lines = f"lines {first} to {last}" if last > first else f"line {first}"
        note = f"{why} A resume misses {plural(len(records), 'message')} here ({lines})."
        asides.update(dict.fromkeys((r.line for r in records), Aside(kind, tag, note)))

    for branch in branches(plan.after, plan.transcript.records):
        why = "Abandoned branch: the conversation went on from an earlier point."
        add(branch.messages, "branch", "abandoned branch", why)
    others = {record for part in plan.other_sessions for record in part}
    lost = {record for record in plan.lost if record.line} - others if plan.faults else set()
    for is_lost, run in groupby(in_file_order(plan.after.messages), lost.__contains__):
        if is_lost:
            add(list(run), "lost", "missed by a resume", "Cut off by damage.")
    for part in plan.other_sessions:
        if messages := [record for record in part if record.kind.is_message]:
            add(messages, "branch", "another session", "Another session shares this file.")
    return asides
