"""A big session is exported a section at a time, on all cores. Nothing shows where it was cut."""

import re

import pytest
from rollouts import Rollout
from talk import OTHER, SESSION, Talk, markers, text

CORES = "import cr.cores; cr.cores.allow({})"
# With sections of a few lines, a cut falls at every kind of place.
TINY = "import cr.storage.sections as s; s._WORTH_A_FORK = 0; s._SIZE = {}"
SPILLS = "import cr.storage.held as h; h._MOST_IN_MEMORY = 3000"
DISK_FULL = "def spool(_): raise OSError(28, 'No space left on device')\nh.spool = spool"
WAYS = {
    "small sections": f"{CORES.format(3)}\n{TINY.format(300)}",
    "larger sections": f"{CORES.format(2)}\n{TINY.format(2500)}",
    "held on disk": f"{CORES.format(2)}\n{TINY.format(2500)}\n{SPILLS}",
    "no room on disk": f"{CORES.format(2)}\n{TINY.format(2500)}\n{SPILLS}\n{DISK_FULL}",
}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
each_format = pytest.mark.parametrize("format", ["text", "markdown"])


def exported(cr, way, format, path):
    """It must be what one core makes of the file in one piece."""
    options = "export", "--tools", "--format", format, path
    result, plain = cr.after(way, *options), cr.after(CORES.format(1), *options)
    assert (result.status, result.out, result.err) == (0, plain.out, plain.err)
    return result


@each_way
@each_format
def test_queued_prompts_come_once_and_in_their_place(cr, way, format):
    talk, order = Talk(), []
    for number in range(12):
        words = f"While you are at it {talk.mark()}"
        row = {"type": "queue-operation", "sessionId": SESSION}
        talk.records.append(row | {"operation": "enqueue", "content": words})
        call, result = talk.call(), talk.mark()
        talk.use(call, result)
        talk.records.append(row | {"operation": "dequeue"})
        if number % 2:
            talk.user(words)
        talk.reply()
        order += [result, *markers(words)]
    found = markers(exported(cr, way, format, talk.save()).out)
    assert [marker for marker in found if marker in order] == order


@each_way
@each_format
def test_rewinds_damage_and_other_sessions_keep_their_marks(cr, way, format):
    talk = Talk(3)
    fork = talk.leaf
    talk.turn()
    talk.leaf = fork
    talk.turn()
    lines = talk.dump().splitlines(keepends=True)
    lines[7] = lines[7].replace(b",", b",\n")
    other = Talk(2, session=OTHER, first_marker=500).dump().replace(b'uid":"', b'uid":"b')
    path = talk.save()
    path.write_bytes(b"".join(lines) + b"junk\n" + other)
    out = exported(cr, way, format, path).out
    junk = b"".join(lines).count(b"\n") + 1
    assert re.findall(r"Line (\d+) is damaged", out) == ["8", str(junk)]
    assert markers(out) == markers(path.read_text())
    assert out.count("Another session starts here") == 1
    marked = out[out.index("abandoned branch") : out.rindex("abandoned branch")]
    assert markers(marked)[0] == "MARK-0013"  # the prompt after three turns


@each_way
@each_format
def test_codex_says_nothing_twice(cr, way, format):
    out = exported(cr, way, format, Rollout().path).out
    assert "copy for the screen" not in out and "Assistant" in out


@each_way
def test_a_late_clue_masks_what_was_rendered_before_it(cr, way):
    talk = Talk()
    talk.user("Try zebra7Crossing")
    for _ in range(10):
        talk.turn()
    talk.use(talk.call(), "DB_PASSWORD=zebra7Crossing")
    result = exported(cr, way, "markdown", talk.save())
    assert "zebra" not in result.out and "Try [masked password]" in result.out
    assert "1 secret masked" in result.err


def test_a_damaged_line_that_starts_another_session_is_named(cr):
    other = Talk(1, session=OTHER, first_marker=500).dump().replace(b'uid":"', b'uid":"b')
    first = Talk(1)
    path = first.save()
    path.write_bytes(first.dump() + b"junk" + other)
    out = cr("export", path).out
    assert f"Line {len(first.records) + 1} is damaged" in out and "Another session" in out


@each_way
@pytest.mark.parametrize("format", ["markdown", "html"])
def test_a_secret_is_found_across_a_cut(cr, way, format):
    talk = Talk()
    key = [f"{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}{number}" for number in range(9)]
    values = [f"Zq8x7Lm2Pv9Rt4Ks6Wd3Yb{number}Hn" for number in range(9)]
    for said in ("-----BEGIN PRIVATE KEY-----", *key):
        talk.user(said)
    for value in values:
        talk.reply(text("Paste the API key:"))
        talk.add("attachment", attachment={"type": "date", "padding": "x" * 6000})
        talk.user(value)
    out = cr.after(way, "export", "--format", format, talk.save()).out
    assert "Zq8x7" not in out and "MIIEvQ" not in out and "masked" in out


@pytest.mark.parametrize("word", ["BEGIN", "\x1b[01;31m\x1b[KBEGIN\x1b[m\x1b[K"])
def test_a_key_in_two_passages_is_one_secret(cr, word):
    talk = Talk()
    key = [f"{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}{number}" for number in range(26)]
    talk.user("\n".join([f"-----{word} PRIVATE KEY-----", *key[:13]]), padding="x" * 300_000)
    talk.user("\n".join(key[13:]))
    done = cr("export", "--format", "markdown", talk.save())
    assert "MIIEvQ" not in done.out and "1 secret masked" in done.err
