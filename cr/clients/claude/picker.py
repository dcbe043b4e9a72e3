"""Why `claude --resume` does not list a session, and other notes on where a file lies."""

import os
from collections.abc import Iterator

from cr.blocks import string, text_of
from cr.clients.claude.home import project_of, projects_root, slug
from cr.clients.session import is_uuid
from cr.edits import place_all, set_data
from cr.lines import Json
from cr.records import ASSISTANT, LINK, SIDECHAIN, Record
from cr.rules.case import Case, Finding

HUGE_FILE = 256 << 20
_WHOLE_FILE = Record(0, 0, 0)
_SDK = ("sdk-cli", "sdk-ts", "sdk-py")


def _why_hidden(data: Json) -> str:
    if data.get("entrypoint") in _SDK:
        return "it was made by `claude -p` or the SDK"
    return "it belongs to an agent team" if data.get("teamName") else ""


def hidden(case: Case) -> Iterator[Finding]:
    transcript, first = case.transcript, case.transcript.first_linked
    if not case.replay.leaf or "hidden" in case.mended:
        return
    way_out = "cr-fix --unhide"
    why = "its first record is a subagent's" if first.get("isSidechain") else _why_hidden(first)
    if not why and "<command-name>/loop<" in text_of(case.dialect.blocks(first)):
        why, way_out = "it starts with /loop", "resume it by id"
    if not why and projects_root(case.name) and not is_uuid(transcript.session):
        why, way_out = "its file name is not a UUID", "cr-fix --unhide renames it"
    if why and case.wishes.unhide and way_out == "cr-fix --unhide":
        yield from _unhide(case)
    elif why:
        detail = f"The picker does not list it, because {why}. The way out: {way_out}"
        yield Finding("hidden", _WHOLE_FILE, detail=detail, note=True)


def _unhide(case: Case) -> Iterator[Finding]:
    transcript = case.transcript
    nodes = [record for record in transcript.records if record.kind <= LINK]
    if nodes[0].flags & SIDECHAIN:
        lead = nodes[: next(at for at, r in enumerate(nodes) if not r.flags & SIDECHAIN)]
        ours = set(lead).intersection(case.replay.order)
        edits = [*place_all([r for r in lead if r not in ours], nodes[len(lead)])]
        edits += [set_data(r, transcript.exact_data(r) | {"isSidechain": False}) for r in ours]
        yield Finding("hidden", nodes[0], edits)
    for record in nodes:
        if _why_hidden(transcript.data(record)):
            data = transcript.exact_data(record)
            data.pop("teamName", None)
            if data.get("entrypoint") in _SDK:
                data["entrypoint"] = "cli"
            yield Finding("hidden", record, [set_data(record, data)])


def misplaced(case: Case) -> Iterator[Finding]:
    transcript, path = case.transcript, case.name
    cwd = string(transcript.first_linked.get("cwd"))
    leaf = case.replay.leaf
    if not leaf or not projects_root(path):
        return
    project = project_of(path, cwd)
    if project and slug(project) != os.path.basename(os.path.dirname(path)):
        why = "it is filed under another project"
    else:
        why = "its project's folder is gone" if project and not os.path.isdir(project) else ""
    if why:
        detail = f"The picker may not list it, because {why}. The way out: cr-fix --move-to DIR"
        yield Finding("moved", _WHOLE_FILE, detail=detail, note=True)
    if is_uuid(transcript.session) and leaf.session not in (None, transcript.session):
        yield Finding("name-mismatch", _WHOLE_FILE, note=True)


def huge_file(case: Case) -> Iterator[Finding]:
    if case.transcript.size > HUGE_FILE:
        yield Finding("huge-file", _WHOLE_FILE, note=True)


def previous_id(case: Case) -> Iterator[Finding]:
    if case.ends_in("previous_message_id"):
        for record in case.replay.order:
            if record.kind == ASSISTANT and not (record.group or "").startswith("msg_"):
                data = case.transcript.exact_data(record)
                if data.pop("requestId", None):
                    yield Finding("bad-previous-id", record, [set_data(record, data)])
