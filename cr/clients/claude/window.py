"""Where a check may start reading a big file: the client itself reads no further back."""

from cr.clients.claude.replay import BIG_FILE, Segment
from cr.lines import File, search_back


def window_start(file: File, size: int) -> int:
    if size <= BIG_FILE:
        return 0
    for start, data in search_back(file, b'"compact_boundary"', size):
        is_boundary = data.get("type") == "system" and data.get("subtype") == "compact_boundary"
        if is_boundary and data.get("uuid") and not data.get("isSidechain"):
            segment = Segment(data)
            head = segment.listed[0] if segment.listed else segment.head
            if not head:
                return start
            holders = search_back(file, head.encode(errors="replace"), start)
            return next((offset for offset, data in holders if data.get("uuid") == head), 0)
    return 0
