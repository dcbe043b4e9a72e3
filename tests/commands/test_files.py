import os

import pytest
from talk import OTHER, SESSION, ClawTalk, Talk, dump, put

APP = "/home/dev/app"


class Work(Talk):
    """Claude Code's tools, with what the client records of them."""

    def done(self, name, path, record, output="Done", **arguments):
        result = self.use(self.call(name, file_path=os.path.join(APP, path), **arguments), output)
        result["toolUseResult"] = record
        return result["timestamp"]

    def write(self, path, content):
        return self.done("Write", path, {"type": "create", "content": content}, content=content)

    def read(self, path, content, line=1, total=None):
        file = {"content": content, "startLine": line}
        file["totalLines"] = total or content.count("\n") + 1
        self.done("Read", path, {"type": "text", "file": file}, "1\tnumbered")

    def edit(self, path, old, new, original=None, line=1, diff=None):
        hunk = {"oldStart": line, "lines": diff or [f"-{old}", f"+{new}"]}
        record = {"oldString": old, "newString": new, "originalFile": original}
        return self.done("Edit", path, record | {"structuredPatch": [hunk]}, old_string=old)


@pytest.fixture
def rebuilt(cr, tmp_path):
    """By name, each file's state and bytes."""

    def run(*arguments):
        folder = tmp_path / f"out{len(os.listdir(tmp_path))}"
        result = cr("export", "--format", "files", "--output", folder, *arguments)
        assert result.status == 0, result.err
        found = {}
        for report in result.reports:
            ending = ".partial" * (report["state"] == "partial")
            assert report["output"] == f"{folder}{report['file']}{ending}"
            with open(report["output"], "rb") as file:
                found[os.path.basename(report["file"])] = report["state"], file.read()
        return found

    return run


def test_writes_reads_and_edits(rebuilt):
    work = Work()
    work.write("new", "a\r\nb\r\n")
    work.edit("new", "b", "B", "a\nb\n", line=2)
    work.read("big", "one\n\ttwo\nthree")
    work.edit("big", "two", "2", line=2, diff=["-  two", "+  2"])
    work.use(work.call("Edit", file_path=f"{APP}/big", old_string="one", new_string="no"), "No",
             is_error=True)  # fmt: skip
    work.edit("emptied", "b", "", "a\nb\nc\n", diff=[" a", "-b", " c"])
    work.read("only-read", "x\n")
    assert rebuilt(work.save()) == {
        "new": ("exact", b"a\r\nB\r\n"), "big": ("exact", b"one\n\t2\nthree"),
        "emptied": ("exact", b"a\nc\n"),
    }  # fmt: skip
    assert rebuilt("--file", "only-read", work.save()) == {"only-read": ("exact", b"x\n")}


def test_a_result_above_its_call_and_copied_lines(rebuilt):
    work = Work()
    work.write("a", "x\n")
    work.edit("a", "x", "xx")
    work.records[-2:] = [*work.records[:-3:-1], *work.records[-2:]]
    assert rebuilt(work.save()) == {"a": ("exact", b"xx\n")}


def test_a_repair_does_not_make_a_file_with_a_lost_edit_exact(cr, rebuilt):
    work = Work()
    work.write("a", "v1\nkeep\n")
    work.edit("a", "v1", "v2")
    work.edit("a", "keep", "kept", line=2)
    lines = work.dump().splitlines(keepends=True)
    lines[2] = lines[2][:60] + b"\n"
    path = put(b"".join(lines))
    assert cr("fix", path).report["action"] == "fixed"
    assert rebuilt(path)["a"][0] == "partial"


@pytest.mark.parametrize("place", [f"{SESSION}/subagents/agent-1.jsonl", "agent-1.jsonl"])
def test_what_a_subagent_wrote_is_its_sessions_work(rebuilt, place):
    work = Work()
    work.write("a", "old\n")
    path, count = work.save(), len(work.records)
    work.write("a", "new\n")
    put(dump(record | {"isSidechain": True} for record in work.records[count:]), place)
    stranger = Work(session=OTHER)
    stranger.write("b", "other\n")
    put(stranger.dump(), "agent-2.jsonl")
    assert rebuilt(path) == {"a": ("exact", b"new\n")}


