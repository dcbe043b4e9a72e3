"""Where OpenClaw keeps sessions, and how it locks them."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from cr.clients.home import Home
from cr.clients.system import from_environment, is_alive, names_in, read_json
from cr.errors import Refusal, Trouble
from cr.model.blocks import as_blocks
from cr.model.times import seconds, timestamp
from cr.storage.lines import Json, encode, mapping, string
from cr.storage.session import ARCHIVE, SESSION, Session, safe_name
from cr.storage.storage import FileStorage
from cr.storage.writes import Draft, create

STATE_NAMES = (".openclaw", ".clawdbot", ".moltbot", ".moldbot")
STALE_LOCK_SECONDS = 30 * 60


@cache
def states() -> list[str]:
    home = from_environment("OPENCLAW_HOME", "~")
    names = [n for n in names_in(home) if n in STATE_NAMES or n.startswith(".openclaw-")]
    named = [from_environment(name) for name in ("OPENCLAW_STATE_DIR", "CLAWDBOT_STATE_DIR")]
    found = [*filter(None, named), *(os.path.join(home, name) for name in names)]
    return [*dict.fromkeys(map(os.path.realpath, found))]


@cache
def _config(state: str) -> Json:
    """Only the settings that move sessions matter, and most configurations have none."""
    path = os.path.join(state, "openclaw.json")
    if state in states()[:1]:
        path = from_environment("OPENCLAW_CONFIG_PATH", path)
    with suppress(OSError, ValueError), open(path, encoding="utf-8") as file:
        text = file.read()
        if any(word in text for word in ("store", "agentDir", "mainKey")):
            import json5

            return read_json(path) or mapping(json5.loads(text))
    return {}


@cache
def _moved() -> dict[str, tuple[str, str]]:
    """The folders that a configuration names, each with its state folder and agent."""
    found = {}
    for state in states():
        config = _config(state)
        listed = mapping(config.get("agents")).get("list")
        agents = {string(a.get("id")): a for a in map(mapping, as_blocks(listed)) if a}
        agents |= mapping(mapping(config.get("agents")).get("entries"))
        store = string(mapping(config.get("session")).get("store"))
        for agent in {"main", *agents, *names_in(os.path.join(state, "agents"))}:
            folders = [os.path.dirname(store.replace("{agentId}", agent))]
            folders.append(string(mapping(agents.get(agent)).get("agentDir")))
            for folder in filter(None, folders):
                found[os.path.realpath(os.path.expanduser(folder))] = state, agent
    return found


def _owner(folder: str) -> tuple[str, str] | None:
    """The state folder and the agent that `folder` belongs to."""
    agent = os.path.dirname(folder)
    if os.path.basename(os.path.dirname(agent)) == "agents":
        return os.path.dirname(os.path.dirname(agent)), os.path.basename(agent)
    return _moved().get(folder)


def import_archives(database: str, session: str) -> list[str]:
    """The originals that were imported into this database, oldest first."""
    owner = database.endswith(".sqlite") and _owner(os.path.dirname(database))
    if not owner:
        return []
    folder = os.path.join(owner[0], "agents", owner[1], "session-sqlite-import-archive")
    names = [n for n in names_in(folder) if session in n and ".jsonl.imported-" in n]
    return [os.path.join(folder, name) for name in names if ".trajectory" not in name]


@cache
def _keys(folder: str) -> dict[str, str]:
    """Session keys by current id."""
    index = read_json(os.path.join(folder, "sessions.json"))
    return {string(mapping(entry).get("sessionId")): key for key, entry in index.items()}


class OpenClawHome(Home):
    has_agents = True

    def roots(self) -> list[str]:
        agents = [os.path.join(state, "agents") for state in states()]
        return [*agents, *_moved()]

    def holds(self, folder: str) -> bool:
        names = ("sessions", "agent", "session-sqlite-import-archive")
        return (os.path.basename(folder) in names or folder in _moved()) and bool(_owner(folder))

    def kind_of(self, path: str) -> str | None:
        name, kind = os.path.basename(path), super().kind_of(path)
        if ".trajectory" in name:
            return None
        return kind and ARCHIVE if ".checkpoint." in name else kind

    def is_database(self, path: str) -> bool:
        """A store that the configuration moves may have any name."""
        folder, name = os.path.split(path)
        if not name.endswith(".sqlite") or name.endswith(".lock.sqlite"):
            return False
        return name.startswith("openclaw-agent.") or folder in _moved()

    def in_database(self, path: str, id: str | None = None) -> list[Session]:
        from cr.clients.openclaw.database import Rows, windows_in

        windows = windows_in(path) if os.path.exists(path) else {}
        found = []
        for name in [id] if id else windows:
            kind = ARCHIVE if name in windows and not windows[name].is_current else SESSION
            found.append(Session(Rows(path, name), name, "openclaw", kind))
        return found

    def wrote(self, records: Iterable[Json]) -> bool:
        return any(map(_is_openclaws, records))

    def running(self, session: Session) -> int | None:
        if session.storage.is_file:
            return _holder(session.path + ".lock")
        owner = _owner(os.path.dirname(session.path))
        return _gateway(owner[0]) if owner else None

    @contextmanager
    def lock(self, session: Session) -> Iterator[None]:
        if not session.storage.is_file:
            yield
            return

        path = session.path + ".lock"
        if os.path.exists(path) and not _holder(path):
            os.unlink(path)
        try:
            holder = {"pid": os.getpid(), "createdAt": timestamp(time.time()), "program": "cr"}
            create(path, [encode(holder)])
        except FileExistsError:
            raise Refusal(f"process {_holder(path)} holds its lock") from None
        try:
            yield
        finally:
            with suppress(OSError):  # it is stale once we are gone
                os.unlink(path)

    def clear_leftovers(self, session: Session) -> None:
        super().clear_leftovers(session)
        path = session.path + ".lock"
        if read_json(path).get("program") == "cr" and not _holder(path):
            with suppress(OSError):
                os.unlink(path)

    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        owner = _owner(os.path.dirname(session.path))
        state = os.path.basename(owner[0]) if owner else ""
        profile = ["--profile", state[10:]] if state.startswith(".openclaw-") else []
        agent = [f"--agent={owner[1]}"] if owner else []
        turn = [f"--session-id={session.id}", "--message", "Please go on"]
        # Without --local the command needs a Gateway, and one that owns the state forbids it.
        local = [] if owner and _gateway(owner[0]) else ["--local"]
        return [["openclaw", *profile, "agent", *local, *agent, *turn]]

    def place(self, session: Session, opening: Json) -> Json:
        folder = os.path.dirname(session.path)
        owner = _owner(folder)
        if not owner:
            return {"project": None, "main": False}
        main = mapping(_config(owner[0]).get("session")).get("mainKey") or "main"
        key = session.storage.label or _keys(folder).get(session.id)
        is_main = key in (f"agent:{owner[1]}:{main}", "global") and session.kind == "session"
        return {"project": owner[1], "main": is_main}

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        if not session.storage.is_file:
            return iter(import_archives(session.path, session.id))
        return super().side_files(session, has_changed)

    def listing(self, session: Session) -> Json:
        key = session.storage.label or _keys(os.path.dirname(session.path)).get(session.id)
        return {"key": key} if key and session.kind == SESSION else {}

    def relist(self, session: Session, listing: Json) -> None:
        folder = os.path.dirname(session.path)
        # A Gateway that has a database will not start beside an index.
        has_database = any(map(self.is_database, names_in(os.path.join(folder, "..", "agent"))))
        if not (listing and session.storage.is_file) or has_database:
            return
        path = os.path.join(folder, "sessions.json")
        with self.lock(Session(FileStorage(path), "", None)), Draft(path) as draft:
            index = read_json(path)
            is_unreadable = not index and os.path.exists(path) and os.path.getsize(path) > 3
            if listing["key"] not in index and not is_unreadable:
                # As of now, or the client would find it idle and start another.
                entry = {"sessionId": session.id, "updatedAt": int(time.time() * 1000)}
                index[listing["key"]] = entry | {"sessionFile": session.path}
                draft.write([encode(index), b"\n"])
                draft.replace()

    def why_absent(self, id: str) -> str | None:
        for database, session, archive in _in_cold_storage(self):
            if session.startswith(id):
                why = f"OpenClaw has moved it to cold storage, as {archive}"
                way_out = "Open the session in OpenClaw, or give that file to cr-export"
                return f"{why} (listed in {database}). {way_out} if it is in sessions/cold"
        return None

    def stand_in(self, session: Session) -> tuple[str, list[str]]:
        owner = _owner(os.path.dirname(session.path))
        if not owner:
            return super().stand_in(session)
        folder = os.path.join(owner[0], "agents", owner[1], "sessions")
        command = ["openclaw", "doctor", "--session-sqlite", "import"]
        return os.path.join(folder, f"{safe_name(session.id)}.jsonl"), command


@cache
def _in_cold_storage(home: Home) -> list[tuple[str, str, str]]:
    """The database, the id and the archive's name of each session whose rows were moved out."""
    agents = [os.path.join(state, "agents") for state in states()]
    folders = [os.path.join(each, name, "agent") for each in agents for name in names_in(each)]
    paths = (os.path.join(each, name) for each in [*folders, *_moved()] for name in names_in(each))
    found = []
    for path in filter(home.is_database, paths):
        from cr.clients.openclaw.database import connect

        with suppress(Trouble), connect(path) as db:  # older ones have no such table
            query = "SELECT session_id, archive_name FROM session_transcript_cold_archives"
            found += [(path, os.fsdecode(id), os.fsdecode(name)) for id, name in db.execute(query)]
    return found


