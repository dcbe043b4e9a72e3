import json
import os
import random
import re
from compression import zstd

import pytest
from tables import database
from talk import OTHER, SESSION, ClawTalk, Talk, dump, put, text


def nth(number):
    return f"{number:08}{SESSION[8:]}"


def numbers(result):
    assert (result.status, result.err) == (0, "")
    return sorted(int(report["session"][:8]) for report in result.reports)


def saved(number, act, kind=Talk):
    talk = kind(1, session=nth(number))
    act(talk)
    return talk.save()


def test_the_report_of_a_match(cr):
    talk = Talk()
    talk.user('Open "C:\\temp"\n  please')
    for _ in range(4):
        talk.reply(text("a " * 50 + 'opened "c:\\TEMP" ' + "b " * 80))
    talk.save()
    Talk(2, session=OTHER).save()
    report = cr("scan", "--said", '"c:\\temp"').report
    assert (report["match_count"], len(report["matches"])) == (5, 3)
    assert report["resume"] == f"claude --resume {SESSION}"
    first, second, _ = report["matches"]
    assert first == {
        "role": "user", "time": "2026-05-01T00:00:00.000Z", "line": 1,
        "snippet": 'Open "C:\\temp" please', "span": [5, 14],
    }  # fmt: skip
    assert second["snippet"][slice(*second["span"])] == '"c:\\TEMP"'
    assert (second["role"], second["snippet"][:3], second["snippet"][-3:]) == (
        "assistant", "...", "...",
    )  # fmt: skip
    assert cr("scan", "--said", "C:\\temp").report["match_count"] == 1
    nothing = cr("scan", "--said", "c:.temp")
    assert (nothing.status, nothing.out, nothing.err) == (0, "", "")


def test_all_texts_must_occur_and_each_is_shown(cr):
    saved(1, lambda talk: [talk.user(words) for words in ["apple"] * 5 + ["pear"]])
    saved(2, lambda talk: talk.user("apple"))
    report = cr("scan", "--said", "apple", "--said", "pear").report
    assert [match["snippet"] for match in report["matches"]] == ["apple", "apple", "pear"]
    assert (report["session"], report["match_count"]) == (nth(1), 6)


def test_only_what_was_said_matches(cr):
    encoded = "iVBORw0KGgoAAAANSUhEUg" * 20 + "walrus" + "Zm9vYmFy09" * 3
    image = {"type": "image", "source": {"type": "base64", "data": "walrus"}}
    queued = {"type": "queue-operation", "operation": "enqueue", "content": "a walrus"}
    reminder = "<system-reminder>Be brief</system-reminder>"
    task = "<task-notification>Done</task-notification>"
    acts = [
        lambda talk: talk.user("a walrus"),
        lambda talk: talk.reply(text("a Walrus")),
        lambda talk: talk.records.append(queued | {"sessionId": talk.session}),
        lambda talk: talk.use(talk.call("Bash", command="echo walrus")),
        lambda talk: talk.use(talk.call(), "a walrus"),
        lambda talk: talk.user("Hi <system-reminder>walrus</system-reminder>"),
        lambda talk: talk.user("walrus", isMeta=True),
        lambda talk: talk.user("walrus", isCompactSummary=True),
        lambda talk: talk.user("Hi", uuid="walrus", gitBranch="walrus"),
        lambda talk: talk.user([image, text(f"data:image/png;base64,{encoded}")]),
        lambda talk: talk.reply({"type": "thinking", "thinking": "walrus"}),
        lambda talk: talk.use(talk.call(walrus=1) | {"id": "walrus"}, encoded),
        lambda talk: talk.error("walrus"),
        lambda talk: talk.use(talk.call(), "ok\n<system-reminder>walrus</system-reminder>\n"),
        lambda talk: talk.user("<command-name>/walrus</command-name>"),
        lambda talk: talk.user("Is <system-reminder> a walrus?\n" + reminder),
        lambda talk: talk.user(f"{task}\nRead the output file to retrieve the result: walrus"),
    ]
    for number, act in enumerate(acts):
        saved(number, act)
    saved(20, lambda talk: talk.user("a walrus"), ClawTalk)
    saved(21, lambda talk: talk.use(talk.call(), "a walrus"), ClawTalk)
    shell = {"role": "bashExecution", "command": "ls zoo", "output": "walrus"}
    saved(22, lambda talk: talk.add("message", message=shell), ClawTalk)
    assert numbers(cr("scan", "--said", "ls zoo")) == [22]
    assert numbers(cr("scan", "--said", "walrus")) == [0, 1, 2, 14, 15, 20]
    assert numbers(cr("scan", "--said", "walrus", "--tools")) == [0, 1, 2, 3, 4, 14, 15, 20, 21, 22]


