"""A session's handoff, from its history as a repair would leave it."""

import heapq
from collections.abc import Callable, Iterable
from operator import attrgetter

from cr.actions.check import examine
from cr.actions.reading import messages_of
from cr.actions.source import Source
from cr.model.message import Message
from cr.model.record import BOOKKEEPING
from cr.model.replay import Replay
from cr.model.stream import Stream
from cr.model.tree import history
from cr.render.handoff import handoff, messages_in
from cr.safe import printable
from cr.storage.remains import Remains


def handoff_of(source: Source, mask: Callable[[str], str]) -> str:
    transcript = source.transcript()
    replay = examine(source, transcript).after if source.client.repairs else None
    last = source.reader.envelope(transcript.data(transcript.last_node())) or source.envelope
    facts = {
        "Session": source.session.id,
        "Transcript": source.session.path,
        "Folder": last.folder or source.envelope.folder,
        "Git branch": last.git_branch or source.envelope.git_branch,
        "Last active": last.time,
    }
    about = [f"{title}: {printable(value)}" for title, value in facts.items() if value]
    messages = _messages(source, replay)
    storage = source.session.storage
    if isinstance(storage, Remains) and not storage.left["backup"]:
        about.append("The replies were deleted. Much of what is asked below may be done.")
    return handoff(messages, about, mask)


def _messages(source: Source, replay: Replay | None) -> Iterable[Message]:
    if not (replay and (past := history(replay))):
        return messages_of(source, Stream(source.reader, tools=True))
    # A prompt that was typed in the middle of a turn may be only in the client's bookkeeping.
    bookkeeping = {r.line for r in replay.transcript.records if r.kind is BOOKKEEPING}
    written = Stream(source.reader).in_file_order(source.file) if bookkeeping else ()
    queued = [message for message in written if message.words and message.line in bookkeeping]
    return heapq.merge(messages_in(replay, past), queued, key=attrgetter("line"))
