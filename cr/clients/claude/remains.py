"""What the clean-up leaves of a session: its prompts in history.jsonl, and at times its folder."""

import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import partial

from cr.clients.claude.home import config, own_projects, slug
from cr.clients.history import GONE, History, Prompt, Trail
from cr.clients.system import names_in
from cr.errors import FAILURES
from cr.model.times import timestamp
from cr.storage.lines import MAX_LINE, encode_line, mapping, string
from cr.storage.remains import Remains, made_of, what_is_left
from cr.storage.session import DELETED, Session, is_uuid
from cr.storage.storage import FileStorage, Measure


def deleted_sessions(present: Container[str]) -> Iterator[Session]:
    path = os.path.join(config(), "history.jsonl")
    history = History(path, "sessionId", "display", "timestamp", 1000, "project")
    trails, folders = history.trails(present), _side_folders(present)
    for id in filter(is_uuid, trails | folders):
        trail = trails.get(id) or Trail()
        folder = folders.get(id) or os.path.join(own_projects(), slug(trail.folder) or "-", id)
        files = _files_below(folder) if id in folders else {}
        if trail.has_words or files:
            changed = max([trail.changed, *(file.changed for file in files.values())])
            size = Measure(trail.size + sum(file.size for file in files.values()), changed, [])
            read = made_of(partial(_lines, history, id, trail, [*files]))
            left = what_is_left(len(trail.offsets), len(files))
            yield Session(Remains(f"{folder}.jsonl", read, size, left), id, "claude", DELETED)


def _side_folders(present: Container[str]) -> dict[str, str]:
    projects = (os.path.join(own_projects(), name) for name in names_in(own_projects()))
    return {
        name: os.path.join(project, name)
        for project in projects
        for name in names_in(project)
        if name not in present and is_uuid(name)
    }


def _files_below(folder: str) -> dict[str, Measure]:
    """Oldest first."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = {path: FileStorage(path).measure() for path in paths if os.path.isfile(path)}
    return dict(sorted(files.items(), key=lambda item: (item[1].changed, item[0])))


def _lines(history: History, id: str, trail: Trail, files: list[str]) -> Iterator[bytes]:
    """The prompts, the subagents' own lines, and a notice of what else is left."""
    common = {"type": "user", "sessionId": id, "cwd": trail.folder}
    parent = None
    for at, prompt in enumerate(history.prompts(id, trail)):
        record = {"parentUuid": parent, "uuid": f"prompt-{at}", "timestamp": timestamp(prompt.time)}
        parent = record["uuid"]
        message = {"role": "user", "content": _with_pastes(prompt)}
        yield encode_line(common | record | {"message": message})
    for path in files:
        if path.endswith(".jsonl") and os.path.basename(path).startswith("agent-"):
            with FileStorage(path).open() as file:
                for line in iter(partial(file.readline, MAX_LINE), b""):
                    yield line if line.endswith(b"\n") else line + b"\n"
    notice = "\n".join([GONE, *["These files of it are left:"] * bool(files), *files])
    record = {"parentUuid": parent, "uuid": "notice"}
    record |= {"timestamp": timestamp(trail.changed)} if trail.changed else {}
    message = {"role": "user", "content": notice}
    yield encode_line(common | record | {"isMeta": True, "message": message})


def _with_pastes(prompt: Prompt) -> str:
    """A long paste has a placeholder in the prompt. Its text is in the entry, or in a cache."""

    def pasted(placeholder: re.Match[str]) -> str:
        paste = mapping(mapping(prompt.entry.get("pastedContents")).get(placeholder[1]))
        if (name := string(paste.get("contentHash"))).isalnum():
            cached = FileStorage(os.path.join(config(), "paste-cache", f"{name}.txt"))
            with suppress(*FAILURES), cached.open() as file:
                return file.read(MAX_LINE // 8).decode(errors="replace")
        return string(paste.get("content")) or placeholder[0]

    return re.sub(r"\[(?:Pasted|\.\.\.Truncated) text #(\d+)[^\]\n]*\]", pasted, prompt.text)
