"""Damage that loses no byte of any record: the repair gives back just what was sent."""

import json

import pytest
from rollouts import NEW, OLD, Rollout, configure
from talk import SAMPLES, ClawTalk, Talk, put


def pretty(lines):
    return b"".join(json.dumps(json.loads(line), indent=2).encode() + b"\n" for line in lines)


def wide(lines):
    return b"".join(lines).decode().encode("utf-16")


HARMS = {
    "pretty": lambda head, tail: pretty(head + tail),
    "pretty, and written on": lambda head, tail: pretty(head) + b"".join(tail),
    "UTF-16, and written on": lambda head, tail: wide(head) + b"".join(tail),
    "UTF-16 appended": lambda head, tail: b"".join(head) + wide(tail),
    "UTF-16 in the middle": lambda head, tail: b"".join([*head, wide(tail[:4]), *tail[4:]]),
}
SESSIONS = {
    "claude": lambda: Talk(4).save(),
    "openclaw": lambda: ClawTalk(4).save(),
    "codex": lambda: Rollout("tools", NEW).path,
    "old codex": lambda: Rollout("tools", OLD).path,
}


@pytest.mark.parametrize("session", SESSIONS)
@pytest.mark.parametrize("harm", HARMS)
def test_the_same_is_sent_again(cr, session, harm):
    path = SESSIONS[session]()
    sent, lines = cr.sent(path), path.read_bytes().splitlines(keepends=True)
    path.write_bytes(HARMS[harm](lines[: len(lines) // 2], lines[len(lines) // 2 :]))
    cr.mends(path, "split-line" if "pretty" in harm else "wrong-encoding")
    assert cr.sent(path) == sent


def test_a_rollout_that_was_appended_to_itself_is_sent_once(cr):
    path = Rollout().path
    configure()
    path.write_bytes((whole := path.read_bytes()) * 2)
    cr.mends(path, "bad-header")
    assert path.read_bytes() == whole


def test_a_compaction_that_keeps_turns_is_parted_from_the_line_before(cr):
    lines = (SAMPLES / "claude/2.1.358/compact.jsonl").read_bytes().splitlines(keepends=True)
    at = next(at for at, line in enumerate(lines) if b'"subtype":"compact_boundary"' in line)
    path = put(b"".join(lines[:at])[:-1] + b"".join(lines[at:]), "copy.jsonl", "elsewhere")
    cr.mends(path, "glued-lines")
    assert path.read_bytes() == b"".join(lines)
