import os

from talk import OTHER, SESSION, ClawTalk, Talk, put


def test_fields_order_and_filters(cr, home, monkeypatch):
    talk = Talk(1)
    old = talk.save()
    os.utime(old, (1e9, 1e9))
    named = Talk(1, session=OTHER)
    named.records.append({"type": "custom-title", "customTitle": "My work", "sessionId": OTHER})
    named.save()
    put(b"", "agent-1.jsonl", f"{old.with_suffix('')}/subagents")
    put(talk.dump(), f"{SESSION}.orphaned-1-x.jsonl")
    new, first = cr("scan").reports
    assert new["title"] == "My work"
    assert first == {
        "path": str(old), "client": "claude", "session": SESSION, "project": "/home/dev/app",
        "title": "Prompt MARK-0001", "kind": "session", "started": "2026-05-01T00:00:00.000Z",
        "modified": "2001-09-09T01:46:40Z", "bytes": len(talk.dump()), "live": False,
        "branch": None,
    }  # fmt: skip
    assert cr("scan", "--since", "7d").report["session"] == OTHER
    assert sorted(r["kind"] for r in cr("scan", "--all").reports) == [
        "archive",
        "session",
        "session",
        "subagent",
    ]
    assert len(cr("scan", "--project", "/home/dev").reports) == 2
    assert cr("scan", "--project", "/home/de").out == cr("scan", "--client", "pi").out == ""
    assert cr("scan", "nowhere").status == 2
    (home / ".claude").rename(home / "config")
    assert cr("scan").out == ""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "config"))
    assert len(cr("scan").reports) == 2


def test_errors_are_the_same_with_and_without_ripgrep(cr, home, monkeypatch):
    def saved(number, act, kind=Talk, encoding="utf-8"):
        talk = kind(1, session=f"{number:08}{SESSION[8:]}")
        talk.user("x" * 262_000)
        act(talk)
        path = talk.save()
        path.write_bytes(path.read_text().encode(encoding))

    saved(1, lambda talk: talk.error("API Error: Request was aborted."))
    saved(2, lambda talk: talk.user("[Request interrupted by user]"))
    saved(3, lambda talk: talk.user('I grepped for "isApiErrorMessage":true'))
    saved(4, lambda talk: talk.error("boom"), ClawTalk)
    saved(5, lambda talk: talk.reply(stopReason="aborted"), ClawTalk)
    saved(6, lambda talk: talk.error("boom"), encoding="utf-16")
    found = cr("scan", "--errors")
    assert {int(r["session"][:8]): r["markers"] for r in found.reports} == {
        1: ["api-error", "aborted"], 2: ["interrupted"], 4: ["api-error"], 5: ["aborted"],
        6: ["api-error"],
    }  # fmt: skip
    assert cr("scan", "--errors", "--no-rg").out == found.out
    monkeypatch.setenv("PATH", str(home))
    assert cr("scan", "--errors").out == found.out
