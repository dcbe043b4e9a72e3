"""Masked public transcripts, labelled with what the real client sends from each."""

import json
import re
import shutil


def labels(real):
    return {
        row["name"]: row
        for row in map(json.loads, (real / "labels.jsonl").read_text().splitlines())
    }


def test_no_false_alarm_and_no_healthy_file_changed(cr, home, real):
    tree = shutil.copytree(real / "claude", home / ".claude/projects/-home-dev-app")
    states = {name: row["state"] for name, row in labels(real).items()}
    healthy = {name for name, state in states.items() if state in ("whole", "subagent")}
    reports = cr.sh("cr-scan --all | cr-check").reports
    assert len(reports) == len(states)
    assert len(cr("scan").reports) == sum(state != "subagent" for state in states.values())
    assert {report["session"] for report in reports if report["status"] == "ok"} == healthy
    left = {r["session"] for r in cr.sh("cr-scan --all | cr-fix").reports if r["status"] != "ok"}
    assert {states[name] for name in left} == {"empty"}
    for name in healthy:
        assert (tree / f"{name}.jsonl").read_bytes() == (real / f"claude/{name}.jsonl").read_bytes()


def test_no_rule_finds_anything_without_its_sign(cr, real):
    every_rule = "import cr.repair.case as c; c.NO_WISHES.are_any = True"
    assert cr("check", real).reports == cr.after(every_rule, "check", real).reports != []


def test_the_replay_is_exactly_what_the_client_sent(cr, real):
    sent = {name: [] for name in labels(real)}
    for message in cr("export", "--replay", "--tools", "-f", "jsonl", real / "claude").reports:
        sent[message["session"]] += map(int, re.findall(r"MARK-(\d+)", message["text"]))
    for name, row in labels(real).items():
        assert list(dict.fromkeys(sent[name])) == row["sent"], name


def test_of_the_pi_files_only_those_with_two_sessions_are_broken(cr, real):
    reports = cr("check", real / "pi").reports
    assert len(reports) == 36
    for report in reports:
        with open(report["path"]) as file:
            headers = file.read().count('{"type":"session"')
        assert (report["client"], report["status"]) == ("pi", "ok" if headers == 1 else "broken")
