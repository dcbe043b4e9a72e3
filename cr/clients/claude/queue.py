"""Prompts typed mid-turn. Some versions record them in the rows of their queue and nowhere else."""

from collections import deque
from collections.abc import Iterator

from cr.model.blocks import text_of, type_of
from cr.model.reader import Reader, ReadLine


def with_queued_prompts(lines: Iterator[ReadLine], reader: Reader) -> Iterator[ReadLine]:
    """Each becomes a user record, unless a real one repeats it before the next reply."""
    waiting: deque[ReadLine] = deque()
    taken: list[ReadLine] = []  # out of the queue, and so on the way to the model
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
                taken.append(waiting.popleft())
            continue
        if data and (waiting or taken):
            if kind == "assistant":
                yield from taken
                taken = []
            elif kind in ("user", "attachment"):
                said = text_of([b for b in reader.blocks(data) if type_of(b) == "text"])
                taken = [queued for queued in taken if not _is_in(reader, queued, said)]
                waiting = deque(queued for queued in waiting if not _is_in(reader, queued, said))
        yield line
    yield from (*taken, *waiting)


def _is_in(reader: Reader, queued: ReadLine, said: str) -> bool:
    """A slash command is recorded with tags around its words."""
    text = text_of(reader.blocks(queued[1] or {})).strip()
    return text in said or (text.startswith("/") and all(w in said for w in text.split()))
