"""Each fault of a Codex rollout, with a near miss that must be left alone."""

import base64
import json

import pytest
from damage import png
from rollouts import NEW, OLD, REFUSAL, SAMPLES, Rollout, configure, line, marks

ALL = list(range(1, 15))
UNDECRYPTABLE = "invalid_request_error: The encrypted content for item %s could not be verified."
TOO_LONG = "Codex ran out of room in the model's context window."
IN_THE_CLEAR = {"content": [{"type": "reasoning_text", "text": "Hm"}], "encrypted_content": None}
# The problem, the type of item, the fields that spoil it, and the clients that it stops.
REFUSED = [
    ("bad-item-id", "assistant", {"id": "resp_1_msg"}, [NEW]),
    ("bad-item-id", "function_call", {"id": "fc_" + "x" * 64}, [NEW]),
    ("bad-tool-call", "function_call", {"name": "default.view"}, [NEW, OLD]),
    ("foreign-reasoning", "reasoning", IN_THE_CLEAR, [NEW, OLD]),
    ("foreign-reasoning", "reasoning", {"encrypted_content": None}, [NEW]),
    ("huge-arguments", "function_call", {"arguments": json.dumps({"cmd": "x" * 2**20})}, [NEW]),
]


@pytest.fixture(autouse=True)
def configured(home):
    (home / ".codex").mkdir()
    configure()


def test_the_samples_are_healthy(cr):
    reports = cr("check", SAMPLES / NEW, SAMPLES / OLD).reports
    assert len(reports) >= 23
    assert {(report["client"], report["status"]) for report in reports} == {("codex", "ok")}


@pytest.mark.parametrize(
    ("code", "kind", "fields", "version"),
    [pytest.param(*case[:3], v, id=f"{case[0]}-{v}") for case in REFUSED for v in case[3]],
)
def test_an_item_is_mended_only_after_a_refusal(cr, code, kind, fields, version):
    thread = Rollout(version=version)
    thread.items(kind)[1].update(fields)
    cr.leaves(thread.save())  # its own provider takes it
    cr.mends(thread.fail(), code)
    assert marks(cr.sent(thread.path)) == ALL


@pytest.mark.parametrize(
    "error",
    [
        "unexpected status 503",
        "You've hit your usage limit",
        "invalid_request_error: The 'x' model is not supported when using Codex",
    ],
)
def test_a_passing_error_is_no_evidence(cr, error):
    thread = Rollout()
    thread.items("reasoning")[1].update(IN_THE_CLEAR)
    thread.items("assistant")[0]["id"] = "resp_1"
    cr.leaves(thread.fail(error))


def test_silence_is_no_evidence_after_an_interruption_or_against_a_providers_own_reasoning(cr):
    thread = Rollout(version=OLD)
    for item in thread.items("reasoning"):
        item.update(IN_THE_CLEAR)
    cr.leaves(thread.fail())
    thread.items("function_call")[0]["name"] = "default.view"
    thread.add("event_msg", type="turn_aborted")
    cr.leaves(thread.save())


def test_blank_call_ids_are_renamed_in_pairs(cr):
    thread = Rollout("parallel")
    for item in thread.items("function_call") + thread.items("function_call_output"):
        item["call_id"] = ""
    cr.mends(thread.fail(), "bad-tool-id")
    thread.reread()
    calls = [item["call_id"] for item in thread.items("function_call")]
    assert [item["call_id"] for item in thread.items("function_call_output")] == calls
    assert len(set(calls)) == 3


@pytest.mark.parametrize("named", ["compaction", "reasoning"])
def test_a_summary_goes_only_if_the_error_names_it(cr, named):
    thread = Rollout("remote-compact")
    kept = next(r for r in thread.records if r["type"] == "compacted")["payload"]
    item = kept["replacement_history"][-1] if named == "compaction" else thread.items(named)[-1]
    code = "foreign-compaction" if named == "compaction" else "foreign-reasoning"
    cr.mends(thread.fail(UNDECRYPTABLE % item["id"]), code)
    assert (b'"type":"compaction"' in thread.path.read_bytes()) == (named == "reasoning")
    assert (4 in marks(cr.sent(thread.path))) == (named == "compaction")


