"""History that the move to SQLite left in its archive: the import stops at an unreadable line."""

from collections.abc import Iterator

from cr.clients.openclaw.home import import_archives
from cr.model.record import DAMAGED, LOOSE, Record
from cr.model.replay import chain_to
from cr.model.transcript import Transcript
from cr.repair.case import Case, Repairs, Wishes
from cr.repair.edits import Link, place_all
from cr.repair.engine import make_plan
from cr.repair.finding import Finding


def cut_import(for_archive: Repairs, case: Case) -> Iterator[Finding]:
    if "cut-import" in case.applied:
        return
    for path in import_archives(case.path, case.transcript.session)[-1:]:
        with open(path, "rb") as file:
            archive = Transcript(file, case.transcript.reader, case.transcript.session)
            if any(r.kind is DAMAGED or r.flags & LOOSE for r in archive.records):
                yield from _bring_back(case, Case(archive, for_archive, Wishes(), path))


def _bring_back(case: Case, original: Case) -> Iterator[Finding]:
    transcript, index, archive = case.transcript, case.replay.index, original.transcript
    imported = {record.id for record in archive.records}
    mended = make_plan(original, is_check=True).after
    nodes = [r for r in archive.records if r.kind.is_node]
    end = next((at for at in range(len(nodes), 0, -1) if nodes[at - 1].id in index), 0)
    left = nodes[end:]
    if not mended.leaf or not any(r.kind.is_message for r in set(left) & set(mended.messages)):
        return
    shared: Record = index[nodes[end - 1].id] if end else transcript.records[0]
    new = [transcript.new_record(archive.bytes_of(r).rstrip(), shared) for r in left]
    later = (r for r in chain_to(case.replay.leaf, case.replay.parents) if r.id not in imported)
    edits = [*place_all(new, shared), *(Link(r, mended.leaf.id) for r in [next(later, None)] if r)]
    detail = f"The import stopped early. The rest is in {original.path}"
    yield Finding("cut-import", shared, edits, detail, witnesses=new)