def _is_openclaws(entry: Json) -> bool:
    """Whether pi would not have written this entry."""
    if entry.get("type") == "session":
        folders = re.split(r"[\\/]", string(entry.get("cwd")))
        return entry.get("version") == 4 or any(f.startswith(STATE_NAMES) for f in folders)
    is_custom = string(entry.get("customType")).startswith(("openclaw", "model-snapshot"))
    message = mapping(entry.get("message"))
    return is_custom or message.get("provider") == "openclaw" or "__openclaw" in message


def _gateway(state: str) -> int | None:
    """The Gateway, or the local run, that owns a state folder."""
    temporary = os.path.join(state, "tmp")
    locks = (os.path.join(temporary, name, "gateway.state.lock") for name in names_in(temporary))
    pids = ((read_json(lock).get("pid"), lock) for lock in locks)
    return next((pid for pid, lock in pids if is_alive(pid, sign=lock)), None)


def _holder(lock: str) -> int | None:
    """The process that holds a transcript's lock, unless the lock is stale."""

    try:
        written = os.stat(lock).st_mtime
    except OSError:
        return None
    entry = read_json(lock)
    age = time.time() - (seconds(string(entry.get("createdAt"))) or written)
    pid = entry.get("pid")
    is_held = age < STALE_LOCK_SECONDS and is_alive(pid, sign=lock)
    return pid if is_held and pid != os.getpid() else None
