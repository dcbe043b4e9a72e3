"""Zstandard, in which clients keep archives, and the store its routine copies."""

from collections.abc import Iterable, Iterator
from compression import zstd

from cr.errors import Trouble
from cr.storage.lines import CHUNK, File

MAX_ARCHIVE = 8 << 30


def compress(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def decompress_file(file: File, limit: int | None = MAX_ARCHIVE) -> Iterator[bytes]:
    """As much as can be read: an archive that is cut short still has its start."""
    size = 0
    try:
        with zstd.ZstdFile(file) as archive:
            while chunk := archive.read1(CHUNK):
                size += len(chunk)
                if limit and size > limit:
                    raise Trouble(f"it unpacks to more than the limit of {limit >> 30} GiB")
                yield chunk
    except (zstd.ZstdError, EOFError) as error:
        if not size:
            raise Trouble(f"cannot unpack it: {error}") from None
