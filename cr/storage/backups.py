"""A shelf of the backup store. Its layout is a promise: see FILES in cr-backup(1).

Which copies the store keeps. A session mostly grows, so a new copy takes the place of any that is
its start, and a file that is the start of the last copy is not stored. Every other version gets a
copy of its own, since it may be the only one with some message in it. A copy from before a repair
or a restore is pinned: nothing takes its place. Only --prune looks inside copies, and it removes
one only if those that stay hold all of its messages.

    night   the file    the shelf afterwards
    1       a b         [a b]
    2       a b c       [a b c]                   it grew: the copy is replaced
    3       a           [a b c]                   it was cut: nothing is new
    4       d e         [a b c] [d e]             it was written anew: both stay
    5       d E         [a b c] [d e]* [d E]      it was repaired: * is pinned
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from cr import cores
from cr.storage import copies as stored
from cr.storage.copies import PACKED, PLAIN, Digest
from cr.storage.index import LABELLED, OWNER, ROUTINE, adopt_strays, load, new_index
from cr.storage.joined import packed
from cr.storage.lines import File, Json, chunks, encode
from cr.storage.session import safe_name
from cr.storage.store import INDEX, folders_by_id, folders_of, local, portable
from cr.storage.writes import Draft, has_draft, make_folders

SHARED = "_shared"  # in place of an id, for files that belong to no one session
_WORTH_A_THREAD = 4 << 20


def folder_name(id: str, place: str) -> str:
    return f"{safe_name(id)}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:8]}"


def shelf_folders(store: str) -> list[str]:
    """Those of sessions."""
    return [f for id, folders in folders_by_id(store).items() if id != SHARED for f in folders]


class Shelf:
    """One session's folder in the store: its copies, and an index of them."""

    def __init__(self, folder: str, blank: Json | None = None) -> None:
        """`blank` is the index to start from if there is none."""
        self.folder = folder
        self._blank = blank or new_index("", None, os.path.basename(folder)[:-9])
        self._spent: list[str] = []
        self._load()

    @classmethod
    def of(cls, store: str, path: str, client: str | None, id: str) -> Shelf:
        """The shelf of the session at this path, which need not exist yet."""
        place = seed = portable(path)
        first_choice = os.path.join(store, folder_name(id, place))
        # A shelf keeps its name when its session moves.
        for folder in folders_of(store, id) if id != SHARED else ():
            if folder != first_choice and (shelf := cls(folder)).path == path:
                return shelf
        while True:
            shelf = cls(os.path.join(store, folder_name(id, seed)), new_index(place, client, id))
            if shelf.place == place:
                return shelf
            seed += "+"

    def _load(self, with_strays: bool = False) -> None:
        index = load(self.folder)
        self.has_index = index is not None
        self.index = index or self._blank | {"files": {}, "log": []}
        if (with_strays or not index) and os.path.isdir(self.folder):
            adopt_strays(self.folder, self.index)

    @property
    def id(self) -> str:
        return str(self.index["session"])

    @property
    def log(self) -> list[Json]:
        """The repairs and moves that can be undone, oldest first."""
        log: list[Json] = self.index["log"]
        return log

    @property
    def place(self) -> str:
        """A move is entered before it is made, and may have been cut short."""
        place, was = self.index["path"], self.index.get("was")
        is_cut_short = was and os.path.exists(local(was)) and not os.path.exists(local(place))
        return str(was if is_cut_short else place)

    @property
    def path(self) -> str:
        """Where the session belongs. Empty if neither an index nor a label says."""
        return local(self.place) if self.index["path"] else ""

    @property
    def transcript(self) -> str:
        return os.path.basename(str(self.index["path"]))

    def original(self, name: str, transcript: str | None = None) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(transcript or self.path), name))

    def copies(self, name: str | None = None) -> list[Json]:
        """Oldest first: of the transcript, or of the file with this path from its folder."""
        return list(self.index["files"].get(name or self.transcript, {}).get("copies", ()))

    def every_copy(self) -> list[tuple[str, Json]]:
        return [(name, copy) for name in self.index["files"] for copy in self.copies(name)]

    def path_of(self, copy: Json) -> str:
        return os.path.join(self.folder, copy["name"])

    def open_checked(self, copy: Json) -> File:
        return stored.open_checked(self.path_of(copy), copy["sha256"])

    def is_sound(self, copy: Json) -> bool:
        return stored.is_sound(self.path_of(copy), copy["sha256"])

    def best(self, name: str) -> Json | None:
        """The newest copy that holds anything. Of lines, not one that lost half of them."""
        best = None
        for copy in self.copies(name):
            is_stub = ".jsonl" in name and best and copy["bytes"] * 2 < best["bytes"]
            best = best if best and (is_stub or copy.get("blank")) else copy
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
        with Draft(os.path.join(self.folder, INDEX), waits=True) as draft:
            self._load(with_strays=True)
            self._spent = self.leftovers()
            yield
            named = {copy["name"] for _, copy in self.every_copy()}
            self.index["spent"] = sorted(set(self._spent) - named)
            # A first index of routine copies says nothing that their labels do not.
            is_implied = not (self.has_index or self.log or self.index["spent"])
            draft.is_durable = not (is_implied and all(name.endswith(PACKED) for name in named))
            draft.write([encode(self.index), b"\n"])
            draft.replace()
        for name in self.leftovers():
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder, name))

    def leftovers(self) -> list[str]:
        """Copies that the index has given up, and that are still there."""
        spent = self.index.get("spent", ())
        return [name for name in spent if os.path.exists(os.path.join(self.folder, name))]

    def is_untidy(self) -> bool:
        """A killed run has left something that the next change will clear."""
        return bool(self.leftovers()) or has_draft(os.path.join(self.folder, INDEX))

    def keep(
        self, name: str, file: File, reason: str, seen: list[int], modified: float | None = None
    ) -> tuple[Json, bool]:
        """Inside `changing`: the copy that holds the file, and whether the file has only grown."""
        entry = self.index["files"].setdefault(name, {"copies": []})
        earlier, stat = list(entry["copies"]), os.fstat(file.fileno())
        digest = Digest(copy["bytes"] for copy in earlier)
        copy: Json = {"mode": stat.st_mode & 0o7777, "modified": modified or stat.st_mtime}
        copy |= {"saved": int(time.time()), "reason": reason, "pinned": reason != ROUTINE}
        hashed = (
            digest.through_thread
            if stat.st_size > _WORTH_A_THREAD and cores.spare()
            else digest.through
        )
        with Draft(os.path.join(self.folder, "copy"), waits=True) as draft:
            draft.write(self._as_stored(name, hashed(chunks(file)), digest, copy))
            starts = [
                c for c in earlier if not c["bytes"] or digest.at.get(c["bytes"]) == c["sha256"]
            ]
            same = [old for old in starts if old["bytes"] == digest.size]
            pinned = next((old for old in same if old["pinned"]), None)
            is_cut = bool(earlier) and reason == ROUTINE and self._is_start_of(earlier[-1], digest)
            if is_cut:
                copy = earlier[-1]
            elif pinned and reason == ROUTINE and self.is_sound(pinned):
                copy["name"] = pinned["name"]
            else:
                draft.replace(self.path_of(copy), syncs_folder=bool(earlier))
        if not is_cut:
            copy["pinned"] = copy["pinned"] or bool(pinned)
            for old in starts:
                if old in same or not (old["pinned"] or old.get("dropped")):
                    self.remove(name, old)
            entry["copies"].append(copy)
        entry.pop("gone", None)
        entry |= {"seen": seen, "stored": self._stored(copy)}
        return copy, not earlier or earlier[-1] in starts

    def _as_stored(
        self, name: str, pieces: Iterator[bytes], digest: Digest, copy: Json
    ) -> Iterator[bytes]:
        """Fills in `copy` on the way."""
        if not copy["pinned"]:
            pieces = packed(pieces)
        yield from pieces
        copy["name"] = stored.copy_name(name, digest.sha256, PLAIN if copy["pinned"] else PACKED)
        copy |= {"bytes": digest.size, "sha256": digest.sha256}
        if digest.is_blank:
            copy["blank"] = True
        if not copy["pinned"]:
            owner = ((key, self.index[key]) for key in OWNER)
            own = ((key, copy[key]) for key in (*LABELLED, "modified"))
            yield stored.label(dict(chain(owner, own), file=name))

    def _is_start_of(self, last: Json, new: Digest) -> bool:
        if new.size >= min(last["bytes"], last.get("became", new.size + 1)):
            return False
        old = stored.digest_of(self.path_of(last), [new.size])
        return bool(old and old.sha256 == last["sha256"] and old.at[new.size] == new.sha256)

    def remove(self, name: str, copy: Json) -> None:
        """Inside `changing`. What was dropped after this copy is still dropped."""
        copies = self.index["files"][name]["copies"]
        at = copies.index(copy)
        if at and copy.get("dropped"):
            above = copies[at - 1]
            above["dropped"] = sorted({*above.get("dropped", ()), *copy["dropped"]})
        del copies[at]
        self._spent.append(copy["name"])

    def follow(self, path: str, id: str) -> None:
        """Inside `changing`: the session is about to move here, perhaps under another id."""
        old, was = self.transcript, self.place
        self.index |= {"was": was, "path": portable(path), "session": id}
        if old != self.transcript:
            stems = [name.partition(".jsonl")[0] + "/" for name in (old, self.transcript)]
            self.index["files"] = {
                self.transcript if name == old else name.replace(stems[0], stems[1], 1): entry
                for name, entry in self.index["files"].items()
            }

    def erase(self) -> None:
        """The copies go first: any that a kill left without an index would be adopted again."""
        with Draft(os.path.join(self.folder, INDEX), waits=True) as draft:
            for name in sorted(os.listdir(self.folder), key=lambda name: name == INDEX):
                if name != os.path.basename(draft.path):
                    os.unlink(os.path.join(self.folder, name))
        with suppress(OSError):  # another run may have begun to fill it again
            os.rmdir(self.folder)
