import os
import random

import pytest
from damage import image, png
from markdown_it import MarkdownIt
from talk import OTHER, SESSION, ClawTalk, Talk, markers, put, text

FORMATS = ["text", "markdown", "html", "jsonl", "handoff"]


def test_text_has_what_was_said_and_counts_the_rest(cr):
    talk = Talk(1)
    talk.user([text("Look"), image(png(4, 4))], isSidechain=True)
    path = put(talk.dump() + b"junk\n")
    result = cr("export", path)
    assert markers(result.out) == ["MARK-0001", "MARK-0002", "MARK-0004"]
    assert "Look" in result.out and "Pondering" not in result.out
    assert "--tools" in result.err
    assert "MARK-0003" in cr("export", "--tools", path).out
    assert "Pondering" in cr("export", "--thinking", path).out
    report = cr("export", "--output", "out.txt", path).report
    assert report["counts"] == {
        "messages": 4, "malformed": 1, "oversized": 0, "no_text": 3, "base64_omitted": 1,
        "tools_omitted": 2,
    }  # fmt: skip
    with open("out.txt") as file:
        assert "4 messages; 1 malformed" in file.read()[-300:]
    assert os.stat("out.txt").st_mode & 0o777 == 0o600


def test_a_record_over_8_mib_is_kept(cr):
    talk = Talk()
    talk.user("x" * 9_000_000 + "END")
    assert "xEND" in cr("export", talk.save()).out


