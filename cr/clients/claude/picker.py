"""Why `claude --resume` does not list a session, and other notes on where a file lies."""

import os
from collections.abc import Iterator

from cr.clients.claude.home import folder_for, project_of, projects_root
from cr.model.blocks import text_of
from cr.model.record import SIDECHAIN
from cr.repair.case import Case
from cr.repair.finding import WHOLE_FILE, Finding
from cr.storage.lines import Json, string
from cr.storage.session import is_uuid

HUGE_FILE = 256 << 20

_SDK = ("sdk-cli", "sdk-ts", "sdk-py")


def _why_hidden(data: Json) -> str:
    if data.get("entrypoint") in _SDK:
        return "it was made by `claude -p` or the SDK"
    return "it belongs to an agent team" if data.get("teamName") else ""


def hidden(case: Case) -> Iterator[Finding]:
    transcript, first = case.transcript, case.transcript.opening
    if not case.replay.leaf or "hidden" in case.mended:
        return
    is_curable = True
    why = "its first record is a subagent's" if first.get("isSidechain") else _why_hidden(first)
    if not why and "<command-name>/loop<" in text_of(transcript.reader.blocks(first)):
        why, is_curable = "it starts with /loop. Resume it by id", False
    is_in_records = bool(why) and is_curable
    if not why and projects_root(case.path) and not is_uuid(transcript.session):
        why = "its file name is not a UUID"
    if is_in_records and case.wishes.unhide:
        yield from _unhide(case)
    elif why:
        detail = f"The picker does not list it, because {why}"
        command = ["cr-fix", "--unhide", case.path] if is_curable else []
        yield Finding("hidden", WHOLE_FILE, detail=detail, note=True, command=command)


def _unhide(case: Case) -> Iterator[Finding]:
    from cr.repair.edits import SetData, place_all

    transcript = case.transcript
    nodes = [record for record in transcript.records if record.kind.is_node]
    if nodes[0].flags & SIDECHAIN:
        lead = nodes[: next(at for at, r in enumerate(nodes) if not r.flags & SIDECHAIN)]
        ours = set(lead).intersection(case.replay.order)
        edits = [*place_all([r for r in lead if r not in ours], nodes[len(lead)])]
        edits += [SetData(r, transcript.own_data(r) | {"isSidechain": False}) for r in ours]
        yield Finding("hidden", nodes[0], edits, is_wish=True)
    for record in nodes:
        if _why_hidden(transcript.data(record)):
            data = transcript.own_data(record)
            data.pop("teamName", None)
            if data.get("entrypoint") in _SDK:
                data["entrypoint"] = "cli"
            yield Finding("hidden", record, [SetData(record, data)], is_wish=True)


def misplaced(case: Case) -> Iterator[Finding]:
    transcript, path = case.transcript, case.path
    cwd = string(transcript.opening.get("cwd"))
    leaf = case.replay.leaf
    if not leaf or not projects_root(path):
        return
    project = project_of(path, cwd)
    if project and folder_for(project) != os.path.basename(os.path.dirname(path)):
        why = "it is filed under another project"
    else:
        why = "its project's folder is gone" if project and not os.path.isdir(project) else ""
    if why:
        detail = f"The picker may not list it, because {why}. The way out: cr-fix --move-to DIR"
        yield Finding("moved", WHOLE_FILE, detail=detail, note=True)
    if is_uuid(transcript.session) and leaf.session not in (None, transcript.session):
        yield Finding("name-mismatch", WHOLE_FILE, note=True)


def huge_file(case: Case) -> Iterator[Finding]:
    if case.transcript.size > HUGE_FILE:
        yield Finding("huge-file", WHOLE_FILE, note=True)
