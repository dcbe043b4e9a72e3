"""A repair can be seen first."""

from talk import Talk, markers, text


def test_a_relink_is_one_row_and_nothing_is_written(cr):
    talk = Talk(2)
    talk.records[6]["parentUuid"] = "gone"
    path = talk.save()
    result = cr("fix", "--diff", path)
    assert (result.status, result.report["action"]) == (1, "would-fix")
    assert path.read_bytes() == talk.dump()
    row = {
        "code": "dangling-parent", "line": 7, "time": "2026-05-01T00:01:00.000Z", "role": "user",
        "text": "Prompt MARK-0005", "before": "follows a record that is not in the file",
        "after": 'follows line 6, [text] "Reply MARK-0004"',
    }  # fmt: skip
    assert result.report["diff"] == {"lines": [row], "shortening": None}


def test_changed_and_removed_messages_are_shown_before_and_after(cr):
    talk = Talk(1)
    talk.result({"id": "toolu_gone"}, "Stray output")
    talk.reply(talk.thought(), text("Seen"))
    rows = cr("fix", "--diff", talk.save()).report["diff"]["lines"]
    assert [(row["code"], row["before"], row["after"]) for row in rows] == [
        (
            "orphan-result",
            '[tool_result] "Stray output"',
            '[text] "[Result of an earlier tool call] Stray output"',
        ),
        ("stale-thinking", '[thinking] "Pondering"', "removed"),
    ]


def test_a_shortening_shows_what_stays_and_the_summary(cr):
    path = Talk(5).save()
    shortening = cr("fix", "--diff", "--keep-turns=2", path).report["diff"]["shortening"]
    gone, kept = shortening["summarised"], shortening["kept"]
    assert (gone["turns"], gone["last"]["text"]) == (3, "Prompt MARK-0009")
    assert (kept["turns"], kept["first"]["text"]) == (2, "Prompt MARK-0013")
    cr("fix", "--keep-turns=2", path)
    assert shortening["summary"] in cr.sent(path)


def test_leaf_takes_the_line_that_an_export_shows(cr):
    path = Talk(3).save()
    rows = cr("export", "-f", "jsonl", path).reports
    line = next(row["line"] for row in rows if row["text"] == "Reply MARK-0004")
    assert cr("fix", f"--leaf={line}", path).report["risk"] == "high"
    assert markers(cr.sent(path)) == ["MARK-0001", "MARK-0002", "MARK-0003", "MARK-0004"]
    cr.leaves(path, f"--leaf={line}")
