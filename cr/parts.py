"""Divide a transcript's lines among its sessions, or among its branches."""

from collections.abc import Iterator
from itertools import groupby

from cr.records import ASSISTANT, DAMAGED, HEADER, POINTER, SIDECHAIN, UNKNOWN, Record
from cr.salvage import salvage
from cr.transcript import Transcript
from cr.tree import Tree, branches


def owners(transcript: Transcript) -> Iterator[tuple[Record, tuple[str, ...]]]:
    """Each record and its sessions: by its own word, or that of the record it is about."""
    records = transcript.records
    by_id = {r.id: r.session for r in records if r.id and r.session}
    for is_damaged, group in groupby(records, lambda r: r.kind == DAMAGED):
        if is_damaged:
            yield from _owners_of_damaged(transcript, list(group), by_id)
            continue
        for record in group:
            session = record.session or by_id.get(record.parent or "")
            if session and record.id:
                by_id[record.id] = session
            yield record, (session,) if session else ()


def _owners_of_damaged(
    transcript: Transcript, run: list[Record], by_id: dict[str, str]
) -> Iterator[tuple[Record, tuple[str, ...]]]:
    at = 0
    for count, pieces in salvage([*map(transcript.bytes_of, run)], transcript.dialect.is_record):
        sessions = {run[at].session}
        for piece in pieces:
            facts = Record(0, 0, 0)
            transcript.dialect.describe(facts, piece.data or {})
            parent = (piece.data or {}).get(transcript.dialect.parent_key)
            sessions.add(facts.session or by_id.get(str(parent)))
        for record in run[at : at + count]:
            yield record, tuple(sorted(filter(None, sessions)))
        at += count


def by_session(transcript: Transcript) -> tuple[dict[str, list[Record]], list[Record]]:
    """Each session's lines, with the ancestors that it took over in a fork, and the rest."""
    records = transcript.records
    talkers = [r for r in records if r.kind <= ASSISTANT]
    main = [r for r in talkers if not r.flags & SIDECHAIN] or talkers
    parts: dict[str, list[Record]] = {r.session: [] for r in main if r.session}
    rest = []
    for record, sessions in owners(transcript):
        is_placed = False
        for session in sessions:
            if session in parts:
                parts[session].append(record)
                is_placed = True
        if not is_placed:
            rest.append(record)
    if len(parts) > 1:
        tree = Tree(records, guess=False)
        for session, own in parts.items():
            kept = set(own)
            joints = [up for r in own if r.kind <= UNKNOWN and (up := tree.above(r))]
            ancestors = {r for up in joints if up not in kept for r in tree.climb(up, kept)}
            if ancestors:
                parts[session] = _in_order(kept | tree.beside(ancestors))
    return parts, rest


def by_branch(transcript: Transcript) -> Iterator[tuple[Record, list[Record]]]:
    """The tip of each abandoned branch, and the lines of a session that ends there."""
    records, dialect = transcript.records, transcript.dialect
    tree = Tree(records)
    about: dict[str | None, list[Record]] = {}
    for record in records:
        if record.kind > POINTER and record.kind != DAMAGED:
            about.setdefault(None if record.kind == HEADER else record.parent, []).append(record)
    for branch in branches(dialect.replay(transcript), records):
        kept = set(tree.climb(branch.tip, set()))
        kept |= tree.beside(kept) | tree.compactions_over(kept, branch.tip)
        books = [r for name in {None, *(r.id for r in kept)} for r in about.get(name, ())]
        kept.update(r for r in books if r.session in (None, branch.tip.session))
        yield branch.tip, _in_order(kept)


def _in_order(records: set[Record]) -> list[Record]:
    return sorted(records, key=lambda r: r.rank)
