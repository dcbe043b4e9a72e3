"""A session's handoff, from its history as a repair would leave it."""

from __future__ import annotations

from collections.abc import Callable

from cr.actions.check import examine
from cr.actions.source import Source
from cr.model.stream import Stream
from cr.model.tree import history
from cr.render.handoff import handoff, messages_in
from cr.render.markdown import contained
from cr.render.safe import printable


def handoff_of(source: Source, mask: Callable[[str], str]) -> str:
    transcript = source.transcript()
    past = history(examine(source, transcript).after) if source.client.repairs else []
    last = source.reader.envelope(transcript.data(transcript.last_node())) or source.envelope
    facts = {
        "Session": source.session.id,
        "Transcript": source.session.path,
        "Folder": last.folder or source.envelope.folder,
        "Git branch": last.git_branch or source.envelope.git_branch,
        "Last active": last.time,
    }
    about = [f"{title}: {printable(value)}" for title, value in facts.items() if value]
    everything = source.messages(Stream(source.reader, tools=True))
    messages = messages_in(transcript, past) if past else everything
    # Masked once more, for a secret that was only recognised after its first use.
    return contained(mask(handoff(messages, about, mask)))
