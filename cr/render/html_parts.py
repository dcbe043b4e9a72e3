"""The parts of a message as HTML: prose, notices, images, and tool calls with their results."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

from cr.model.blocks import one_line
from cr.model.message import Call, Media, Part, Result, Text
from cr.model.reader import Role
from cr.render.calls import FileEdit, command_of, edits_of, path_of, subject_of, without_colours
from cr.render.labels import label
from cr.storage.lines import mapping

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Longer text is shown as it is: formatting or comparing it would take long and help little.
MAX_FORMATTED, _MAX_LINES_COMPARED = 50_000, 300
_MARKUP = ("`", "*", "#", "|", "](", "\n- ", "\n1. ", "\n> ")
_WEB = ("https://", "http://")
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Clients put such tags around their notices. The names of HTML's own have no - or _.
_CLIENT_TAG = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)>")
_ANY_TAG = re.compile(r"<(/?)([a-z][a-z_-]{0,60})>")
_DIFF_TAGS = {"+": "ins", "-": "del"}


def part_html(part: Part, role: Role) -> str:
    if isinstance(part, Media):
        return _image(part)
    text = without_colours(part.text)
    if isinstance(part, Result):
        title = label(part) + (f" of {one_line(part.call.name, 80)}" if part.call else "")
        return _folded("tool failed" if part.has_failed else "tool", title, text, _pre(text))
    if not isinstance(part, Text):
        return _folded("thinking", label(part), text, _plain(text))
    if role is Role.SUMMARY:
        return _folded("summary", "Summary", text, _formatted(text))
    if role is Role.NOTICE:
        return _notice(text)
    return _formatted(text) if role is Role.ASSISTANT else _plain(text)


class ToolUse:
    """A call, which becomes HTML when its result has come or is no longer waited for."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.media: list[Media] = []
        self.is_answered_elsewhere = False
        self._result = ""
        self._has_failed = False

    def answer(self, result: Result, anchor: str, when: str) -> None:
        heading = f'<h3 id="{anchor}">{label(result)} <a href="#{anchor}">{when}</a></h3>'
        self._result = heading + _pre(without_colours(result.text) or "(no text)", "result")
        self._has_failed = result.has_failed

    def __str__(self) -> str:
        call, edits = self.call, edits_of(self.call)
        subject = escape(one_line(subject_of(call), 160), False)
        if edits or (subject and subject_of(call) == path_of(call)):
            subject = _file_names([*dict.fromkeys(e.path for e in edits)] or [path_of(call)])
        is_answered = self._result or self.is_answered_elsewhere
        state = "failed" if self._has_failed else "" if is_answered else "no result"
        summary = f"<b>{escape(one_line(call.name, 80))}</b> " + f"<i>{state}</i> " * bool(state)
        return (
            f'<details class="tool{" failed" * self._has_failed}"><summary>{summary}{subject}'
            f"</summary>{_input(call, edits)}{self._result}</details>"
            + "".join(map(_image, self.media))
        )


def _file_names(paths: list[str]) -> str:
    """The name comes before its folder, since the end of the line may be cut off."""
    split = [re.split(r"[/\\](?=[^/\\]+$)", one_line(path, 4000)) for path in paths]
    names = ", ".join(f"<code>{escape(pieces[-1])}</code>" for pieces in split)
    return f"{names} in {escape(split[0][0])}" if len(split) == 1 and split[0][1:] else names


def _input(call: Call, edits: list[FileEdit]) -> str:
    if command_of(call) or not any(edit.old or edit.new or edit.patch for edit in edits):
        return _pre(call.text) if call.input else ""
    options = (f"{k}: {v}" for k, v in mapping(call.input).items() if v and type(v) in (bool, int))
    title = "".join(f" ({option})" for option in options)
    return "".join(
        f'<pre class="diff"><b>{escape(edit.path + title)}</b>\n{_diff(edit)}</pre>'
        for edit in edits
    )


def _diff(edit: FileEdit) -> str:
    lines = edit.patch.splitlines() or _compared(edit.old.splitlines(), edit.new.splitlines())
    pieces = []
    for tag, run in groupby(lines, lambda line: _DIFF_TAGS.get(line[:1], "span")):
        text = escape("\n".join(run), False)
        pieces.append(f"<{tag}>{text}\n</{tag}>")
    return "".join(pieces)


def _compared(old: list[str], new: list[str]) -> Iterator[str]:
    spans = [("replace", 0, len(old), 0, len(new))]
    if old and max(len(old), len(new)) <= _MAX_LINES_COMPARED:
        spans = [*SequenceMatcher(None, old, new).get_opcodes()]
    for change, old_start, old_end, new_start, new_end in spans:
        yield from (("  " if change == "equal" else "- ") + x for x in old[old_start:old_end])
        if change != "equal":
            yield from ("+ " + line for line in new[new_start:new_end])


def prompt_html(text: str, words: str) -> str:
    """The words that the user typed, and then what the client put around them in `text`."""
    text, words = without_colours(text), without_colours(words)
    around = text.replace(words, "", 1) if words in text else text
    typed = _without_tags(words) if _is_wrapped(words) else words
    return _plain(typed) * bool(typed) + _notice(around)


def _is_wrapped(text: str) -> bool:
    tag = _CLIENT_TAG.match(text)
    return bool(tag and text.rstrip().endswith(f"</{tag[1]}>"))


def _without_tags(text: str) -> str:
    """Each opening tag that is closed again becomes a label."""
    closed = {name for slash, name in _ANY_TAG.findall(text) if slash}

    def replace(tag: re.Match[str]) -> str:
        if tag[2] not in closed:
            return tag[0]
        return "" if tag[1] else f"{re.sub('[-_]', ' ', tag[2]).capitalize()}: "

    return _ANY_TAG.sub(replace, text).strip()


def _notice(text: str) -> str:
    text = _without_tags(text)
    return _folded("notice", "Notice", text, _plain(text)) if text else ""


def _folded(kind: str, title: str, text: str, body: str) -> str:
    summary = f"<summary><b>{escape(title)}</b> {escape(one_line(text, 160), False)}</summary>"
    return f'<details class="{kind}">{summary}{body}</details>'


def _plain(text: str) -> str:
    return f'<div class="plain">{escape(text, False)}</div>'


def _pre(text: str, kind: str = "input") -> str:
    return f'<pre class="{kind}">{escape(text, False)}</pre>'


def _image(image: Media) -> str:
    kind, data = image.media_type, image.base64
    if kind not in _IMAGE_TYPES or not re.fullmatch("[A-Za-z0-9+/=]+", data):
        return f'<p class="omitted">{image.text}</p>'
    return f'<img alt="An image from the session" src="data:{kind};base64,{data}">'


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": False, "breaks": True})
    parser.add_render_rule("link_open", _link)
    return parser.disable(["image", "reference", "entity"])


def _link(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    """Only a link to the web leads anywhere. One to a file just names it."""
    target = str(tokens[at].attrs["href"])
    return f'<a {"href" if target.startswith(_WEB) else "title"}="{escape(target)}">'


def _formatted(text: str) -> str:
    if len(text) > MAX_FORMATTED or not any(sign in text for sign in _MARKUP):
        return _plain(text)
    return f'<div class="rich">{_markdown().render(text)}</div>'