def test_jsonl(cr):
    path = Talk(1).save()
    assert cr("export", "--format", "jsonl", path).reports[0] == {
        "role": "user", "time": "2026-05-01T00:00:00.000Z", "text": "Prompt MARK-0001", "line": 1,
        "session": SESSION, "path": str(path),
    }  # fmt: skip
    roles = [m["role"] for m in cr("export", "--tools", "--format", "jsonl", path).reports]
    assert roles == ["user", "assistant", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.replace(b"\n", b""),
        lambda data: bytes(5000) + data.replace(b"\n", b"\0\0\0"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["glued", "zeroed", "utf-16", "utf-16-be", "windows"],
)
def test_it_reads_whatever_can_be_read(cr, spoil):
    data = Talk(2).dump()
    assert markers(cr("export", "--tools", put(spoil(data))).out) == markers(data)


def test_a_half_written_line_is_marked(cr):
    path = put(Talk(1).dump().partition(b" MARK-0004")[0])
    assert "(from a half-written line)\nReply [the rest" in cr("export", path).out


def test_a_backup_can_be_read(cr):
    backup = cr("backup", Talk(1).save()).report["backup"]
    assert len(markers(cr("export", backup).out)) == 3
    assert cr("fix", "--keep-turns", "1", "--tidy", backup).report["action"] == "unchanged"


def test_markdown_keeps_every_message_inside_itself(cr):
    talk = Talk()
    talk.user("<script>alert(1)</script> ![x](https://example.com/x.png) [a](javascript:alert(1))")
    talk.reply(text("Use `<b>` here:\n```html\n<p>open fence"))
    talk.use(talk.call(), "```\ninner\n````\n<i>")
    talk.user("After")
    out = cr("export", "--tools", "--format", "markdown", talk.save()).out
    parser = MarkdownIt("commonmark")
    parser.validateLink = lambda _: True
    html = parser.render(out)
    assert not any(tag in html for tag in ("<script", "<img", 'href="javascript', "<b>", "<i>"))
    assert "<code>&lt;b&gt;</code>" in html
    assert "&lt;p&gt;open fence\n</code></pre>" in html
    assert "<pre><code>```\ninner\n````\n&lt;i&gt;\n</code></pre>" in html
    assert html.count("<h2>User</h2>") == 2


@pytest.mark.parametrize("name", FORMATS)
def test_terminal_escapes_stay_text(cr, name):
    talk = Talk()
    talk.user("a\x1b[2J\x07b\x9b\rc")
    out = cr("export", "--format", name, talk.save()).out
    assert "[2J" in out or name in ("handoff", "html")  # these may drop the whole sequence
    assert not set(out) & set("\x1b\x07\x9b\r")


@pytest.mark.parametrize("name", FORMATS)
def test_a_taken_name_or_a_full_disk_leaves_no_file(cr, home, name):
    Talk(30).save()
    Talk(1, session=OTHER).save()
    line = f"cr-scan | cr-export --format {name} --output"
    assert len({r["output"] for r in cr.sh(f"{line} out/").reports}) == 2
    assert len({r["output"] for r in cr.sh(f"{line} one").reports}) == 1
    before = (home / "one").read_bytes()
    for again in ("out/", "one"):
        result = cr.sh(f"{line} {again}")
        assert (result.status, "name is taken" in result.err) == (2, True)
    result = cr.sh(f"ulimit -f 1; {line} full")
    assert (result.status, "too large" in result.err) == (2, True)
    assert sorted(os.listdir(home)) == [".claude", "one", "out"]
    assert (len(os.listdir("out")), (home / "one").read_bytes()) == (2, before)


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
def test_jsonl_has_a_row_for_each_call_and_result(cr, kind):
    talk = kind()
    talk.user()
    calls = [talk.call("run", command="ls"), talk.call("run", command="false")]
    talk.reply(text("Two calls"), *calls)
    talk.result(calls[0], "a.txt")
    talk.result(calls[1], "Exit 1", is_error=True)
    rows = cr("export", "--tools", "--format", "jsonl", talk.save()).reports
    assert [(r["id"], r["name"], r["input"]["command"]) for r in rows if "id" in r] == [
        (calls[0]["id"], "run", "ls"), (calls[1]["id"], "run", "false"),
    ]  # fmt: skip
    assert [(r["call"], r["failed"], r["text"]) for r in rows if "call" in r] == [
        (calls[0]["id"], False, "a.txt"), (calls[1]["id"], True, "Exit 1"),
    ]  # fmt: skip


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
@pytest.mark.parametrize("name", ["text", "markdown"])
def test_branches_and_second_sessions_are_marked(cr, kind, name):
    talk = kind()
    talk.turn(calls=2)
    fork = talk.leaf
    talk.user("Dead end")
    talk.reply(text("Going there"))
    talk.leaf = fork
    talk.user("Better idea")
    talk.leaf = "lost"  # what is above a broken link was not abandoned
    talk.turn()
    out = cr("export", "-f", name, put(talk.dump() + kind(1, session=OTHER).dump())).out
    before, dead_end, reply = out.split("abandoned branch")
    assert "Times are UTC" in before and "Dead end" in dead_end and "Going there" in reply[:20]
    assert out.count(f"Another session starts here: {OTHER}") == 1


def test_a_queued_prompt_is_there_once_for_each_time_it_was_typed(cr):
    talk = Talk(1)

    def queue(operation, content=None, time="2026-05-01T00:01:15.000Z"):
        row = {"type": "queue-operation", "operation": operation, "content": content}
        talk.records.append(row | {"timestamp": time, "sessionId": SESSION})

    for words in ("Also the docs", "go", "go", "no"):
        queue("enqueue", words)
        queue("remove")
    talk.reply(text("Under way"), timestamp="2026-05-01T00:01:10.000Z")
    talk.add("attachment", attachment={"type": "queued_command", "prompt": "Also the docs"})
    talk.user("go")
    talk.user("Another thing")
    talk.reply()
    rows = cr("export", "-f", "jsonl", talk.save()).reports
    said = [row["text"] for row in rows if row["role"] == "user"]
    assert said[1:] == ["Also the docs", "go", "Another thing", "go", "no"]


@pytest.mark.parametrize(
    "wrapped",
    [
        "[Telegram Ann id:12 +5m 2026-02-01 10:00 UTC] Water the plants\n[message_id: 7]",
        'Sender (untrusted metadata):\n```json\n{"id": 7}\n```\n\n[Sun 2026-02-01 10:00 UTC] {}',
        'Conversation info: ⟦openclaw:ctx⟧\n```json\n{"id": 7}\n```\n\n{}',
        "System: [2026-02-01 10:00:00 UTC] Exec finished (id 7)\n\n{}",
        "[Chat messages since your last reply - for context]\nBo: id 7\n\n"
        "[Current message - respond to this]\n{}",
        '<skill name="garden" location="/a">\nid 7\n</skill>\n\n{}',
    ],
)
def test_openclaws_wrappers_are_not_the_users_words(cr, wrapped):
    talk = ClawTalk()
    talk.user("Read HEARTBEAT.md if it exists (workspace context).")
    talk.user(wrapped.replace("{}", "Water the plants"))
    assert cr("scan", talk.save()).report["title"] == "Water the plants"
    assert [row["role"] for row in cr("export", "-f", "jsonl", talk.save()).reports] == [
        "notice", "user",
    ]  # fmt: skip


def test_no_arrangement_of_fences_lets_html_out_of_a_message(cr):
    lines = ["```", "```", "````", "```py", "``` a`b", "   ```", "    ```", "\t```", "~~~", "- x"]
    lines += ["> q", "", "<b>", "<b>", "    <b>"]
    talk, draw = Talk(), random.Random(1)
    for _ in range(400):
        talk.user("Said\n\n" + "\n".join(draw.choices(lines, k=6)))
    talk.user("```\n<kept>\n```\n<i>")
    html = MarkdownIt("commonmark").render(cr("export", "-f", "markdown", talk.save()).out)
    assert (html.count("<h2>User</h2>"), "<b>" in html) == (401, False)
    assert html.endswith("<pre><code>&lt;kept&gt;\n</code></pre>\n<p>&lt;i&gt;</p>\n")
