"""Big inputs take other ways: several processes, and fewer fields. The results are the same."""

import hashlib
import sys
from itertools import pairwise

import pytest
from tables import zstd
from talk import OTHER, SAMPLES, SESSION, ClawTalk, Talk, load, markers

CORES = "import cr.cores; cr.cores.allow({})"
NO_FORK = CORES.format(3) + "\ndef fork(): raise BlockingIOError()\nos.fork = fork"
WAYS = {"alone": CORES.format(1), "shared": CORES.format(3), "no fork to be had": NO_FORK}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def long_talk():
    """Over 5 MB, in 1,400 lines."""
    talk = Talk()
    for _ in range(200):
        talk.turn()
        talk.user(toolUseResult="é" * 13_000)
    return talk


@each_way
def test_faults_all_over_a_file_are_found_and_mended(cr, way):
    talk = long_talk()
    whole = markers(talk.dump())
    talk.records[700]["parentUuid"] = "gone"
    talk.records[1393]["message"]["content"] += " \ud83d"
    lines = talk.dump().splitlines(keepends=True)
    lines[1000:1002] = [lines[1000].rstrip() + lines[1001]]
    lines[300] = lines[300].rstrip() + b"\r\n\n"
    path = talk.save()
    path.write_bytes(b"".join(lines).rstrip())
    report = cr.after(way, "check", "--full", path).report
    found = {problem["code"]: problem["line"] for problem in report["problems"]}
    assert found == {
        "dangling-parent": 702, "glued-lines": 1002, "lone-surrogate": 1394,
        "no-final-newline": 1400, "moved": None,
    }  # fmt: skip
    assert (report["stats"]["lines"], report["stats"]["bytes"]) == (1400, path.stat().st_size)
    assert cr.after(way, "fix", path).report["action"] == "fixed"
    assert markers(cr.sent(path)) == whole
    cr.leaves(path)


@each_way
def test_a_refusal_names_the_true_line(cr, way):
    path = long_talk().save()
    path.write_bytes(path.read_bytes() + b'{"a":' + b"[" * 2000 + b"\n")
    assert f"{path}: line 1401: nested deeper" in cr.after(way, "check", path).err


@each_way
def test_a_link_into_a_long_run_of_progress_holds(cr, way):
    talk = Talk(1)
    rows = [talk.add("progress", data="x" * 100) for _ in range(12_000)]
    talk.leaf = rows[11_000]["uuid"]
    talk.turn()
    report = cr.after(way, "check", "--full", talk.save()).report
    assert (report["messages"], report["stats"]["lines"]) == ({"replayed": 12, "lost": 0}, 12_012)


@each_way
def test_a_secret_is_masked_long_before_its_clue(cr, way):
    talk = long_talk()
    talk.records[0]["message"]["content"] = "Try zebra7Crossing"
    talk.use(talk.call(), "DB_PASSWORD=zebra7Crossing")
    result = cr.after(way, "export", "--format", "markdown", talk.save())
    assert (result.status, "Try [masked password]" in result.out) == (0, True)


@pytest.mark.posix
def test_nothing_is_exported_if_the_search_for_secrets_dies(cr):
    dies = """import time, cr.render.secret_seams as s
main = os.getpid()
s.secrets_in = lambda _: time.sleep(0.05) or [] if os.getpid() == main else os._exit(1)"""
    result = cr.after(f"{WAYS['shared']}\n{dies}", "export", "-f", "markdown", long_talk().save())
    assert (result.status, result.out) == (2, "")
    assert "a worker was killed" in result.err


def test_a_repair_of_a_big_file_reports_what_a_full_check_would(cr):
    talk = long_talk()
    talk.compact()
    talk.turn()
    talk.result({"id": "toolu_gone"})
    talk.error("API Error: 529 Overloaded")
    talk.turn()
    path = talk.save()
    report = cr("fix", "--tidy", path).report
    assert report["action"] == "fixed"
    assert report["problems"] == cr("check", "--full", path).report["problems"] != []
    assert load(path)[:1408] == talk.records[:1408]


@pytest.mark.parametrize(
    "command",
    [
        "check --full",
        "fix --diff",
        "export --tools --thinking --format jsonl",
        "export --tools --format markdown",
        "export --format html",
        "export --format files --output {}",
    ],
)
def test_skipping_fields_changes_nothing(cr, command):
    samples = sorted(SAMPLES.rglob("*.jsonl"))
    name, *options = command.split()

    def run(setup, folder):
        result = cr.after(setup, name, *(word.format(folder) for word in options), *samples)
        return result.out.replace(folder, "")

    big = "import cr.storage.decoding as d; d.expect(1 << 30)"
    small = "import cr.storage.decoding as d; d._WORTH_AN_IMPORT = 1 << 40"
    assert run(big, "folder-1") == run(small, "folder-2") != ""


@pytest.mark.parametrize("before", range(0, 21, 4))
def test_a_marker_is_found_across_the_end_of_a_chunk(cr, before):
    talk = Talk()
    talk.user("HERE[Request interrupted by user]")
    padding = "x" * ((1 << 18) - talk.dump().index(b"HERE") - before)
    talk.records[0]["message"]["content"] = f"{padding}[Request interrupted by user]"
    talk.save()
    assert cr("scan", "--errors").report["markers"] == ["interrupted"]


