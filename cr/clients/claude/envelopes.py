"""Fields around the messages that make the API turn a session down."""

from collections.abc import Iterator

from cr.model.record import ASSISTANT
from cr.repair.case import Case
from cr.repair.edits import SetData
from cr.repair.finding import Finding


def previous_id(case: Case) -> Iterator[Finding]:
    if case.ends_in("previous_message_id"):
        for record in case.replay.order:
            if record.kind is ASSISTANT and not (record.group or "").startswith("msg_"):
                data = case.transcript.own_data(record)
                if data.pop("requestId", None):
                    yield Finding("bad-previous-id", record, [SetData(record, data)])
