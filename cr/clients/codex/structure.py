"""The header, the ordinals, and a fork's tie to its parent."""

import os
from collections.abc import Iterator
from itertools import takewhile

from cr.clients.codex import lineage, picker, screen
from cr.clients.codex.editor import record_like
from cr.clients.codex.items import payload_of
from cr.clients.codex.places import find_rollout, home_of
from cr.errors import Trouble
from cr.model.record import DAMAGED, HEADER, Record
from cr.model.transcript import derived_id
from cr.repair.case import Case
from cr.repair.edits import Drop, Edit, Place, SetData
from cr.repair.finding import Finding
from cr.storage.lines import Json, encode, string
from cr.storage.session import is_uuid


def own_records(case: Case) -> list[Record]:
    """Without those that a fork inherits."""
    records = case.transcript.records
    return [record for record in records if record.line] if case.transcript.inherited else records


def last_inherited(case: Case) -> Record | None:
    transcript = case.transcript
    return transcript.records[transcript.inherited_count - 1] if transcript.inherited else None


def _header(case: Case) -> tuple[Record, Json]:
    """The rules after `header` can count on there being one."""
    record = next(r for r in case.transcript.records if r.kind is HEADER and r.line)
    return record, case.transcript.own_data(record)


def no_branches(case: Case) -> list[Finding]:
    if case.wishes.leaf:
        raise Trouble("a Codex session has no branches. To go back, fork it in Codex")
    return []


def header(case: Case) -> Iterator[Finding]:
    transcript, own = case.transcript, own_records(case)
    headers = [record for record in own if record.kind is HEADER]
    junk = list(takewhile(lambda record: record.kind is DAMAGED, own))
    said = [r for r in own[len(junk) :][:20] if transcript.bytes_of(r).strip()] or own
    if headers and not junk and said[0] is headers[0]:
        for record in [r for r in headers[1:] if r.id and _names(case, r, headers[0].session)]:
            detail = "A second header hides all that precedes it"
            yield Finding("bad-header", record, [Drop(record)], detail, drops=[record])
        return
    # Any other header is that of a parent, whose lines a fork has copied.
    found = next((r for r in headers if _names(case, r, transcript.session)), None)
    found = found or transcript.new_record(encode(_new_header(case, said)), own[0])
    detail = ""
    if found.offset < 0 and said[0].id not in (None, "1") and len(junk) < 2:
        detail = "The header is gone, and with it the name of the rollout that this one continued"
    edits: list[Edit] = [Place(found, last_inherited(case)), *map(Drop, junk)]
    yield Finding("bad-header", own[0], edits, detail, drops=junk)


def _names(case: Case, header: Record, thread: str | None) -> bool:
    return thread in ("-", payload_of(case.transcript.data(header)).get("id"))


def _new_header(case: Case, first: list[Record]) -> Json:
    transcript = case.transcript
    time = next(filter(None, (string(transcript.data(r).get("timestamp")) for r in first)), "")
    thread = transcript.session if is_uuid(transcript.session) else derived_id(time)
    known = picker.remembered(case.path, thread)
    is_paginated = any(record.id for record in first)
    payload = {
        "id": thread,
        "timestamp": time,
        "cwd": payload_of(transcript.opening).get("cwd") or known.get("cwd") or "/",
        "originator": known.get("originator") or "codex_cli_rs",
        "cli_version": known.get("cli_version") or "0.0.0",
        "source": known["source"] if known.get("source") in ("vscode", "exec") else "cli",
        "model_provider": known.get("model_provider"),
    } | ({"history_mode": "paginated"} if is_paginated else {})
    like = {"timestamp": time} | ({"ordinal": 0} if is_paginated else {})
    return record_like(like, "session_meta", payload)


def mixed_threads(case: Case) -> Iterator[Finding]:
    own = own_records(case)
    threads = [*dict.fromkeys(record.session for record in own if record.kind is HEADER)]
    if len(threads) > 1 and "mixed-sessions" not in case.applied:
        kept = case.transcript.session if case.transcript.session in threads else threads[0]
        parts = [[r for r in own if r.session == thread] for thread in threads if thread != kept]
        edits = [Drop(record) for part in parts for record in part]
        yield Finding("mixed-sessions", parts[0][0], edits, takes_out=parts)


