"""Where a check may start reading a big file: the client itself reads no further back."""

from itertools import islice

from cr.clients.claude.replay import Segment
from cr.storage.lines import MAX_LINE, File, Json, read_lines, search_back, string

_LINES_SAMPLED = 20  # bookkeeping has no time


def tail_start(file: File, size: int) -> int:
    found = search_back(file, b'"compact_boundary"', size)
    start, boundary = next((pair for pair in found if _is_boundary(pair[1])), (0, {}))
    if not start or _has_newer_above(file, start, size, string(boundary.get("timestamp"))):
        return 0
    segment = Segment(boundary)
    head = segment.listed[0] if segment.listed else segment.head
    if not head:
        return start
    holders = search_back(file, head.encode(errors="replace"), start)
    return next((offset for offset, data in holders if data.get("uuid") == head), 0)


def _has_newer_above(file: File, start: int, size: int, time: str) -> bool:
    """If an older copy was appended, or the lines were sorted, the last boundary is not the newest.

    All that follows it then stands above it too, so samples at half that distance meet some of it.
    """
    at = file.seek(0)
    while at < start:
        lines = (data for _, _, data in islice(read_lines(file), _LINES_SAMPLED) if data)
        sampled = next((string(data["timestamp"]) for data in lines if "timestamp" in data), "")
        if sampled > time and file.tell() <= start:
            return True
        at = file.seek(max(at + (size - start) // 2, file.tell()))
        file.readline(MAX_LINE)
    return False


def _is_boundary(data: Json) -> bool:
    is_marked = data.get("type") == "system" and data.get("subtype") == "compact_boundary"
    return is_marked and bool(data.get("uuid")) and not data.get("isSidechain")
