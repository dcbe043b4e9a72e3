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
    words = (
        f"{counts['messages']} messages; {counts['malformed']} malformed lines,"
        f" {counts['oversized']} oversized records (kept), {counts['no_text']} records with no"
        f" text, {counts['base64_omitted']} base64 payloads omitted."
    )
    if counts["tools_omitted"]:
        words += f" The text of {counts['tools_omitted']} tool calls and results was left out;"
        words += " --tools includes it."
    return words
