"""Prompts typed mid-turn. Some versions record them in the rows of their queue and nowhere else."""

from collections.abc import Iterator

from cr.model.blocks import text_of, type_of
from cr.model.reader import Reader, ReadLine
from cr.storage.lines import string

_TELLING = 20  # a shorter text may be inside another prompt by chance


def with_queued_prompts(lines: Iterator[ReadLine], reader: Reader) -> Iterator[ReadLine]:
    """Each becomes a user record, unless a real one repeats it before the next reply.

    The rows of the queue are written at once, and so can stand above a reply that is older.
    """
    waiting: list[ReadLine] = []
    taken: list[ReadLine] = []  # out of the queue, and so on the way to the model
    taken_at = ""
    for line in lines:
        number, data, _ = line
        kind = data.get("type") if data else None
        if data and kind == "queue-operation":
            if (operation := data.get("operation")) == "enqueue":
                prompt = {"type": "user", "message": {"content": data.get("content")}}
                waiting.append((number, prompt | {"timestamp": data.get("timestamp")}, "queued"))
            elif operation == "popAll":  # back into the editor
                waiting.clear()
            elif waiting:
                taken.append(waiting.pop(0))
                taken_at = string(data.get("timestamp"))
            continue
        if data and (waiting or taken):
            if kind == "assistant" and not "" < string(data.get("timestamp")) < taken_at:
                yield from taken
                taken = []
            elif kind in ("user", "attachment"):
                said = text_of([b for b in reader.blocks(data) if type_of(b) == "text"])
                _drop_repeated(reader, waiting, _drop_repeated(reader, taken, said))
        yield line
    yield from (*taken, *waiting)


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