def test_a_subagents_fragment_points_to_its_sessions_whole_file(cr):
    work = Work()
    whole = work.write("a", "one\ntwo\n")
    path, count = work.save(), len(work.records)
    work.edit("a", "two", "2", line=2)
    put(dump(record | {"isSidechain": True} for record in work.records[count:]), "agent-1.jsonl")
    put(bytes(99), f"{SESSION}/subagents/agent-2.jsonl")
    result = cr("export", "-f", "files", "-o", "out", path)
    assert (result.status, result.report["last_exact"]) == (0, whole)
    assert cr("export", "--file", "a", "--at", whole, path).out == "one\ntwo\n"


def test_pieces_are_never_passed_off_as_the_file(cr, rebuilt):
    work = Work()
    work.read("a", "three\nfour", line=3, total=9)
    work.edit("a", "four", "4", line=4)
    whole = work.write("b", "one\ntwo\n")
    work.edit("b", "two", "2", line=3)  # something has added a line
    found = rebuilt(path := work.save())
    assert found["a"][0] == found["b"][0] == "partial"
    assert b"lines 1 to 2 are not in the transcript]\nthree\n4\n[" in found["a"][1]
    result = cr("export", "--file", "b", path)
    assert (result.status, f"--at {whole}" in result.err) == (1, True)
    assert cr("export", "--file", "app/b", "--at", whole, path).bytes == b"one\ntwo\n"


@pytest.mark.parametrize(
    ("command", "state"),
    [("sed -i s/one/1/ a.py", "partial"), ("echo x > a.py", "partial"), ("git stash", "partial"),
     ("ruff format .", "partial"), ("grep -n 'a|b' a.py | head", "exact"), ("make test", "exact")],
)  # fmt: skip
def test_a_command_between_two_edits(rebuilt, command, state):
    talk = ClawTalk()
    talk.use(talk.call("write", path="a.py", content="one\ntwo\n"))
    talk.use(talk.call("bash", command=command))
    talk.use(talk.call("edit", path=f"{APP}/a.py", edits=[{"oldText": "two", "newText": "2"}]))
    assert rebuilt(talk.save()) == {"a.py": (state, b"one\n2\n")}


BETWEEN_EDITS = {
    "old hook": lambda work, command: work.add(
        "system", content=f"\x1b[1mPostToolUse:Edit\x1b[22m [{command}] completed successfully"
    ),
    "hook": lambda work, command: work.add(
        "attachment", attachment={"hookEvent": "PostToolUse", "command": command}
    ),
    "user": lambda work, command: work.user(f"<bash-input>{command}</bash-input>"),
    "server": lambda work, command: work.use(work.call("mcp__box__run", line=command)),
}


@pytest.mark.parametrize("who", BETWEEN_EDITS)
@pytest.mark.parametrize(("command", "state"), [("black a.py", "partial"), ("date", "exact")])
def test_a_change_that_no_tool_of_the_client_made(rebuilt, who, command, state):
    work = Work(version="2.0.5")
    work.write("a.py", "one\ntwo\n")
    BETWEEN_EDITS[who](work, command)
    work.edit("a.py", "two", "2", line=2)
    assert rebuilt(work.save()) == {"a.py": (state, b"one\n2\n")}


def test_a_read_that_was_cut_is_not_the_file(rebuilt):
    talk = ClawTalk()
    for name, more in (
        ("cut", "\n\n[9 more lines in file. Use offset=3 to continue.]"),
        ("old", "\n\n... (9 more lines not shown. Use offset=3 to continue reading)"),
        ("all", ""),
    ):
        talk.use(talk.call("read", path=name), f"one\r\ntwo{more}")
        talk.use(talk.call("edit", path=name, oldText="one", newText="1"))
    found = rebuilt(talk.save())
    assert (found["all"], found["cut"][0]) == (("exact", b"1\r\ntwo"), "partial")
    assert found["old"] == found["cut"]


