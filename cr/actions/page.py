"""One page for any number of sessions, with marks for what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from cr.actions.check import examine
from cr.actions.scan import title_of
from cr.actions.source import Source
from cr.model.message import Message
from cr.model.tree import branches
from cr.render import html
from cr.render.labels import counts_in_words
from cr.repair.problems import PROBLEMS
from cr.storage.lines import Json


class Page:
    def __init__(self, mask: Callable[[str], str]) -> None:
        """`mask` is for text that does not come through the messages, such as a title."""
        self.mask = mask
        self.is_open = False

    def add(self, source: Source, messages: Iterable[Message], counts: Json) -> Iterator[str]:
        marks = _marks_in(source)
        about = {"session": source.session.id, "project": self.mask(source.envelope.folder)}
        about["title"] = self.mask(title_of(source))
        if not self.is_open:
            self.is_open = True
            yield html.opening(source.session.id)
        yield from html.session(about, messages, marks)
        yield html.session_end(counts_in_words(counts))

    def finish(self) -> Iterator[str]:
        if self.is_open:
            yield html.closing()


def _marks_in(source: Source) -> dict[int, str]:
    """By line: "branch" for an abandoned message, else what is wrong with its link."""
    if not source.client.repairs:
        return {}
    plan = examine(source, source.transcript())
    found = branches(plan.after, plan.transcript.records)
    marks = {record.line: "branch" for branch in found for record in branch.messages}
    faults = (f for f in plan.applied if not f.note and "line" not in f.code)
    return marks | {finding.record.line: PROBLEMS[finding.code].meaning for finding in faults}
