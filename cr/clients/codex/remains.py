"""What is left of a thread whose rollout is gone: its prompts in history.jsonl."""

import os
from collections.abc import Container, Iterator
from functools import partial

from cr.clients.codex.items import message_item
from cr.clients.codex.places import own_home
from cr.clients.history import GONE, History, Trail
from cr.model.times import timestamp
from cr.storage.lines import encode_line
from cr.storage.remains import Remains, made_of, what_is_left
from cr.storage.session import DELETED, Session, is_uuid
from cr.storage.storage import Measure


def deleted_sessions(present: Container[str]) -> Iterator[Session]:
    history = History(os.path.join(own_home(), "history.jsonl"), "session_id", "text", "ts", 1)
    for id, trail in history.trails(present).items():
        if trail.has_words and is_uuid(id):
            read = made_of(partial(_lines, history, id, trail))
            size, left = Measure(trail.size, trail.changed, []), what_is_left(len(trail.offsets))
            # Nothing says where the rollout was.
            yield Session(Remains(f"{history.path}#{id}", read, size, left), id, "codex", DELETED)


def _lines(history: History, id: str, trail: Trail) -> Iterator[bytes]:
    def line(time: float, kind: str, payload: object) -> bytes:
        return encode_line({"timestamp": timestamp(time), "type": kind, "payload": payload})

    for at, prompt in enumerate(history.prompts(id, trail)):
        if not at:
            yield line(prompt.time, "session_meta", {"id": id})
        yield line(prompt.time, "response_item", message_item("user", prompt.text))
    notice = message_item("user", f"<codex_internal_context>{GONE}</codex_internal_context>")
    yield line(trail.changed, "response_item", notice)
