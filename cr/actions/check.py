"""Examine a session, and put the outcome into cr-check's fields."""

from collections.abc import Callable
from contextlib import suppress

from cr.actions.source import Source
from cr.errors import FAILURES, Trouble
from cr.model.transcript import Transcript
from cr.repair.case import NO_WISHES, Case, Wishes
from cr.repair.engine import make_plan
from cr.repair.finding import Finding
from cr.repair.plan import Plan, by_code
from cr.repair.problems import LOSES, NOTE, PROBLEMS
from cr.repair.rules import shared
from cr.safe import shell_command
from cr.storage.lines import File, Json, chunks
from cr.storage.session import SUBAGENT, Session
from cr.storage.store import folders_of, has_grown_from, portable, read_index, store_folder

# Notes that may only look so because the start of the file was not read.
_DOUBTFUL = {"dangling-parent", "unknown-link", "broken-segment", "name-mismatch"}


def _case(source: Source, transcript: Transcript, wishes: Wishes) -> Case:
    session, repairs = source.session, source.repairs()
    if not source.stat.st_size:
        repairs = repairs.with_only(shared.end_rules)
    elif session.kind == SUBAGENT:  # nothing resumes it, so only its lines can be wrong
        repairs = repairs.with_only(shared.line_rules)
    target = session.id if session.storage.is_kept and not session.storage.is_file else ""
    return Case(transcript, repairs, wishes, session.path, source.is_live, target)


def _plan(source: Source, case: Case, is_check: bool) -> Plan:
    plan = make_plan(case, is_check)
    if source.session.kind == SUBAGENT:
        for finding in plan.findings:
            finding.note = True
    return plan


def examine(source: Source, transcript: Transcript, wishes: Wishes | None = None) -> Plan:
    """With `wishes`, the whole repair is worked out."""
    return _plan(source, _case(source, transcript, wishes or NO_WISHES), wishes is None)


def check(full: bool, session: Session, store: str | None = None) -> Json:
    try:
        return with_lost_history(check_file(full, session), session, store)
    except Trouble:
        if fields := only_lost_history(session, store):
            return fields
        raise


def only_lost_history(session: Session, store: str | None) -> Json | None:
    """For a file in which nothing can be read, such as one of zeros."""
    fields: Json = {"status": "broken", "problems": [], "messages": {"replayed": 0, "lost": 0}}
    fields = with_lost_history(fields | {"tokens": 0, "resume": None}, session, store)
    return fields if fields["problems"] else None


def with_lost_history(fields: Json, session: Session, option: str | None) -> Json:
    """A verdict, and what the backup store shows the file to have lost."""
    store, lost = store_folder(option), 0
    if session.error or not session.storage.is_kept:
        return fields
    with suppress(*FAILURES):  # trouble in the store is for cr-backup to report
        if not (folders := folders_of(store, session.id)):
            return fields
        with session.open() as file:
            indexes = (
                i for i in map(read_index, folders) if i.get("path") == portable(session.path)
            )
            is_intact = any(has_grown_from(file, index.get("intact")) for index in indexes)
            if fields["status"] != "ok" or not is_intact:
                from cr.actions.shelves import lost_by

                lost = lost_by(store, session, file)
    if not lost:
        return fields
    target = session.id if len(folders) == 1 or not session.storage.is_file else session.path
    command = ["cr-backup", "--restore", *(["--backup-dir", store] if option else []), target]
    problem = {"code": "lost-history", "effect": LOSES, "line": None, "count": lost}
    problem |= {"detail": PROBLEMS["lost-history"].meaning, "command": shell_command(command)}
    messages = fields["messages"] | {"lost": fields["messages"]["lost"] + lost}
    problems = [problem, *fields["problems"]]
    return fields | {"status": "broken", "problems": problems, "messages": messages}


def check_file(full: bool, session: Session) -> Json:
    with Source(session) as source:
        if not full:
            return verdict(source, as_resumed(source, source.file, source.transcript))
        from cr.actions.stats import stats_of

        case = _case(source, source.transcript(), NO_WISHES)
        stats = stats_of(case.replay)  # before any edit
        return verdict(source, _plan(source, case, True)) | {"stats": stats}


def as_resumed(source: Source, file: File, read_from: Callable[[int], Transcript]) -> Plan:
    """Of a big file only the part that the client reads is examined, if that leaves no doubt."""
    tail_start = source.repairs().tail_start
    if tail_start and (start := tail_start(file)):
        plan = examine(source, read_from(start))
        is_doubtful = plan.applied or any(finding.code in _DOUBTFUL for finding in plan.findings)
        is_own = plan.before.leaf and plan.before.leaf.session == source.session.id
        if plan.before.boundary and is_own and not (plan.faults or is_doubtful):
            _count_lines_from_the_top(plan, file, start)
            return plan
        plan.release()
    return examine(source, read_from(0))


def _count_lines_from_the_top(plan: Plan, file: File, start: int) -> None:
    if numbered := {finding.record for finding in plan.findings if finding.record.line}:
        skipped = sum(chunk.count(b"\n") for chunk in chunks(file, 0, start))
        for record in numbered:
            record.line += skipped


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
