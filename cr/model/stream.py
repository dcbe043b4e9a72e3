"""The one stream of messages, read from whatever can be read. Exports and titles feed on it."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cr.model.blocks import CALL_TYPES, MEDIA_TYPES, type_of
from cr.model.feed import Feed
from cr.model.message import (
    Call,
    Media,
    Message,
    Part,
    Result,
    Text,
    parts_of,
    reason_for_refusal,
    result_of,
)
from cr.model.reader import Reader, ReadLine, Role
from cr.storage.lines import File, Json, string

if TYPE_CHECKING:
    from cr.model.record import Record
    from cr.model.replay import Replay
    from cr.model.transcript import Transcript

_SUBAGENT = "subagent"
_USER, _BOUNDARY = Role.USER, Role.BOUNDARY  # quicker to look up, once for each record
_NOTICE = Role.NOTICE
_REFUSING = "refusing a tool call"
_COUNTS = ("messages", "malformed", "oversized", "no_text", "base64_omitted", "tools_omitted")


class Stream:
    def __init__(
        self, reader: Reader, tools: bool = False, thinking: bool = False, images: bool = False
    ) -> None:
        """Without `tools` or `thinking`, those parts are left out. `images` is for the counts."""
        self.reader = reader
        self.tools, self.thinking, self.images = tools, thinking, images
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._calls: dict[str, Call] = {}
        # If set, these get all that is read in file order, including what is left out.
        self.on_record: Callable[[Json, Message | None], None] | None = None
        self.texts: list[str] | None = None
        self.asides: list[str] = []  # with `texts`: what records that are no messages hold

    def in_file_order(self, file: File, remark: str = "") -> Iterator[Message]:
        feed = Feed(self.reader, self.reader.wanted_for_messages)
        yield from self.of_lines(feed.whole(file), remark)
        self.counts["oversized"] += feed.oversized

    def of_lines(self, lines: Iterable[ReadLine], usual_remark: str = "") -> Iterator[Message]:
        message_of, on_record = self.message, self.on_record
        for line, data, remark in lines:
            if data is None:
                self.counts["malformed"] += 1
                yield Message(Role.DAMAGE, line, [], remark=usual_remark)
                continue
            message = message_of(data, line, remark or usual_remark)
            if on_record:
                on_record(data, message)
            if message is not None:
                yield message

    def of_records(
        self, transcript: Transcript, spoken: Iterable[tuple[Record, Record]]
    ) -> Iterator[Message]:
        """Each record comes with the one whose content it has: itself, or an edit of it."""
        for record, speaker in spoken:
            blocks = None if speaker is record else transcript.blocks(speaker)
            if message := self.message(transcript.data(record), record.line, blocks=blocks):
                yield message

    def as_replayed(self, replay: Replay) -> Iterator[Message]:
        """Without the results and calls that the client drops."""
        transcript, last = replay.transcript, replay.last_reply
        dropped = set(replay.pairing.strays)
        for call, record in replay.pairing.open.items():
            if not last or record.reply != last.reply:
                dropped.add((record, call))
        originals = {override: record for record, override in replay.overrides.items()}
        yield from self.of_records(transcript, [(r, r) for r in [replay.boundary] if r])
        for speaker in replay.spoken:
            record = originals.get(speaker, speaker)
            data = transcript.data(record)
            blocks = self.reader.blocks(data if record is speaker else transcript.data(speaker))
            if dropped:
                blocks = [block for block in blocks if (record, _pair_id(block)) not in dropped]
            if message := self.message(data, record.line, blocks=blocks):
                yield message

    def message(
        self, data: Json, line: int, remark: str = "", blocks: list[Any] | None = None
    ) -> Message | None:
        reader, counts, texts = self.reader, self.counts, self.texts
        role = reader.role(data)
        if role is None:
            if texts is not None and (sent := reader.blocks(data) or reader.unread(data)):
                self.asides += _strings_in(sent)
            return None
        if role is _BOUNDARY:
            return Message(role, line, [], remark=remark)
        parts: list[Part] = []
        reason = ""
        blocks = reader.blocks(data) if blocks is None else blocks
        for block in blocks:
            kind = type_of(block)
            if kind == "text":
                is_shown = True
            elif kind == "thinking":
                is_shown = self.thinking
            elif not (is_shown := self.tools or not _is_tool(kind)):
                counts["tools_omitted"] += 1
                if type(content := block.get("content")) is list:
                    counts["base64_omitted"] += sum(type_of(b) in MEDIA_TYPES for b in content)
                if block.get("is_error") and (typed := reason_for_refusal(result_of(block))):
                    parts.append(Text(typed))
                    reason, remark = f"{reason}\n{typed}".strip(), remark or _REFUSING
            if is_shown or texts is not None:
                found = parts_of(block, kind, self._calls)
                if texts is not None:
                    for part in found:
                        texts.append(part.text)
                if is_shown:
                    parts += found
        if not parts:
            counts["no_text"] += 1
            return None
        counts["messages"] += 1
        has_media = has_text = False
        for part in parts:
            if type(part) is Text:
                has_text = True
            elif type(part) is Media:
                has_media = True
                counts["base64_omitted"] += not (self.images and part.kind == "image")
        words = ""
        if role is _USER:
            words = (reason or reader.words_of(data, blocks)) if has_text else ""
            if type(parts[0]) is Result:
                role = Role.TOOL
            elif not (words or has_media):
                role = _NOTICE
        time, is_subagent = reader.stamp(data)
        message = Message(role, line, parts, time, remark or _SUBAGENT * is_subagent, words, data)
        if role is _NOTICE:
            message.command = reader.bare_command(parts[0].text)
        return message


def _strings_in(value: Any) -> Iterator[str]:
    """In their order, without the data of images and documents."""
    stack = [value]
    while stack:
        value = stack.pop()
        if type(value) is str:
            yield value
        elif type(value) is list:
            stack += reversed(value)
        elif type(value) is dict and type_of(value) not in MEDIA_TYPES:
            stack += [value[key] for key in reversed(value) if key not in ("type", "base64")]


def _pair_id(block: Any) -> str | None:
    key = {"tool_use": "id", "tool_result": "tool_use_id"}.get(type_of(block))
    return string(block.get(key)) if key else None


@lru_cache(64)
def _is_tool(kind: str) -> bool:
    return kind in CALL_TYPES or kind.endswith("tool_result")
