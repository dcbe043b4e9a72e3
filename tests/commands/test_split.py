import os
from pathlib import Path

from talk import OTHER, SAMPLES, SESSION, Talk, dump, markers, put


def test_one_file_for_each_session_and_one_for_the_rest(cr, home):
    one, other = Talk(1), Talk(1, session=OTHER, first_marker=101)
    title = {"type": "summary", "summary": "First", "leafUuid": one.leaf}
    path = put(dump([title]) + one.dump() + b"stray\n" + other.dump())
    assert len(cr("split", "--dry-run", "--output", "out", path).reports) == 3
    assert not (home / "out").exists()
    assert [r["source"] for r in cr("split", "--output", "out", path).reports] == [str(path)] * 3
    assert {file.name: file.read_bytes() for file in (home / "out").iterdir()} == {
        f"{SESSION}.jsonl": dump([title]) + one.dump(),
        f"{OTHER}.jsonl": other.dump(),
        "unknown.jsonl": b"stray\n",
    }
    assert {file.stat().st_mode & 0o777 for file in (home / "out").iterdir()} == {0o600}
    assert cr.sh(f"cr-split --output out {path} | cr-check").status == 0


def test_a_taken_name_gets_the_same_new_id_every_time(cr):
    data = Talk(1).dump() + Talk(1, session=OTHER).dump()
    path = put(data)
    first = [report["session"] for report in cr("split", path).reports]
    assert first[0] != SESSION and first[1] == OTHER
    assert [report["session"] for report in cr("split", path).reports] == first
    assert (path.read_bytes(), len(os.listdir(path.parent))) == (data, 3)
    part = path.with_stem(first[0]).read_text()
    assert part == Talk(1).dump().decode().replace(SESSION, first[0])


def test_a_plain_session_is_not_copied(cr):
    path = Talk(1).save()
    result = cr("split", path)
    assert (result.status, result.out, os.listdir(path.parent)) == (0, "", [path.name])
    assert "nothing to split" in result.err


def test_a_fork_keeps_its_ancestors(cr):
    talk = Talk(session=OTHER)
    talk.turn(3)
    talk.session = SESSION
    talk.turn()
    old, new = cr("split", "--output", "out", talk.save()).reports
    assert len(markers(cr.sent(old["path"]))) == 6
    assert Path(new["path"]).read_bytes() == talk.dump()


def test_an_archive_becomes_a_session(cr):
    Talk(1).save()
    archive = put(Talk(2).dump(), f"{SESSION}.jsonl.superseded-1")
    part = cr("split", archive).report
    assert (part["kind"], part["resume"]) == ("session", f"claude --resume {part['session']}")
    assert len(markers(cr.sent(part["session"]))) == 8
    assert len(markers(cr.sent(SESSION))) == 4


def test_branches(cr):
    for version in ("2.1.358", "2.0.76"):
        part = cr(
            "split", "--branches", "-o", "out", SAMPLES / "claude" / version / "rewound.jsonl"
        )
        assert markers(cr.sent(part.report["path"])) == [f"MARK-000{n}" for n in range(1, 9)]
    assert (
        cr("split", "--branches", "-o", "out", SAMPLES / "claude/2.1.358/parallel.jsonl").out == ""
    )


def test_a_branch_keeps_its_parallel_results_and_its_compaction(cr):
    talk = Talk(1)
    tail = talk.turn(0)
    talk.compact([tail])
    talk.leaf = tail["uuid"]
    fork = talk.turn()
    talk.turn(3)
    wanted = markers(cr.sent(talk.save()))
    talk.leaf = fork["uuid"]
    talk.turn()
    assert markers(cr.sent(cr("split", "--branches", talk.save()).report["path"])) == wanted
