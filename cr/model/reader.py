"""How a client spells its records. A reader alone gives scan, search, export and backup."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

from cr.model.blocks import RESULT_AS_TEXT, TORN_MARK, as_blocks, text_block, text_of, type_of
from cr.model.record import Record
from cr.storage.decoding import Wanted
from cr.storage.lines import File, Json, mapping

if TYPE_CHECKING:
    from cr.model.operations import FileTools

# A line's number, its object (None if it is damaged), and a remark on how it was read.
type ReadLine = tuple[int, Json | None, str]


class Role(Enum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    NOTICE = "notice"  # the client speaks in the user's place
    SUMMARY = "summary"
    ERROR = "error"
    BOUNDARY = "boundary"
    DAMAGE = "damage"

    __hash__ = object.__hash__  # Enum's own is slow, and every message is looked up by its role


class Envelope:
    """What a record says about where and when it was written. Each may be empty."""

    def __init__(
        self,
        session: str,
        folder: str,
        git_branch: str,
        time: str,
        is_subagent: bool = False,
        is_header: bool = False,
    ) -> None:
        self.session, self.folder, self.git_branch, self.time = session, folder, git_branch, time
        self.is_subagent, self.is_header = is_subagent, is_header


class OnceEach:
    """For a format that stores some things twice, or only in its bookkeeping."""

    @property
    def is_idle(self) -> bool:
        """Whether nothing that it has seen bears on later lines."""
        return True

    def add(self, lines: Iterator[ReadLine]) -> Iterator[ReadLine]:
        return lines

    def rest(self) -> Iterable[ReadLine]:
        """What it still holds back."""
        return ()

    def whole(self, lines: Iterator[ReadLine]) -> Iterator[ReadLine]:
        yield from self.add(lines)
        yield from self.rest()


class Reader(ABC):
    # If given, big inputs are decoded with only these fields: for `describe`, and for the stream.
    # Bad UTF-8 in the others then goes unnoticed, so it is not for a client that minds that.
    wanted_for_records: Wanted | None = None
    wanted_for_messages: Wanted | None = None
    states_window = False  # whether `window` can be anything but 0
    # Words that only a failed or interrupted turn leaves. By a part that is quick to search for:
    # the patterns that hold it, each with what it is a sign of.
    markers: Mapping[bytes, Mapping[bytes, str]] = {}

    @abstractmethod
    def is_record(self, data: Json) -> bool:
        """Whether an object found in a damaged line is a record, and not a part of one."""

    def claims(self, data: Json) -> bool:
        """Whether this record shows a file to be in this format, and no other JSONL."""
        return self.is_record(data)

    def disowns(self, data: Json) -> bool:
        """Whether it shows a file to be another program's, whose records only look like ours."""
        return False

    @abstractmethod
    def envelope(self, data: Json) -> Envelope | None:
        """None if the record says nothing of the kind."""

    def stamp(self, data: Json) -> tuple[str, bool]:
        """Of the envelope, all that a message needs: its time, and whether it is a subagent's."""
        envelope = self.envelope(data)
        return (envelope.time, envelope.is_subagent) if envelope else ("", False)

    @abstractmethod
    def opens(self, data: Json) -> bool:
        """Whether it can be the opening: the first record that says where the session ran."""

    @abstractmethod
    def describe(self, record: Record, data: Json) -> None:
        """Fill in the record's facts."""

    def finish(  # noqa: B027
        self, records: list[Record], data_of: Callable[[Record], Json], session: str
    ) -> None:
        """Fill in the facts that depend on other records."""

    @abstractmethod
    def role(self, data: Json) -> Role | None:
        """None if there is nothing to show. The stream tells TOOL, and more NOTICEs, from USER."""

    @abstractmethod
    def blocks(self, data: Json) -> list[Any]:
        """The record's content, in the common spelling of model/blocks.py."""

    def link(self, data: Json) -> tuple[Any, Any]:
        """In a tree, the record's id and that of the one above it, also across a compaction."""
        return None, None

    def unread(self, data: Json) -> Any:
        """What else of the record may reach the model. The guard keeps every string in it."""
        return None

    def typed_words(self, text: str) -> str:
        """What the user typed, without what the client put around it."""
        return "" if text.startswith(RESULT_AS_TEXT) else text.strip()

    def bare_command(self, text: str) -> str:
        """A command with no arguments. The user typed it, but `typed_words` leaves it out."""
        return ""

    def tool_words(self, text: str) -> str:
        """What a tool said, without what the client put after it."""
        return text

    def once_each(self) -> OnceEach:
        return OnceEach()

    def ends_well(self, line: bytes) -> bool:
        """Whether `once_each` is likely to be idle after this line. Only speed depends on it."""
        return True

    def file_tools(self) -> type[FileTools] | None:
        """Imports what tells the files that a session wrote, which only their export needs."""
        return None

    def given_title(self, file: File) -> str:
        return ""

    def torn(self, fragment: Json) -> Json | None:
        """What is left of a message in a half-written line, as an object that can be read."""
        return None

    def usage(self, data: Json) -> tuple[int, int]:
        """The tokens that a reply's request held, and those of the reply. 0 if not recorded."""
        return 0, 0

    def usage_record(self, records: list[Record], reply: Record) -> Record:
        """The one of `records` that holds this reply's usage."""
        return reply

    def window(self, data: Json) -> int:
        """The model's window, if the record that holds a usage states it; else 0."""
        return 0

    def model(self, data: Json) -> str:
        return ""

    def changes_model(self, data: Json) -> bool:
        return False

    def error_text(self, data: Json) -> str:
        return text_of(self.blocks(data))

    def words_of(self, data: Json, blocks: list[Any] | None = None) -> str:
        """What the user typed in this record, or in these of its blocks, if anything."""
        if self.role(data) is not Role.USER:
            return ""
        blocks = self.blocks(data) if blocks is None else blocks
        return self.typed_words(text_of([b for b in blocks if type_of(b) in ("text", "")]))

    def without_torn_end(self, fragment: Json, holder: str, key: str) -> Json | None:
        """For `torn`, where `fragment[holder][key]` is the content. None if it says nothing."""
        inner = mapping(fragment.get(holder))
        if inner and [*fragment][-1] == holder and [*inner][-1] == key:
            inner = inner | {key: _marked_as_torn(inner[key])}
        # The last field may be cut short, and only text is of use when it is.
        data = dict([*fragment.items()][:-1]) | {holder: inner}
        blocks = self.blocks(data)
        return data if text_of(blocks).strip() or "tool_use" in map(type_of, blocks) else None


def total(counts: Json, keys: Iterable[str]) -> int:
    return sum(count for key in keys if type(count := counts.get(key)) is int)


def _marked_as_torn(content: Any) -> list[Any]:
    """Half a text is worth keeping. Half a call, an image or a thought is not."""
    *whole, last = as_blocks(content) or [None]
    if not (text := text_of([last])).strip():
        return whole
    torn = text_block(text + TORN_MARK)
    return [*whole, last | {"content": [torn]} if type_of(last) == "tool_result" else torn]
