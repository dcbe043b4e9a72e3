"""Shorten a text to the sentences that tell most, word for word and in their order."""

import re
from functools import cached_property

GAP = "[...]"
# What reads as code: a path or file name, an option, snake_case or camelCase.
NAME = re.compile(
    r"(?<![\w./@~-])(?!//|\.\.\.)(?:[\w./@~-]{2,120}\.[a-z]{1,5}|--[a-z][a-z-]{2,40}"
    r"|\w{0,60}(?:[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z])\w{0,60})(?![\w/])",
    re.ASCII,
)
DIRECTIVE = re.compile(
    r"\b(don'?t|do not|never|always|must|instead|wrong|stop|only|remember|make sure|prefer|avoid"
    r"|should(n'?t)?|actually|revert|undo|important)\b|^(no|not|wait)\b",
    re.IGNORECASE,
)
FINDING = re.compile(
    r"\b(found|because|cause[ds]?|turns out|the (issue|problem|bug|fix|reason)|decided?|chose"
    r"|instead|recommend|error|fail(s|ed|ing|ure)?|cannot|can't|doesn't|still|remaining)\b",
    re.IGNORECASE,
)
_OPTION = re.compile(r"[\s#*]{0,8}(\d{1,2}|[A-E]|Option \w)[.):]")
_LOG = re.compile(r'.{0,30}\d\d:\d\d:\d\d|\W{0,12}(at \S+ ?\(|File "|DEBUG|INFO|WARN|TRACE)')
_PIECE = re.compile(r".{40,300}?[.!?\u3002](?: +|$\n*)|.{1,300}(?: |$)\n*|.{1,300}\n*|\n+", re.M)
_FENCES = ("```", "~~~")
_LINES_OF_A_PASTE = 8


class Excerpt:
    """With `is_question`, the next message answers it, so its end and its options count most."""

    def __init__(self, text: str, is_question: bool = False) -> None:
        self.text, self.is_question = text, is_question

    @cached_property
    def pasted(self) -> int:
        """How many of its characters are logs, dumps and the like."""
        lines = self.text.split("\n")
        if len(lines) < _LINES_OF_A_PASTE:
            return 0
        return sum(len(line) + 1 for line in lines if _is_log(line))

    def within(self, room: float) -> str:
        if len(self.text) <= room:
            return self.text
        chosen: set[int] = set()
        for at in self._best_first:
            cost = len(self._pieces[at]) + len(GAP) * chosen.isdisjoint((at - 1, at + 1))
            if cost <= room:
                chosen.add(at)
                room -= cost
        if not chosen:
            start = self.text[: max(int(room) - len(GAP), 0)]
            return f"{start} {GAP}"
        kept = []
        for at, piece in enumerate(self._pieces):
            if at in chosen:
                kept.append(piece)
            elif at - 1 in chosen or not at:
                kept.append(GAP + "\n")
        return "".join(kept).rstrip()

    @cached_property
    def _pieces(self) -> list[str]:
        """Lines and sentences. Fences go, since an excerpt might keep only one of a pair."""
        pieces = _PIECE.findall(self.text)
        return [p for p in pieces if p.strip() and not p.lstrip().startswith(_FENCES)]

    @cached_property
    def _best_first(self) -> list[int]:
        seen: set[str] = set()
        worths = []
        for at, piece in enumerate(self._pieces):
            from_end = len(self._pieces) - 1 - at
            names = {*NAME.findall(piece), *piece.split("`")[1::2]} - seen
            seen |= names
            worth = min(len(names) * 60 / (len(piece) + 20), 2) + 3 / (1 + at) + 1 / (1 + from_end)
            worth += bool(FINDING.search(piece) or DIRECTIVE.search(piece))
            worth += bool(_OPTION.match(piece)) / 2
            if self.is_question:
                worth += 4 / (1 + from_end) + 2 * bool("?" in piece or _OPTION.match(piece))
            worths.append(worth / 4 if self.pasted and _is_log(piece) else worth)
        # Neighbours count too, so that passages are kept and not scattered lines.
        return sorted(
            range(len(worths)), key=lambda at: -worths[at] - sum(worths[max(at - 1, 0) : at + 2])
        )


def _is_log(line: str) -> bool:
    start = "".join(line[:120].split())
    return bool(_LOG.match(line)) or sum(map(str.isalpha, start)) < 0.7 * len(start)
