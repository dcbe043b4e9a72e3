"""Markdown. A message keeps its own formatting, but cannot reach outside itself."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from cr.model.message import Media, Part, Text
from cr.model.reader import Role
from cr.render.entries import Entry, landmark
from cr.render.labels import SPEAKERS, TIMES, label
from cr.safe import printable
from cr.storage.lines import Json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A code span on one line, an escape, or what would become HTML, an image or a script link.
_INLINE = r"(?<!`)(`+)(?!`)[^`\n|]{1,400}\1(?!`)|\\[\\`<!\]]|<|!(?=\[)|\](?=\((?!https?://)|:)|`"


# Backticks at the margin, down to a line of as many or more, or else to the end of the text.
_PLAIN_FENCE = r"(?m)^(`{3,})[^`\n]*$(?s:.*?)(?:\n(?P<end> {0,3}\1`*[ \t]*)$|\Z)"
_ESCAPES = {ord(sign): f"\\{sign}" for sign in "\\`*_<[]"}


def markdown_of_parts(parts: list[Part]) -> str:
    return "".join(map(_part, parts))


def as_markdown(about: Json, entries: Iterable[Entry]) -> Iterator[bytes]:
    title = f"# Session {literal(about['session'])}"
    yield f"{title}\n\n{literal(about['path'])}\n\n{TIMES}\n\n".encode()
    turn, reply, tool = None, SPEAKERS[Role.ASSISTANT], SPEAKERS[Role.TOOL]
    for line, speaker, time, remark, said in entries:
        if not said:
            turn = None
            yield f"---\n\n*{literal(landmark(line, speaker, remark))}.*\n\n".encode()
            continue
        # A reply's records and its tools' results read as one turn.
        if speaker not in (reply, tool) or turn != (reply, remark):
            turn = speaker, remark
            details = literal(time[:16].replace("T", " "))
            details = f"{details}, {remark}" if details and remark else details or remark
            yield (f"## {speaker}\n\n*{details}*\n\n" if details else f"## {speaker}\n\n").encode()
        yield said


def _part(part: Part) -> str:
    if isinstance(part, Text):
        return f"{contained(part.text)}\n\n"
    if isinstance(part, Media):
        return f"*{part.text}*\n\n"
    return f"**{literal(label(part))}**\n\n{fenced(part.text)}\n\n"


def fenced(text: str) -> str:
    longest = max(map(len, re.findall("```+", text))) if "```" in text else 2
    fence = "`" * (longest + 1)
    return f"{fence}\n{text.rstrip()}\n{fence}"


@lru_cache(256)  # labels and times recur
def literal(text: str) -> str:
    return printable(text).translate(_ESCAPES)


@cache
def _block_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


def contained(text: str) -> str:
    """With HTML, images and odd links escaped outside code, and an open fence closed."""
    has_fence = "```" in text or "~~~" in text
    if not (has_fence or "<" in text or "]" in text):
        return text
    if not has_fence:
        return _escaped(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _around_plain_fences(text) or _around_fences(text)


def _around_plain_fences(text: str) -> str:
    """Empty unless all start at the margin and are closed. Most do, and the parser loads slowly."""
    pieces, done = [], 0
    for fence in re.finditer(_PLAIN_FENCE, text):
        if not fence["end"]:
            return ""
        pieces += [text[done : fence.start()], fence[0]]
        done = fence.end()
    pieces.append(text[done:])
    if any("```" in prose or "~~~" in prose for prose in pieces[::2]):
        return ""
    pieces[::2] = map(_escaped, pieces[::2])
    return "".join(pieces)


def _around_fences(text: str) -> str:
    lines = text.split("\n")
    tokens = _block_parser().parse("\n".join([*lines, "", "end"]))
    pieces, done = [], 0
    for token in tokens:
        if token.type == "fence" and token.map:
            start, end = token.map
            pieces += [*map(_escaped, lines[done:start]), *lines[start:end]]
            done = end
            if end > len(lines) + 1:
                pieces.append(token.markup)
    return "\n".join([*pieces, *map(_escaped, lines[done:])])


def _escaped(text: str) -> str:
    return re.sub(_INLINE, lambda found: found[0] if len(found[0]) > 1 else f"\\{found[0]}", text)
