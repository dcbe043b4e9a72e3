"""Which conversation a file resumes: none, or the wrong one of several."""

from collections.abc import Iterator

from cr.model.parts import owners
from cr.model.record import Record
from cr.model.tree import families
from cr.repair.case import Case
from cr.repair.edits import Drop
from cr.repair.finding import WHOLE_FILE, Finding


def no_messages(case: Case) -> Iterator[Finding]:
    if not case.transcript.records:
        detail = "The file is empty. Some clients leave one when nothing was said"
        yield Finding("no-messages", WHOLE_FILE, detail=detail, note=True)
    elif not case.replay.messages and not any(r.kind.is_message for r in case.transcript.records):
        yield Finding("no-messages", case.transcript.records[0], note=case.is_live)


def mixed_sessions(case: Case) -> Iterator[Finding]:
    transcript, replay = case.transcript, case.replay
    seen = {record.session for record in replay.index.values()}
    is_whole_file = len(replay.records) == len(transcript.records)
    if len(seen) < 2 and (is_whole_file or transcript.session in seen):
        return
    kept = {record.session for record in replay.spliced}
    forks = [(replay.boundary.session, other) for other in kept] if replay.boundary else []
    family = families(transcript.records, forks)
    if len(set(family.values())) < 2:
        return
    resumed = replay.leaf.session if replay.leaf else None
    own = family.get(transcript.session) or family.get(resumed or "") or [*family.values()][-1]

    parts: dict[str, list[Record]] = {}
    for run, sessions in owners(transcript):
        eldest = {family.get(session, own) for session in sessions}
        if len(eldest) == 1 and own not in eldest:
            parts.setdefault(eldest.pop(), []).extend(run)

    others = [record for part in parts.values() for record in part]
    detail = f"The file holds {len(parts) + 1} unrelated sessions, and a resume sends one"
    if others:
        edits = map(Drop, others)
        yield Finding("mixed-sessions", others[0], edits, detail, takes_out=list(parts.values()))
