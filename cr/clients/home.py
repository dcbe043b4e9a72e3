"""Where a client keeps its sessions, what lies beside them, and whether it has one open."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from cr.clients.system import names_in
from cr.errors import Refusal, Trouble
from cr.storage.joined import Stretch
from cr.storage.lines import File, Json
from cr.storage.session import ARCHIVE, SESSION, Session, is_uuid

if TYPE_CHECKING:
    from cr.storage.step import Step

# What clients, people and sync tools put after ".jsonl" when they set a transcript aside.
_ARCHIVE_ENDINGS = (
    "superseded", "reset", "deleted", "bak", "corrupt", "imported", "migrated", "zst", "pre-doctor",
)  # fmt: skip


SOME_PROCESS = -1  # has the session open, and the system does not say which


class Home(ABC):
    has_agents = False  # its sessions belong to agents, and not to project folders

    @abstractmethod
    def roots(self) -> list[str]:
        """The folders to search when none is given."""

    @abstractmethod
    def holds(self, folder: str) -> bool:
        """Whether the client keeps its sessions in this very folder."""

    @abstractmethod
    def resume(self, session: Session, opening: Json) -> list[list[str]]:
        """The commands that resume it. `opening` is its first record with an envelope."""

    @abstractmethod
    def place(self, session: Session, opening: Json) -> Json:
        """Report fields on where it belongs: `project` at least."""

    def is_filed_under(self, path: str, project: str) -> bool:
        """By the name of its folder, which `place` cannot decode once that project is gone."""
        return False

    def kind_of(self, path: str) -> str | None:
        """What a file of this name is; None if it is no transcript."""
        name = os.path.basename(path)
        _, is_jsonl, ending = name.partition(".jsonl")
        if not is_jsonl or name.startswith("."):
            return None
        if not ending:
            return SESSION
        return ARCHIVE if ending[1:].startswith(_ARCHIVE_ENDINGS) else None

    def id_in(self, name: str) -> str:
        """Transcripts are `<id>.jsonl`, but some have a time, a topic or the like around the id."""
        stem = name.partition(".jsonl")[0]
        if len(stem) > 36 and ".sync-conflict-" not in stem:  # that is a session of its own by now
            words = stem.replace("-topic-", ".").replace("_", ".").split(".")
            return next(filter(is_uuid, words), stem)
        return stem

    def file_name(self, id: str, opening: Json) -> str:
        """For a new session."""
        return f"{id}.jsonl"

    def title(self, session: Session) -> str:
        """A name that the user gave it, if that is kept outside the transcript."""
        return ""

    def inherited(self, session: Session, opening: Json, stack: ExitStack) -> list[Stretch]:
        """What a fork takes over from other files, oldest first. `stack` will close them."""
        return []

    def is_database(self, path: str) -> bool:
        """Whether a file of this name holds several sessions as rows."""
        return False

    def in_database(self, path: str, id: str | None = None) -> list[Session]:
        """All of its sessions; with `id`, that one, whether or not the database has it."""
        return []

    def wrote(self, records: Iterable[Json]) -> bool:
        """For a file in a format that two clients share, lying elsewhere: whether it is ours."""
        return True

    def is_live(self, session: Session) -> bool:
        """For a list of many. It may be as of the first call, so no write can rely on it."""
        return bool(self.running(session))

    def running(self, session: Session) -> int | None:
        """The process that has the session open."""
        return None

    def suspect(self, session: Session) -> int | None:
        """A process that may have it open and leaves no sign. Too slow to ask before a write."""
        return None

    def lock(self, session: Session) -> AbstractContextManager[None]:
        """Keep the client from the session while it is written."""
        return nullcontext()

    def clear_leftovers(self, session: Session) -> None:
        session.storage.clear_leftovers()

    def side_files(self, session: Session, has_changed: bool) -> Iterator[str]:
        """Its archives and the like. Without `has_changed`, no file is opened to find them."""
        folder, own = os.path.split(session.path)
        names = _archives_in(self, folder).get(session.id, ())
        return (os.path.join(folder, name) for name in names if name != own)

    def subagents(self, session: Session) -> list[str]:
        """The transcripts of those that it started."""
        return []

    def side_place(self, session: Session, name: str) -> str | None:
        """Where a side file of this name belongs, as a path from the transcript's folder."""
        return name if self.id_in(name) == session.id and self.kind_of(name) == ARCHIVE else None

    def is_elsewhere(self, path: str) -> bool:
        """Whether the client has packed or moved this side file, so that it is not lost."""
        return False

    def shared_files(self, path: str) -> list[str]:
        """The files and folders that the session at `path` shares with others, there or not."""
        return []

    def listing(self, session: Session) -> Json:
        """What the client's index says of it. A backup keeps this, so it holds no secret."""
        return {}

    def relist(self, session: Session, listing: Json) -> None:  # noqa: B027
        """After a restore: enter it in the client's index again, replacing no entry."""

    def lifetime(self, session: Session) -> float | None:
        """The seconds after which the client deletes a file that has not changed."""
        return None

    def why_absent(self, id: str) -> str | None:
        """What to do, if the client has put the session whose id starts so out of our reach."""
        return None

    def stand_in(self, session: Session) -> tuple[str, list[str]]:
        """For a session that its database has lost: a file for it, and the command to import it."""
        raise Trouble("its database no longer knows it")

    def steps_for(self, session: Session, new: File) -> list[Step]:
        """What else must change if the session is to have this content."""
        return []

    def take(self, session: Session, step: Step) -> None:
        """Bring about `step.after`. Taking a step twice does no more than taking it once."""
        raise Trouble(f"cannot {step.what}")

    def destination(self, session: Session, project: str | None) -> str:
        """Where its picker would list it: under `project` or, with none, under a better name."""
        if project:
            raise Refusal("its client does not file sessions by folder")
        return session.path

    def moves(self, session: Session, path: str) -> dict[str, str]:
        """The old and new path of all that goes along to `path`, and last of the transcript."""
        return {session.path: path}

    def project_moves(self, session: Session, path: str) -> dict[str, str]:
        """Likewise, the project's own files, which go along if the whole project moves."""
        return {}

    def refiled(self, opening: Json, project: str) -> Json | None:
        """The opening, or a later record, under another project, if the client goes by it."""
        return None

    def refiling_steps(self, session: Session, project: str) -> list[Step]:
        """What else must change for the session to belong to that project."""
        return []


@cache
def _archives_in(home: Home, folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names_in(folder):
        if home.kind_of(name) == ARCHIVE:
            found.setdefault(home.id_in(name), []).append(name)
    return found
