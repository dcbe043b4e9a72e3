import pytest
from talk import SESSION, Talk


def test_the_report(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = "gone"
    result = cr("check", "-", stdin=talk.dump())
    assert result.status == 1
    problem = {"code": "dangling-parent", "effect": "loses", "line": 7, "count": 1}
    assert result.report == {
        "path": "-", "client": "claude", "session": SESSION, "status": "broken",
        "problems": [problem | {"detail": "A link to earlier messages is broken"}],
        "messages": {"replayed": 6, "lost": 6}, "tokens": 1000, "resume": None,
    }  # fmt: skip


def test_a_link_that_the_client_bridges_forgets_nothing(cr):
    talk = Talk(2)
    talk.records[6] |= {"parentUuid": "gone", "timestamp": "2026-05-01T00:00:54.900Z"}
    assert cr("check", talk.save()).report["messages"] == {"replayed": 12, "lost": 0}


@pytest.mark.parametrize("fault", [None, 2, -2])
def test_a_big_file_gets_the_same_verdict_from_its_window(cr, fault):
    talk = Talk(1)
    talk.user(toolUseResult="x" * 6_000_000)
    talk.compact([talk.turn(0)])
    talk.error("API Error: 529 Overloaded")
    talk.turn()
    if fault:
        talk.records[fault]["parentUuid"] = "gone"
    path = talk.save()
    full = cr("check", "--full", path).report
    assert full.pop("stats")["longest_lines"][0]["line"] == 7
    assert cr("check", path).report == full
    assert full["status"] == ("broken" if fault == -2 else "ok")
    assert {p["code"]: p["line"] for p in full["problems"]}["api-error"] == 13


@pytest.mark.parametrize("name", ["check", "fix", "export"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [(b'{"a":' + b"[" * 100_000, "nested deeper"), (b"x" * 1000, "longer than")],
    ids=["deep", "long"],
)
def test_input_past_a_limit_is_refused_in_little_memory(cr, name, line, cause):
    path = Talk(1).save()
    with path.open("ab") as file:
        file.write(line)
        if cause == "longer than":
            file.truncate(3 << 30)
    result = cr.sh(f"ulimit -v 2500000; timeout 60 cr-{name} {path}")
    assert result.status == 2
    assert f"{path}: line 7: {cause}" in result.err


def test_too_many_records_are_refused(cr):
    path = Talk(1).save()
    with path.open("ab") as file:
        file.write(b"{}\n" * 2_100_000)
    result = cr.sh(f"ulimit -v 2500000; timeout 60 cr-check {path}")
    assert (result.status, "limit of 2,000,000 records" in result.err) == (2, True)


def test_deep_nesting_within_the_limit_is_repaired(cr):
    talk = Talk(1)
    talk.user()
    talk.reply(talk.call(deep="HERE"), parentUuid="gone")
    path = talk.save()
    path.write_bytes(talk.dump().replace(b'"HERE"', b"[" * 900 + b"]" * 900))
    cr.mends(path, "dangling-parent")
    assert "[" * 900 in cr("export", "--tools", path).out


def test_a_sound_session_loads_no_rule_that_it_does_not_need(cr):
    talk = Talk(2)
    loaded = " ".join(cr.opened("check", talk.save()))
    talk.records[4]["parentUuid"] = "gone"
    assert "links." not in loaded and "links." in " ".join(cr.opened("check", talk.save()))
