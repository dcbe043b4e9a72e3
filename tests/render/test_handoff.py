"""The handoff, which is also a repair's summary, is enough to go on from and says nothing false."""

import random
import string

import pytest
from talk import SAMPLES, ClawTalk, Talk, text

CHANGED = "Files changed, latest first"


def handoff(cr, path):
    out = cr("export", "--format", "handoff", path).out
    return out, {part.partition("\n")[0]: part for part in out.split("\n## ")}


def chatter(talk, turns):
    for number in range(turns):
        talk.user(f"Now look at part {number}, " + "and at what it calls " * 12)
        talk.reply(text(f"Part {number} is sound. " + "It does what it should. " * 60))


def test_the_handoff_has_what_the_next_engineer_needs(cr):
    talk = Talk()
    talk.user("<system-reminder>noise</system-reminder>Port the importer to async")
    talk.reply()
    talk.compact()
    talk.user("No, never touch legacy/")
    for number in range(400):
        talk.reply()
        talk.user(f"Now look at part {number} " + "of it " * 40)
    todos = [
        {"content": "Port reader", "status": "completed"},
        {"content": "Port writer", "status": "in_progress"},
    ]
    talk.use(talk.call("TodoWrite", todos=todos))
    talk.use(talk.call("ExitPlanMode", plan="First the reader, then the writer"))
    talk.use(talk.call("Edit", file_path="src/reader.py"))
    talk.use(talk.call("Bash", command="make lint"), "lint failed", is_error=True)
    talk.use(talk.call("Bash", command="make lint"))
    talk.use(talk.call("Bash", command="make test"), "2 tests failed", is_error=True)
    talk.use(
        talk.call(),
        "Rejected. To tell you how to proceed, the user said:\nUse anyio",
        is_error=True,
    )
    talk.user("Fix those tests")
    talk.reply(text("On it"), talk.call("Write", file_path="src/writer.py"))
    out, sections = handoff(cr, talk.save())
    assert sections["Goal"].split() == ["Goal", ">", "Port", "the", "importer", "to", "async"]
    assert "Summary MARK-0002" in sections["Previous summary"]
    later = sections["The conversation"]
    assert "> No, never touch legacy/" in later and "> Use anyio" in later and "Left out" in later
    assert "then the writer" in sections["Plan"]
    assert "(in_progress) Port writer" in sections["Todo list"]
    assert "src/reader.py" in sections["Files changed, latest first"]
    assert "2 tests failed" in out and "lint failed" not in out
    assert "Fix those tests" in sections["In flight"]
    assert "Write: `src/writer.py` (no result" in sections["In flight"]
    assert len(out) < 32_100


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
def test_a_session_that_died(cr, kind):
    talk = kind()
    talk.user("Speed up the sync")
    talk.reply(text("I found that the lock is held during the upload. 1. A cache? 2. A window?"))
    talk.user("2")
    talk.use(talk.call("Write", path="refused.py", content="x"), "Not allowed", is_error=True)
    talk.use(talk.call("Write", path="window.py", content="class RollingWindow:\n    pass"))
    talk.use(talk.call("TaskCreate", subject="Never made"), "InputValidationError", is_error=True)
    talk.reply(text("The window is in place"))
    talk.user("Now make the tests pass")
    talk.use(talk.call("Bash", command="pytest tests/sync"), "2 failed", is_error=True)
    talk.use(talk.call("Bash", command="make build"))
    talk.use(talk.call("Bash", command="ls tests"))
    talk.use(talk.call("Bash", command="git commit -am x"), "[main 1a2b3c4] Add a window")
    talk.reply(text("Half done: two tests are still red"))
    talk.error("Prompt is too long")
    talk.error("Prompt is too long")
    _, sections = handoff(cr, talk.save())
    assert "lock is held" in sections["The conversation"]
    assert "2. A window?\n\nUser:\n> 2\n" in sections["The conversation"]
    assert sections[CHANGED].splitlines()[2:] == ["- window.py: RollingWindow"]
    assert "Todo list" not in sections
    assert sections["Commands that worked, latest first"].splitlines()[2:] == [
        "```",
        "make build",
        "```",
    ]
    assert "main 1a2b3c4: Add a window" in sections["Commits, latest first"]
    assert "`pytest tests/sync`\n  > 2 failed" in sections["Tried and failed, latest first"]
    for words in ["make the tests pass", "still red"] + ["Prompt is too long"] * (kind is Talk):
        assert words in sections["In flight"]


def test_when_room_is_short_logs_go_and_questions_stay(cr):
    talk = Talk(1)
    log = "".join(f"2026-05-01 10:00:{n % 60:02} INFO worker {n} is idle\n" for n in range(250))
    talk.user(f"It hangs:\n{log}The hang began with the new pool.\n{log}Can you see why?")
    filler = "That took some looking around in the code. " * 100
    talk.reply(text(f"{filler}\nA. Drop the pool\nB. Add a timeout\n{filler}\nWhich do you want?"))
    talk.user("let's do B")
    chatter(talk, 30)
    out, _ = handoff(cr, talk.save())
    for words in ("It hangs", "Can you see why?", "B. Add a timeout", "Which do", "let's do B"):
        assert words in out
    assert out.count("is idle") < 20
    assert 28_000 < len(out) < 32_100


