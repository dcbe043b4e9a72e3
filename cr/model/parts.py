"""Divide a transcript's lines among its sessions, or among its branches."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

from cr.model.record import BOOKKEEPING, DAMAGED, HEADER, SIDECHAIN, Record, in_file_order
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.model.tree import Tree, branches
from cr.storage.salvage import salvage

# Parts share their ancestors, so the lines of one are worked out only when it is written.
type PartLines = Callable[[], list[Record]]


def owners(transcript: Transcript) -> Iterator[tuple[list[Record], tuple[str, ...]]]:
    """Runs of records and their sessions: by their own word, or that of a record they are about."""
    records = transcript.records
    by_id = {r.id: r.session for r in records if r.id and r.session}
    runs = groupby(records, lambda r: None if r.kind is DAMAGED else r.session or "")
    for session, group in runs:
        if session:
            run = list(group)
            by_id.update({r.id: session for r in run if r.id})  # two sessions may share ids
            yield run, (session,)
        elif session is None:
            yield from _owners_of_damaged(transcript, list(group), by_id)
        else:
            yield from (_owner_by_link(record, by_id) for record in group)


def _owner_by_link(record: Record, by_id: dict[str, str]) -> tuple[list[Record], tuple[str, ...]]:
    session = by_id.get(record.parent or "")
    if session and record.id:
        by_id[record.id] = session
    return [record], (session,) if session else ()


def _owners_of_damaged(
    transcript: Transcript, run: list[Record], by_id: dict[str, str]
) -> Iterator[tuple[list[Record], tuple[str, ...]]]:
    reader = transcript.reader
    for records, _, pieces in salvage(run, transcript.bytes_of, reader.is_record):
        sessions = {records[0].session}
        for piece in pieces:
            facts = Record(0, 0, 0)
            reader.describe(facts, piece.data or {})
            sessions.add(facts.session or by_id.get(facts.parent or ""))
        yield records, tuple(sorted(filter(None, sessions)))


def by_session(transcript: Transcript) -> tuple[dict[str, PartLines], list[Record]]:
    """Each session's lines, with the ancestors that it took over in a fork, and the rest."""
    records = transcript.records
    talkers = [r for r in records if r.kind.is_message]
    main = [r for r in talkers if not r.flags & SIDECHAIN] or talkers
    parts: dict[str, list[Record]] = {r.session: [] for r in main if r.session}
    rest: list[Record] = []
    for run, sessions in owners(transcript):
        for part in [parts[session] for session in sessions if session in parts] or [rest]:
            part += run
    tree = Tree(records if len(parts) > 1 else [], guess=False)

    def with_ancestors(own: list[Record]) -> list[Record]:
        joints = (
            [up for r in own if (up := tree.above(r)) and r.kind.is_linked] if tree.nodes else []
        )
        kept = set(own) if joints else set()
        ancestors = {r for up in joints if up not in kept for r in tree.climb(up, kept)}
        return in_file_order(kept | tree.beside(ancestors)) if ancestors else own

    return {session: partial(with_ancestors, own) for session, own in parts.items()}, rest


def by_branch(replay: Replay) -> Iterator[tuple[Record, PartLines]]:
    """The tip of each abandoned branch, and the lines of a session that ends there."""
    records = replay.transcript.records
    tree = Tree(records)
    about: dict[str | None, list[Record]] = {}
    for record in records:
        if record.kind in (HEADER, BOOKKEEPING):
            about.setdefault(None if record.kind is HEADER else record.parent, []).append(record)

    def ending_at(tip: Record) -> list[Record]:
        kept = set(tree.climb(tip, set()))
        kept |= tree.beside(kept) | tree.compactions_over(kept, tip)
        books = [r for name in {None, *(r.id for r in kept)} for r in about.get(name, ())]
        kept.update(r for r in books if r.session in (None, tip.session))
        return in_file_order(kept)

    return ((branch.tip, partial(ending_at, branch.tip)) for branch in branches(replay, records))
