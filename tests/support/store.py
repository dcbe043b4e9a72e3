"""Look into the backup store without cr."""

from pathlib import Path

from tables import zstd


def unpacked(path):
    data = Path(path).read_bytes()
    return zstd.decompress(data) if str(path).endswith(".bak.zst") else data


def copies(home):
    return sorted(map(unpacked, [*home.rglob("*.bak"), *home.rglob("*.bak.zst")]))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}
