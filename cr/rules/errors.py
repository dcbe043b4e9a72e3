"""Recorded errors. They are history, and go only when a repair answers them or on --tidy."""

from collections.abc import Iterator

from cr.blocks import one_line
from cr.edits import unlink
from cr.records import ERROR
from cr.rules.case import Case, Finding

NOT_THE_FILE = (
    r"\b(401|403|429|5\d\d)\b.{0,3}(\{|[A-Z])|/login|rate.limit|usage limit|hit your limit"
    r"|overloaded|credit balance|connection|timed out|socket|must precede an"
)
PREFILL = r"does not support assistant message prefill|content field in the Message .* is empty"


def api_errors(case: Case) -> Iterator[Finding]:
    replay = case.replay
    final = replay.final_errors
    is_elsewhere = case.ends_in(NOT_THE_FILE) and not case.ends_in(r"\b(400|413)\b")
    is_answered = bool(case.mended) and not is_elsewhere
    if case.ends_in(PREFILL):  # here the error records are themselves what is refused
        for record in final:
            yield Finding("error-turns", record, [unlink(record)], drops=[record])
        return
    for record in reversed(replay.having(ERROR)):
        detail = ""
        if final and record is final[-1]:
            text = case.dialect.error_text(case.transcript.data(record))
            cause = "The file is not the cause: log in, update or wait"
            if not is_elsewhere:
                cause = "Nothing in the file explains it" if not case.mended else "See above"
            detail = f'The last request failed: "{one_line(text, 160)}". {cause}'
        # A failed reply that got as far as saying something is kept.
        edits = [] if case.dialect.has_own_words(record) else [unlink(record)]
        note = not (is_answered and record in final and edits)
        yield Finding("api-error", record, edits, detail, note=note, drops=[record])
