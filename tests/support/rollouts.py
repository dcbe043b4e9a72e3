"""Codex homes for tests: recorded rollouts to spoil, and the columns of the databases we use."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples" / "codex"
NEW, OLD = "0.177.4", "0.77.0"
STATE, HISTORY = "state_5.sqlite", "thread_history_1.sqlite"
SCHEMAS = {
    STATE: """
        CREATE TABLE threads (id PRIMARY KEY, rollout_path NOT NULL, source, model_provider, cwd,
            title, preview, first_user_message, archived, name);
        CREATE TABLE backfill_state AS SELECT 'complete' AS status""",
    HISTORY: """
        CREATE TABLE thread_history_projection_state (thread_id, next_rollout_byte_offset,
            next_rollout_ordinal);
        CREATE TABLE thread_turns (thread_id, turn_id, rollout_ordinal, rollout_byte_offset,
            rollout_end_ordinal, rollout_end_byte_offset);
        CREATE TABLE thread_items (thread_id, rollout_ordinal)""",
}
REFUSAL = '{"error": {"message": "Invalid \'input[6].%s\'", "type": "invalid_request_error"}}'


def codex_home():
    return Path.home() / ".codex"


def line(record):
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def marks(text):
    return [int(number) for number in re.findall(r"MARK-(\d+)", text)]


def sql(name, query, *values):
    path = codex_home() / name
    is_new = not path.exists()
    with closing(sqlite3.connect(path)) as database, database:
        if is_new:
            database.executescript(SCHEMAS[name])
        return database.execute(query, values).fetchall()


def configure(current="standin", *others):
    tables = "".join(f"[model_providers.{name}]\n" for name in (current, *others))
    (codex_home() / "config.toml").write_text(f'model_provider = "{current}"\n{tables}')


class Rollout:
    """A sample in the scratch home. `parent` is the rollout that it continues, or its subagent."""

    def __init__(self, name="tools", version=NEW, sample=None):
        sample = sample or SAMPLES / version / f"{name}.jsonl"
        self.records = [json.loads(text) for text in sample.read_bytes().splitlines()]
        self.header = self.records[0]["payload"]
        self.id = self.header["id"]
        self.rollout = f"{self.id[:24]}ffffffffffff" if name == "revert" else self.id
        page = f"_{self.rollout}" * (name == "revert")
        folder = codex_home() / "sessions/2027/01/04"
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"rollout-2027-01-04T14-00-00-{self.id}{page}.jsonl"
        relatives = sample.with_suffix("").glob("*.jsonl")
        self.parent = next((Rollout(sample=path) for path in relatives), None)
        self.save()

    def save(self, change=lambda lines: None):
        lines = [line(record) for record in self.records]
        change(lines)
        self.path.write_bytes(b"".join(lines))
        return self.path

    def items(self, kind):
        items = [r["payload"] for r in self.records if r["type"] == "response_item"]
        return [item for item in items if kind in (item["type"], item.get("role"))]

    def at(self, mark):
        """The index of the item that has this marker."""
        found = (n for n, r in enumerate(self.records) if r["type"] == "response_item")
        return next(n for n in found if mark in marks(json.dumps(self.records[n])))

    def add(self, kind, **payload):
        last = self.records[-1]
        ordinal = {"ordinal": last["ordinal"] + 1} if "ordinal" in last else {}
        self.records.append(
            {"timestamp": last["timestamp"], **ordinal, "type": kind, "payload": payload}
        )

    def say(self, role, text):
        kind = "input_text" if role == "user" else "output_text"
        self.add("response_item", type="message", role=role, content=[{"type": kind, "text": text}])

    def fail(self, error=REFUSAL % "id"):
        """One more prompt, which is refused. The old client does not record that."""
        self.say("user", "Please go on")
        if "ordinal" in self.records[0]:
            self.add("event_msg", type="task_complete", error={"message": error})
        return self.save()

    def offset(self, ordinal):
        return sum(len(line(r)) for r in self.records if r["ordinal"] < ordinal)

    def index(self):
        """Give it the rows that the client would have made."""
        row = self.id, str(self.path), "cli", "standin", "/home/dev/app", *["Hello"] * 3, 0, None
        sql(STATE, f"INSERT OR REPLACE INTO threads VALUES ({', '.join('?' * 10)})", *row)
        end = self.records[-1]["ordinal"] + 1
        place = self.rollout, self.offset(end), end
        sql(HISTORY, "INSERT INTO thread_history_projection_state VALUES (?, ?, ?)", *place)
        kinds = [(r["payload"].get("type"), r["ordinal"]) for r in self.records]
        starts = [n for kind, n in kinds if kind == "task_started"]
        for first, last in zip(starts, [n for k, n in kinds if k == "task_complete"], strict=False):
            turn = self.rollout, first, first, self.offset(first), last, self.offset(last + 1)
            sql(HISTORY, "INSERT INTO thread_turns VALUES (?, ?, ?, ?, ?, ?)", *turn)
            sql(HISTORY, "INSERT INTO thread_items VALUES (?, ?)", self.rollout, first + 1)
        configure()
        return self

    def reread(self):
        self.records = [json.loads(text) for text in self.path.read_bytes().splitlines()]
        self.header = self.records[0]["payload"]
        return self


def spoiled_parent():
    """A fork whose parent, which it inherits from, is refused for a tool's name."""
    fork = Rollout("fork")
    parent = fork.parent
    parent.items("function_call")[0]["name"] = "é.é.é.exec"
    parent.fail(REFUSAL % "name")
    base = fork.header["history_base"]
    base["end_byte_offset"] = parent.offset(base["end_ordinal_exclusive"])
    fork.save()
    parent.index()
    return fork.index()


def everything(home):
    """The rollouts' bytes and the databases' rows."""
    found = {path: path.read_bytes() for path in home.glob(".codex/sessions/**/rollout-*")}
    for name, schema in SCHEMAS.items():
        for table in re.findall(r"TABLE (\w+)", schema):
            found[table] = sorted(sql(name, f"SELECT * FROM {table}"), key=str)
    return found
