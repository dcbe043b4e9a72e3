"""Blocks that only the API's own tools write, and that only it can judge."""

import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from cr.model.blocks import is_server_result, text_block, text_of, type_of
from cr.model.record import FOREIGN, SERVER_TOOL, USER
from cr.repair.case import Case
from cr.repair.complaints import BAD_SERVER_RESULT
from cr.repair.finding import Finding
from cr.repair.mending import mend_blocks
from cr.repair.problems import Risk
from cr.storage.lines import mapping, string


def server_pairs(case: Case) -> Iterator[Finding]:
    records = case.replay.sent_with(SERVER_TOOL)
    if not records:
        return
    is_refused = case.ends_in(BAD_SERVER_RESULT)
    sound = set() if is_refused else _sound_pairs(case)
    records = case.replay.messages if is_refused else [*filterfalse(case.was_adapted, records)]

    def unpaired(block: Any) -> list[Any] | None:
        call = _server_id(block)
        if is_refused and mapping(block).get("citations"):  # these hold encrypted parts too
            return [{key: value for key, value in block.items() if key != "citations"}]
        if call is None or call in sound:
            return None
        content = block.get("content")
        return _as_words(string(mapping(content).get("text")) or string(content))

    yield from mend_blocks(case, records, "server-tool-pair", unpaired, Risk.LOW)


def results_in_replies(case: Case) -> Iterator[Finding]:
    """Some providers write their server tool's result into the reply as a plain result."""

    def mend(block: Any) -> list[Any] | None:
        return _as_words(text_of([block])) if type_of(block) == "tool_result" else None

    if case.needs_anthropic_shapes:
        replies = [r for r in case.replay.sent_with(FOREIGN) if r.results and not case.was_taken(r)]
        yield from mend_blocks(case, replies, "server-tool-pair", mend, Risk.LOW)


def _as_words(result: str) -> list[Any]:
    return [text_block(f"[Result of a server tool]\n{result}")] if result.strip() else []


def _server_id(block: Any) -> str | None:
    if type_of(block) == "server_tool_use":
        return string(block.get("id"))
    is_result = is_server_result(block) and type_of(block) != "mcp_tool_result"
    return string(block.get("tool_use_id")) if is_result else None


def _sound_pairs(case: Case) -> set[str]:
    """Calls with a result and no prompt in between, and those that may yet get one."""
    sound: set[str] = set()
    waiting: set[str] = set()
    may_stay_open = case.forgives("open-server-call")
    blocks = (b for r in case.replay.sent_with(SERVER_TOOL) for b in case.transcript.blocks(r))
    answered = {_server_id(block) for block in blocks if is_server_result(block)}
    for record in case.replay.messages:
        if record.kind is USER and not record.results:
            sound |= waiting - answered if may_stay_open else set()
            waiting.clear()
        for block in case.transcript.blocks(record) if record.flags & SERVER_TOOL else ():
            call = _server_id(block)
            if call and type_of(block) == "server_tool_use":
                if re.fullmatch(r"srvtoolu_\w+", call, re.ASCII) or not case.needs_anthropic_shapes:
                    waiting.add(call)
            elif call and call in waiting:
                sound.add(call)
    return sound | waiting if case.is_live or may_stay_open else sound


def stale_references(case: Case) -> Iterator[Finding]:
    gone = case.error and re.findall(r"Tool reference '([^']+)' not found", case.error)
    if not gone:
        return

    def is_stale(block: Any) -> bool:
        return type_of(block) == "tool_reference" and block.get("tool_name") in gone

    def without(block: Any) -> list[Any] | None:
        if is_stale(block):
            return [text_block(f"[The tool {block['tool_name']} is no longer available]")]
        content = mapping(mapping(block).get("content"))
        found = content.get("tool_references")
        if not isinstance(found, list) or not any(map(is_stale, found)):
            return None
        kept = [reference for reference in found if not is_stale(reference)]
        return [block | {"content": content | {"tool_references": kept}}]

    yield from mend_blocks(case, case.replay.messages, "stale-tool-reference", without, Risk.LOW)
