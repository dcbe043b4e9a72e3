"""Items that OpenAI's API refuses. The client sends them again on every turn.

Other providers write and accept all of these, so each rule waits for a sign of a refusal.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from cr.clients.codex import lineage
from cr.clients.codex.items import CALLS, SEALED_SUMMARIES, items_of, message_item, payload_of
from cr.errors import FAILURES
from cr.model.blocks import head_and_tail, type_of
from cr.model.record import ASSISTANT, THINKING, Record
from cr.model.tree import history
from cr.repair.case import Case
from cr.repair.complaints import REJECTED, TOO_LARGE, TOO_LONG, says
from cr.repair.edits import Remove, SetData
from cr.repair.finding import Finding
from cr.repair.problems import Risk
from cr.storage.lines import Json, encode, mapping, parse, search_back, string

MAX_ID, MAX_ARGUMENTS, MAX_KEY = 64, 1 << 20, 256
_KEPT_ARGUMENTS = 20_000
_ID_PREFIXES = {
    "message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc",
    "web_search_call": "ws", "compaction": "cmp",
}  # fmt: skip
_BAD_CHARACTER = r"[^A-Za-z0-9_-]"
_UNDECRYPTABLE = r"encrypted.content.{0,120}(could not|cannot|invalid)|invalid_encrypted_content"
_NOT_STORED = r"Items are not persisted|Item with id .{1,80} not found"
_UNPAIRED = r"of type 'reasoning' was provided without"
# Only OpenAI's own checks speak so.
_BY_OPENAI = rf"input\[\d+\]|Duplicate item found|{_NOT_STORED}|{_UNDECRYPTABLE}"


_ABOUT_A_NAME = r"(call|tool.?use|item)[_. ]?id|(tool|function)[_. ]?name|[.'`](id|name)\b"


def is_refused(case: Case) -> bool:
    """For a reason other than its size."""
    is_rejected = case.ends_in(f"{REJECTED}|{_BY_OPENAI}")
    return case.fails_silently or (is_rejected and not case.ends_in(f"{TOO_LONG}|{TOO_LARGE}"))


def _sent(case: Case) -> Iterator[tuple[Record, Json, list[Json]]]:
    for record in case.replay.order:
        data = case.transcript.own_data(record)
        yield record, data, items_of(data)


def _mend_items(case: Case, code: str, mend: Callable[[Json], bool]) -> Iterator[Finding]:
    """`mend` changes an id or a name in place, and says whether it did.

    A gateway may depend on its own ids, so an error about something else is no reason.
    """
    is_named = case.fails_silently or case.ends_in(f"{_BY_OPENAI}|{_ABOUT_A_NAME}")
    for record, data, items in _sent(case) if is_named and is_refused(case) else ():
        if any(list(map(mend, items))):
            yield Finding(code, record, [SetData(record, data)])


def item_ids(case: Case) -> Iterator[Finding]:
    seen: set[str] = set()

    def mend(item: Json) -> bool:
        name = item.get("id")
        if type(name) is not str:
            return False
        is_sound = name.startswith(_ID_PREFIXES.get(type_of(item), "")) and name not in seen
        seen.add(name)
        if is_sound and 0 < len(name) <= MAX_ID and not re.search(_BAD_CHARACTER, name):
            return False
        del item["id"]  # an item needs none
        return True

    # Clients that record no errors do not send ids either.
    return _mend_items(case, "bad-item-id", mend) if case.error else iter(())


def tool_names(case: Case) -> Iterator[Finding]:
    def mend(item: Json) -> bool:
        name = item.get("name")
        if type_of(item) not in CALLS or type(name) is not str:
            return False
        item["name"] = re.sub(_BAD_CHARACTER, "_", name) or "unnamed_tool"
        return bool(item["name"] != name)

    return _mend_items(case, "bad-tool-call", mend)


def call_ids(case: Case) -> Iterator[Finding]:
    given: dict[str, list[str]] = {}  # by old id, the new ones that await their output
    count = 0

    def mend(item: Json) -> bool:
        nonlocal count
        old = item.get("call_id")
        if type(old) is not str or 0 < len(old) <= MAX_ID:
            return False
        if type_of(item) in CALLS:
            count += 1
            unique = case.transcript.new_id(f"call {count}", case.replay.order[0])
            item["call_id"] = f"call_{unique.replace('-', '')}"
            given.setdefault(old, []).append(item["call_id"])
        elif given.get(old):
            item["call_id"] = given[old].pop(0)
        return bool(item["call_id"] != old)

    return _mend_items(case, "bad-tool-id", mend)


def huge_arguments(case: Case) -> Iterator[Finding]:
    replay, code = case.replay, "huge-arguments"
    huge = [record for record in replay.messages if record.weight > MAX_ARGUMENTS and record.calls]
    if not (is_refused(case) or (huge and _a_fork_is_refused(case.path))):
        detail = "A tool call has over 1 MB of arguments, which OpenAI's API refuses"
        yield from (Finding(code, record, detail=detail, note=True) for record in huge)
        return
    for record, data, items in _sent(case):
        if risks := [risk for item in items if (risk := _shorten(item)) is not None]:
            yield Finding(code, record, [SetData(record, data)], risk=max(risks), drops=[record])


def _shorten(item: Json) -> Risk | None:
    """None if it is left as it is."""
    key = CALLS.get(type_of(item), "")
    given = item.get(key)
    if type(given) is dict:
        item[key] = {name[:MAX_KEY]: value for name, value in given.items()}
        return Risk.HIGH if item[key] != given else None
    if type(given) is not str or len(given) <= MAX_ARGUMENTS:
        return None
    item[key] = re.sub(r"\s{1000,}", " ", given)  # a model that runs on mostly writes spaces
    if len(item[key]) <= MAX_ARGUMENTS:
        return Risk.NONE
    fields = parse(given.encode(errors="replace")) if key == "arguments" else None
    short = encode({name: _cut(value) for name, value in (fields or {}).items()}).decode()
    item[key] = short if fields and len(short) <= MAX_ARGUMENTS else _cut(given)
    return Risk.HIGH


def _cut(value: Any) -> Any:
    return head_and_tail(value, _KEPT_ARGUMENTS) if type(value) is str else value


def _a_fork_is_refused(path: str) -> bool:
    for fork in lineage.descendants(path):
        with suppress(*FAILURES), lineage.opened(fork) as file:
            _, end = next(search_back(file, b'"task_complete"', file.seek(0, 2)), (0, {}))
            error = string(mapping(payload_of(end).get("error")).get("message"))
            if says(error, r"input\[\d+\]\.(arguments|input)"):
                return True
    return False


def foreign_reasoning(case: Case) -> Iterator[Finding]:
    """An error names only the first item that cannot be decrypted, so then all reasoning goes."""
    if not is_refused(case):
        return
    thoughts = {r: payload_of(case.transcript.data(r)) for r in case.replay.sent_with(THINKING)}
    is_mixed = any(item.get("encrypted_content") for item in thoughts.values())
    is_openai = payload_of(case.transcript.opening).get("model_provider") == "openai"
    is_strict = case.ends_in(_BY_OPENAI) or (case.fails_silently and (is_mixed or is_openai))
    all_go = case.ends_in(f"{_UNDECRYPTABLE}|{_UNPAIRED}")
    finding = None
    for record in case.replay.messages if all_go or is_strict else ():
        item = thoughts.get(record)
        if item is not None:
            is_unstored = case.error and item.get("id") and not item.get("encrypted_content")
            if finding:
                yield finding
            finding = None
            if all_go or item.get("content") or is_unstored:
                finding = Finding("foreign-reasoning", record, [Remove(record)], risk=Risk.LOW)
        elif finding and record.kind is ASSISTANT:
            # By its id, the API would know the item and ask for the reasoning that led to it.
            data = case.transcript.own_data(record)
            if data["payload"].pop("id", None):
                finding.edits = [*finding.edits, SetData(record, data)]
        elif finding:
            yield finding
            finding = None
    if finding:
        yield finding


def foreign_compaction(case: Case) -> Iterator[Finding]:
    """Runs before the reasoning goes, while it can still be seen which item the error names."""
    if not case.ends_in(_UNDECRYPTABLE) or "foreign-reasoning" in case.applied:
        return
    sealed = [item for _, _, items in _sent(case) for item in items if "encrypted_content" in item]
    named = [item for item in sealed if _is_named(item, case.error)]
    # The summary is worth more than the reasoning, so it is not given up on a guess.
    if any(type_of(item) not in SEALED_SUMMARIES for item in named or sealed):
        return
    for record, data, items in _sent(case):
        if summaries := [item for item in items if type_of(item) in SEALED_SUMMARIES]:
            past = history(case.replay)
            text = case.summary_of(past[: past.index(record)])
            for item in summaries:
                item.clear()
                item |= message_item("user", text)
            yield Finding("foreign-compaction", record, [SetData(record, data)], risk=Risk.LOW)


def _is_named(item: Json, error: str) -> bool:
    name, content = string(item.get("id")), string(item.get("encrypted_content"))
    return bool(name and f"{name} " in error) or f"{content[:4]}...{content[-4:]} " in error
