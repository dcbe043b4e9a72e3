"""Examine a session and put the outcome into cr-check's fields."""

from __future__ import annotations

from cr.clients import known
from cr.clients.session import STDIN, SUBAGENT
from cr.clients.source import Source
from cr.lines import Json, chunks
from cr.rules import shared
from cr.rules.case import Case, Wishes
from cr.rules.engine import Outcome, Phases
from cr.transcript import Transcript

# Nothing resumes a subagent's transcript, so only its lines can be wrong, and they cost nothing.
_SUBAGENT_PHASES = Phases(shared.LINES, (), ())
# Notes that may only look so because the start of the file was not read.
_DOUBTFUL = {"dangling-parent", "unknown-link", "broken-segment", "name-mismatch"}


def examine(source: Source, transcript: Transcript, wishes: Wishes | None = None) -> Outcome:
    """With `wishes`, the whole repair is worked out."""
    session = source.session
    live = session.path != STDIN and source.home.running(session) is not None
    case = Case(transcript, wishes or Wishes(), live, session.path)
    phases = _SUBAGENT_PHASES if session.kind == SUBAGENT else known.phases(session.client)
    outcome = Outcome(case, phases, mend=wishes is not None)
    if session.kind == SUBAGENT:
        for finding in outcome.findings:
            finding.note = True
    return outcome


def check(source: Source, full: bool = False) -> Json:
    if not full and source.session.client == "claude" and (fields := _from_window(source)):
        return fields
    transcript = source.transcript()
    stats = {}
    if full:
        from cr.rules.stats import stats_of

        stats = {"stats": stats_of(transcript)}
    return verdict(source, examine(source, transcript)) | stats


def _from_window(source: Source) -> Json | None:
    """The verdict from the part of a big file that the client reads, if that leaves no doubt."""
    from cr.clients.claude.window import window_start

    start = window_start(source.file, source.file.seek(0, 2))
    if not start:
        return None
    outcome = examine(source, source.transcript(start))
    replay = outcome.before
    is_doubtful = outcome.applied or any(f.code in _DOUBTFUL for f in outcome.findings)
    is_own = replay.leaf and replay.leaf.session == source.session.id
    if outcome.is_broken or is_doubtful or not (replay.boundary and is_own):
        return None
    fields = verdict(source, outcome)
    if numbered := [problem for problem in fields["problems"] if problem["line"]]:
        skipped = sum(chunk.count(b"\n") for chunk in chunks(source.file, 0, start))
        for problem in numbered:
            problem["line"] += skipped
    return fields


def verdict(source: Source, outcome: Outcome) -> Json:
    return {
        "status": "broken" if outcome.is_broken else "ok",
        "problems": outcome.problems(),
        "messages": {"replayed": len(outcome.sent), "lost": len(outcome.lost)},
        "tokens": outcome.tokens,
        "resume": known.resume_command(source.session, source.first),
    }
