"""The one table of problems. The checker, the fixer, the terminal and cr-problems(7) follow it."""

from enum import IntEnum

# Effects, as reports spell them.
BLOCKS, LOSES, NOTE = "blocks", "loses", "note"


class Risk(IntEnum):
    """What a repair gives up, of all that the model saw."""

    NONE = 0
    LOW = 1  # thinking, media, unreadable fragments, or turns that were rewound or compacted
    HIGH = 2  # text


class Problem:
    def __init__(self, effect: str, meaning: str, remedy: str, alters_content: bool) -> None:
        self.effect = effect  # at its worst: a rule may find that it is only a note
        self.meaning, self.remedy = meaning, remedy
        self.alters_content = alters_content  # which voids the signatures of later thinking


_STRUCTURE = {
    # Lines
    "wrong-encoding": (BLOCKS, "The file is not UTF-8", "write it as UTF-8"),
    "byte-order-mark": (LOSES, "The file starts with a byte order mark", "remove the mark"),
    "invalid-utf8": (LOSES, "A line holds bytes that are not UTF-8", "replace those bytes"),
    "torn-line": (LOSES, "A line was only half written", "keep the text that it holds"),
    "glued-lines": (LOSES, "Several records share a line", "give each its own line"),
    "split-line": (LOSES, "A record is spread over several lines", "join them"),
    "nul-bytes": (LOSES, "Part of the file is zeroed", "remove the zeros"),
    "junk-line": (BLOCKS, "A line is not a record", "remove it, or keep the record in it"),
    "no-final-newline": (LOSES, "The last line has no newline", "add it"),
    "line-order": (LOSES, "The lines are out of order", "sort them by their links and times"),
    "bad-header": (BLOCKS, "The session header is missing or wrong", "write it on line 1"),
    "duplicate-lines": (BLOCKS, "Lines were written twice", "remove the repeats"),
    "missing-ordinal": (BLOCKS, "A line lacks its number", "number it"),
    "old-format": (NOTE, "The entries have no ids (format 1)", "number them as the client does"),
    "cut-import": (LOSES, "An upgrade left history behind", "bring it back from the archive"),
    # Links
    "no-messages": (BLOCKS, "The file holds no conversation", "restore it: cr-backup --restore"),
    "lost-history": (LOSES, "A backup holds turns that the file has lost", "restore them"),
    "mixed-sessions": (LOSES, "The file holds unrelated sessions", "give each its own file"),
    "missing-id": (LOSES, "A record has no id", "give it the one that its child names"),
    "duplicate-id": (LOSES, "Two different records share an id", "rename the later one"),
    "dangling-parent": (LOSES, "A link to earlier messages is broken", "relink it"),
    "null-parent": (LOSES, "The conversation restarts in the middle", "relink it"),
    "parent-cycle": (BLOCKS, "The links run in a circle", "cut the circle and relink"),
    "unknown-link": (LOSES, "The chain runs through an unknown record", "link past it"),
    "progress-records": (LOSES, "Progress records are in the chain", "link past them"),
    "sidechain-tail": (BLOCKS, "The last turns are marked as a subagent's", "clear the mark"),
    "stale-leaf": (LOSES, "A resume would stop short of the end", "point it at the end"),
    "missing-boundary": (LOSES, "A summary has lost its compaction mark", "make it again"),
    "bad-boundary": (BLOCKS, "A compaction mark lacks its metadata", "add it"),
    "missing-summary": (LOSES, "A compaction has lost its summary", "write one from the history"),
    "broken-segment": (LOSES, "Turns kept by a compaction are cut off", "reconnect them"),
    "bypassed-compaction": (LOSES, "The chain runs past the last compaction", "reconnect it"),
    "missing-parent": (BLOCKS, "The file that a fork continues is gone", "let it stand alone"),
    "fork-offset": (BLOCKS, "A fork has lost its place in its parent", "find the place again"),
    "inherited-turns": (NOTE, "The repair changes turns of a fork's parent", "copy them into it"),
    "accidental-branch": (LOSES, "The client forked the conversation", "join both sides in order"),
    "abandoned-branch": (NOTE, "Some work is on an abandoned branch", "resume from another record"),
    # Records
    "bad-record": (BLOCKS, "A record lacks a field", "supply it, or unlink an empty record"),
    "bad-previous-id": (BLOCKS, "The last reply's id is not the API's", "remove its request id"),
    "error-turns": (BLOCKS, "Empty failed replies end the session", "remove them"),
    "rejected": (BLOCKS, "Requests are rejected, and the file does not show why", "rewind it"),
    "api-error": (NOTE, "The session records failed requests", "remove the error records"),
    # Outside the conversation
    "missing-row": (LOSES, "The picker's database does not have this session", "add it there"),
    "stale-path": (BLOCKS, "The picker's database has the wrong path", "correct it"),
    "empty-preview": (LOSES, "The picker hides it for lack of a preview", "fill that in"),
    "provider-gone": (BLOCKS, "Its provider is no longer configured", "name the current one"),
    "stale-screen": (LOSES, "New turns would not show on the screen", "reset the screen's rows"),
    "bad-database": (BLOCKS, "A database of the client cannot be used", "follow the advice given"),
    "hidden": (NOTE, "The picker does not list this session", "make it show"),
    "moved": (NOTE, "The session is not in its project's folder", "move it there"),
    "name-mismatch": (NOTE, "The file's name is not the id in it", "copy it with cr-split"),
    "huge-file": (NOTE, "The file is big enough to stall a client", "shrink it with --tidy"),
}

