"""What someone needs to carry on a session's work, taken from the transcript with no model."""

from collections.abc import Callable, Iterable

from cr.model.message import Message
from cr.model.record import ERROR, FILLER, UNSENT, Record
from cr.model.replay import Replay
from cr.model.stream import Stream
from cr.render.briefing import briefing

HANDOFF_SIZE = 32_000

_OPENING = "The earlier part of this session is not shown in full. These notes were taken from it"
_QUOTES = "quotes are word for word, with [...] for what is left out"


def summary_of(replay: Replay, history: list[Record], limit: int) -> str:
    """To stand in for `history` in the conversation itself."""
    opening = (
        f"{_OPENING} by cr-fix, without a model; {_QUOTES}. The whole of it is still in the"
        " transcript, and `cr-export --tools` on this session prints it.\n\n"
    )
    return opening + briefing(messages_in(replay, history), str, limit - len(opening), _OPENING)


def handoff(messages: Iterable[Message], about: list[str], mask: Callable[[str], str]) -> str:
    facts = "".join(f"- {fact}\n" for fact in about)
    opening = (
        "# Handoff\n\nCarry on the work described here. These notes were taken from the session's"
        f" transcript without a model; {_QUOTES}. Check the files before you rely on them."
        f"\n\n{facts}\n"
    )
    return f"{opening}{briefing(messages, mask, HANDOFF_SIZE - len(opening), _OPENING)}\n"


def messages_in(replay: Replay, history: list[Record]) -> Iterable[Message]:
    """Without what the user has withheld, which no summary may bring back."""
    transcript, withheld = replay.transcript, replay.withheld()
    said = (r for r in history if r.flags & ERROR or not r.flags & (UNSENT | FILLER))
    spoken = ((r, speaker) for r in said if (speaker := withheld.get(r, r)))
    return Stream(transcript.reader, tools=True).of_records(transcript, spoken)
