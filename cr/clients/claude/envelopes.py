"""Fields around the messages that make the picker or the API turn a session down."""

from collections.abc import Iterator

from cr.clients.claude.picker import SDK, why_hidden
from cr.model.record import ASSISTANT, SIDECHAIN
from cr.repair.case import Case
from cr.repair.edits import SetData, place_all
from cr.repair.finding import Finding


def unhide(case: Case) -> Iterator[Finding]:
    transcript = case.transcript
    nodes = [record for record in transcript.records if record.kind.is_node]
    if nodes[0].flags & SIDECHAIN:
        lead = nodes[: next(at for at, r in enumerate(nodes) if not r.flags & SIDECHAIN)]
        ours = set(lead).intersection(case.replay.order)
        edits = [*place_all([r for r in lead if r not in ours], nodes[len(lead)])]
        edits += [SetData(r, transcript.own_data(r) | {"isSidechain": False}) for r in ours]
        yield Finding("hidden", nodes[0], edits, is_wish=True)
    for record in nodes:
        if why_hidden(transcript.data(record)):
            data = transcript.own_data(record)
            data.pop("teamName", None)
            if data.get("entrypoint") in SDK:
                data["entrypoint"] = "cli"
            yield Finding("hidden", record, [SetData(record, data)], is_wish=True)


def previous_id(case: Case) -> Iterator[Finding]:
    if case.ends_in("previous_message_id"):
        for record in case.replay.order:
            if record.kind is ASSISTANT and not (record.group or "").startswith("msg_"):
                data = case.transcript.own_data(record)
                if data.pop("requestId", None):
                    yield Finding("bad-previous-id", record, [SetData(record, data)])