def test_a_queued_prompt_counts_once_and_not_if_it_was_taken_back(cr):
    def queue(talk, operation, **fields):
        row = {"type": "queue-operation", "operation": operation, "sessionId": talk.session}
        talk.records.append(row | fields)

    saved(
        1, lambda t: [queue(t, "enqueue", content="walrus"), queue(t, "dequeue"), t.user("walrus")]
    )
    saved(2, lambda t: [queue(t, "enqueue", content="walrus"), queue(t, "popAll")])
    report = cr("scan", "--said", "walrus").report
    assert (report["session"], report["match_count"]) == (nth(1), 1)


def escaped(data, chance, rng):
    """The same JSON, with characters of its strings spelled as escapes."""

    def respell(found):
        char = json.loads(f'"{found[0]}"')
        if rng.random() > chance:
            return "\\/" if char == "/" and rng.random() < 0.5 else found[0]
        units = re.findall("....", char.encode("utf-16-be").hex())
        return "".join("\\u" + rng.choice([unit, unit.upper()]) for unit in units)

    def respell_string(found):
        return '"' + re.sub(r"\\u....|\\.|.", respell, found[1]) + '"'

    return re.sub(r'"((?:\\.|[^"\\])*)"', respell_string, data.decode()).encode()


FORMS = {
    "plain": lambda data, rng: data,
    "a few escapes": lambda data, rng: escaped(data, 0.1, rng),
    "all escapes": lambda data, rng: escaped(data, 1, rng),
    "utf-16": lambda data, rng: data.decode().encode("utf-16"),
    "bom and crlf": lambda data, rng: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "zstd": lambda data, rng: zstd.compress(data),
    "glued": lambda data, rng: data.replace(b"\n", b"", 3),
    "zeros": lambda data, rng: data.replace(b"\n", b"\n\0\0\0"),
    "raw newlines": lambda data, rng: re.sub(
        rb"\\.", lambda found: b"\n" if found[0] == b"\\n" else found[0], data
    ),
    "spread": lambda data, rng: b"".join(
        json.dumps(json.loads(line), indent=2).encode() + b"\n" for line in data.splitlines()
    ),
}
WORDS = [
    "kiosk", "KIOSK", "\u212aio\u017fk", "K\u0130OSK", "привет", "ПРИВЕТ", "Été", "été", "日本語",
    "😀", 'say "hi"', "a/b", "c:\\new", "\\u0041", "tab\there", "two\nlines", "<b>&",
    "ΟΔΟΣ", "οδος",
]  # fmt: skip


def test_search_agrees_with_a_plain_reading_in_every_spelling(cr):
    rng, said = random.Random(1), {}
    for number in range(8 * len(FORMS)):
        talk = rng.choice([Talk, ClawTalk])(session=nth(number))
        said[number] = [" ".join(rng.sample(WORDS, 2)) for _ in range(4)]
        for prompt, reply in zip(said[number][::2], said[number][1::2], strict=True):
            talk.user(prompt)
            talk.use(talk.call(), " ".join(WORDS))
            talk.reply(text(reply))
        talk.save().write_bytes([*FORMS.values()][number % len(FORMS)](talk.dump(), rng))
    drawn = [rng.choice(said[number])[rng.randrange(3) :][:9] for number in range(12)]
    for phrase in WORDS + drawn:
        pattern = re.compile(re.escape(phrase), re.I if phrase == phrase.lower() else 0)
        counts = {n: sum(bool(pattern.search(t)) for t in texts) for n, texts in said.items()}
        found = cr("scan", f"--said={phrase}").reports
        assert {int(r["session"][:8]): r["match_count"] for r in found} == {
            number: count for number, count in counts.items() if count
        }, phrase
        assert found


def test_half_a_line_is_searched(cr):
    talk = Talk(1)
    talk.user("the walrus said a great deal")
    put(talk.dump().partition(b"great")[0])
    assert cr("scan", "--said", "walrus said").report["matches"][0]["line"] == len(talk.records)


def test_the_rows_of_a_database_are_searched(cr):
    talk = ClawTalk()
    talk.user()
    talk.reply(text("a walrus " * 50))  # the row that is compressed
    path = database(ClawTalk(1, session=OTHER), talk)
    assert b"a walrus a walrus a walrus" not in path.read_bytes()
    report = cr("scan", "--said", "walrus").report
    assert (report["path"], report["session"]) == (str(path), SESSION)