def test_an_orphan_output_becomes_text_and_an_open_call_is_harmless(cr):
    thread = Rollout()
    del thread.records[thread.at(7)]
    assert "open-call" in cr.leaves(thread.save()).notes
    thread = Rollout()
    call = thread.items("function_call")[1]
    thread.records = [record for record in thread.records if record["payload"] is not call]
    cr.mends(thread.save(), "orphan-result")
    assert marks(cr.sent(thread.path)) == ALL


def image_part(data):

    url = "data:image/png;base64," + base64.b64encode(data).decode()
    return {"type": "input_image", "image_url": url}


def test_an_unreadable_image_stops_only_the_old_client(cr):
    for version in (NEW, OLD):
        thread = Rollout(version=version)
        thread.items("user")[-1]["content"].append(image_part(png(16, 16)[:40]))
        cr.leaves(thread.save())
    cr.mends(thread.fail(), "bad-image")


def test_images_that_a_compaction_keeps_go_after_a_413(cr):
    thread = Rollout("compact")
    kept = next(r for r in thread.records if r["type"] == "compacted")["payload"]
    kept["replacement_history"][0]["content"].append(image_part(png(16, 16)))
    before = marks(cr.sent(thread.save()))
    cr.leaves(thread.path)
    cr.mends(thread.fail("unexpected status 413 Payload Too Large"), "request-too-large")
    assert b"input_image" not in thread.path.read_bytes()
    assert marks(cr.sent(thread.path)) == before


@pytest.mark.parametrize("has_fork", [False, True])
def test_a_thread_that_is_too_long_is_compacted_and_its_fork_keeps_all(cr, has_fork):
    fork = Rollout("fork")
    thread = fork.parent
    if not has_fork:
        fork.path.unlink()
    for _ in range(6):
        thread.say("user", "More")
        thread.say("assistant", "lorem ipsum " * 20_000)
    thread.say("user", "MARK-0030")
    thread.say("assistant", "MARK-0031")
    cr.leaves(thread.save())  # the client compacts by itself
    report = cr.mends(thread.fail(TOO_LONG), "too-long")
    assert report["tokens"] < 140_000
    assert marks(cr.sent(thread.path))[-2:] == [30, 31]
    kept = next(r for r in thread.reread().records if r["type"] == "compacted")
    assert "<environment_context>" in json.dumps(kept)
    if has_fork:
        assert marks(cr.sent(fork.path)) == list(range(1, 11))


def torn(lines, at):
    lines[at] = lines[at][: lines[at].index(b"MARK") + 6] + b"\n"


def torn_and_glued(lines, at):
    lines[at] = lines[at][:150]


def zeroed(lines, at):
    lines[at] = bytes(len(lines[at]) - 1) + b"\n"


def cut_character(lines, at):
    lines.insert(at, lines[at][: lines[at].index(b"MARK")] + b"\xe6\x87\n")


@pytest.mark.parametrize(
    ("code", "spoil", "sample", "mark"),
    [
        ("torn-line", torn, "tools", 8),
        ("torn-line", torn_and_glued, "legacy", 9),
        ("nul-bytes", zeroed, "tools", 9),
        ("torn-line", cut_character, "legacy", 8),
    ],
)
def test_a_damaged_message_comes_back_whole_and_once(cr, code, spoil, sample, mark):
    thread = Rollout(sample)
    cr.mends(thread.save(lambda lines: spoil(lines, thread.at(mark))), code)
    assert marks(cr.sent(thread.path)) == ALL
    assert "cut off" not in thread.path.read_text()


def test_a_damaged_event_is_only_a_note(cr):
    thread = Rollout()
    assert "nul-bytes" in cr.leaves(thread.save(lambda lines: zeroed(lines, -2))).notes


def test_a_compaction_in_a_glued_line_comes_back(cr):
    thread = Rollout("compact")
    before = marks(cr.sent(thread.path))
    at = [record["type"] for record in thread.records].index("compacted")
    cr.mends(thread.save(lambda lines: lines.__setitem__(at, lines[at][:-1])), "glued-lines")
    assert marks(cr.sent(thread.path)) == before


