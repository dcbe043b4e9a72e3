"""Made-up sessions of OpenClaw and Codex, kept as those clients keep them."""

import sqlite3
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import orjson
from inputs import SESSION, Writer

from cr.storage.zstd import zstd


def openclaw_lines(megabytes):
    writer = Writer(None)
    yield {"type": "session", "version": 3, "id": SESSION, "timestamp": writer.time(), "cwd": "/"}
    size = 0

    def entry(kind="message", **fields):
        nonlocal size
        parent, writer.parent = writer.parent, f"{writer.count:08x}"
        made = {"type": kind, "id": writer.parent, "parentId": parent, "timestamp": writer.time()}
        size += len(orjson.dumps(made | fields))
        return made | fields

    def reply(block, stop):
        usage = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 100_000)
        about = {"api": "anthropic-messages", "provider": "anthropic", "model": "claude-opus-4-6"}
        about |= {"usage": usage | {"cost": usage}, "stopReason": stop}
        return entry(message={"role": "assistant", "content": [block], **about})

    compactions = 1
    while size < megabytes * 1e6:
        prompt = entry(message={"role": "user", "content": writer.text(200)})
        yield prompt
        for _ in range(2):
            call = {"type": "toolCall", "id": f"toolu_{writer.count}", "name": "exec"}
            yield reply(call | {"arguments": {"command": writer.text(400)}}, "toolUse")
            result = {"role": "toolResult", "toolCallId": call["id"], "toolName": "exec"}
            result["content"] = [{"type": "text", "text": writer.text(1200)}]
            yield entry(message=result | {"isError": False, "details": writer.text(3200)})
        yield reply({"type": "text", "text": writer.text(800)}, "stop")
        if size > compactions * 6.9e6:
            compactions += 1
            yield entry("compaction", summary=writer.text(6000), firstKeptEntryId=prompt["id"])


def openclaw(state, megabytes):
    """The same session as a file and as rows. Returns both paths."""
    path = state / "agents/main/sessions" / f"{SESSION}.jsonl"
    path.parent.mkdir(parents=True)
    lines = [*map(orjson.dumps, openclaw_lines(megabytes))]
    path.write_bytes(b"\n".join(lines) + b"\n")
    return path, database(state, {SESSION: lines})


def database(state, sessions):
    path = state / "agents/main/agent/openclaw-agent.sqlite"
    path.parent.mkdir(parents=True)
    with sqlite3.connect(path) as db:
        db.execute(
            "CREATE TABLE transcript_events (session_id, seq, event_json, created_at,"
            " event_zstd, event_utf8_bytes, PRIMARY KEY (session_id, seq))"
        )
        for name, lines in sessions.items():
            for seq, line in enumerate(lines):
                # OpenClaw compresses each row of 1 KiB or more.
                kept = (line.decode(), None) if len(line) < 1024 else (None, zstd.compress(line))
                row = name, seq, *kept, len(line)
                db.execute("INSERT INTO transcript_events VALUES (?, ?, ?, 0, ?, ?)", row)
    return path


def database_sessions(state, count):
    lines = [*map(orjson.dumps, openclaw_lines(0.001))]
    names = [str(uuid.UUID(int=number, version=4)) for number in range(count)]
    database(state, {n: [x.replace(SESSION.encode(), n.encode()) for x in lines] for n in names})


def codex(home, megabytes):
    """One turn of a recorded rollout, with a long output, again and again."""
    sample = Path(__file__).parents[1] / "samples/codex/0.177.4/tools.jsonl"
    records = [*map(orjson.loads, sample.read_bytes().splitlines())]
    turn, began = records[23:41], datetime.fromisoformat(records[-1]["timestamp"])
    output = next(r["payload"] for r in turn if r["payload"].get("type") == "function_call_output")
    output["output"] += " lorem ipsum" * 800
    counts = [r["payload"]["info"] for r in turn if r["payload"].get("type") == "token_count"]
    name = f"rollout-2026-01-01T00-00-00-{records[0]['payload']['id']}.jsonl"
    path = home / "sessions/2026/01/01" / name
    path.parent.mkdir(parents=True)
    with open(path, "wb") as file:
        file.write(sample.read_bytes())
        count = len(records)
        while file.tell() < megabytes * 1e6:
            for info in counts:  # as in the other clients' sessions, usage grows
                info["last_token_usage"]["input_tokens"] = 20_000 + count * 20 % 200_000
            for record in turn:
                time = (began + timedelta(seconds=count)).strftime("%Y-%m-%dT%H:%M:%S.000Z")
                line = orjson.dumps(record | {"timestamp": time, "ordinal": count}) + b"\n"
                file.write(line.replace(b':"call_', b':"call_%d' % ((count - len(records)) // 18)))
                count += 1
