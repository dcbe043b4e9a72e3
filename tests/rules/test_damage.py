"""Every kind of damage that the conformance harness knows, on recorded sessions."""

import pytest
from score import claude_cases, openclaw_cases
from talk import SAMPLES, markers, put

# What today's client gets past, or no file can show. Old clients are given no such allowance.
HARMLESS = {
    "orphan-use-mid", "orphan-use-then-prompt", "orphan-use-tail", "orphan-use-in-one-record",
    "parallel-result-missing", "garbage-line", "invalid-utf8", "crlf", "duplicate-line",
    "empty-assistant-content", "stale-branch-last",
}  # fmt: skip
HARMLESS_TODAY = {
    "no-final-newline", "bom", "whitespace-text", "thinking-only-reply", "progress-in-chain",
    "empty-text", "empty-user-text", "lone-surrogate", "orphan-server-use",
}  # fmt: skip
HARMLESS_IN_OPENCLAW = {
    "byte-order-mark", "duplicate-lines", "empty-text", "foreign-tool-id", "lone-surrogate-text",
    "missing-result", "missing-result-at-end", "no-assistant", "second-root", "stale-fork",
    "unsigned-thinking",
}  # fmt: skip


def cases(found, label):
    return [pytest.param(case, label, id=f"{label}-{case.name}") for case in found if case.healthy]


CASES = cases(claude_cases("2.1.358", 0), "new") + cases(claude_cases("2.0.76", 1), "old")
CASES += cases(openclaw_cases("openclaw-2026.2.1"), "openclaw")


@pytest.mark.parametrize(("case", "client"), CASES)
def test_damage_is_mended_once_and_harmless_change_is_left(cr, case, client):
    folder = ".openclaw/agents/main/sessions" if client == "openclaw" else ".claude/projects/app"
    path = put(case.data, f"{case.session}.jsonl", folder)
    harmless = {
        "new": HARMLESS | HARMLESS_TODAY,
        "old": HARMLESS,
        "openclaw": HARMLESS_IN_OPENCLAW,
    }
    if case.name in harmless[client]:
        cr.leaves(path)
    elif case.name == "metadata-only":
        result = cr("fix", path)
        assert (result.status, result.faults, path.read_bytes()) == (1, {"no-messages"}, case.data)
    else:
        cr.mends(path, cr("check", path).faults.pop())
        wanted = markers(cr("export", "--replay", "--tools", "-", stdin=case.healthy).out)
        held = set(markers(case.data.replace(b"\0", b""))) - case.optional
        if case.name != "orphan-result-start":
            assert held & set(wanted)
        spoken = set(markers(cr("export", "--tools", path).out))
        sent = markers(cr.sent(path))
        required = [marker for marker in wanted if marker in held & spoken]
        assert [marker for marker in sent if marker in required] == required
        assert not case.forbidden & set(sent)


RECORDED = [
    p for p in sorted(SAMPLES.glob("*/*/*.jsonl")) if p.parent.name not in ("damaged", "repaired")
]
# Early releases store the unfinished call of a failed reply, which is the fault.
EARLY = ("openclaw-2026.2.1", "openclaw-2026.3.13")
RECORDED = [
    p for p in RECORDED if not (p.stem in ("aborted", "errored") and p.parent.name in EARLY)
]


@pytest.mark.parametrize("sample", RECORDED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_recorded_session_is_healthy(cr, sample):
    cr.leaves(put(sample.read_bytes(), sample.name, "copies"))
