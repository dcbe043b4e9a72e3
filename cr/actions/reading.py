"""A session's messages, with those that it inherits from other files."""

from collections.abc import Iterator

from cr.actions.source import Source
from cr.model.message import Message, Text
from cr.model.reader import Role
from cr.model.stream import Stream
from cr.storage.joined import MISSING, joined

INHERITED = "from before the fork"
_GAP = "[The first turns of this session are in another file, which was not found]"


def messages_of(source: Source, stream: Stream) -> Iterator[Message]:
    """All that the session holds, in the order of writing, after all that it inherits."""
    for stretch in source.home.inherited(source.session, source.opening, source):
        if stretch is MISSING:
            yield Message(Role.NOTICE, 0, [Text(_GAP)])
        for message in stream.in_file_order(joined([stretch])):
            message.remark = message.remark or INHERITED
            yield message
    yield from stream.in_file_order(source.file)