def test_repeated_lines_go_and_a_repeated_ordinal_stays(cr):
    thread = Rollout()
    start, end = thread.at(5), thread.at(8) + 1
    thread.records[end:end] = thread.records[start:end]
    cr.mends(thread.fail("invalid_request_error: Duplicate item found"), "duplicate-lines")
    assert marks(cr.sent(thread.path)) == ALL
    thread = Rollout("parallel")
    for record in thread.records[thread.at(3) :]:
        record["ordinal"] -= 1
    assert cr.leaves(thread.save()).report["problems"] == []


def test_lines_are_numbered_only_in_a_paginated_file(cr):
    thread = Rollout()
    for record in thread.records[-3:]:
        del record["ordinal"]
    cr.mends(thread.save(), "missing-ordinal")
    assert [r["ordinal"] for r in thread.reread().records] == list(range(len(thread.records)))
    cr.leaves(Rollout("legacy").path)


@pytest.mark.parametrize("sample", ["tools", "legacy"])
def test_a_lost_header_is_made_again(cr, sample):
    thread = Rollout(sample)
    cr.mends(thread.save(lambda lines: zeroed(lines, 0)), "bad-header")
    header = thread.reread().header
    assert (header["id"], header["cwd"]) == (thread.id, "/home/dev/app")
    assert header.get("history_mode") == ("paginated" if sample == "tools" else None)


def test_a_second_header_hides_turns_only_in_a_paginated_file(cr):
    for sample in ("legacy", "tools"):
        thread = Rollout(sample)
        thread.records.insert(thread.at(9), thread.records[0])
        thread.save()
        if sample == "legacy":
            cr.leaves(thread.path)
    cr.mends(thread.path, "bad-header")
    assert marks(cr.sent(thread.path)) == ALL


def test_two_threads_in_one_file_are_taken_apart(cr):
    thread, other = Rollout(), Rollout("patch")
    both = thread.path.read_bytes(), other.path.read_bytes()
    other.path.unlink()
    thread.path.write_bytes(b"".join(both))
    cr.mends(thread.path, "mixed-sessions")
    assert sorted(path.read_bytes() for path in thread.path.parent.iterdir()) == sorted(both)


def test_crlf_blank_lines_and_spaces_change_nothing(cr):
    thread = Rollout()
    thread.path.write_text("".join(json.dumps(r) + "\r\n\r\n" for r in thread.records))
    assert cr.leaves(thread.path).report["problems"] == []


def test_the_filter_mends_as_the_file_does(cr):
    thread = Rollout()
    thread.items("assistant")[0]["id"] = "resp_1"
    filtered = cr("fix", "-", stdin=thread.fail().read_bytes()).bytes
    cr.mends(thread.path, "bad-item-id")
    assert filtered == thread.path.read_bytes()


def test_a_refusal_that_nothing_explains_is_reported(cr):
    thread = Rollout()
    thread.fail(REFUSAL % "mystery")
    result = cr("check", thread.fail(REFUSAL % "mystery"))
    assert (result.faults, result.commands) == ({"rejected"}, {})


def test_tidy_removes_the_images_that_earlier_compactions_copied(cr):
    thread = Rollout("compact")
    mark = next(r for r in thread.records if r["type"] == "compacted")
    mark["payload"]["replacement_history"][0]["content"].append(image_part(bytes(3 << 20)))
    with thread.save().open("ab") as file:
        for ordinal in range(200, 226):
            file.write(line(mark | {"ordinal": ordinal}))
    assert "huge-file" in cr("check", thread.path).notes
    assert cr("fix", "--tidy", "--no-backup", thread.path).report["action"] == "fixed"
    assert thread.path.read_bytes().count(b"input_image") == 1


def test_a_shortened_output_keeps_its_exit_code(cr):
    rollout = Rollout()
    wrapped = {"output": "HEAD" + "word " * 9000 + "TAIL", "metadata": {"exit_code": 3}}
    rollout.items("function_call_output")[-1]["output"] = json.dumps(wrapped)
    assert cr("fix", "--fit", "9000", rollout.save()).report["action"] == "fixed"
    output = json.loads(rollout.reread().items("function_call_output")[-1]["output"])
    assert output["metadata"] == {"exit_code": 3}
    assert "characters left out" in output["output"]
