"""What is left of a session whose transcript is gone. It reads as a transcript, and is no more."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NoReturn

from cr.errors import Refusal
from cr.storage.lines import File, Json, spool
from cr.storage.storage import Measure, Storage


class Remains(Storage):
    label = "remains"  # so that it keeps its id, whichever its records carry

    def __init__(self, path: str, read: Callable[[int], File], size: Measure, left: Json) -> None:
        """`path` names no transcript. `read` is as `open`, and `left` is for the report."""
        super().__init__(path)
        self.read, self.size, self.left = read, size, left

    def open(self, lines: int = -1) -> File:
        return self.read(lines)

    def measure(self) -> Measure:
        return self.size

    def check_writable(self, *_: object, **__: object) -> NoReturn:
        raise Refusal("the session was deleted, and what is left of it can only be read")

    replace = check_writable


def made_of(lines: Callable[[], Iterable[bytes]]) -> Callable[[int], File]:
    return lambda limit: spool(islice(lines(), None if limit < 0 else limit))


def what_is_left(prompts: int = 0, side_files: int = 0, backup: str | None = None) -> Json:
    return {"prompts": prompts, "side_files": side_files, "backup": backup}
