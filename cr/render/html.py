"""One self-contained page. Its policy lets it run its own script and make no request."""

from __future__ import annotations

import hashlib
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from cr.model.blocks import one_line
from cr.model.message import Media, Message, Part, Result, Text
from cr.model.reader import Role
from cr.render.labels import SPEAKERS, label
from cr.storage.lines import Json, string

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# The browser lays out only the groups that are in view.
GROUP = 40
# Longer text is shown as it is: formatting it would take long and help little.
MAX_FORMATTED = 50_000
_MARKUP = ("`", "*", "#", "|", "](", "\n- ", "\n1. ", "\n> ")
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@cache
def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def opening(title: str) -> str:
    script = b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; script-src 'sha256-{script}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer"><link rel="icon" href="data:,">
<title>Session {escape(title)}</title><style>{_asset("page.css")}</style></head><body>
<nav><div>
<input id="search" type="search" placeholder="Search (press /)" aria-label="Search">
<select id="sessions" aria-label="Go to a session" hidden></select>
<button id="unfold" aria-pressed="false" title="Fold or unfold all tool calls (t)">Tools</button>
<button id="theme" title="Switch between light and dark (d)">Theme</button>
</div></nav>
<div id="found" hidden><p id="count" role="status"></p><div id="hits"></div>
<button id="more">More matches</button></div>
<main>
"""


def closing() -> str:
    keys = "/ search, Enter next match, Esc back, j and k next and previous, t tools, d theme"
    script = _asset("page.js")
    return f'</main><p class="keys">Keys: {keys}</p><script>{script}</script></body></html>\n'


def session(about: Json, messages: Iterable[Message], marks: dict[int, str]) -> Iterator[str]:
    facts = (about["session"], string(about["project"]))
    title = escape(about["title"] or f"Session {about['session']}")
    yield f'<section class="session"><header><h1>{title}</h1>'
    yield f"<p>{' &middot; '.join(map(escape, filter(None, facts)))}</p></header>"
    yield '<div class="group">'
    speaker = None
    for count, message in enumerate(messages, 1):
        role, line, parts = message.role, message.line, message.parts
        mark = marks.get(line, "")
        if not count % GROUP:
            yield '</div><div class="group">'
        if role is Role.BOUNDARY:
            yield '<p class="mark compaction">The conversation was compacted here</p>\n'
        elif not parts or mark not in ("", "branch"):
            what = f"{mark} at line {line}" if parts else f"Line {line} is damaged"
            yield f'<p class="mark damage">{what}</p>\n'
        if parts:
            turn = Role.ASSISTANT if role is Role.TOOL else role, message.remark, mark
            yield _article(message, mark == "branch", turn == speaker and role is not Role.USER)
        speaker = turn if parts else None


def session_end(counts: str) -> str:
    return f"</div><footer>{escape(counts)}</footer></section>\n"


def _article(message: Message, is_abandoned: bool, continues: bool) -> str:
    role, time, line, remark = message.role, message.time, message.line, message.remark
    tags = [remark] * bool(remark) + ["abandoned branch"] * is_abandoned
    heading = f"<b>{SPEAKERS[role]}</b>" + "".join(f"<i>{tag}</i>" for tag in tags)
    heading += f"<time>{escape(time[:16].replace('T', ' '))} &middot; line {line}</time>"
    classes = role.value + " branch" * is_abandoned + " continues" * continues
    body = "".join(_part(part, role) for part in message.parts)
    return f'<article class="{classes}" tabindex="-1"><h2>{heading}</h2>{body}</article>\n'


def _part(part: Part, role: Role) -> str:
    text = part.text
    if isinstance(part, Media):
        return _image(part) or f'<p class="omitted">{text}</p>'
    if not isinstance(part, Text):
        has_failed = isinstance(part, Result) and part.has_failed
        kind = "failure" if has_failed else type(part).__name__.lower()
        return _folded(kind, label(part), text, f"<pre>{escape(text, False)}</pre>")
    if role is Role.SUMMARY:
        return _folded("summary", "Summary", text, _formatted(text))
    plain = f'<div class="plain">{escape(text, False)}</div>'
    if role is Role.NOTICE:
        return _folded("notice", "From the client", text, plain)
    return _formatted(text) if role is Role.ASSISTANT else plain


def _folded(kind: str, title: str, text: str, body: str) -> str:
    summary = f"<summary><b>{escape(title)}</b> {escape(one_line(text, 110))}</summary>"
    return f'<details class="{kind}">{summary}{body}</details>'


def _image(image: Media) -> str | None:
    kind, data = image.media_type, image.base64
    if kind not in _IMAGE_TYPES or not re.fullmatch("[A-Za-z0-9+/=]+", data):
        return None
    return f'<img loading="lazy" alt="An image from the session" src="data:{kind};base64,{data}">'


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.startswith(("https://", "http://"))

    parser = WebLinksOnly("js-default", {"html": False, "breaks": True})
    return parser.disable(["image", "reference", "entity"])


def _formatted(text: str) -> str:
    if len(text) > MAX_FORMATTED or not any(sign in text for sign in _MARKUP):
        return f'<div class="plain">{escape(text, False)}</div>'
    return f'<div class="rich">{_markdown().render(text)}</div>'
