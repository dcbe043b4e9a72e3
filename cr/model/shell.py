"""Which files a shell command may have changed. In doubt, it has."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import filterfalse

from cr.model.operations import Shell, ToolUse

# These change files that they do not name: checkouts, formatters, and edits of many files at once.
_SWEEPING = re.compile(
    r"git (?:-C \S+ )?(?:checkout(?! -b)|switch(?! -c)|restore|reset --hard|stash|pull|merge(?!-)"
    r"|rebase|apply|am\b|cherry-pick|revert)|pr checkout"
    r"|fmt\b(?![.\"]| -[ld]\b)|(?<![-\w])(?:format|prettier|black|isort|pre-commit|patch|rsync)\s"
    r"(?!--check)|[ :]format$|[-:]fix\b|--write\b|imports -w"
    r"|\b(?:npm|pnpm|yarn|bun|make|just|mise)(?: run)? (?:check|lint|fix|gen)"
)
_IN_PLACE = re.compile(r"(?:sed(?<!\w...)|perl(?<!\w....)) (?:-\w+ ){0,4}-\w{0,4}i")
_MANY = re.compile(r"\*\.|/\*|\$\{?[A-Za-z]|\bxargs\b|-exec\b")
_ONLY_READS = re.compile(
    r"\s*(?:(?:cat|head|tail|grep|rg|wc|ls|nl|diff|stat|file|echo|cd|sort|uniq|cut|sed -n|pytest"
    r"|git (?:add|diff|log|show|status|blame|grep|commit))(?:\s|$)|$)"
)
_LOOKS = re.compile(r"(?:^|_)(?:read|get|list|ls|find|search|grep|view|fetch)(?:$|_|[A-Z])")
_STEP_END = re.compile(r"[|;&\n]")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_HARMLESS_REDIRECT = re.compile(r">&\d|> ?/dev/null")


def other_tool(use: ToolUse) -> Iterator[Shell]:
    """A tool that we do not know may have changed the files that it names, unless it only looks."""
    if not _LOOKS.search(use.name):
        yield Shell(f"tool {use.input}")


@lru_cache(256)  # builds and tests are run again and again
def changes_of(command: str) -> Callable[[str], bool]:
    """A test for whether the command may have changed a file of a given name."""
    bare = _HARMLESS_REDIRECT.sub("", _QUOTED.sub("''", command))
    steps = [*filterfalse(_ONLY_READS.match, filter(None, _STEP_END.split(bare)))]
    if not steps and ">" not in bare:
        return lambda name: False
    # A shell's own -c puts the real command in quotes.
    acting = command if re.search(r"sh -l?c ", bare) else "\n".join(steps)
    if _SWEEPING.search(acting + "\n") or (_IN_PLACE.search(acting) and _MANY.search(command)):
        return lambda name: True
    return lambda name: name in command
