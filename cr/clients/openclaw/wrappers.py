"""What OpenClaw and pi put around a prompt, or send in its place."""

import re

_NOT_TYPED = (
    "Read HEARTBEAT.md if it exists", "Follow the heartbeat monitor scratch", "[OpenClaw ",
    "A new session was started via /new", "Pre-compaction memory flush", "[Inter-session message]",
    "[cron:", "[System Message]", "[Subagent Context]", "A background task \"", "GatewayRestart:",
    "An async command you ran earlier has completed", "A scheduled reminder has been triggered",
)  # fmt: skip
_CURRENT = "[Current message - respond to this]\n"
_LABEL = r"[^\n]{0,200}(?:\(untrusted[^\n]{0,200}\):|⟦openclaw:ctx⟧)[ \t]*\n"
# One piece in front of the prompt.
_BEFORE = (
    rf"(?s)\s*(?:{_LABEL}(?:```json\n.*?(?:\n```|\Z)|.*?(?:\n\n|\Z))"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|<(?P<tag>skill|file|active_memory_plugin)(?: name=[^\n]*)?>\n.*?(?:</(?P=tag)>|\Z)"
    r"|System(?: \(untrusted\))?: \[[^\n]*|\[media attached[^\n]*|To send an image back, [^\n]*"
    r"|Note: The previous agent run was aborted[^\n]*"
    r"|\[[A-Z][^\]\n]{0,200} \d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{0,40}\])"  # channel and time
)
_AFTER = r"\n(?:\[message_id: |Context: ⟦|Untrusted context \(metadata|<<<BEGIN_OPENCLAW)"


def unwrapped(text: str) -> str:
    text, start = text.rpartition(_CURRENT)[2], 0
    if any(sign in text for sign in "[<:"):
        while piece := re.compile(_BEFORE).match(text, start):
            start = piece.end()
        text = re.split(_AFTER, text[start:], maxsplit=1)[0]
    return "" if text.lstrip().startswith(_NOT_TYPED) else text
