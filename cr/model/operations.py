"""What a session's tools did to files, in terms that every client shares.

A path is as the tool got it. A relative one starts at the session's working folder.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cr.storage.decoding import Wanted
from cr.storage.lines import File, Json


class Write(NamedTuple):
    """The file now holds exactly this text."""

    path: str
    text: str
    is_new: bool = False  # it is known not to have existed before
    may_keep_crlf: bool = False  # the tool may have given the text the line ends of the old file
    doubt: str = ""  # why the text may not be what was written


class Read(NamedTuple):
    """The file was seen to hold this text, from `line` on."""

    path: str
    text: str
    is_whole: bool = True
    line: int = 1
    hides_crlf: bool = False  # the tool shows LF where the file has CRLF
    total: int = 0  # one more than the newlines in the whole file, if that is recorded


class Hunk(NamedTuple):
    """Whole lines, without their ends. Both sides include the lines of context."""

    old: list[str]
    new: list[str]
    line: int = 0  # where `old` starts in the file as it was, if that is recorded
    below: Sequence[str] = ()  # lines that stand somewhere above it, in this order
    is_at_end: bool = False


class Replacement(NamedTuple):
    old: str  # occurred once, unless `everywhere`
    new: str
    everywhere: bool = False


class Edit(NamedTuple):
    """Replacements by a tool that keeps the file's line ends."""

    path: str
    replacements: Sequence[Replacement]
    # The tool's own diff, with `line`. It may have spaces for tabs. It is read once at most, so a
    # generator saves the work for an edit that a later read makes needless.
    shown: Iterable[Hunk] = ()
    doubt: str = ""  # why the replacements may not be all that happened
    # The client records it if a file changes after an edit or a whole read.
    is_watched: bool = False


class Patch(NamedTuple):
    """Hunks in the order of the file. One with no old lines and no `line` is appended."""

    path: str
    hunks: Sequence[Hunk]
    adds_last_newline: bool = True  # the tool ends every file that it patches in a newline


class Delete(NamedTuple):
    path: str


class Move(NamedTuple):
    path: str
    to: str


class Unknown(NamedTuple):
    """The file changed, or may have, in a way that was not recorded."""

    path: str


class Shell(NamedTuple):
    """A command ran. What is known of the files that it may have changed is in doubt."""

    command: str


Operation = Write | Read | Edit | Patch | Delete | Move | Unknown | Shell


class Copy(NamedTuple):
    """A copy of a file that the client keeps beside the transcript."""

    time: str
    path: str
    kept_at: str


class ToolUse(NamedTuple):
    """A call and its result."""

    name: str
    input: Any
    output: str
    has_failed: bool
    data: Json  # the record of the result


class FileTools:
    """How a client's tools treat files. One is made for each session, so it may keep notes."""

    wanted: Wanted | None = None  # as in Reader: the fields that are used here

    def __init__(self, transcript_path: str) -> None:
        self.transcript_path = transcript_path

    def of_use(self, use: ToolUse) -> Iterable[Operation]:
        """What a call did. A refused one did nothing."""
        return ()

    def of_record(self, data: Json) -> Iterable[Operation]:
        """What a record shows of files, apart from its calls and results."""
        return ()

    def copies(self, transcript: File, opening: Json) -> Iterable[Copy]:
        return ()