def test_an_unreadable_session_is_reported_only_if_it_could_match(cr):
    put(json.dumps([{"said": "walrus"}]).encode())
    put(bytes(100), f"{OTHER}.jsonl")
    assert numbers(cr("scan", "--said", "narwhal")) == []
    result = cr("scan", "--said", "walrus")
    assert (result.status, result.report["session"]) == (2, SESSION)
    assert "one JSON array" in result.err


def test_files_that_were_read_or_changed(cr):
    patch = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-a\n+b\n*** End Patch"
    calls = [
        ("Read", {"file_path": "/home/dev/app/src/app.py"}),
        ("edit", {"path": "./src/app.py"}),
        ("apply_patch", {"input": patch}),
        ("Bash", {"command": "ls && sed -n '1,9p' src/app.py | wc"}),
        ("Bash", {"command": "echo x >'src/app.py'"}),
        ("Write", {"file_path": "C:\\Work\\Src\\app.py"}),
        ("Read", {"file_path": "/home/dev/app/src/webapp.py"}),
        ("Read", {"file_path": "/home/dev/app/src/app.py.bak"}),
        ("Write", {"file_path": "notes.md", "content": "src/app.py"}),
        ("Bash", {"command": "echo src/app.py; cat >notes <<'E'\ncat src/app.py\nE"}),
        ("Read", {"file_path": "/lib/app.py"}),
        ("exec", {"input": 'await tools.exec_command({cmd: "cat \\"lib/app.py\\""})'}),
        ("Write", {"file_path": "change.diff", "content": patch}),
    ]
    for number, (name, arguments) in enumerate(calls):
        saved(number, lambda talk: talk.use(talk.call(name, **arguments)))  # noqa: B023
    saved(20, lambda talk: talk.user("Look at src/app.py"))
    assert numbers(cr("scan", "--file", "src/app.py")) == [0, 1, 2, 3, 4, 5]
    assert numbers(cr("scan", "--file", "app.py")) == [0, 1, 2, 3, 4, 5, 10, 11]
    assert numbers(cr("scan", "--file", "/home/dev/app/src/app.py")) == [0, 1, 2, 3, 4]
    assert numbers(cr("scan", "--file", "app.py", "--said", "look at")) == []


def test_a_search_on_several_cores_keeps_the_order_and_stops_at_the_limit(cr):
    for number in range(12):
        path = saved(number, lambda talk: [talk.user("x " * 200_000), talk.user("walrus")])
        os.utime(path, (1e9 - number, 1e9 - number))
    found = cr("scan", "--said", "walrus", "--limit", "5").reports
    assert [report["session"] for report in found] == [nth(number) for number in range(5)]


def test_subagents_need_all_and_an_archive_is_searched_if_nothing_else_is_left(cr):
    def walrus(number):
        talk = Talk(session=nth(number))
        talk.user("walrus")
        return talk.records

    saved(1, lambda talk: talk.user("walrus"))
    put(dump(walrus(1)), f"{nth(1)}.jsonl.bak")
    put(dump(walrus(2)), f"{nth(2)}.jsonl.bak")
    put(dump(walrus(1)), "agent-1.jsonl")

    def kinds(*options):
        return sorted(r["kind"] for r in cr("scan", "--said", "walrus", *options).reports)

    assert kinds() == ["archive", "session"]
    assert kinds("--all") == ["archive", "archive", "session", "subagent"]


@pytest.mark.parametrize("words", [["--said", " "], ["--tools"], ["--limit", "0"], ["-"]])
def test_bad_usage(cr, words):
    result = cr("scan", *words)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("is_refusal", [True, False])
def test_what_the_user_typed_on_refusing_a_call_was_said(cr, is_refusal):
    notice = "The user doesn't want to proceed. To tell you how to proceed, the user said:\n"
    talk = Talk(1)
    talk.use(talk.call(), "A log:\n" * (not is_refusal) + notice + "Keep the zebra", is_error=True)
    talk.turn()
    path = talk.save()
    for options in (), ("--file", "notes.txt"):
        assert len(cr("scan", "--said", "zebra", *options).reports) == is_refusal
    assert cr("scan", "--said", "how to proceed").reports == []
    text = cr("export", path).out
    assert ("Keep the zebra" in text, "abandoned" in text) == (is_refusal, False)
