"""The type and size of an image, in the four formats that the APIs take.

Spelled out, since the libraries for this either take as long to import as a check, or call some
sound images unreadable, which a repair would then remove.
"""

import re
import struct
from contextlib import suppress

# A marker that has a length after it. Decoders pass over any junk between segments.
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}


def measured(data: bytes) -> tuple[str, int] | None:
    """Its media type and its longer side. None if it is cut short, or no such image."""
    with suppress(struct.error):
        if data.startswith(b"\x89PNG\r\n\x1a\n") and data[12:16] == b"IHDR" and b"IEND" in data:
            return "image/png", max(struct.unpack_from(">II", data, 16))
        if data.startswith(b"\xff\xd8\xff") and b"\xff\xd9" in data:
            return "image/jpeg", max(_jpeg_size(data))
        if data.startswith((b"GIF87a", b"GIF89a")) and b";" in data:
            return "image/gif", max(struct.unpack_from("<HH", data, 6))
        if data.startswith(b"RIFF") and data[8:15] == b"WEBPVP8":
            return "image/webp", max(_webp_size(data))
    return None


def _jpeg_size(data: bytes) -> tuple[int, ...]:
    at = 2
    while (marker := _SEGMENT.search(data, at)) and marker[1][0] not in _FRAMES:
        at = marker.end() + struct.unpack_from(">H", data, marker.end())[0]
    return struct.unpack_from(">3xHH", data, marker.end() if marker else len(data))


def _webp_size(data: bytes) -> list[int]:
    if data[15:16] == b"X":  # extended
        return [int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24)]
    if data[15:16] == b"L":  # lossless
        (bits,) = struct.unpack_from("<I", data, 21)
        return [(bits >> shift & 0x3FFF) + 1 for shift in (0, 14)]
    return [side & 0x3FFF for side in struct.unpack_from("<HH", data, 26)]
