"""Recorded errors. They are history, and go only when a repair answers them or on --tidy."""

from collections.abc import Iterator

from cr.blocks import one_line
from cr.edits import unlink
from cr.records import ERROR
from cr.rules.case import Case, Finding
from cr.rules.complaints import PREFILL


def api_errors(case: Case) -> Iterator[Finding]:
    final = case.replay.final_errors
    # Where failed replies are entries of the conversation, they can be what is refused.
    are_refused = case.dialect.needs_reply and case.ends_in(PREFILL)
    for record in reversed(case.replay.having(ERROR)):
        # A failed reply that got as far as saying something is kept.
        edits = [] if case.dialect.has_own_words(record) else [unlink(record)]
        if edits and are_refused and record in final:
            yield Finding("error-turns", record, edits, drops=[record])
            continue
        detail = ""
        if final and record is final[-1]:
            text = case.dialect.error_text(case.transcript.data(record))
            cause = "The file is not the cause: log in, update or wait"
            if record in case.complaints:
                cause = "A repair answers it" if case.mended else "Nothing in the file explains it"
            detail = f'The last request failed: "{one_line(text, 160)}". {cause}'
        is_answered = edits and case.mended and record in case.complaints
        yield Finding("api-error", record, edits, detail, note=not is_answered, drops=[record])
