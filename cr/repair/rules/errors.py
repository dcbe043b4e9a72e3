"""Recorded errors. They are history, and go only when a repair answers them or on --tidy."""

from collections.abc import Iterator
from itertools import pairwise

from cr.model.blocks import one_line
from cr.model.record import ERROR, Record
from cr.repair.case import Case
from cr.repair.complaints import (
    BAD_DOCUMENT,
    BAD_IMAGE,
    BAD_SERVER_RESULT,
    OUT_OF_ORDER,
    POLICY,
    PREFILL,
    REJECTED,
    TOO_LARGE,
    TOO_LONG,
    says,
)
from cr.repair.edits import Remove
from cr.repair.finding import Finding
from cr.repair.problems import PROBLEMS

# These leave the order of the messages that were refused as it was.
_NO_ANSWER = {
    "accidental-branch", "line-order", "stale-leaf", "hidden", "no-final-newline", "missing-row",
    "stale-path", "empty-preview", "stale-screen", "fork-offset", "missing-ordinal",
    "provider-gone", "progress-records",
}  # fmt: skip


# Errors whose cause is known, and the only repairs that remove it.
_ANSWERS: dict[str, set[str]] = {
    POLICY: set(),
    TOO_LARGE: {"request-too-large", "bad-image", "bad-document"},
    TOO_LONG: {
        "missing-boundary", "bad-boundary", "broken-segment", "bypassed-compaction",
        "duplicate-lines", "request-too-large", "huge-arguments",
    },
    BAD_SERVER_RESULT: {"server-tool-pair", "foreign-reasoning", "foreign-compaction"},
}  # fmt: skip
_SENDS_LESS = {"abandoned-branch", "too-long"}  # which may cure anything
_REFUSALS = f"{REJECTED}|{POLICY}|{TOO_LONG}|{TOO_LARGE}|{BAD_IMAGE}|{BAD_DOCUMENT}"


def _is_answered(case: Case) -> bool:
    """Whether what was mended can be what the API objected to. Only then may its errors go."""
    if not case.mended or not case.mended.isdisjoint(_SENDS_LESS):
        return bool(case.mended)
    for error, codes in _ANSWERS.items():
        if case.ends_in(error):
            return not case.mended.isdisjoint(codes)
    if any(PROBLEMS[code].alters_content or code == "bad-record" for code in case.mended):
        return True
    return bool(case.mended - _NO_ANSWER) and case.ends_in(OUT_OF_ORDER)


def api_errors(case: Case) -> Iterator[Finding]:
    final = case.replay.final_errors
    is_answered = _is_answered(case)
    is_unexplained = not is_answered and case.ends_in(_REFUSALS)
    if not is_answered and (finding := _rejected(case)):
        yield finding
    # Where failed replies are entries of the conversation, they can be what is refused.
    are_refused = case.habits.needs_reply and case.ends_in(PREFILL)
    for record in reversed(case.replay.having(ERROR)):
        if are_refused and record in final and not record.weight:
            yield Finding("error-turns", record, [Remove(record)], drops=[record])
            continue
        detail = ""
        if final and record is final[-1]:
            cause = "The file is not the cause: log in, update or wait"
            if record in case.of_other_models:
                cause = "That was another model than the session's own"
            elif record in case.complaints:
                cause = "A repair answers it" if is_answered else "Nothing in the file explains it"
            detail = f"The last request failed: {_quoted(case, record)}. {cause}"
        # An error that is not understood stays even on --tidy: it is the only sign of the fault.
        is_open = record in case.complaints and is_unexplained
        edits = [] if is_open else case.editor.dismiss(case.replay, record)
        note = not (edits and is_answered and record in case.complaints)
        command = _rewind(case) if detail and is_open else ()
        yield Finding("api-error", record, edits, detail, note, command=command, drops=[record])


def _rejected(case: Case) -> Finding | None:
    """One rejection may be chance. The same session refused twice running will not resume."""
    refusals = [record for record, text in case.complaints.items() if says(text, _REFUSALS)]
    if len(refusals) < 2:
        return None
    rewind = "rewind with --leaf, " if case.replay.index else ""
    detail = (
        f"The last {len(refusals)} requests were rejected, and nothing in the file explains it:"
        f" {_quoted(case, refusals[-1])}. The ways out: {rewind}keep only the last"
        " turns with --keep-turns, or start afresh from cr-export --format handoff"
    )
    return Finding("rejected", refusals[0], detail=detail, command=_rewind(case))


def _quoted(case: Case, error: Record) -> str:
    return f'"{one_line(case.transcript.reader.error_text(case.transcript.data(error)), 160)}"'


def _rewind(case: Case) -> list[str]:
    """The command that goes back to the last reply which ended a turn."""
    replay = case.replay
    ends = [r for r, after in pairwise(replay.messages) if r.is_model_reply and after.is_prompt]
    return (
        ["cr-fix", "--leaf", ends[-1].id, case.target]
        if ends and ends[-1].id and replay.index
        else []
    )
