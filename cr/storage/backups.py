"""The backup store. Its layout is a promise: see FILES in cr-backup(1)."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from cr.errors import Trouble
from cr.storage.lines import File, Json, chunks, encode, parse
from cr.storage.writes import Draft, is_prefix, make_folders, safe_name

FORMAT = 1
INDEX = "index.json"
ROUTINE = "backup"  # the other reasons for a copy pin it: repair, restore, appended
_COPY_FIELDS = {
    "name": str, "bytes": int, "sha256": str, "mode": int, "saved": int, "reason": str,
    "pinned": bool,
}  # fmt: skip


def store_folder(option: str | None) -> str:
    folder = option or os.environ.get("CR_BACKUP_DIR")
    if not folder:
        from platformdirs import user_data_dir

        folder = os.path.join(user_data_dir("cr", False), "backups")
    return os.path.abspath(os.path.expanduser(folder))


def shelf_folders(store: str) -> list[str]:
    names = sorted(os.listdir(store)) if os.path.isdir(store) else []
    folders = (os.path.join(store, name) for name in names)
    return [folder for folder in folders if os.path.isfile(os.path.join(folder, INDEX))]


def _portable(path: str) -> str:
    """Below the home folder, a path that still holds on another machine."""
    home = os.path.join(os.path.realpath(os.path.expanduser("~")), "")
    return "~/" + path[len(home) :].replace(os.sep, "/") if path.startswith(home) else path


class Shelf:
    """One session's folder in the store: its copies, and an index of them."""

    def __init__(self, folder: str, index: Json | None = None) -> None:
        self.folder = folder
        self.index = index or {}
        self._spent: list[str] = []
        self._load(must_exist=index is None)

    @classmethod
    def of(cls, store: str, path: str, client: str | None, session: str) -> Shelf:
        place = _portable(path)
        digest = hashlib.sha256(os.fsencode(place)).hexdigest()[:8]
        index = {"format": FORMAT, "path": place, "client": client, "session": session, "files": {}}
        return cls(os.path.join(store, f"{safe_name(session)}-{digest}"), index)

    def _load(self, must_exist: bool = False) -> None:
        path = os.path.join(self.folder, INDEX)
        if not (must_exist or os.path.exists(path)):
            return
        with open(path, "rb") as file:
            index = parse(file.read()) or {}
        if isinstance(index.get("format"), int) and index["format"] > FORMAT:
            raise Trouble(f"{path} has format {index['format']}; a newer cr wrote it")
        if not _is_sound(index):
            raise Trouble(f"{path} is damaged. Move it away; the copies beside it are plain files")
        self.index = index

    @cached_property
    def path(self) -> str:
        """Where the session belongs."""
        return os.path.realpath(os.path.expanduser(str(self.index["path"])))

    @property
    def transcript(self) -> str:
        return os.path.basename(str(self.index["path"]))

    def original(self, name: str, transcript: str | None = None) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(transcript or self.path), name))

    def copies(self, name: str) -> list[Json]:
        """Of the file with this name relative to the session's folder, oldest first."""
        return list(self.index["files"].get(name, {}).get("copies", ()))

    def path_of(self, copy: Json) -> str:
        return os.path.join(self.folder, copy["name"])

    def best(self, name: str) -> Json | None:
        """The newest copy, unless the file had lost most of its size for no reason that we know."""
        copies = [copy for copy in self.copies(name) if self._stored(copy)]
        best = None
        for copy in [copy for copy in copies if copy["reason"] != "restore"] or copies:
            if not best or copy["bytes"] * 2 >= best.get("became", best["bytes"]):
                best = copy
        return best

    def is_current(self, name: str, signature: list[int]) -> bool:
        entry = self.index["files"].get(name)
        if not entry or entry.get("seen") != signature or not entry["copies"]:
            return False
        return bool(entry.get("stored") == self._stored(entry["copies"][-1]))

    def _stored(self, copy: Json) -> list[int]:
        """Numbers that change if the copy is touched."""
        try:
            stat = os.stat(self.path_of(copy))
        except FileNotFoundError:
            return []
        return [stat.st_size, stat.st_mtime_ns]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One writer at a time. Copies come before the index that names them, and go after it."""
        make_folders(self.folder)
        with Draft(os.path.join(self.folder, INDEX)) as draft:
            self._load()
            self._spent = self.leftovers()
            yield
            self.index["spent"] = sorted(set(self._spent) - self._named())
            draft.write([encode(self.index), b"\n"])
            draft.replace()
        for name in self.leftovers():
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder, name))

    def leftovers(self) -> list[str]:
        """Copies that the index has given up, and that are still there."""
        spent = self.index.get("spent", ())
        return [name for name in spent if os.path.exists(os.path.join(self.folder, name))]

    def _named(self) -> set[str]:
        return {copy["name"] for name in self.index["files"] for copy in self.copies(name)}

    def keep(self, name: str, file: File, mode: int, reason: str, seen: list[int]) -> Json:
        """Inside `changing`: store the file, and return the copy that holds it."""
        entry = self.index["files"].setdefault(name, {"copies": []})
        entry["seen"], copies = seen, entry["copies"]
        last = copies[-1] if copies else None
        digest = hashlib.sha256()
        with Draft(os.path.join(self.folder, "copy")) as draft:
            draft.write(_hashed(chunks(file), digest))
            size, sha256 = draft.file.tell(), digest.hexdigest()
            was_cut = (
                last
                and size < last.get("became", last["bytes"])
                and is_prefix(draft.path, self.path_of(last))
            )
            if last and was_cut and reason == ROUTINE:
                entry["stored"] = self._stored(last)
                return dict(last)
            copy = {"name": f"{safe_name(os.path.basename(name))}.{sha256[:16]}.bak", "bytes": size}
            copy |= {"sha256": sha256, "mode": mode & 0o7777}
            copy |= {"saved": int(time.time()), "reason": reason, "pinned": reason != ROUTINE}
            draft.replace(self.path_of(copy))
        for old in [c for c in copies if c["sha256"] == sha256]:
            copy["pinned"] |= old["pinned"]
            copies.remove(old)
        if last and last in copies and not last["pinned"] and self._covers(copy, last["name"]):
            copies.remove(last)
        copies.append(copy)
        entry["stored"] = self._stored(copy)
        if name == self.transcript or last:
            unnamed = {n for n in os.listdir(self.folder) if n.endswith(".bak")} - self._named()
            self._spent += [other for other in unnamed if self._covers(copy, other)]
        return copy

    def _covers(self, copy: Json, other: str) -> bool:
        return is_prefix(os.path.join(self.folder, other), self.path_of(copy))

    def prunable(self, before: float) -> list[tuple[str, Json]]:
        found = []
        for name in self.index["files"]:
            if copies := self.copies(name):
                kept = (copies[-1], max(copies, key=lambda copy: copy["bytes"]), self.best(name))
                found += [(name, c) for c in copies if c["saved"] < before and c not in kept]
        return found

    def remove(self, name: str, copy: Json) -> None:
        """Inside `changing`."""
        self.index["files"][name]["copies"].remove(copy)
        self._spent.append(copy["name"])

    def open_checked(self, copy: Json) -> File:
        path = self.path_of(copy)
        file = open(path, "rb")  # noqa: SIM115
        digest = hashlib.sha256()
        for chunk in chunks(file):
            digest.update(chunk)
        if digest.hexdigest() != copy["sha256"]:
            file.close()
            raise Trouble(f"the backup {path} is damaged: its checksum is wrong")
        return file


def _hashed(pieces: Iterable[bytes], digest: hashlib._Hash) -> Iterator[bytes]:
    for piece in pieces:
        digest.update(piece)
        yield piece


def _is_sound(index: Json) -> bool:
    try:
        copies = [copy for entry in index["files"].values() for copy in entry["copies"]]
        names = [copy["name"] for copy in copies] + index.get("spent", [])
        return (
            index["format"] == FORMAT
            and isinstance(index["path"] + index["session"], str)
            and all(type(c[key]) is kind for c in copies for key, kind in _COPY_FIELDS.items())
            and all(name == os.path.basename(name) for name in names)
        )
    except (KeyError, TypeError, AttributeError):
        return False
