"""Search a session's messages for what was said, and for the files that it worked on."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cr.actions.reading import messages_of
from cr.actions.source import Source
from cr.model.blocks import TORN_MARK, strings_in, whole_characters
from cr.model.message import Call, Message, Result, Text, reason_for_refusal
from cr.model.paths import paths_in, plain_path
from cr.model.reader import Reader, ReadLine, Role
from cr.model.stream import Stream
from cr.storage.joined import is_packed
from cr.storage.lines import Json, parse
from cr.storage.session import Session
from cr.storage.sieve import Sieve

SHOWN = 3  # matches in a report
_BEFORE, _AFTER = 40, 100  # characters of a snippet around its match
_BASE64_RUN = 200  # no word or path is this long

# A match: who said it, in which text, and from where to where.
type _Hit = tuple[str, str, int, int]


class _Phrase:
    def __init__(self, text: str) -> None:
        self.probe = text, not any(map(str.isupper, text))
        self.pattern = re.compile(re.escape(text), re.IGNORECASE if self.probe[1] else 0)

    def hit(self, texts: list[tuple[str, str]]) -> _Hit | None:
        for role, text in texts:
            at = 0
            while found := self.pattern.search(text, at):
                if not (at := _end_of_base64(text, found.start())):
                    return role, text, *found.span()
        return None


class _File:
    def __init__(self, path: str) -> None:
        self.ending = plain_path(path)
        while self.ending.startswith("../"):
            self.ending = self.ending[3:]
        self.probe = self.ending.rpartition("/")[2], False

    def hit(self, message: Message, folder: str) -> _Hit | None:
        for call in (part for part in message.parts if type(part) is Call):
            for path in paths_in(call.input, folder):
                if self._is_end_of(path):
                    return "tool", f"{path} ({call.name})", len(path) - len(self.ending), len(path)
        return None

    def _is_end_of(self, path: str) -> bool:
        if path[1:3] == ":/":  # Windows ignores the case of a drive and of folders
            name = self.ending.rpartition("/")[2]
            is_in_folder = f"/{path.lower()}".endswith(f"/{self.ending.lower().lstrip('/')}")
            return is_in_folder and path.endswith(name)
        return path == self.ending or path.endswith(f"/{self.ending}")


class _NeedsContext(Exception):
    """A line cannot be understood without those around it."""


class Search:
    def __init__(self, phrases: Sequence[str], files: Sequence[str], tools: bool) -> None:
        """A session must have every phrase and every file. `tools` is for the phrases."""
        self.phrases = [_Phrase(text) for text in dict.fromkeys(phrases)]
        self.files = [_File(path) for path in dict.fromkeys(files)]
        self.tools = tools
        self.sieve = Sieve([p.probe for p in self.phrases] + [f.probe for f in self.files])

    def run(self, source: Source) -> Json:
        """The fields for its report; none if it does not match."""
        with_tools = self.tools or bool(self.files)
        is_fork = source.home.inherited(source.session, source.opening, source)
        if self.sieve.is_of_use and not is_fork:
            try:
                return self._among(self._sifted(source, with_tools), source)
            except _NeedsContext:
                pass
        return self._among(messages_of(source, Stream(source.reader, with_tools)), source)

    def may_be_in(self, session: Session) -> bool:
        """By its bytes alone, for a session that has no messages to go by."""
        with session.open() as file:
            return is_packed(file) or any(self.sieve.lines(file))

    def _sifted(self, source: Source, with_tools: bool) -> Iterator[Message]:
        """Only from the lines that may match, as long as each of them stands for itself."""
        given: list[ReadLine] = []

        def lines() -> Iterator[ReadLine]:
            for number, line in self.sieve.lines(source.file):
                if (data := parse(line)) is None:
                    raise _NeedsContext
                given.append((number, data, ""))
                yield given[-1]

        for number, data, remark in source.reader.once_each().whole(lines()):
            if given != [(number, data, remark)]:
                raise _NeedsContext
            given.clear()
            # A stream holds on to each call until its result, which may never pass the sieve.
            if data and (message := Stream(source.reader, with_tools).message(data, number)):
                yield message
        if given:
            raise _NeedsContext

    def _among(self, messages: Iterable[Message], source: Source) -> Json:
        matches: list[Json] = []
        count = 0
        unseen = set(range(len(self.phrases) + len(self.files)))
        for message in messages:
            texts = list(self._texts(message, source.reader))
            hits = [phrase.hit(texts) for phrase in self.phrases]
            hits += [file.hit(message, _folder_of(message, source)) for file in self.files]
            found = {at: hit for at, hit in enumerate(hits) if hit}
            if not found:
                continue
            count += 1
            new = sorted(unseen.intersection(found))
            unseen.difference_update(new)
            # Room is kept for the first match of each thing that was asked for.
            if new or len(matches) + len(unseen) < SHOWN:
                matches.append(_match(message, found[min(new or found)]))
        return {} if unseen else {"matches": matches, "match_count": count}

    def _texts(self, message: Message, reader: Reader) -> Iterator[tuple[str, str]]:
        if words := message.words:
            whole = "\n".join(part.text for part in message.parts if type(part) is Text)
            yield "user", (whole if whole.strip() == words else words).removesuffix(TORN_MARK)
            if self.tools and words.startswith("! ") and whole.startswith("$ "):
                yield "tool", whole  # the user's own shell command, with its output
        for part in message.parts:
            if type(part) is Text and message.role is Role.ASSISTANT:
                yield "assistant", part.text.removesuffix(TORN_MARK)
            elif type(part) is Text and message.role is Role.NOTICE:
                yield "user", reader.bare_command(part.text)
            elif self.tools and type(part) is Call:
                yield from (("tool", text) for text in (*strings_in(part.input), part.name))
            elif type(part) is Result:
                yield "user", reason_for_refusal(part)
                if self.tools:
                    yield "tool", reader.tool_words(part.text.removesuffix(TORN_MARK))


def _folder_of(message: Message, source: Source) -> str:
    envelope = source.reader.envelope(message.data or {})
    return (envelope and envelope.folder) or source.envelope.folder


def _end_of_base64(text: str, at: int) -> int:
    """Where the encoded data that holds this place ends, or 0 if none does."""
    run = re.compile("[A-Za-z0-9+/]*")
    before = run.findall(text[max(at - _BASE64_RUN, 0) : at][::-1])[0]
    after = found[0] if (found := run.match(text, at, at + _BASE64_RUN)) else ""
    whole = before + after
    is_mixed = len(whole) >= _BASE64_RUN and len(set(whole)) > 16 and whole.lower() != whole
    return at + len(after) if after and is_mixed else 0


def _match(message: Message, hit: _Hit) -> Json:
    role, text, start, end = hit
    first, last = max(start - _BEFORE, 0), end + _AFTER
    before, found, after = (
        whole_characters(re.sub(r"\s+", " ", piece))
        for piece in (text[first:start], text[start:end], text[end:last])
    )
    before = f"...{before}" if first else before.lstrip()
    after = f"{after}..." if last < len(text) else after.rstrip()
    return {
        "role": role,
        "time": message.time or None,
        "line": message.line,
        "snippet": before + found + after,
        "span": [len(before), len(before) + len(found)],
    }
