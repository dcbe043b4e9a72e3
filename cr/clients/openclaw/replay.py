"""What pi and OpenClaw replay: the chain above the last entry, back to what a compaction keeps."""

from collections.abc import Iterator
from itertools import pairwise

from cr.edits import Edit, place
from cr.lines import Json, encode
from cr.records import BOUNDARY, DAMAGED, LINK, SIDECHAIN, Record
from cr.replay import Replay, chain_to
from cr.transcript import Transcript, just_after


def replay(transcript: Transcript, leaf: Record | None) -> Replay:
    result = Replay(transcript, transcript.records)
    result.link_up()
    if result.index:
        main = (r for r in reversed(result.index.values()) if not r.flags & SIDECHAIN)
        result.leaf = leaf or next(main, None)
        chain = chain_to(result.leaf)
        result.is_guessed = bool(chain and chain[0].up)
        result.path = transcript.dialect.window(chain)
    else:
        result.path = _plain_list(transcript)
        result.leaf = result.path[-1] if result.path else None
    result.boundary = next((r for r in reversed(result.path) if r.kind == BOUNDARY), None)
    result.order = result.path
    return result


def _plain_list(transcript: Transcript) -> list[Record]:
    """Format 1 has no ids: each entry follows the one before."""
    nodes = [r for r in transcript.records if r.kind <= LINK]
    for above, record in pairwise(nodes):
        record.up = above
    boundary = next((r for r in reversed(nodes) if r.kind == BOUNDARY), None)
    first = boundary and (kept_by_index(transcript, boundary) or boundary)
    return nodes[nodes.index(first) :] if first else nodes


def kept_by_index(transcript: Transcript, boundary: Record) -> Record | None:
    entries = [r for r in transcript.records if r.kind != DAMAGED and r.size != 1]
    at = transcript.data(boundary).get("firstKeptEntryIndex")
    is_valid = isinstance(at, int) and 0 <= at < len(entries) and entries[at].kind <= LINK
    return entries[at] if is_valid and isinstance(at, int) else None


def append(transcript: Transcript, parent: Record, kind: str, fields: Json) -> Iterator[Edit]:
    last = transcript.last_linked()
    entry = {"type": kind, "id": transcript.new_id(kind, parent), "parentId": parent.id}
    entry |= {"timestamp": just_after(last.time), **fields}
    yield place(transcript.new_record(encode(entry), last), transcript.records[-1])