def missing_ordinals(case: Case) -> Iterator[Finding]:
    record, data = _header(case)
    if payload_of(data).get("history_mode") != "paginated":
        return
    own, last = own_records(case), -1
    if all(record.id for record in own):
        return
    ceilings, ceiling = {}, float("inf")  # the next ordinal that a line already has
    for record in reversed(own):
        ceiling = ceilings[record] = int(record.id) if record.id else ceiling
    for record in own:
        if record.id:
            last = int(record.id)
        elif data := case.transcript.own_data(record):
            last += last + 1 < ceilings[record] or last < 0
            numbered = {"timestamp": data.get("timestamp")} | {"ordinal": last} | data
            yield Finding(
                "missing-ordinal", record, [SetData(record, numbered | {"ordinal": last})]
            )


def fork_base(case: Case) -> Iterator[Finding]:
    record, data = _header(case)
    if not (base := lineage.base_of(data)):
        return
    parent = find_rollout(base.rollout, case.path)
    if not parent:
        detail = f"Its first turns are in the rollout {base.rollout}, which is "
        if not home_of(case.path):  # a copy, which may have left its parent behind
            yield Finding("missing-parent", record, detail=detail + "not here", note=True)
            return
        detail += "gone. If you have a backup of that, restore it first"
        yield Finding("missing-parent", record, [_standing_alone(record, data)], detail)
        return
    ancestors = list(lineage.ancestors(case.path, data))
    oldest = lineage.header_at(ancestors[-1][0])
    is_adrift = bool((not oldest or lineage.base_of(oldest)) and home_of(case.path))
    for path, link in ancestors:
        with lineage.opened(path) as file:
            offset = lineage.cut_in(file, link.ordinal, link.offset)
            end, last = file.seek(0, os.SEEK_END), lineage.last_ordinal(file)
        if offset != link.offset and path == parent:
            data["payload"]["history_base"]["end_byte_offset"] = offset
            # A parent that has lost its end will give these ordinals to other turns.
            is_cut_short = offset == end and last + 1 < link.ordinal
            edits = _detached(case) if is_cut_short else [SetData(record, data)]
            detail = f"Its first turns have moved in {os.path.basename(path)}"
            steps = screen.steps_if_stale(path)
            yield Finding(
                "fork-offset", record, edits, detail, steps=steps, drops=_inherited_headers(case)
            )
            return
        is_adrift = is_adrift or offset != link.offset
    if is_adrift:
        detail = "One of the rollouts that it continues has lost its header or its own parent"
        yield Finding(
            "missing-parent", record, _detached(case), detail, drops=_inherited_headers(case)
        )


def _standing_alone(record: Record, header: Json) -> Edit:
    payload = payload_of(header)
    for key in ("history_base", "forked_from_ordinal_exclusive"):
        payload.pop(key, None)
    return SetData(record, header | {"ordinal": 0})


def _inherited_headers(case: Case) -> list[Record]:
    return [r for r in case.transcript.records if r.kind is HEADER and not r.line]


def _detached(case: Case) -> list[Edit]:
    record, data = _header(case)
    others = _inherited_headers(case)
    return [_standing_alone(record, data), Place(record, None), *map(Drop, others)]


def inherited_turns(case: Case) -> Iterator[Finding]:
    """What is mended in the parent's lines is mended in a copy. The parent may well resume."""
    transcript = case.transcript
    inherited = list(takewhile(lambda record: not record.line, transcript.records))
    if not (transcript.inherited and inherited):
        return
    is_whole = [r.offset + r.size for r in inherited[:-1]] == [r.offset for r in inherited[1:]]
    is_whole &= len(inherited) == transcript.inherited_count
    if not is_whole or any(record.raw is not None for record in inherited):
        headers = _inherited_headers(case)
        yield Finding("inherited-turns", _header(case)[0], _detached(case), drops=headers)