def test_targets_that_trickle_in_come_out_in_order(cr):
    paths = [str(Talk(1, session=f"{n:08}{SESSION[8:]}").save()) for n in range(100)]
    text = "\n".join(paths)
    cuts = [0, 10, 500, len(text) - 900, len(text) - 5, len(text)]  # in the middle of lines
    writes = "; sleep 0.1; ".join(f"printf %s '{text[a:b]}'" for a, b in pairwise(cuts))
    assert [r["path"] for r in cr.sh(f"({writes}) | cr-check --jobs 3").reports] == paths


def test_a_bad_byte_in_a_field_that_is_never_sent_still_stops_openclaw(cr):
    talk = ClawTalk(1)
    talk.user()["details"] = "x" * 2_000_000 + "HERE"
    talk.turn()
    path = talk.save()
    path.write_bytes(talk.dump().replace(b"HERE", b"\xff"))
    cr.mends(path, "invalid-utf8")


@pytest.mark.parametrize("format", ["text", "markdown", "jsonl"])
def test_many_sessions_are_exported_in_their_order(cr, format):
    talks = [Talk(1, f"{n:08}{SESSION[8:]}", first_marker=10 * n + 1) for n in range(80)]
    talks[40].user(toolUseResult="x" * 9_000_000)
    paths = [talk.save() for talk in talks]
    paths.insert(60, "gone.jsonl")
    result = cr.after(WAYS["shared"], "export", "--tools", "--format", format, *paths)
    assert markers(result.out) == [mark for talk in talks for mark in markers(talk.dump())]
    assert (result.status, "80 sessions, " in result.err) == (2, True)


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_a_session_whose_search_failed_is_not_exported_with_the_others(cr, format):
    fails = """import cr.render.secret_seams as s
def secrets_in(text, secrets_in=s.secrets_in):
    if b"zebra" in text: raise MemoryError
    return secrets_in(text)
s.secrets_in = secrets_in"""
    secret, other = Talk(), Talk(1, session=OTHER)
    secret.user("DB_PASSWORD=zebra7Crossing")
    result = cr.after(fails, "export", "-f", format, secret.save(), other.save())
    assert (result.status, "zebra" in result.out, "MARK-0001" in result.out) == (2, False, True)


def test_a_small_file_that_unpacks_to_much_is_exported_whole_in_its_turn(cr):
    talks = [Talk(1, f"{n:08}{SESSION[8:]}", first_marker=10 * n + 1) for n in range(3)]
    talks[1].user("word " * 500_000 + talks[1].mark())
    paths = [talk.save() for talk in talks]
    paths[1].write_bytes(zstd.compress(talks[1].dump()))
    result = cr("export", "--tools", *paths)
    assert markers(result.out) == [mark for talk in talks for mark in markers(talk.dump())]


def test_a_big_file_is_backed_up_with_or_without_a_thread(cr):
    path = long_talk().save()
    no_thread = "import threading\ndef start(_): raise RuntimeError\nthreading.Thread.start = start"
    for store, setup in (("one", ""), ("other", no_thread)):
        report = cr.after(
            f"{CORES.format(2)}\n{setup}", "backup", "--backup-dir", store, path
        ).report
        assert hashlib.sha256(path.read_bytes()).hexdigest()[:16] in report["backup"]


@pytest.mark.posix
def test_the_targets_before_a_bad_last_line_are_done(cr):
    result = cr.sh("cat > list; cr-check --jobs 2 < list", f'{Talk(1).save()}\n{{"x":1}}')
    assert (result.status, result.report["status"]) == (2, "ok")


def test_the_limit_of_depth_holds_whatever_was_read_before(cr):
    deep = ClawTalk(1, session=OTHER)
    deep.user()["details"] = "HERE"
    path = deep.save()
    path.write_bytes(deep.dump().replace(b'"HERE"', b"[" * 1500 + b"]" * 1500))
    reports = cr("check", "--jobs", "1", long_talk().save(), path).reports
    assert [report["status"] for report in reports] == ["ok", "unreadable"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory that holds")
@pytest.mark.parametrize("content", ["é" * 9_000_000, [{"a": [1]}] * 800_000], ids=["text", "list"])
def test_a_line_too_long_for_the_memory_costs_no_other_session(cr, content):
    talk = Talk(1, session=OTHER)
    talk.user(toolUseResult=content)
    done = cr.sh(f"ulimit -v 70000; cr-check --jobs 1 {talk.save()} {Talk(1).save()}")
    assert [report["status"] for report in done.reports] == ["unreadable", "ok"]
    assert "not enough memory" in done.err


@pytest.mark.parametrize("spoil", [b"\0{", b'{"bad":"\xff",'])
@pytest.mark.parametrize("command", ["fix", "export"])
def test_the_limit_of_depth_holds_for_a_damaged_line(cr, spoil, command):
    talk = Talk(1)
    talk.reply(talk.call(nested="HERE"))
    *lines, last = talk.dump().splitlines(keepends=True)
    path, damaged = talk.save(), b"".join(lines) + spoil + last[1:]
    path.write_bytes(damaged.replace(b'"HERE"', b"[" * 8000 + b"]" * 8000))
    assert f"line {len(talk.records)}: nested deeper than the limit" in cr(command, path).err
    path.write_bytes(damaged.replace(b"HERE", b"[" * 8000))  # in a string they are only text
    assert cr(command, path).status == 0


def test_colours_in_a_line_that_lost_its_start_are_no_nesting(cr):
    talk = Talk(1)
    talk.use(talk.call(), "\x1b[0mcolour" * 2000)
    talk.turn()
    path, lines = talk.save(), talk.dump().splitlines(keepends=True)
    path.write_bytes(b"".join(line[max(line.find(b"colour"), 0) :] for line in lines))
    assert cr("fix", path).report["action"] == "fixed"
