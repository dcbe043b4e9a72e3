"""A shelf's index: test it, bring it up to date, and rebuild it from the copies."""

import os
from collections.abc import Callable
from contextlib import suppress

from cr.errors import Trouble
from cr.storage.copies import PACKED, digest_of, label_of, name_in
from cr.storage.lines import Json
from cr.storage.session import safe_name
from cr.storage.store import INDEX, read_index

FORMAT = 2
ROUTINE, REPAIR, RESTORE = "backup", "repair", "restore"  # why a copy was made
OWNER = ("path", "client", "session")
LABELLED = ("bytes", "sha256", "mode")
_COPY_FIELDS = {
    "name": str, "bytes": int, "sha256": str, "mode": int, "saved": int, "reason": str,
    "pinned": bool,
}  # fmt: skip


def new_index(place: str, client: str | None, session: str) -> Json:
    owner = dict(zip(OWNER, (place, client, session), strict=True))
    return {"format": FORMAT, **owner, "files": {}, "log": []}


def load(folder: str) -> Json | None:
    """None if it is lost or damaged."""
    index = read_index(folder)
    if isinstance(index.get("format"), int) and index["format"] > FORMAT:
        path = os.path.join(folder, INDEX)
        raise Trouble(f"{path} has format {index['format']}; a newer cr wrote it")
    if not _is_sound(index):
        return None
    return index if index["format"] == FORMAT else _upgraded(index)


def _is_sound(index: Json) -> bool:
    try:
        copies = [copy for entry in index["files"].values() for copy in entry["copies"]]
        names = [copy["name"] for copy in copies] + index.get("spent", [])
        return (
            (index["format"] == 1 or all("at" in entry for entry in index["log"]))
            and isinstance(index["path"] + index["session"], str)
            and all(type(c[key]) is kind for c in copies for key, kind in _COPY_FIELDS.items())
            and all(name == os.path.basename(name) for name in names)
        )
    except KeyError, TypeError, AttributeError:
        return False


def _upgraded(index: Json) -> Json:
    """Format 1 has no log, and a file's time only among the numbers that were last seen."""
    log = []
    for name, entry in index["files"].items():
        if entry["copies"] and len(entry.get("seen", ())) == 4:
            entry["copies"][-1]["modified"] = entry["seen"][1] / 1e9
        for copy in entry["copies"] if name == os.path.basename(index["path"]) else ():
            if copy["reason"] == REPAIR and "became" in copy:
                log.append({"at": copy["saved"], "copy": copy["sha256"], "size": copy["became"]})
    return index | {"format": FORMAT, "log": log}


def adopt_strays(folder: str, index: Json) -> None:
    """Enter the copies that the index does not name: it was lost, or a run was killed."""
    labels = {path: _label(path) for path in _strays(folder, index)}
    for facts in filter(None, labels.values()) if not index["path"] else ():
        index |= {key: facts[key] for key in OWNER}
    transcript = os.path.basename(index["path"])
    for path, facts in labels.items():
        if not facts and name_in(os.path.basename(path)) == safe_name(transcript):
            facts = _unlabelled(path, transcript)
        if facts:
            _enter(index, path, facts)
            index.pop("intact", None)


def adopt_unlabelled(folder: str, index: Json, place_of: Callable[[str], str | None]) -> None:
    """A side file's copy of format 1 shows only its name, so its folder must be inferred."""
    known = {safe_name(os.path.basename(name)) for name in index["files"]}
    for path in _strays(folder, index):
        name = str(name_in(os.path.basename(path)))
        place = None if name in known or path.endswith(PACKED) else place_of(name)
        if place and (facts := _unlabelled(path, place)):
            _enter(index, path, facts)


def _strays(folder: str, index: Json) -> list[str]:
    known = {copy["name"] for entry in index["files"].values() for copy in entry["copies"]}
    known.update(index.get("spent", ()))
    strays = [os.path.join(folder, n) for n in os.listdir(folder) if n not in known and name_in(n)]
    return sorted(strays, key=os.path.getmtime)


def _enter(index: Json, path: str, facts: Json) -> None:
    saved = os.path.getmtime(path)
    is_plain = not path.endswith(PACKED)
    copy = {key: facts[key] for key in LABELLED} | {"name": os.path.basename(path)}
    copy |= {"saved": int(saved), "modified": facts.get("modified", saved)}
    copy |= {"reason": REPAIR if is_plain else ROUTINE, "pinned": is_plain}
    index["files"].setdefault(facts["file"], {"copies": []})["copies"].append(copy)


def _label(path: str) -> Json:
    with suppress(OSError):
        facts = label_of(path) if path.endswith(PACKED) else {}
        texts = (facts.get(key) for key in ("path", "session", "file", "sha256"))
        if all(isinstance(text, str) for text in texts) and {*OWNER, *LABELLED} <= facts.keys():
            return facts
    return {}


def _unlabelled(path: str, name: str) -> Json:
    """Its own name holds enough of its checksum to vouch for it."""
    digest = digest_of(path)
    if not digest or digest.sha256[:16] not in os.path.basename(path):
        return {}
    return {"file": name, "bytes": digest.size, "sha256": digest.sha256, "mode": 0o600}