def test_file_history_gives_the_bytes_and_the_start(rebuilt):
    work = Work()
    work.user()
    backup = {"backupFileName": "abc@v1", "backupTime": work.now()}
    work.edit("a", "one", "1", "one\ntwo\n")
    work.write("new", "x")
    snapshot = {"trackedFileBackups": {"a": backup, "b": {"backupFileName": "../../../secret"}}}
    work.records.append({"type": "file-history-snapshot", "snapshot": snapshot})
    put(b"one\r\ntwo\r\n", "abc@v1", f".claude/file-history/{SESSION}")
    assert rebuilt(work.save())["a"] == ("exact", b"1\r\ntwo\r\n")
    assert rebuilt("--at", "start", work.save()) == {"a": ("exact", b"one\r\ntwo\r\n")}


def test_the_newest_state_wins(rebuilt):
    old, new = Work(), Work(3, session=OTHER)
    old.write("a", "old")
    new.write("a", "new")
    for paths in ((old.save(), new.save()), (new.save(), old.save())):
        assert rebuilt(*paths) == {"a": ("exact", b"new")}
    assert rebuilt("--at", "2026-05-01T00:01", *paths) == {"a": ("exact", b"old")}


def test_it_writes_only_below_the_folder_and_replaces_nothing(cr, home):
    work = Work()
    for path in ("../../../../../up", "..\\..\\back", "/link/in", "/taken", "nul\0l"):
        work.write(path, "x")
    for folder in ("out", "elsewhere"):
        (home / folder).mkdir()
    (home / "out/link").symlink_to(home / "elsewhere")
    (home / "out/taken").write_text("mine")
    result = cr("export", "-f", "files", "-o", "out", work.save())
    assert [r["file"] for r in result.reports if "error" in r] == ["/link/in", "/taken"]
    assert (result.status, (home / "out/taken").read_text()) == (2, "mine")
    assert sorted(os.listdir(home)) == [".claude", "elsewhere", "out"]
    assert (os.listdir("elsewhere"), (home / "out/up").read_text()) == ([], "x")


def test_what_cannot_be_done_is_said(cr):
    work = Work()
    work.write("one/a", "1")
    work.write("two/a", "2")
    complaints = {
        "--output DIR": ["-f", "files"], "2 files match": ["--file", "a"],
        "do not hold": ["--file", "ne/a"], "UTC time": ["--file", "a", "--at", "noon"],
    }  # fmt: skip
    for complaint, options in complaints.items():
        result = cr("export", *options, work.save())
        assert (result.status, complaint in result.err, result.out) == (2, True, "")


def test_a_field_of_any_type_does_no_harm(cr):
    """The fixture fails on a traceback or an internal error."""
    work, claw = Work(), ClawTalk()
    work.write("a", "one\n")
    work.read("a", "one", total=2)
    work.edit("a", "one", "1", "one\n")
    claw.use(claw.call("read", path="a", offset=1), "one\n")
    result = claw.use(claw.call("edit", path="a", edits=[{"oldText": "one", "newText": "1"}]))
    result["message"]["details"] = {"diff": "-1 one\n+1 1"}
    paths = []
    for talk in (work, claw):
        for holder, key in list(fields(talk.records[1:])):
            kept = holder[key]
            for holder[key] in (None, -1, 10**12, "", "\ud800", [[]], {"a": {}}):
                paths.append(put(talk.dump(), f"{len(paths)}.jsonl", "spoilt"))
            holder[key] = kept
    assert len(paths) > 1000
    assert cr("export", "-f", "files", "-o", "out", "spoilt").reports


def fields(value):
    for key in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        yield value, key
        yield from fields(value[key])