def test_patches_and_plans_in_another_clients_spelling(cr):
    talk = Talk(1)
    patch = "*** Begin Patch\n*** Add File: a.go\n+func Retry() {}\n*** Delete File: b.go\n"
    talk.use(talk.call("apply_patch", input=patch + "*** End Patch"))
    talk.use(talk.call("exec_command", cmd="go test ./..."))
    talk.use(talk.call("update_plan", plan=[{"step": "Ship it", "status": "pending"}]))
    _, sections = handoff(cr, talk.save())
    assert sections[CHANGED].splitlines()[2:] == ["- b.go", "- a.go: Retry"]
    assert "go test ./..." in sections["Commands that worked, latest first"]
    assert "(pending) Ship it" in sections["Todo list"]


def test_a_subagents_file(cr):
    talk = Talk()
    talk.user("Find the leak", isSidechain=True)
    talk.reply(text("It is in the pool"), isSidechain=True)
    _, sections = handoff(cr, talk.save())
    assert "Find the leak" in sections["Goal"] and "It is in the pool" in sections["In flight"]


@pytest.mark.parametrize("tokens", [3000, 10_000])
def test_a_small_summary_keeps_the_goal_and_the_latest_work(cr, tokens):
    talk = Talk()
    talk.user("Port the importer")
    chatter(talk, 100)
    path = talk.save()
    assert cr("fix", "--fit", str(tokens), path).report["tokens"] <= tokens
    summary, first_kept, *_ = cr("export", "--replay", "--format", "jsonl", path).reports
    last_cut = int(first_kept["text"].split()[4].rstrip(",")) - 1
    assert "## Goal\n\n> Port the importer" in summary["text"]
    assert f"Part {last_cut} is sound" in summary["text"]


def test_a_prompt_that_only_the_queue_recorded(cr):
    talk = Talk(1)
    talk.user("Rename the module")
    talk.use(talk.call())
    for operation in ("enqueue", "remove"):
        row = {"type": "queue-operation", "operation": operation, "sessionId": talk.session}
        talk.records.append(row | {"content": "Keep the old name as an alias"})
    talk.reply()
    assert handoff(cr, talk.save())[0].count("Keep the old name as an alias") == 1


@pytest.mark.parametrize("version", ["0.77.0", "0.177.4"])
def test_recorded_sessions_of_codex(cr, version):
    folder = SAMPLES / "codex" / version
    assert len(handoff(cr, folder / "patch.jsonl")[1][CHANGED].splitlines()) > 2
    _, sections = handoff(cr, folder / "remote-compact.jsonl")
    assert "In flight" in sections and "Previous summary" not in sections
    assert "Previous summary" in handoff(cr, folder / "compact.jsonl")[1]


def test_a_small_summary_keeps_the_request_of_a_long_turn(cr):
    talk = Talk(1)
    talk.user("Tidy every module, " + "one after the other, " * 9)
    for number in range(150):
        talk.reply(text(f"I found module {number} untidy. " + "It is better now. " * 30))
        talk.use(talk.call())
    path = talk.save()
    cr("fix", "--fit", "3000", path)
    assert "> Tidy every module" in cr.sent(path).partition("## In flight")[2]


def test_no_half_of_a_secret_survives_a_cut(cr):
    secret = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    talk = Talk()
    talk.user("Please log in to the site for me. " * 2 + f"The token {secret} will do")
    for padding in range(165, 200, 5):
        talk.use(talk.call("Bash", command=f"make {'x' * padding} {secret}"), "no", is_error=True)
        talk.use(
            talk.call("Write", file_path="a", content=f"{'y' * (padding + 230)} {secret} " * 9)
        )
    for format in ("handoff", "html"):
        out = cr("export", "--format", format, talk.save()).out
        assert "masked" in out
        assert secret[:10] not in out and secret[-8:] not in out


def test_prompts_alone_are_not_called_unanswered(cr):
    talk = Talk()
    for _ in range(4):
        talk.user()
    out, sections = handoff(cr, talk.save())
    assert "MARK-0002" in sections["The conversation"] and "MARK-0004" in sections["In flight"]
    assert "no answer" not in out


def test_a_command_that_the_model_answered_is_the_goal(cr):
    talk = Talk()
    for name in "/clear", "/changelog":
        talk.user(f"<command-name>{name}</command-name>\n<command-args></command-args>")
    talk.reply()
    talk.turn()
    notes = cr("export", "-f", "handoff", talk.save()).out
    assert "## Goal\n\n> /changelog" in notes and "/clear" not in notes
