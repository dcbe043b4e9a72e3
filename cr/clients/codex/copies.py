"""What is said is stored twice: as an item for the model, and as an event for the screen.

The two stand side by side, in either order. An event counts only where its item is missing:

    item A, event A, event B, item B, call, event C, call       read as: A, B, call, C, call
"""

from collections.abc import Iterable, Iterator

from cr.clients.codex.items import message_item, payload_of
from cr.model.blocks import as_blocks, type_of
from cr.model.reader import OnceEach, ReadLine
from cr.storage.lines import Json, mapping, string

FROM_EVENT = "from its copy for the screen"
_ROLES = {
    "user_message": "user", "UserMessage": "user",
    "agent_message": "assistant", "AgentMessage": "assistant",
}  # fmt: skip
_TURN_ENDS = ("task_complete", "turn_aborted")
_ENOUGH = 40  # characters that tell a copy; the screen's lacks citations and other markup


def said_in(message: Json) -> str:
    parts = as_blocks(message.get("content"))
    return "".join([string(mapping(part).get("text")) for part in parts])


def as_item(event: Json) -> Json | None:
    """The message of which this event's payload is the copy."""
    inner = mapping(event.get("item")) if event.get("type") == "item_completed" else event
    if not (role := _ROLES.get(type_of(inner))):
        return None
    text = string(inner.get("message")) or said_in(inner)
    return message_item(role, text) if text.strip() else None


def is_copy(copy: Json, item: Json) -> bool:
    is_alike = item.get("type") == "message" and item.get("role") == copy["role"]
    return is_alike and said_in(copy).strip()[:_ENOUGH] in said_in(item)


class Copies(OnceEach):
    """Events whose item is missing come out as items, with the remark FROM_EVENT."""

    def __init__(self) -> None:
        self.recent: list[Json] = []  # the messages since the last item of another type
        self.held: list[tuple[int, Json]] = []  # copies whose item may yet come

    @property
    def is_idle(self) -> bool:
        return not (self.recent or self.held)

    def add(self, lines: Iterator[ReadLine]) -> Iterator[ReadLine]:
        held = self.held
        for line in lines:
            number, data, _ = line
            kind, payload = (data.get("type"), payload_of(data)) if data else (None, {})
            if kind == "response_item":
                if held:
                    held[:] = [each for each in held if not is_copy(each[1]["payload"], payload)]
                    if payload.get("role") != "developer":
                        yield from self.rest()
                is_message = payload.get("type") == "message"
                self.recent = [*self.recent[-3:], payload] if is_message else []
            elif data and kind == "event_msg":
                if payload.get("type") in _TURN_ENDS:
                    yield from self.rest()
                elif (copy := as_item(payload)) and not any(is_copy(copy, i) for i in self.recent):
                    held.append((number, data | {"type": "response_item", "payload": copy}))
            yield line

    def rest(self) -> Iterable[ReadLine]:
        released = [(number, data, FROM_EVENT) for number, data in self.held]
        self.held.clear()
        return released