_CONTENT = {
    "bad-block": (BLOCKS, "A content block has the wrong shape", "keep its text"),
    "empty-text": (BLOCKS, "A text block or a prompt is empty", "remove it"),
    "blank-text": (BLOCKS, "A text block is only white space", "remove it"),
    "lone-surrogate": (BLOCKS, "A text holds half an emoji", "replace it with U+FFFD"),
    "nul-in-text": (BLOCKS, "A text holds NUL characters", "replace them with U+2400"),
    "extra-fields": (BLOCKS, "A block has fields that the API refuses", "remove them"),
    "refused-block": (BLOCKS, "The API does not know a type of block", "turn it into text"),
    "bad-signature": (BLOCKS, "The API refuses a thinking block", "remove the thinking"),
    "thinking-only-reply": (BLOCKS, "A reply ends in thinking", "remove the thinking"),
    "stale-thinking": (NOTE, "Thinking follows changed content", "remove it, as the API requires"),
    "foreign-reasoning": (BLOCKS, "Reasoning is of another account or provider", "remove it"),
    "foreign-compaction": (BLOCKS, "A summary cannot be decrypted", "write one from the history"),
    "bad-item-id": (BLOCKS, "An item has an id that the API refuses", "remove the id"),
    # Tools
    "huge-arguments": (BLOCKS, "A tool call's arguments are too long", "shorten them"),
    "bad-tool-call": (BLOCKS, "A tool call has a bad name or input", "correct it"),
    "bad-tool-id": (BLOCKS, "A tool call has an id that the API refuses", "rename it"),
    "duplicate-call": (BLOCKS, "Two tool calls share an id", "remove a copy, or rename one"),
    "duplicate-result": (BLOCKS, "A tool call has two results", "remove a copy, or make it text"),
    "orphan-result": (LOSES, "A tool result has no call", "turn it into text"),
    "displaced-result": (LOSES, "A tool result is not next to its call", "move it there"),
    "bad-result": (BLOCKS, "A tool result has the wrong shape", "correct it"),
    "open-call": (BLOCKS, "A tool call has no result", "answer it with an error"),
    "aborted-call": (BLOCKS, "An aborted reply holds a tool call", "finish or remove the call"),
    "partial-json": (LOSES, "A finished call is marked as unfinished", "remove the mark"),
    "server-tool-pair": (BLOCKS, "A server tool's call and result do not match", "remove both"),
    "stale-tool-reference": (BLOCKS, "A tool that is gone is referred to", "remove the reference"),
    # Media and size
    "bad-image": (BLOCKS, "The API refuses an image", "correct its type, or leave a note"),
    "bad-document": (BLOCKS, "The API refuses a PDF", "replace it with a note"),
    "request-too-large": (BLOCKS, "Media make the request too large", "replace the oldest"),
    "too-long": (BLOCKS, "The conversation is too long to send", "shorten it"),
}

PROBLEMS = {
    code: Problem(*row, alters_content=table is _CONTENT)
    for table in (_STRUCTURE, _CONTENT)
    for code, row in table.items()
}
