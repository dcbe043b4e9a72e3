"""Plain data that waits for its turn: in memory while it is little, and then in a nameless file."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

from cr import cores
from cr.storage.lines import File, spool

_MOST_IN_MEMORY = 16 << 20


class Held:
    """If the disk has no room, it is no longer whole, and the data must be made again."""

    def __init__(self, stack: ExitStack) -> None:
        """`stack` will close the file."""
        self.is_whole = True
        self._items: list[Any] = []
        self._size = 0
        self._file: File | None = None
        stack.callback(self.give_up)

    def add(self, item: Any, size: int) -> None:
        self._size += size
        if not self.is_whole:
            return
        if self._size <= _MOST_IN_MEMORY:
            self._items.append(item)
            return
        try:
            self._file = self._file or spool(())
            cores.send(self._file, item)
        except OSError:
            self.give_up()

    def give_up(self) -> None:
        self.is_whole, self._items = False, []
        if self._file:
            with suppress(OSError):  # what failed to be written fails again here
                self._file.close()

    def __iter__(self) -> Iterator[Any]:
        yield from self._items
        if self._file:
            self._file.seek(0)
            while item := cores.receive(self._file):
                yield item
