"""Codex rollouts whose lines are out of order or repeated, and those that only look so."""

import random

import pytest
from harm import older_copy_after, reordered, reversed_, rotated, shuffled
from rollouts import NEW, OLD, Rollout, configure, marks

each_version = pytest.mark.parametrize("version", [NEW, OLD])


@pytest.fixture(autouse=True)
def configured(home):
    (home / ".codex").mkdir()
    configure()


@each_version
@pytest.mark.parametrize("name", ["tools", "compact"])
@pytest.mark.parametrize("how", [reversed_, rotated])
def test_a_rollout_that_was_turned_round_or_cut_up_gets_its_bytes_back(cr, version, name, how):
    path = Rollout(name, version).path
    whole = path.read_bytes()
    path.write_bytes(reordered(whole, random.Random(1), how))
    cr.mends(path, "line-order")
    assert path.read_bytes() == whole


@each_version
@pytest.mark.parametrize("keeps_header", [False, True])
def test_a_shuffled_rollout_sends_what_it_did(cr, version, keeps_header):
    thread = Rollout("tools", version)
    whole = marks(cr.sent(thread.path))

    def shuffle(lines):
        lines[keeps_header:] = shuffled(lines[keeps_header:], random.Random(1))

    cr.mends(thread.save(shuffle), "line-order")
    assert marks(cr.sent(thread.path)) == whole


def test_a_fork_is_sorted_without_its_parent(cr):
    fork = Rollout("fork")
    whole, parent = fork.path.read_bytes(), fork.parent.path.read_bytes()

    def turn_round(lines):
        lines[1:] = lines[:0:-1]

    cr.mends(fork.save(turn_round), "line-order")
    assert (fork.path.read_bytes(), fork.parent.path.read_bytes()) == (whole, parent)


@each_version
@pytest.mark.parametrize("mark", [3, 5])  # between a call and its output; between two turns
def test_a_clock_that_was_set_back_is_no_disorder(cr, version, mark):
    thread = Rollout("tools", version)
    for record in thread.records[thread.at(mark) :]:
        record["timestamp"] = "2020" + record["timestamp"][4:]
    assert cr.leaves(thread.save()).report["problems"] == []


def test_an_older_copy_at_the_end_goes(cr):
    path = Rollout("tools", OLD).path
    whole = path.read_bytes()
    path.write_bytes(reordered(whole, random.Random(0), older_copy_after))
    assert cr.mends(path, "duplicate-lines")["risk"] == "none"
    assert path.read_bytes() == whole


def test_a_doubled_rollout_is_a_note(cr):
    path = Rollout("tools", OLD).path
    whole = path.read_bytes()
    path.write_bytes(whole * 2)
    assert [p["code"] for p in cr.leaves(path).report["problems"]] == ["duplicate-lines"]
    cr("fix", "--tidy", path)
    assert path.read_bytes() == whole


def test_the_same_words_twice_in_one_moment_both_stay(cr):
    thread = Rollout("tools", OLD)
    for role in ("user", "assistant") * 2:
        thread.say(role, "Go on")
    cr.mends(thread.save(list.reverse), "line-order")
    assert cr.sent(thread.path).count("Go on") == 4


def test_where_ordinals_were_used_again_times_decide(cr):
    thread = Rollout()
    for record in thread.records[thread.at(9) :]:
        record["ordinal"] -= 20
        record["timestamp"] = "2030" + record["timestamp"][4:]
    whole = thread.save().read_bytes()
    cr.leaves(thread.path)
    cr.mends(thread.save(list.reverse), "line-order")
    assert thread.path.read_bytes() == whole
