"""The copies of a session are one history, and a backup comes back whatever else is wrong."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest
from rollouts import Rollout
from store import contents, copies, unpacked
from tables import zstd
from talk import OTHER, SAMPLES, SESSION, ClawTalk, Talk, dump, markers, put

BRING_BACK = "cr-backup --missing | cr-backup --restore"
AS_USER = "setpriv --bounding-set=-all --inh-caps=-all " * (getattr(os, "geteuid", int)() == 0)


EVENTS = ["grow", "grow", "grow", "cut", "zero", "delete", "fix", "index", "prune"]


def half(data):
    return data[: len(data) // 2]


LOSSES = {
    "beginning": lambda talk: dump(talk.records[12:]),
    "middle": lambda talk: dump(talk.records[:6] + talk.records[12:]),
    "cut mid-line, and written on": lambda talk: (
        half(dump(talk.records[:18]))[:-9] + dump(talk.records[18:])
    ),
    "zeroed, and written on": lambda talk: bytes(5000) + dump(talk.records[18:]),
}


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
@pytest.mark.parametrize("loss", LOSSES)
def test_what_a_file_lost_is_reported_and_joined_in_order(cr, kind, loss):
    talk = kind(5)
    path = talk.save()
    path.write_bytes(dump(talk.records[:18]))
    cr("backup", path)
    path.write_bytes(LOSSES[loss](talk))
    assert cr("check", path).commands["lost-history"] == f"cr-backup --restore {SESSION}"
    cr("backup", path)
    cr.sh("cr-backup --prune 0 </dev/null")
    assert cr.sh(BRING_BACK).report["recovered"] > 0
    assert path.read_bytes() == talk.dump()
    assert (cr("check", path).status, cr("backup", "--missing").out) == (0, "")


@pytest.mark.parametrize("lost", [slice(0, 7), slice(0, 8), slice(8, 17), slice(16, None)])
def test_bookkeeping_that_repeats_does_not_disturb_the_order(cr, lost):
    talk = Talk()
    for _ in range(4):
        talk.turn(0)
        talk.records += [{"type": kind, "sessionId": SESSION} for kind in ("mode", "tag", "mode")]
    cr("backup", path := talk.save())
    whole = talk.dump()
    del talk.records[lost]
    cr("backup", "--restore", talk.save())
    assert path.read_bytes() == whole


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
@pytest.mark.parametrize("is_restarted", [False, True])
def test_turns_written_after_a_loss_follow_what_was_lost(cr, kind, is_restarted):
    talk = kind(1)
    stump, leaf = ([], None) if is_restarted else (list(talk.records), talk.leaf)
    talk.turn()
    cr("backup", path := talk.save())
    start, talk.leaf = len(talk.records), leaf
    talk.turn()
    path.write_bytes(dump(stump + talk.records[start:]))
    cr("fix", path)
    cr("backup", path)
    cr.sh(BRING_BACK)
    assert markers(cr.sent(path)) == markers(talk.dump())
    assert cr("check", path).status == 0


def test_a_file_without_links_is_joined_too(cr):
    source = max((SAMPLES / "codex").rglob("tools.jsonl"))
    lines = source.read_bytes().splitlines(keepends=True)
    name = f"rollout-2026-05-01T10-00-00-{json.loads(lines[0])['payload']['id']}.jsonl"
    cut = len(lines) * 2 // 3
    path = put(b"".join(lines[:cut]), name, ".codex/sessions/2026/05/01")
    cr("backup", path)
    path.write_bytes(b"".join(lines[cut:]))
    assert "lost-history" in cr("check", path).faults
    cr.sh(BRING_BACK)
    assert path.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("options", [[], ["--no-backup"]])
def test_what_a_repair_took_out_is_not_lost(cr, options):
    path = put(Talk(2).dump() + Talk(1, session=OTHER, first_marker=50).dump())
    cr("backup", path)
    assert cr("fix", *options, path).status == 0
    for _ in range(2):
        assert (cr("check", path).status, cr("backup", "--missing").out) == (0, "")
        cr("backup", path)


def test_a_respaced_or_redacted_file_has_lost_nothing(cr):
    cr("backup", path := Talk(3).save())
    lines = (json.dumps(record).replace("MARK-0002", "x") + "\r\n" for record in Talk(3).records)
    path.write_bytes("".join(lines).encode())
    assert (cr("check", path).status, cr("backup", "--missing").out) == (0, "")


def test_a_healthy_check_reads_no_copy(cr):
    cr("backup", Talk(2).save())
    opened = cr.opened("check", Talk(3).save())
    assert [p for p in opened if p.endswith(".zst") or "shelves" in p] == []


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
@pytest.mark.parametrize("seed", range(int(os.environ.get("CR_TEST_STORIES", 4))))
def test_no_sequence_of_accidents_loses_a_message(in_process, home, kind, seed):
    chance, talk = random.Random(seed), kind(2)
    path, story = talk.save(), []
    for _ in range(12):
        in_process("backup", path)
        data = path.read_bytes() if path.exists() else b""
        at = chance.randrange(len(data) + 1)
        story.append(
            event := chance.choice(
                ["grow", "grow", "grow", "cut", "zero", "delete", "fix", "index", "prune"]
            )
        )
        if event == "grow":
            start = len(talk.records)
            talk.turn(chance.randrange(2))
            path.write_bytes(data + dump(talk.records[start:]))
        elif event in ("cut", "zero"):
            path.write_bytes(data[:at] + bytes(len(data) - at) * (event == "zero"))
        elif event == "delete":
            path.unlink(missing_ok=True)
        elif event == "index":
            for index in home.rglob("index.json"):
                index.unlink()
        else:
            in_process(*(["fix"] if event == "fix" else ["backup", "--prune", "0"]), path)
    in_process("backup", path)
    assert set(markers(b"".join(copies(home)))) >= set(markers(talk.dump())), story
    in_process("backup", "--restore", path)
    in_process("fix", path)
    sent = markers(in_process("export", "--replay", "--tools", path).out)
    assert sent == markers(talk.dump()), story


def with_side_files(count):
    path = Talk(3).save()
    folder = f"{path.with_suffix('')}/tool-results"
    return path, [put(b"result %d" % n, f"r{n}.txt", folder) for n in range(count)]


@pytest.mark.posix
@pytest.mark.parametrize("victim", ["r0.txt", "tool-results", "agent-1.jsonl"])
def test_what_cannot_be_read_costs_nothing_else(cr, home, victim):
    path, _ = with_side_files(1)
    put(b"{}\n", "agent-1.jsonl")
    (path.parent / "loop").symlink_to("loop")
    next(home.rglob(victim)).chmod(0)
    result = cr.sh(f"{AS_USER}cr-scan | {AS_USER}cr-backup -q")
    assert victim in result.err or victim.startswith("agent")
    assert Talk(3).dump() in copies(home)


@pytest.mark.parametrize("index", [None, b"", b'{"format":2,"files":3}'])
@pytest.mark.parametrize("is_repaired", [False, True])
def test_a_lost_index_is_rebuilt_from_the_copies(cr, home, index, is_repaired):
    path, _ = with_side_files(0 if is_repaired else 2)
    path.write_bytes(path.read_bytes() + b"null\n" * is_repaired)
    before = {file: data for file, (data, _) in contents(path.parent).items()}
    cr("fix" if is_repaired else "backup", path)
    (file,) = home.rglob("index.json")
    file.unlink() if index is None else file.write_bytes(index)
    shutil.rmtree(home / ".claude")
    assert cr.sh(BRING_BACK).status == 0
    assert {file: file.read_bytes() for file in before} == before


def test_one_rotten_side_copy_stops_no_other(cr, home):
    path, sides = with_side_files(3)
    cr("backup", path)
    next(home.rglob("r1.txt.*")).write_text("rot")
    shutil.rmtree(path.parent)
    result = cr.sh(BRING_BACK)
    assert (result.status, "r1.txt" in result.err) == (2, True)
    assert [file.exists() for file in (path, *sides)] == [True, True, False, True]


def test_a_twin_that_went_its_own_way_is_not_written_to(cr):
    old = put(Talk(3).dump(), folder=".claude/projects/-other")
    cr("backup", old)
    talk = Talk(1)
    talk.random.seed(1)
    talk.turn()
    twin = talk.save()
    old.unlink()
    cr("backup", "--restore", old)
    assert (old.read_bytes(), twin.read_bytes()) == (Talk(3).dump(), talk.dump())


def test_a_restore_goes_where_the_client_now_looks(cr, home, monkeypatch):
    cr("backup", Talk(2).save())
    shutil.rmtree(home / ".claude")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".work"))
    assert Path(cr.sh(BRING_BACK).report["path"]).is_relative_to(home / ".work")
    assert cr("backup", "--missing").out == ""


def test_a_restore_keeps_the_pickers_order_and_is_out_of_the_clean_ups_reach(cr, home):
    ids = [f"{n}{SESSION[1:]}" for n in range(4)]
    for id, days in zip(ids, (2, 20, 400, 401), strict=True):
        os.utime(Talk(1, session=id).save(), (time.time() - days * 86400,) * 2)
    cr("backup", home / ".claude")
    shutil.rmtree(home / ".claude")
    paths = [Path(cr("backup", "--restore", id).report["path"]) for id in ids]
    assert [report["session"] for report in cr("scan").reports] == ids
    assert min(path.stat().st_mtime for path in paths) > time.time() - 24 * 86400


def test_a_backups_report_restores_it_and_sets_nothing_back(cr):
    path = put(b"null\n" + Talk(2).dump())
    log = cr.sh("cr-scan | cr-fix | cr-backup").bytes
    path.unlink()
    assert cr("backup", "--restore", stdin=log).report["action"] == "restored"
    Talk(3).save()
    assert cr("backup", "--restore", stdin=log).report["action"] == "unchanged"


def test_side_data_comes_back_and_replaces_nothing_newer(cr, home):
    talk = Talk(1)
    talk.user(slug="brave-plan")
    path = talk.save()
    names = [f"file-history/{SESSION}/ab@v1", f"tasks/{SESSION}/1.json", "plans/brave-plan.md"]
    names += ["history.jsonl", f"projects/{path.parent.name}/memory/MEMORY.md"]
    files = [put(name.encode(), name, ".claude") for name in names]
    dropped = put(b"dropped", "dropped.md", files[-1].parent)
    put(b"another's", "plans/other.md", ".claude")
    cr("backup", path)
    dropped.unlink()
    cr("backup", path)
    shutil.rmtree(home / ".claude")
    newer = put(b"newer", names[-1], ".claude")
    cr.sh(BRING_BACK)
    assert [file.read_text() for file in files[:-1]] == names[:-1]
    assert (newer.read_text(), dropped.exists()) == ("newer", False)
    assert b"another's" not in copies(home)


def test_verify_names_a_rotten_copy_and_stores_it_again(cr):
    copy = Path(cr("backup", path := Talk(3).save()).report["backup"])

    def rot():
        was = copy.stat()
        copy.write_bytes(bytes(was.st_size))
        os.utime(copy, ns=(was.st_atime_ns, was.st_mtime_ns))
        result = cr("backup", "--verify")
        return result.status, result.report["action"], result.report["renewed"]

    assert rot() == (1, "damaged", True)
    assert (cr("backup", "--verify").status, unpacked(copy)) == (0, path.read_bytes())
    path.unlink()
    assert rot() == (1, "damaged", False)


def test_forget_removes_every_copy_and_the_sessions_prompts(cr, home):
    prompts = [{"display": f"secret of {id}", "sessionId": id} for id in (SESSION, OTHER)]
    put(dump(prompts), "history.jsonl", ".claude")
    other, _ = Talk(1, session=OTHER).save(), with_side_files(2)
    cr("backup", home / ".claude")
    before = copies(home)
    assert "input is empty" in cr("backup", "--forget").err
    assert cr.sh("cr-backup --forget </dev/null").status == 2
    assert cr("backup", "--forget", "-n", SESSION).report["action"] == "would-forget"
    assert copies(home) == before
    assert cr("backup", "--forget", SESSION[:6]).report["copies"] == 3
    assert copies(home) == sorted([other.read_bytes(), dump(prompts[1:])])


def test_forget_reaches_a_subagents_shelf_and_a_forks(cr, home):
    path, fork = Talk(1).save(), Rollout("fork")
    put(Talk(2).dump(), "agent-1.jsonl", path.with_suffix("") / "subagents")
    cr.sh("cr-scan --all | cr-backup")
    assert cr("backup", "--forget", SESSION, fork.parent.id).status == 0
    assert copies(home) == [fork.path.read_bytes()]


@pytest.mark.parametrize("sample", ["store-1", "store-2"])
def test_an_old_store_opens_whole_and_goes_on_being_used(cr, home, monkeypatch, sample):
    shutil.copytree(SAMPLES / sample, "store")
    monkeypatch.setenv("CR_BACKUP_DIR", "store")
    assert cr("backup", "--verify").status == 0
    path = Path(cr.sh(BRING_BACK).report["path"])
    assert (path.with_suffix("") / "tool-results/out.txt").read_text() == "output\n"
    path.write_bytes(path.read_bytes() + b'{"type":"mode"}\n')
    assert unpacked(cr("backup", path).report["backup"]) == path.read_bytes()
    assert [report["reason"] for report in cr("backup", "--list").reports] == ["backup", "repair"]
    assert cr("check", path).status == 0


@pytest.mark.parametrize("kind", [lambda: ClawTalk(2), lambda: Rollout("tools")])
def test_a_lost_header_comes_back(cr, kind):
    cr("backup", path := kind().save())
    whole = path.read_bytes()
    path.write_bytes(whole.partition(b"\n")[2])
    assert cr.sh(BRING_BACK).report["action"] == "restored"
    assert path.read_bytes() == whole


def test_side_files_of_format_1_come_back_without_an_index(cr, home):
    shutil.copytree(SAMPLES / "store-1", "store", ignore=shutil.ignore_patterns("index.json"))
    assert cr.sh(f"export CR_BACKUP_DIR=store; {BRING_BACK}").status == 0
    folder = home / f".claude/projects/-home-dev-app/{SESSION}"
    assert (folder / "tool-results/out.txt").read_text() == "output\n"


def test_forgetting_keeps_the_newest_prompt_history_the_newest(cr, home):
    paths = Talk(1).save(), Talk(1, session=OTHER).save()
    for display, sessions in (("old", [SESSION, OTHER]), ("new", [OTHER])):
        prompts = dump({"display": display, "sessionId": session} for session in sessions)
        history = put(prompts, "history.jsonl", ".claude")
        cr("backup", *paths)
    cr("backup", "--forget", SESSION)
    shutil.rmtree(home / ".claude")
    cr.sh(BRING_BACK)
    assert history.read_bytes() == prompts
    assert not any(SESSION.encode() in copy for copy in copies(home))


def pack(path):
    packed = Path(f"{path}.zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


@pytest.mark.parametrize("is_packed_last", [False, True])
def test_of_a_plain_and_a_packed_rollout_the_later_comes_back(cr, home, is_packed_last):
    rollout = Rollout()
    cr("backup", first := rollout.path if is_packed_last else pack(rollout.path))
    first.unlink()
    rollout.say("user", "One more thing")
    whole = rollout.save().read_bytes()
    cr("backup", last := pack(rollout.path) if is_packed_last else rollout.path)
    last.unlink()
    assert cr.sh(BRING_BACK).status == 0
    assert list(home.glob(".codex/sessions/**/rollout-*")) == [last]
    assert (zstd.decompress if is_packed_last else bytes)(last.read_bytes()) == whole


@pytest.mark.parametrize("is_packed_now", [False, True])
def test_a_copy_is_restored_in_the_form_that_the_rollout_now_has(cr, is_packed_now):
    rollout = Rollout()
    whole = rollout.path.read_bytes()
    copy = cr("backup", first := rollout.path if is_packed_now else pack(rollout.path)).report
    first.unlink()
    rollout.say("user", "One more thing")
    path = pack(rollout.save()) if is_packed_now else rollout.save()
    assert cr("backup", "--restore", copy["backup"]).report["path"] == str(path)
    assert (zstd.decompress if is_packed_now else bytes)(path.read_bytes()) == whole


def test_a_rollout_that_was_archived_comes_back_once(cr, home):
    rollout = Rollout()
    cr("backup", rollout.path)
    rollout.say("user", "One more thing")
    path = put(rollout.save().read_bytes(), rollout.path.name, ".codex/archived_sessions")
    rollout.path.unlink()
    cr("backup", path)
    path.unlink()
    cr.sh(BRING_BACK)
    assert list(home.glob(".codex/**/rollout-*")) == [path]


def test_a_subagent_that_was_packed_is_not_missing(cr):
    rollout = Rollout()
    rollout.header["source"] = {"subagent": "review"}
    cr("backup", rollout.save())
    pack(rollout.path)
    assert cr("backup", "--missing").out == ""


@pytest.mark.parametrize("fate", ["packed", "archived", "deleted"])
def test_a_fork_brings_its_parent_back_only_if_that_is_gone(cr, fate):
    fork = Rollout("fork")
    cr("backup", fork.path)
    fork.parent.say("user", "An older copy would hide this")
    parent = fork.parent.save()
    if fate == "archived":
        put(parent.read_bytes(), parent.name, ".codex/archived_sessions")
    pack(parent) if fate == "packed" else parent.unlink()
    fork.path.unlink()
    assert cr.sh(BRING_BACK).report["action"] == "restored"
    assert parent.exists() == (fate == "deleted")
