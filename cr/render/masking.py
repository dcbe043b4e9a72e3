"""Mask secrets. A value is masked everywhere in a session, also before its first clue."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from cr.model.message import Call, Media, Message, Part, input_as_text
from cr.render.secret_values import Secret
from cr.render.secrets import secrets_in

_START = 6  # a known text is looked up by so many of its first characters
_OVERLAP = 64  # how far before the end of one secret another is looked for
_FEW = 12  # so many starts are quicker to search for one by one
_KEY_MASK = "[masked private key]"
_KEY_MASKS = re.compile(r"(\[masked private key\])(?:(?:\s|\\[nr]){1,20}\1)+")


class Mask:
    """Call it on any text. `masked` has the secrets that it has taken out since it was cleared."""

    def __init__(self, hidden: Iterable[str], finds_secrets: bool) -> None:
        self.finds_secrets = finds_secrets
        self.masked: set[str] = set()
        self.secrets: dict[Secret, None] = {}
        self._spelled: dict[str, Secret] = {}
        self._lengths: dict[str, list[int]] = {}  # of the spellings, by their start
        self._ends: set[str] = set()
        self._starts: re.Pattern[str] | None = None
        self.add(Secret("text", text) for text in hidden)

    def add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            if secret not in self.secrets:
                self.secrets[secret], self._starts = None, None
                for text in _spellings(secret.after + secret.value):
                    known = self._spelled.setdefault(text, secret)
                    if known.part_of and secret.part_of.startswith(known.part_of):
                        self._spelled[text] = secret  # more of the same key has come to light
                    self._ends.add(text[-_START:])
                    lengths = self._lengths.get(text[:_START], ())
                    self._lengths[text[:_START]] = sorted({*lengths, len(text)}, reverse=True)

    @contextmanager
    def apart(self) -> Iterator[set[str]]:
        """What is masked meanwhile is added to this set, and not to `masked`."""
        masked, self.masked = self.masked, set()
        try:
            yield self.masked
        finally:
            self.masked = masked

    def as_plain(self) -> list[tuple[str, ...]]:
        return [tuple(secret) for secret in self.secrets]

    def add_plain(self, secrets: Iterable[tuple[str, ...]]) -> None:
        self.add(map(Secret._make, secrets))

    def __call__(self, text: str) -> str:
        if self.finds_secrets:
            self.add(secrets_in(text.encode(errors="replace")))
        return self.known(text)

    def known(self, text: str) -> str:
        """Without the secrets that have been found so far."""
        if len(self._lengths) <= _FEW and not any(map(text.__contains__, self._lengths)):
            return text
        pieces, done = [], 0
        for start, end, secret in self._places(text):
            if end > done:  # of two that overlap, nothing is left
                self.masked.add(secret.part_of or secret.value)
                is_inside = start < done
                pieces += [text[done:start], "" if is_inside else f"[masked {secret.kind}]"]
                done = end
        text = "".join([*pieces, text[done:]]) if pieces else text
        return _KEY_MASKS.sub(r"\1", text) if _KEY_MASK in pieces else text

    def _places(self, text: str) -> Iterator[tuple[int, int, Secret]]:
        self._starts = self._starts or re.compile(_any_of(sorted(self._lengths)))
        at = 0
        while found := self._starts.search(text, at):
            start, at = found.start(), found.start() + 1
            starts = (found[0][:size] for size in range(len(found[0]), 0, -1))
            for length in (length for each in starts for length in self._lengths.get(each, ())):
                end = start + length
                is_likely = end <= len(text) and text[max(start, end - _START) : end] in self._ends
                if is_likely and (secret := self._spelled.get(text[start:end])):
                    at = max(at, end - _OVERLAP)
                    yield end - len(secret.value) if secret.after else start, end, secret
                    break

    def in_messages(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if self._spelled:
                message.words = message.words and self.known(message.words)
                for part in message.parts:
                    self._in_part(part)
            yield message

    def _in_part(self, part: Part) -> None:
        if isinstance(part, Call):
            part.name = self.known(part.name)
            if self.known(part.text) != part.text:
                part.input = self._in_value(part.input)
                part.text = self.known(input_as_text(part.input))
        elif not isinstance(part, Media):
            part.text = self.known(part.text)

    def _in_value(self, value: Any, name: str = "") -> Any:
        if type(value) is dict:
            return {self.known(key): self._in_value(each, key) for key, each in value.items()}
        if type(value) is list:
            return [self._in_value(each) for each in value]
        if type(value) not in (str, int):
            return value
        # A word that is a secret only after its name, as a call's text spells the two.
        for text in (f"{name}: {value}", f'{name}":"{value}', f'{name}":{value}') if name else ():
            if secret := self._spelled.get(text):
                self.masked.add(secret.value)
                return f"[masked {secret.kind}]"
        return value if (masked := self.known(str(value))) == str(value) else masked


def _spellings(text: str) -> set[str]:
    """As it stands in JSON, in JSON inside JSON, in a URL, in HTML and in a shell's quotes."""
    if re.fullmatch(r"[\w.-]+", text, re.ASCII):
        return {text}
    from html import escape
    from urllib.parse import quote, quote_plus, unquote

    found = set()
    for plain in {text, unquote(text), re.sub(r"\\([\\\"'/$!])", r"\1", text)}:
        found |= {plain, escape(plain), plain.replace("'", "'\\''")}
        for is_ascii in (False, True):
            once = json.dumps(plain, ensure_ascii=is_ascii)[1:-1]
            found |= {once, once.replace("/", "\\/"), json.dumps(once, ensure_ascii=is_ascii)[1:-1]}
        found |= {to_url(plain, "", errors="replace") for to_url in (quote, quote_plus)}
    return {each for each in found if len(each.strip()) >= min(len(text.strip()), _START)}


def _any_of(words: list[str]) -> str:
    """A pattern for sorted words that branches at each character, so many cost as little as few."""
    branches = [
        re.escape(first) + _any_of([word[1:] for word in group])
        for first, group in groupby(words, lambda word: word[:1])
        if first
    ]
    if len(branches) <= 1 and all(words):
        return "".join(branches)
    return f"(?:{'|'.join(branches)}){'' if all(words) else '?'}" if branches else ""
