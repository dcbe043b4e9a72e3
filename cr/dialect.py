"""The seam between the rules and a client: how records are spelled, and what a resume replays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from cr.blocks import TORN_MARK, mapping, text_block, text_of, type_of
from cr.lines import Json

if TYPE_CHECKING:
    from cr.edits import Edit
    from cr.records import Record
    from cr.replay import Replay
    from cr.transcript import Transcript

Renames = Mapping[str, str | None]


class Dialect(ABC):
    name: str
    id_key: str
    parent_key: str
    # Problems that these clients get past, unless the session ends in a rejected request.
    harmless: frozenset[str]
    # Whether a second root is a deliberate fresh start.
    restarts = False
    # Whether the client itself adapts the tool ids of other providers.
    adapts_foreign_ids = False
    # Whether any unreadable line hides what follows it.
    stops_at_bad_line = False
    # Whether the client empties a file that holds no reply.
    needs_reply = False

    @abstractmethod
    def is_record(self, data: Json) -> bool: ...

    @abstractmethod
    def describe(self, record: Record, data: Json) -> None:
        """Fill in the record's facts."""

    @abstractmethod
    def finish_reading(self, transcript: Transcript) -> None:
        """Fill in the facts that depend on other records."""

    @abstractmethod
    def role(self, data: Json) -> str:
        """user, assistant, summary, error, boundary, or "" if there is nothing to show."""

    @abstractmethod
    def blocks(self, data: Json) -> list[Any]: ...

    @abstractmethod
    def put_blocks(self, data: Json, blocks: list[Any]) -> None: ...

    @abstractmethod
    def new_message(self, like: Json, role: str, blocks: list[Json]) -> Json:
        """A message, not yet linked, from the same session and moment as `like`."""

    @abstractmethod
    def mend_fields(self, data: Json, sound_reply: Json) -> bool:
        """Supply the fields that a malformed record lacks. False if it holds nothing to keep."""

    @abstractmethod
    def retarget(self, data: Json, above: Renames, below: Renames) -> None:
        """Point references to removed records at the survivor above or below them."""

    @abstractmethod
    def usage(self, data: Json) -> int:
        """The size in tokens of the context after this reply; 0 if it is not recorded."""

    @abstractmethod
    def set_usage(self, data: Json, tokens: int) -> None: ...

    @abstractmethod
    def error_text(self, data: Json) -> str: ...

    @abstractmethod
    def replay(self, transcript: Transcript, leaf: Record | None = None) -> Replay:
        """What a resume sends; with `leaf`, what it would send from there."""

    @abstractmethod
    def compact(self, replay: Replay, first_kept: Record, summary: str) -> Iterator[Edit]: ...

    @abstractmethod
    def point_at(self, replay: Replay, leaf: Record, deliberate: bool) -> Iterator[Edit]:
        """Make every version of the client resume from `leaf`."""

    @abstractmethod
    def renamed(self, lines: Iterator[bytes], session: str, old: set[str]) -> Iterator[bytes]:
        """A transcript's bytes, cut at line ends, under a new session id."""

    def window(self, chain: list[Record]) -> list[Record]:
        """The part of a root-to-leaf chain that no compaction has put away."""
        return chain

    def claims(self, data: Json) -> bool:
        """Whether this record shows a file to be this client's, and no other JSONL."""
        return self.is_record(data)

    def link(self, data: Json, parent: str | None) -> None:
        data[self.parent_key] = parent

    def is_old(self, transcript: Transcript) -> bool:
        """Whether the file was last written by a client that forgives less than today's."""
        return False

    def has_own_words(self, error: Record) -> bool:
        """Whether an error record holds part of a reply, and not just the error."""
        return False

    def rebuild(self, fragment: Json, neighbour: Json | None = None) -> Json | None:
        """A whole message from what a torn line says. None if it says nothing."""
        message = mapping(fragment.get("message"))
        # The last field may be cut short, and only text is of use when it is.
        whole = dict([*fragment.items()][:-1]) | {"message": message}
        if not message:
            return None
        typed = {"type": message.get("role")} | whole
        role, blocks = self.role(typed), self.blocks(typed)
        if role not in ("user", "assistant", "summary"):
            return None
        if [*fragment][-1] == "message" and [*message][-1] == "content":
            blocks = blocks[:-1] + _marked_as_torn(blocks[-1:])
        if not text_of(blocks).strip() and not any(type_of(b) == "tool_use" for b in blocks):
            return None
        like = (neighbour or {}) | typed
        data = self.new_message(like, "assistant" if role == "assistant" else "user", blocks)
        data[self.parent_key] = whole.get(self.parent_key, "")
        return data | {key: whole[key] for key in (self.id_key, "isCompactSummary") if key in whole}


def _marked_as_torn(last: list[Any]) -> list[Any]:
    """Half a text is worth keeping. Half a call, an image or a thought is not."""
    text = text_of(last)
    if not text.strip():
        return []
    torn = text_block(text + TORN_MARK)
    return [last[0] | {"content": [torn]} if type_of(last[0]) == "tool_result" else torn]
