"""Where a check may start reading a big file: the client itself reads no further back."""

import os

from cr.clients.claude.replay import BIG_FILE, Segment
from cr.storage.lines import File, Json, search_back, string


def tail_start(file: File) -> int:
    size = file.seek(0, os.SEEK_END)
    if size <= BIG_FILE:
        return 0
    found = search_back(file, b'"compact_boundary"', size)
    boundaries = [(start, data) for start, data in found if _is_boundary(data)]
    times = [string(data.get("timestamp")) for _, data in boundaries]
    # If an older copy was appended, or the lines were sorted, the last is not the newest.
    if not boundaries or any(time >= times[0] for time in times[1:]):
        return 0
    start, segment = boundaries[0][0], Segment(boundaries[0][1])
    head = segment.listed[0] if segment.listed else segment.head
    if not head:
        return start
    holders = search_back(file, head.encode(errors="replace"), start)
    return next((offset for offset, data in holders if data.get("uuid") == head), 0)


def _is_boundary(data: Json) -> bool:
    is_marked = data.get("type") == "system" and data.get("subtype") == "compact_boundary"
    return is_marked and bool(data.get("uuid")) and not data.get("isSidechain")
