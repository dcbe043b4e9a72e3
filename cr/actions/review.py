"""The parts of an export that need the session to be examined: the page's marks, the handoff."""

from __future__ import annotations

from cr.actions.check import examine
from cr.actions.source import Source
from cr.model.tree import branches, history
from cr.render.handoff import handoff
from cr.render.markdown import contained
from cr.render.safe import printable
from cr.repair.problems import PROBLEMS


def marks_in(source: Source) -> dict[int, str]:
    """By line: "branch" for an abandoned message, else what is wrong with its link."""
    if not source.client.repairs:
        return {}
    plan = examine(source, source.transcript())
    found = branches(plan.after, plan.transcript.records)
    marks = {record.line: "branch" for branch in found for record in branch.messages}
    faults = (f for f in plan.applied if not f.note and "line" not in f.code)
    return marks | {finding.record.line: PROBLEMS[finding.code].meaning for finding in faults}


def handoff_of(source: Source) -> str:
    transcript = source.transcript()
    past = history(examine(source, transcript).after) if source.client.repairs else []
    last = source.reader.envelope(transcript.data(transcript.last_node())) or source.envelope
    facts = {
        "Session": source.session.id,
        "Transcript": source.session.path,
        "Folder": last.folder or source.envelope.folder,
        "Git branch": last.git_branch or source.envelope.git_branch,
        "Last active": last.time,
    }
    about = [f"{title}: {printable(value)}" for title, value in facts.items() if value]
    return contained(handoff(transcript, past or transcript.records, about))
