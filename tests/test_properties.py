"""The promises, over generated conversations and any mix of damage.

CR_TEST_CASES=N runs N fresh cases for each property. To be quick enough for that, these tests call
the commands' entry point inside this process.
"""

import functools
import io
import json
import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
from harm import Harm, conversation, reordered
from hypothesis import example, given
from hypothesis import strategies as st
from talk import markers

import cr.cli.launch
import cr.clients.claude.replay
from cr.repair.case import NO_WISHES

# By default the same cases on every machine, whatever the version of hypothesis.
SEEDS = st.integers(0, 2**48) if "CR_TEST_CASES" in os.environ else st.sampled_from(range(150))


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    parse = functools.cache(lambda usage, argv: cr.cli.launch.docopt.__wrapped__(usage, list(argv)))

    @functools.wraps(cr.cli.launch.docopt)
    def docopt(usage, argv, **_):
        return parse(usage, tuple(argv))

    monkeypatch.setattr(cr.cli.launch, "docopt", docopt)
    monkeypatch.setattr("os.fsync", lambda _: None)


def run(name, *arguments):
    streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    try:
        status = cr.cli.launch.run(name, [*map(str, arguments)])
    finally:
        sys.stdout, sys.stderr = streams
    assert "internal error" not in err.getvalue(), err.getvalue()
    return status, out.buffer.getvalue()


def reports(name, *arguments):
    return [json.loads(line) for line in run(name, *arguments)[1].splitlines()]


def sent(path):
    return markers(run("export", "--replay", "--tools", path)[1])


def fresh(seed):
    for folder in Path.home().iterdir():
        shutil.rmtree(folder)
    rng = random.Random(seed)
    return rng, conversation(rng).save()


def harmed(rng, path, kinds):
    harm = Harm(path.read_bytes(), rng)
    path.write_bytes(harm.do(rng.choices(kinds, k=rng.randrange(1, 6))))
    return harm


def repaired(path):
    """Repair it, and hold the repair to the promises that do not depend on the damage."""
    damaged = path.read_bytes()
    first = reports("fix", path)[0]
    after = path.read_bytes()
    assert (after != damaged) == (first["action"] == "fixed")
    assert reports("fix", path)[0]["action"] != "fixed"
    if first["action"] == "fixed":
        assert Path(first["backup"]).read_bytes() == damaged
        assert run("backup", "--restore", first["backup"])[0] == 0
        assert path.read_bytes() == damaged
        path.write_bytes(after)
    return first


@given(SEEDS)
def test_a_healthy_session_keeps_its_bytes(seed):
    _, path = fresh(seed)
    before = path.read_bytes()
    (report,) = reports("fix", path)
    assert (report["status"], report["action"]) == ("ok", "unchanged"), report["problems"]
    assert path.read_bytes() == before


@given(SEEDS)
def test_all_that_the_file_still_holds_comes_back(seed):
    rng, path = fresh(seed)
    before = sent(path)
    harm = harmed(rng, path, Harm.KEEPING + Harm.DESTROYING)
    report = repaired(path)
    if "holds no reply" in report.get("error", ""):
        return
    assert report["status"] == "ok", report
    assert reports("check", path)[0]["status"] == "ok"
    held = [marker for marker in before if marker not in markers(b"".join(harm.gone))]
    after = sent(path)
    assert set(held) <= set(after)
    # A result that has lost its call follows those that have not.
    ordered = set(held) - set(re.findall(r"Output (MARK-\d+)", path.read_text()))
    assert [m for m in after if m in ordered] == [m for m in before if m in ordered]


@given(SEEDS)
def test_no_damage_crashes_a_command_or_loses_undeclared_text(seed):
    rng, path = fresh(seed)
    harmed(rng, path, Harm.KEEPING + Harm.DESTROYING + Harm.WILD * 3)
    said = set(markers(run("export", "--tools", path)[1]))
    run("export", "--format", rng.choice(["markdown", "html", "jsonl", "handoff"]), path)
    run("check", "--full", path)
    run("split", "--branches", "--dry-run", path)
    report = repaired(path)
    if report["action"] == "fixed":
        assert report["status"] == "ok", report
        files = b"".join(file.read_bytes() for file in path.parent.iterdir())
        assert report["risk"] != "none" or said <= set(markers(files))
    wish = rng.choice(["--tidy", "--keep-turns=1", "--fit=1000", "--unhide"])
    reports("fix", wish, path)
    assert reports("fix", wish, path)[0]["action"] != "fixed"


