"""Prompts typed mid-turn. Some versions record them in the rows of their queue and nowhere else."""

from collections.abc import Iterable, Iterator

from cr.model.blocks import text_of, type_of
from cr.model.reader import OnceEach, Reader, ReadLine
from cr.storage.lines import Json, string

_TELLING = 20  # a shorter text may be inside another prompt by chance


class Queue(OnceEach):
    """Each prompt in it becomes a user record, unless a real one repeats it before the next reply.

    The rows of the queue are written at once, and so can stand above a reply that is older.
    """

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.waiting: list[ReadLine] = []
        self.taken: list[ReadLine] = []  # out of the queue, and so on the way to the model
        self.taken_at = ""

    @property
    def is_idle(self) -> bool:
        return not (self.waiting or self.taken)

    def add(self, lines: Iterator[ReadLine]) -> Iterator[ReadLine]:
        reader, waiting, taken = self.reader, self.waiting, self.taken
        for line in lines:
            number, data, _ = line
            kind = None if data is None else data.get("type")
            if kind == "queue-operation" and data:
                self._carry_out(number, data)
                continue
            if (waiting or taken) and data:
                if kind == "assistant" and not "" < string(data.get("timestamp")) < self.taken_at:
                    yield from taken
                    taken.clear()
                elif kind in ("user", "attachment"):
                    said = text_of([b for b in reader.blocks(data) if type_of(b) == "text"])
                    _drop_repeated(reader, waiting, _drop_repeated(reader, taken, said))
            yield line

    def _carry_out(self, number: int, row: Json) -> None:
        if (operation := row.get("operation")) == "enqueue":
            prompt = {"type": "user", "message": {"content": row.get("content")}}
            self.waiting.append((number, prompt | {"timestamp": row.get("timestamp")}, "queued"))
        elif operation == "popAll":  # back into the editor
            self.waiting.clear()
        elif self.waiting:
            self.taken.append(self.waiting.pop(0))
            self.taken_at = string(row.get("timestamp"))

    def rest(self) -> Iterable[ReadLine]:
        return self.taken + self.waiting


def _drop_repeated(reader: Reader, queue: list[ReadLine], said: str) -> str:
    """Returns the rest of `said`, so that a prompt that was typed twice stays twice."""
    for queued in list(queue):
        text = text_of(reader.blocks(queued[1] or {})).strip()
        is_command = text.startswith(("/", "!"))  # recorded with tags around its words
        if len(text) < _TELLING and not is_command:
            is_repeated = text in map(str.strip, said.split("\n")) or text == said.strip()
        else:
            is_repeated = text in said or (
                is_command and all(word in said for word in text.removeprefix("!").split())
            )
        if is_repeated or not text:
            queue.remove(queued)
            said = said.replace(text, "", 1)
    return said
