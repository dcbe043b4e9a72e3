"""The words that all formats use for speakers, parts and counts."""

from cr.model.message import Call, Part, Result, Thinking
from cr.model.reader import Role
from cr.storage.lines import Json

SPEAKERS = {
    Role.USER: "User",
    Role.ASSISTANT: "Assistant",
    Role.TOOL: "Tool",
    Role.NOTICE: "Client",
    Role.SUMMARY: "Summary of earlier turns",
    Role.ERROR: "API error",
}
TIMES = "Times are UTC."


def label(part: Part) -> str:
    """Empty for a part that needs none."""
    if isinstance(part, Call):
        return f"Tool call: {' '.join(part.name.split())[:200]}"
    if isinstance(part, Result):
        return "Tool error" if part.has_failed else "Tool result"
    return "Thinking" if isinstance(part, Thinking) else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def counts_in_words(counts: Json) -> str:
    """What there is none of goes unsaid."""
    masked = f"{plural(counts['secrets'], 'secret')} masked" if counts.get("secrets") else ""
    secrets = f"{masked or 'No secret was found'}; images were not examined."
    if "messages" not in counts:
        return secrets
    damaged, tools = counts["malformed"], counts["tools_omitted"]
    media, empty, large = counts["base64_omitted"], counts["no_text"], counts["oversized"]
    read = [plural(counts["messages"], "message")]
    read += [f"{plural(damaged, 'malformed line')}, read as far as possible"] * bool(damaged)
    read += [f"{plural(large, 'oversized record')}, kept whole"] * bool(large)
    left_out = [f"{tools:,} tool calls and results (--tools adds them)"] * bool(tools)
    left_out += [f"{plural(media, 'image')} or other base64 data"] * bool(media)
    words = f"{'; '.join(read)}." + f" Left out: {', '.join(left_out)}." * bool(left_out)
    if empty:
        words += f" {plural(empty, 'record')} held nothing {'else ' * bool(left_out)}to show."
    return f"{words} {secrets}" if "secrets" in counts else words
