"""Examine a session, and put the outcome into cr-check's fields."""

from __future__ import annotations

from cr.actions.source import Source
from cr.actions.stats import stats_of
from cr.errors import Trouble
from cr.model.transcript import Transcript
from cr.render.safe import shell_command
from cr.repair.case import Case, Repairs, Wishes
from cr.repair.engine import make_plan
from cr.repair.finding import Finding
from cr.repair.plan import Plan, by_code
from cr.repair.problems import NOTE, PROBLEMS
from cr.repair.rules import shared
from cr.repair.rules.sessions import no_messages
from cr.storage.lines import Json, chunks
from cr.storage.session import SUBAGENT, Session

# Notes that may only look so because the start of the file was not read.
_DOUBTFUL = {"dangling-parent", "unknown-link", "broken-segment", "name-mismatch"}


def repairs_for(source: Source) -> Repairs:
    if not source.client.repairs:
        raise Trouble(f"sessions of {source.client.name} can be read, but not checked")
    repairs = source.client.repairs()
    if not source.stat.st_size:
        return repairs._replace(structure=(), content=(), last=[no_messages])
    if source.session.kind == SUBAGENT:  # nothing resumes it, so only its lines can be wrong
        return repairs._replace(structure=shared.LINES, content=(), last=())
    return repairs


def examine(source: Source, transcript: Transcript, wishes: Wishes | None = None) -> Plan:
    """With `wishes`, the whole repair is worked out."""
    session = source.session
    case = Case(transcript, repairs_for(source), wishes or Wishes(), session.path, source.is_live)
    plan = make_plan(case, is_check=wishes is None)
    if session.kind == SUBAGENT:
        for finding in plan.findings:
            finding.note = True
    return plan


def check(full: bool, session: Session) -> Json:
    with Source(session) as source:
        if not full and (fields := _from_tail(source)):
            return fields
        transcript = source.transcript()
        stats = {"stats": stats_of(repairs_for(source).replay(transcript, None))} if full else {}
        return verdict(source, examine(source, transcript)) | stats


def _from_tail(source: Source) -> Json | None:
    """The verdict from the part of a big file that the client reads, if that leaves no doubt."""
    tail_start = repairs_for(source).tail_start
    if not tail_start or not (start := tail_start(source.file)):
        return None
    plan = examine(source, source.transcript(start))
    is_doubtful = plan.applied or any(finding.code in _DOUBTFUL for finding in plan.findings)
    is_own = plan.before.leaf and plan.before.leaf.session == source.session.id
    if plan.faults or is_doubtful or not (plan.before.boundary and is_own):
        return None
    fields = verdict(source, plan)
    if numbered := [problem for problem in fields["problems"] if problem["line"]]:
        skipped = sum(chunk.count(b"\n") for chunk in chunks(source.file, 0, start))
        for problem in numbered:
            problem["line"] += skipped
    return fields


def verdict(source: Source, plan: Plan) -> Json:
    problems = [_problem(*group) for group in by_code(plan.findings)]
    return {
        "status": "broken" if plan.faults else "ok",
        "problems": sorted(problems, key=lambda problem: problem["effect"] == NOTE),
        "messages": {"replayed": len(plan.before.sent), "lost": len(plan.lost)},
        "tokens": plan.tokens_before,
        "resume": source.resume_command(),
    }


def _problem(finding: Finding, count: int) -> Json:
    problem: Json = {"code": finding.code, "effect": finding.effect}
    problem |= {"line": finding.record.line or None, "count": count}
    problem["detail"] = finding.detail or PROBLEMS[finding.code].meaning
    return problem | {"command": shell_command(finding.command)} if finding.command else problem
