"""A record: where a line is, and the few facts about it that a replay needs."""

from collections.abc import Iterable
from operator import attrgetter


class Kind:
    """No Enum, since looking up a member would slow the loops over all records."""

    __slots__ = ("is_linked", "is_message", "is_node", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_message = name in ("user", "assistant")
        self.is_node = self.is_message or name in ("boundary", "link")  # a replay can hold it
        self.is_linked = self.is_node or name in ("progress", "unknown")
        KINDS[name] = self


KINDS: dict[str, Kind] = {}
USER = Kind("user")
ASSISTANT = Kind("assistant")
BOUNDARY = Kind("boundary")  # a compaction or a reset
LINK = Kind("link")  # in the conversation, but no message
PROGRESS = Kind("progress")  # has an id and a parent, but the client steps over it
UNKNOWN = Kind("unknown")  # likewise, but the client drops it
POINTER = Kind("pointer")  # names the leaf
HEADER = Kind("header")
BOOKKEEPING = Kind("bookkeeping")
DAMAGED = Kind("damaged")  # not a JSON object, so the client skips it

# Flags are bits of a plain int, for the same reason.
SIDECHAIN = 1  # a subagent's
META = 1 << 1  # a user record that the client wrote
SUMMARY = 1 << 2
ERROR = 1 << 3  # records a failed request
UNSENT = 1 << 4
FILLER = 1 << 5  # made up by a client or a repair, to keep the shape of a turn
FOREIGN = 1 << 6  # from a model that is not Anthropic's
TEXT = 1 << 7
THINKING = 1 << 8
ENDS_IN_THINKING = 1 << 9
MEDIA = 1 << 10
SERVER_TOOL = 1 << 11
ODD = 1 << 12  # holds a block that is not plainly sound
MALFORMED = 1 << 13  # lacks a field
LOOSE = 1 << 14  # the clients parse it, and strict JSON does not
REFERS = 1 << 15  # names records other than its parent
DELIBERATE = 1 << 16  # the user chose to resume here
TORN = 1 << 17  # rebuilt from a fragment
UNFINISHED = 1 << 18  # a call is marked as still streaming
DOCUMENT = 1 << 19
SPEAKS = 1 << 20  # no message, yet its blocks are sent: a prompt typed mid-turn, say
EVENT = 1 << 21  # a row about a hook, a retry or the like, which no person caused


class Record:
    """Identified by the object itself, never by `id`: ids repeat and go missing.

    A new fact must also go into the rows of model/recorder.py.
    """

    __slots__ = (
        "calls", "flags", "group", "id", "kind", "line", "offset", "parent", "rank", "raw",
        "results", "session", "size", "time", "weight",
    )  # fmt: skip

    def __init__(self, offset: int, size: int, line: int) -> None:
        self.offset = offset  # -1 if it is new
        self.size = size
        self.line = line  # in the source, for reports
        self.rank = line  # the order in the file, kept true through edits
        self.raw: bytes | None = None  # its bytes, if they are no longer those of the source
        self.kind = BOOKKEEPING
        self.flags = 0
        self.id: str | None = None
        self.parent: str | None = None  # "" if absent; for bookkeeping, the record it is about
        self.session: str | None = None
        self.time = ""
        self.group: str | None = None  # a reply's id; for others, the record that they name
        self.calls: tuple[str, ...] = ()
        self.results: tuple[str, ...] = ()
        self.weight = 0  # characters sent, without media

    @property
    def size_now(self) -> int:
        """With its edits; `size` stays that of its line in the source."""
        return self.size if self.raw is None else len(self.raw)

    @property
    def is_prompt(self) -> bool:
        return self.kind is USER and not self.results and not self.flags & (META | SUMMARY)

    @property
    def is_model_reply(self) -> bool:
        """A model wrote it and it is sent again. Only such a record's usage counts."""
        return self.kind is ASSISTANT and not self.flags & (FILLER | UNSENT)

    @property
    def reply(self) -> object:
        """What the records of one reply have in common."""
        return self.group or self


def in_file_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=attrgetter("rank"))


def first_from(records: list[Record], rank: int) -> int:
    """Among records in file order, the position of the first whose rank is no lower."""
    from bisect import bisect_left

    return bisect_left(records, rank, key=attrgetter("rank"))
