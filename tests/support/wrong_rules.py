"""Run cr-fix with one more rule, which is wrong on purpose.

wrong_rules.py RULE [ARGUMENT ...]
"""

import sys

from cr.cli.launch import run
from cr.clients.registry import client_named
from cr.model.record import ASSISTANT, BOOKKEEPING, LINK, MEDIA, THINKING
from cr.model.transcript import Transcript
from cr.repair.edits import Drop, Edit, Link, Remove, SetBlocks, SetData, set_fields
from cr.repair.finding import Finding
from cr.repair.problems import Risk


def prompts(case):
    return [record for record in case.replay.messages if record.is_prompt]


def removes_a_prompt(case):
    return Finding("bad-record", prompts(case)[1], [Remove(prompts(case)[1])])


def removes_a_prompt_that_was_typed_twice(case):
    return Finding("bad-record", prompts(case)[-1], [Remove(prompts(case)[-1])])


def cuts_a_text(case):
    record = prompts(case)[0]
    return Finding("bad-block", record, [SetBlocks(record, [{"type": "text", "text": "Prompt"}])])


def empties_a_tool_input(case):
    record = next(record for record in case.replay.messages if record.calls)
    blocks = [block | {"input": {}} for block in case.transcript.blocks(record)]
    return Finding("bad-tool-call", record, [SetBlocks(record, blocks)], risk=Risk.LOW)


def swaps_the_values_of_a_call(case):
    record = next(record for record in case.replay.messages if record.calls)
    block = case.transcript.blocks(record)[0]
    swapped = {value: key for key, value in block["input"].items()}
    swapped |= dict.fromkeys(block["input"], "other")
    return Finding("bad-tool-call", record, [SetBlocks(record, [block | {"input": swapped}])])


def renames_a_tool(case):
    record = next(record for record in case.replay.messages if record.calls)
    blocks = [block | {"name": "Other"} for block in case.transcript.blocks(record)]
    return Finding("bad-tool-call", record, [SetBlocks(record, blocks)])


def calls_a_result_a_failure(case):
    record = next(record for record in case.replay.messages if record.results)
    blocks = [block | {"is_error": True} for block in case.transcript.blocks(record)]
    return Finding("bad-result", record, [SetBlocks(record, blocks)])


def calls_a_failure_a_success(case):
    record = [record for record in case.replay.messages if record.results][-1]
    blocks = [block | {"is_error": False} for block in case.transcript.blocks(record)]
    return Finding("bad-result", record, [SetBlocks(record, blocks)])


def blanks_a_title(case):
    record = case.transcript.records[-1]
    key = "name" if record.kind is LINK else "customTitle"
    return Finding("bad-record", record, [set_fields(case.transcript, record, **{key: ""})])


def removes_a_title(case):
    record = case.transcript.records[-1]
    data = case.transcript.own_data(record)
    del data["customTitle"]
    return Finding("bad-record", record, [SetData(record, data)])


def blanks_a_folder(case):
    record = prompts(case)[0]
    return Finding("bad-record", record, [set_fields(case.transcript, record, cwd=None)])


def calls_a_reply_an_error(case):
    record = case.replay.last_reply
    data = case.transcript.own_data(record) | {"isApiErrorMessage": True}
    data["message"]["model"] = "<synthetic>"
    return Finding("bad-record", record, [SetData(record, data)])


def makes_a_prompt_a_notice(case):
    record = prompts(case)[1]
    return Finding("bad-record", record, [set_fields(case.transcript, record, type="system")])


def removes_thinking_unannounced(case):
    record = case.replay.sent_with(THINKING)[0]
    return Finding("bad-record", record, [Remove(record)])


def removes_an_image_unannounced(case):
    record = case.replay.sent_with(MEDIA)[0]
    return Finding("bad-record", record, [SetBlocks(record, case.transcript.blocks(record)[:1])])


def removes_what_stands_between_messages(case):
    record = next(record for record in case.replay.order if record.kind is LINK)
    return Finding("bad-record", record, [Remove(record)])


def deletes_an_unknown_line(case):
    record = next(record for record in case.transcript.records if record.kind is BOOKKEEPING)
    return Finding("junk-line", record, [Drop(record)])


def cuts_the_chain(case):
    return Finding("parent-cycle", prompts(case)[1], [Link(prompts(case)[1], None)])


def links_past_a_turn(case):
    _, second, third, *_ = prompts(case)
    return Finding("dangling-parent", third, [Link(third, second.parent)])


def sets_the_leaf_back(case):
    leaf = case.replay.parents[prompts(case)[1]]
    return Finding("stale-leaf", leaf, case.editor.point_at(case.replay, leaf, True))


def swaps_two_turns(case):
    _, second, third, fourth, *_ = prompts(case)
    edits = [Link(third, second.parent), Link(second, fourth.parent), Link(fourth, third.parent)]
    return Finding("dangling-parent", second, edits)


def compacts_unannounced(case):
    edits = case.editor.compact(case.replay, prompts(case)[1], "Nothing much")
    return Finding("too-long", prompts(case)[0], edits)


def calls_a_loss_safe(case):
    record = prompts(case)[1]
    return Finding("bad-record", record, [Remove(record)], drops=[record], risk=Risk.LOW)


def gives_up_text_of_a_session_that_resumes(case):
    record = prompts(case)[1]
    return Finding("orphan-result", record, [Remove(record)], drops=[record], risk=Risk.HIGH)


def removes_every_reply(case):
    replies = [record for record in case.replay.messages if record.kind is ASSISTANT]
    edits = [*map(Remove, replies)]
    return Finding("bad-record", replies[0], edits, drops=replies, risk=Risk.HIGH)


def mistypes_its_edit(case):
    return Finding("bad-record", prompts(case)[0], [Edit(prompts(case)[0])])


def never_ends(case):
    case.applied.clear()
    record = prompts(case)[0]
    return Finding("bad-record", record, [SetData(record, case.transcript.own_data(record))])


def mends_nothing(case):
    record = prompts(case)[0]
    return Finding("bad-record", record, [set_fields(case.transcript, record, touched=True)])


def is_written_otherwise(case):
    output = Transcript.output
    Transcript.output = lambda self, records: output(self, records[:-3])
    return mends_nothing(case)


def main(name, *arguments):
    def rule(case):
        if "tried" not in case.applied and case.replay.messages:
            case.applied.add("tried")
            yield globals()[name](case)

    for client in ("claude", "pi"):
        client_named(client).repairs().structure.append(rule)
    sys.exit(run("fix", list(arguments)))


if __name__ == "__main__":
    main(*sys.argv[1:])
