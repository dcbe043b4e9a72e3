import dead_session
import pytest
from talk import ClawTalk, Talk, load, markers, put, text


def long_talk(kind=Talk, turns=60, **usage):
    talk = kind()
    for _ in range(turns):
        talk.user()
        talk.reply(text("words " * 3000 + talk.mark()), **usage)
    return talk


def test_the_dead_session_is_revived_and_keeps_its_lines(cr):
    data = dead_session.build()
    path = put(data, f"{dead_session.SESSION}.jsonl")
    stats = cr("check", "--full", path).report["stats"]
    assert (stats["lines"], stats["calls"], stats["results"]) == (14_155, 1456, 1481)
    assert (stats["compactions"][-1], stats["torn_last_line"]) == (11_117, True)
    report = cr.mends(path, "too-long")
    assert report["risk"] == "high"
    assert 80_000 < report["tokens"] <= 100_000
    assert markers(cr.sent(path)) == ["MARK-7777", "MARK-7778"]
    assert path.read_bytes()[:20_000_000] == data[:20_000_000]
    assert len(load(path)) == 14_156


def test_a_giant_result_is_shortened_and_nothing_else(cr):
    talk = Talk(2)
    talk.use(talk.call(), "HEAD " + "x " * 1_000_000 + "TAIL")
    talk.turn()
    path = talk.save()
    cr.mends(path, "too-long")
    sent = cr.sent(path)
    assert markers(sent) == markers(talk.dump())
    assert "HEAD" in sent and "TAIL" in sent and "characters left out" in sent
    assert b"compact_boundary" not in path.read_bytes()


def test_a_session_seen_to_have_a_large_window_is_not_too_long(cr):
    cr.leaves(long_talk(tokens=400_000).save())


@pytest.mark.parametrize("kind", [Talk, ClawTalk])
def test_a_cut_keeps_whole_turns_and_zeroes_their_usage(cr, kind):
    talk = long_talk(kind)
    path = talk.save()
    cr.mends(path, "too-long")
    kept = markers(cr.sent(path).partition("## In flight")[2])[1:]
    assert kept == markers(talk.dump())[-len(kept) :]
    assert len(kept) >= 20 and len(kept) % 2 == 0
    last = [record for record in load(path) if "message" in record][-1]["message"]["usage"]
    assert last.get("input_tokens", last.get("input")) == 0


def test_a_passing_error_beside_the_real_one(cr):
    talk = long_talk(turns=25)
    talk.error("API Error: 529 Overloaded")
    talk.error("Prompt is too long")
    cr.mends(talk.save(), "too-long")


def test_an_error_that_a_compaction_has_answered(cr):
    talk = long_talk(turns=25)
    talk.error("Prompt is too long")
    talk.compact(talk.records[-14:], listed=True)
    cr.leaves(talk.save())


def test_a_client_that_clears_old_results_is_believed(cr):
    talk = Talk()
    for number in range(40):
        talk.user()
        talk.reply(call := talk.call(), tokens=90_000 + number % 5 * 10_000)
        talk.result(call, "word " * 5000)
    cr.leaves(talk.save())


def test_the_limit_that_an_error_names_is_the_window(cr):
    talk = long_talk(ClawTalk, turns=12)
    talk.error("400 This model's maximum context length is 32768 tokens")
    assert cr.mends(talk.save(), "too-long")["tokens"] <= 32768 / 2


def test_one_endless_turn_is_cut_between_its_calls(cr):
    talk = Talk()
    talk.user("Do the whole job")
    for _ in range(200):
        talk.use(talk.call(), "line " * 1500 + talk.mark())
    path = talk.save()
    assert cr.mends(path, "too-long")["tokens"] <= 100_000
    assert "> Do the whole job" in cr.sent(path)
    assert "MARK-0200" in cr.sent(path)


def test_a_prompt_that_is_too_long_by_itself(cr):
    talk = Talk(1)
    talk.user("pasted " * 300_000)
    path = talk.save()
    assert cr.mends(path, "too-long")["tokens"] <= 100_000


def test_fit_and_keep_turns_on_request(cr):
    path = long_talk(turns=10).save()
    assert cr("fix", "--fit", "30k", "--dry-run", path).status == 0
    assert cr("fix", "--fit", "30k", path).report["tokens"] <= 30_000
    cr.leaves(path, "--fit", "30k")
    cr("fix", "--keep-turns", "2", path)
    assert cr("check", path).report["messages"]["replayed"] == 5
    cr.leaves(path, "--keep-turns", "2")
    assert "> Prompt MARK-0001" in cr.sent(path)
    assert cr.sent(path).count("## Goal") == 1


def test_a_notice_starts_no_turn(cr):
    talk = Talk(2)
    talk.user("The last request")
    talk.reply()
    talk.user("[Request interrupted by user]")
    path = talk.save()
    assert cr("fix", "--keep-turns=1", path).report["action"] == "fixed"
    replayed = cr("export", "--replay", "--format", "jsonl", path).reports
    assert [message["text"] for message in replayed][1] == "The last request"
    cr.leaves(path, "--keep-turns=1")