@given(SEEDS)
def test_after_any_reordering_all_that_was_sent_comes_back(seed):
    rng, path = fresh(seed)
    whole = sent(path)
    path.write_bytes(reordered(path.read_bytes(), rng))
    assert repaired(path)["status"] == "ok"
    assert sorted(sent(path)) == sorted(whole)
    turns = set(re.findall(r"(?:Prompt|Reply) (MARK-\d+)", path.read_text()))
    assert [m for m in sent(path) if m in turns] == [m for m in whole if m in turns]


@given(SEEDS)
@example(400263)  # a copy whose link runs in a circle
@example(408136)  # a kept turn with another's id
@example(40464)
def test_after_any_damage_a_repair_never_sends_less(seed):
    """But for turns that the healthy session did not send either: rewound or compacted ones."""
    rng, path = fresh(seed)
    whole = set(sent(path))
    if rng.random() < 0.5:
        path.write_bytes(reordered(path.read_bytes(), rng))
    harm = harmed(rng, path, Harm.KEEPING + Harm.DESTROYING + Harm.WILD * 2)
    before = set(sent(path))
    report, *parts = reports("fix", path)
    after = {marker for each in (report, *parts) for marker in sent(each["path"])}
    # Only a compaction's own line says which of the turns before it were kept.
    is_kept_unknown = re.search(rb"preservedSegment|firstKeptEntryId", b"".join(harm.gone))
    assert before & whole <= after or is_kept_unknown
    assert before <= after or report["risk"] != "none"


@given(SEEDS)
def test_split_loses_no_line(seed):
    rng, path = fresh(seed)
    other = conversation(rng).dump().replace(b"aaaaaaaa-0000", b"bbbbbbbb-0000")
    other = other.replace(b'uid":"', b'uid":"b').replace(b'"uuids":["', b'"uuids":["b')
    path.write_bytes(path.read_bytes() + other * (b"parentUuid" in other))
    harmed(rng, path, Harm.KEEPING + Harm.DESTROYING)
    parts = [Path(report["path"]) for report in reports("split", "--output", "out", path)]
    written = {line for part in parts for line in part.read_bytes().split(b"\n")}
    assert {line for line in path.read_bytes().split(b"\n") if line.strip()} <= written


@given(SEEDS)
def test_the_window_and_the_full_read_agree(seed):
    rng, path = fresh(seed)
    if rng.random() < 0.8:
        harmed(rng, path, Harm.KEEPING + Harm.DESTROYING + Harm.WILD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cr.clients.claude.replay, "BIG_FILE", 0)
        (short,), (full,) = reports("check", path), reports("check", "--full", path)
    full.pop("stats", None)
    for report in (short, full):  # a note on lines that only the full read sees
        report["problems"] = [
            p for p in report["problems"] if (p["code"], p["effect"]) != ("line-order", "note")
        ]
    assert short == full


@given(SEEDS)
def test_no_rule_finds_anything_without_its_sign(seed):
    rng, path = fresh(seed)
    if rng.random() < 0.2:
        path.write_bytes(reordered(path.read_bytes(), rng))
    if rng.random() < 0.8:
        harm = Harm(path.read_bytes(), rng)
        path.write_bytes(harm.do([rng.choice(Harm.KEEPING + Harm.DESTROYING + Harm.WILD)]))
    with pytest.MonkeyPatch.context() as patch:
        if rng.random() < 0.5:
            patch.setattr(cr.clients.claude.replay, "BIG_FILE", 0)
        by_signs = reports("check", path), reports("check", "--full", path)
        patch.setattr(NO_WISHES, "are_any", True)  # then every rule runs
        assert (reports("check", path), reports("check", "--full", path)) == by_signs
