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


def test_errors_lists_the_sessions_with_a_marker(cr):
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


def test_limit_until_and_files(cr, home):
    old, new = Talk(1).save(), Talk(1, session=OTHER).save()
    os.utime(old, (1e9, 1e9))
    assert cr("scan", "--limit", "1").report["session"] == OTHER
    assert cr("scan", "--until", "7d", "--limit", "1").report["session"] == SESSION
    notes = put(b"MARK-0001", "MEMORY.md", ".claude/projects/-home-dev-app/memory")
    for search in ([], ["--said", "MARK-0001"]):
        found = cr("scan", *search, old, notes, stdin=f"{new}\n")
        assert (found.status, found.report["session"]) == (0, SESSION)
        assert "MEMORY.md: skipped" in found.err


def test_titles_skip_boilerplate(cr):
    titles = {
        ("Implement the following plan:\n\n# Plan: Add a cache\n\n## Context",): "Add a cache",
        ("[Image #1] Fix this margin",): "Fix this margin",
        ("<bash-input>ls</bash-input>", "/model opus", "Sort the list"): "Sort the list",
        ("<bash-input>ls</bash-input>",): "! ls",
        tuple(f"<command-name>/{name}</command-name>" for name in ("clear", "init")): "/init",
        ("/review the new parser", "Thanks"): "/review the new parser",
        ("[Mon 2026-05-04 10:00 UTC] Book a table",): "Book a table",
        ("Implement the following plan:",): "Implement the following plan:",
        ("Implement the parser, following plan: B",): "Implement the parser, following plan: B",
    }
    for number, prompts in enumerate(titles):
        talk = Talk(session=f"{number:08}{SESSION[8:]}")
        for prompt in prompts:
            talk.user(prompt)
        talk.save()
    found = sorted(cr("scan").reports, key=lambda report: report["session"])
    assert [report["title"] for report in found] == [*titles.values()]
