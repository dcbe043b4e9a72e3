"""History that the move to SQLite left in its archive: the import stops at an unreadable line."""

from collections.abc import Iterator

from cr.clients.openclaw.home import import_archives
from cr.edits import link, place_all
from cr.records import ASSISTANT, DAMAGED, LINK, LOOSE, Record
from cr.replay import chain_to
from cr.rules.case import Case, Finding, Wishes
from cr.rules.engine import Outcome
from cr.transcript import Transcript


def cut_import(case: Case) -> Iterator[Finding]:
    if case.has_looked_around:
        return
    case.has_looked_around = True
    for path in import_archives(case.name, case.transcript.session)[-1:]:
        with open(path, "rb") as file:
            archive = Transcript(file, case.dialect, case.transcript.session)
            if any(r.kind == DAMAGED or r.flags & LOOSE for r in archive.records):
                yield from _bring_back(case, archive, path)


def _bring_back(case: Case, archive: Transcript, path: str) -> Iterator[Finding]:
    from cr.clients.openclaw.phases import PHASES

    transcript, index = case.transcript, case.replay.index
    imported = {record.id for record in archive.records}
    mended = Outcome(Case(archive, Wishes(), False, path), PHASES, mend=False).case.replay
    nodes = [r for r in archive.records if r.kind <= LINK]
    end = next((at for at in range(len(nodes), 0, -1) if nodes[at - 1].id in index), 0)
    left = nodes[end:]
    if not mended.leaf or not any(r.kind <= ASSISTANT for r in set(left) & set(mended.messages)):
        return
    shared: Record = index[nodes[end - 1].id] if end else transcript.records[0]
    new = [transcript.new_record(archive.bytes_of(r).rstrip(), shared) for r in left]
    later = (r for r in chain_to(case.replay.leaf) if r.id not in imported)
    edits = [*place_all(new, shared), *(link(r, mended.leaf.id) for r in [next(later, None)] if r)]
    detail = f"The import stopped early. The rest is in {path}"
    yield Finding("cut-import", shared, edits, detail, witnesses=new)
