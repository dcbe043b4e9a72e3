"""Walk the blocks of some records, for a rule that mends them one by one."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cr.model.blocks import as_blocks, type_of
from cr.model.record import Record
from cr.repair.case import Case
from cr.repair.edits import SetBlocks
from cr.repair.finding import Finding
from cr.repair.problems import Risk

# Gives the blocks that take a block's place, or None to leave it.
type Mender = Callable[[Any], list[Any] | None]


def mend_blocks(
    case: Case, records: Iterable[Record], code: str, mender: Mender, risk: Risk = Risk.NONE
) -> Iterator[Finding]:
    """One finding for each record in which `mender` changes a block, also inside a result."""
    for record in records:
        blocks = _mended(case.transcript.blocks(record), mender)
        if blocks is not None:
            edits = [SetBlocks(record, blocks)]
            yield Finding(code, record, edits, note=case.forgives(code), risk=risk)


def _mended(blocks: list[Any], mender: Mender, nested: bool = False) -> list[Any] | None:
    result: list[Any] = []
    changed = False
    for block in blocks:
        new = mender(block)
        is_result = type_of(block) == "tool_result" and not nested
        if new is None and is_result and isinstance(block.get("content"), list):
            inner = _mended(as_blocks(block["content"]), mender, nested=True)
            new = None if inner is None else [block | {"content": inner}]
        changed |= new is not None
        result += [block] if new is None else new
    return result if changed else None
