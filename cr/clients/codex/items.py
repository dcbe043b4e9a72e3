"""Items of the Responses API, which are what a rollout sends, and how they read as blocks."""

import re
from typing import Any

from cr.model.blocks import RESULT_AS_TEXT, as_blocks, text_block, text_of, type_of
from cr.storage.lines import Json, mapping, parse, string

# By type of call, the field that holds its arguments.
CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "local_shell_call": "action",
    "tool_search_call": "arguments",
}
OUTPUTS = ("function_call_output", "custom_tool_call_output")
SEALED_SUMMARIES = ("compaction", "compaction_summary")
TEXT_PARTS = ("input_text", "output_text", "text")

_NOTICE_TAGS = (
    r"environment_context|user_instructions|turn_aborted|subagent_notification|skill|user_action"
    r"|user_shell_command|hook_prompt|goal_context|recommended_plugins|codex_internal_context"
)
# Each is a part of its own, so it starts a text. Further in, the user only mentions the tag.
_NOTICES = (
    rf"(?s)(\s*(<({_NOTICE_TAGS})[ >].*?</\3>|</?image( name=[^>\n]*)?>"
    r"|# AGENTS\.md instructions.*</INSTRUCTIONS>))*"
)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_NOT_TYPED = (RESULT_AS_TEXT, "Warning: apply_patch was", "Warning: The maximum number of")
_FAILURES = (
    "apply_patch verification failed", "patch rejected", "Script failed", "aborted",
    "exec_command failed", "write_stdin failed", "exec command rejected", "execution error",
    "failed to parse function arguments", "failed in sandbox", "unsupported call",
)  # fmt: skip
_BAD_EXIT = r"(?m)^(Process exited with code|Exit code:) -?[1-9]"


def payload_of(data: Json) -> Json:
    payload = data.get("payload")
    return payload if type(payload) is dict else {}


def items_of(data: Json) -> list[Json]:
    """The items that a record sends: its own, or those that a compaction keeps."""
    if data.get("type") == "response_item":
        return [payload_of(data)]
    kept = payload_of(data).get("replacement_history") if data.get("type") == "compacted" else None
    return [item for item in kept if type(item) is dict] if type(kept) is list else []


def message_item(role: str, text: str) -> Json:
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return {"type": "message", "role": role, "content": [part]}


def typed_words(text: str) -> str:
    if text.startswith(_NOT_TYPED):
        return ""
    notices = re.match(_NOTICES, text)
    text = text[notices.end() if notices else 0 :].strip()
    if text.startswith("# ") and _AFTER_EDITOR_CONTEXT in text:
        return text.partition(_AFTER_EDITOR_CONTEXT)[2].strip()
    return text


def is_notice(item: Json) -> bool:
    """Whether it is a message in which the client speaks, and not the user or the model."""
    if item.get("type") != "message" or item.get("role") == "assistant":
        return False
    if item.get("role") != "user":
        return True
    about = mapping(item.get("internal_chat_message_metadata_passthrough"))
    origins = as_blocks(about.get("content_item_metadata"))
    sources = {type_of(mapping(origin).get("provenance")) for origin in origins}
    if sources == {"harness"}:
        return about.get("content_item_kinds") != ["compaction.summary"]
    parts = as_blocks(item.get("content"))
    return all(type_of(p) in TEXT_PARTS and not typed_words(string(p.get("text"))) for p in parts)


def blocks_of(item: Json) -> list[Any]:
    kind = type_of(item)
    if kind in ("message", "agent_message"):
        return [block_of(part) for part in as_blocks(item.get("content"))]
    if kind in CALLS:
        name = string(item.get("name", kind.removesuffix("_call")))
        call = {"type": "tool_use", "id": string(item.get("call_id")), "name": name}
        return [call | {"input": _arguments(item)}]
    if kind in OUTPUTS:
        content, has_failed = _output(item.get("output"))
        result = {"type": "tool_result", "tool_use_id": string(item.get("call_id"))}
        return [result | {"content": content, "is_error": has_failed}]
    if kind == "reasoning":
        parts = as_blocks(item.get("summary")) + as_blocks(item.get("content"))
        thoughts = (string(mapping(part).get("text")) for part in parts)
        return [{"type": "thinking", "thinking": "\n\n".join(thoughts)}]
    if kind in SEALED_SUMMARIES:
        return [{"type": "redacted_thinking", "data": item.get("encrypted_content")}]
    if kind == "web_search_call":
        return [{"type": "server_tool_use", "name": "web_search", "input": item.get("action")}]
    if kind == "image_generation_call" and (image := string(item.get("result"))):
        return [_image("image/png", image)]
    return []


def block_of(part: Any) -> Any:
    kind = type_of(part)
    if kind in TEXT_PARTS:
        return text_block(string(part.get("text")))
    if kind != "input_image":
        return text_block(string(part.get("refusal"))) if kind == "refusal" else part
    url = string(part.get("image_url"))
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    head, _, data = url.partition(";base64,")
    return _image(head.removeprefix("data:"), data)


def _image(media_type: str, data: str) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _arguments(call: Json) -> Any:
    given = call.get(CALLS[call["type"]])
    if call["type"] == "custom_tool_call":  # free text, such as a patch
        return {"input": given}
    parsed = parse(given.encode(errors="replace")) if type(given) is str else None
    return given if parsed is None else parsed


def _output(output: Any) -> tuple[Any, bool]:
    """What a tool said, and whether it failed. Only its words tell: no field records that."""
    if type(output) is not str:
        blocks = [block_of(part) for part in as_blocks(output)]
        return blocks, _reports_failure(text_of(blocks[:1]))
    if wrapped := wrapper_of(output):
        return string(wrapped["output"]), bool(wrapped["metadata"]["exit_code"])
    return output, _reports_failure(output)


def wrapper_of(output: str) -> Json | None:
    """Some tools' output is JSON, with the text beside an exit code."""
    wrapped = parse(output.encode(errors="replace")) if output.startswith('{"output":') else None
    return wrapped if wrapped and "exit_code" in mapping(wrapped.get("metadata")) else None


def _reports_failure(text: str) -> bool:
    end = text.find("\nOutput:")
    return text.startswith(_FAILURES) or (end > 0 and bool(re.search(_BAD_EXIT, text[:end])))
