"""Build transcripts for tests. Everything said has a marker, so that it can be followed."""

import json
import random
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from strict_api import sign

SAMPLES = Path(__file__).parents[1] / "samples"
SESSION = "aaaaaaaa-0000-4000-8000-000000000001"
OTHER = "bbbbbbbb-0000-4000-8000-000000000002"
MODEL = "claude-sonnet-4-5"


def markers(text):
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return list(dict.fromkeys(re.findall(r"MARK-\d{4}", text)))


def text(words):
    return {"type": "text", "text": words}


def dump(records):
    lines = (json.dumps(r, ensure_ascii=False, separators=(",", ":")) + "\n" for r in records)
    return "".join(lines).encode("utf-8", "backslashreplace")


def load(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def put(data, name=f"{SESSION}.jsonl", folder=".claude/projects/-home-dev-app"):
    path = Path.home() / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


class Talk:
    """A Claude Code conversation."""

    id_key, parent_key = "uuid", "parentUuid"

    def __init__(self, turns=0, session=SESSION, version="2.1.154", first_marker=1):
        self.session, self.version, self.marker = session, version, first_marker - 1
        self.random = random.Random(session)
        self.records, self.leaf, self.cwd = [], None, "/home/dev/app"
        self.begin()
        for _ in range(turns):
            self.turn()

    def begin(self):
        pass

    def mark(self):
        self.marker += 1
        return f"MARK-{self.marker:04}"

    def new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def now(self):
        start = datetime(2026, 5, 1, tzinfo=UTC)
        return (start + timedelta(seconds=10 * len(self.records))).strftime(
            "%Y-%m-%dT%H:%M:%S.000Z"
        )

    def add(self, kind, **fields):
        record = {"parentUuid": self.leaf, "isSidechain": False, "type": kind, **fields}
        record |= {"uuid": self.new_id(), "timestamp": self.now(), "cwd": self.cwd}
        record |= {"sessionId": self.session, "version": self.version, "entrypoint": "cli"} | fields
        self.records.append(record)
        self.leaf = record["uuid"]
        return record

    def user(self, content=None, **fields):
        content = f"Prompt {self.mark()}" if content is None else content
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, model=MODEL, tokens=1000, **fields):
        message = {"id": f"msg_{self.new_id()[:8]}", "role": "assistant", "model": model}
        usage = {"input_tokens": tokens, "output_tokens": 0}
        return [
            self.add("assistant", message=message | {"content": [block], "usage": usage}, **fields)
            for block in blocks or [text(f"Reply {self.mark()}")]
        ]

    def thought(self):
        return {"type": "thinking", "thinking": "Pondering", "signature": sign("Pondering")}

    def call(self, name="Read", **arguments):
        arguments = arguments or {"file_path": "notes.txt"}
        return {
            "type": "tool_use",
            "id": f"toolu_{self.new_id()[:8]}",
            "name": name,
            "input": arguments,
        }

    def result(self, call, content=None, **fields):
        content = f"Output {self.mark()}" if content is None else content
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
        return self.user([block | fields])

    def use(self, call, content=None, **fields):
        self.reply(call)
        return self.result(call, content, **fields)

    def turn(self, calls=1):
        self.user()
        uses = [self.call() for _ in range(calls)]
        if uses:
            askers = self.reply(self.thought(), text(f"Reply {self.mark()}"), *uses)[2:]
            for at, call in enumerate(uses):
                if askers and self.version >= "2.1":  # each result hangs from its own call
                    self.leaf = askers[at]["uuid"]
                self.result(call)
        return self.reply()[-1]

    def error(self, message):
        self.user("Please go on")
        self.reply(text(message), model="<synthetic>", tokens=0, isApiErrorMessage=True)

    def pointer(self, leaf=None, **fields):
        pointer = {"type": "last-prompt", "leafUuid": leaf or self.leaf, "sessionId": self.session}
        self.records.append(pointer | fields)

    def compact(self, kept=(), listed=False):
        anchor, metadata = self.new_id(), {"trigger": "auto", "preTokens": 1000}
        names = [record["uuid"] for record in kept]
        if kept:
            span = {"headUuid": names[0], "anchorUuid": anchor, "tailUuid": names[-1]}
            metadata["preservedSegment"] = span
        if kept and listed:
            metadata["preservedMessages"] = {"anchorUuid": anchor, "uuids": names}
        fields = {"logicalParentUuid": self.leaf, "compactMetadata": metadata}
        boundary = self.add("system", subtype="compact_boundary", parentUuid=None, **fields)
        self.user(f"Summary {self.mark()}", isCompactSummary=True, uuid=anchor)
        return boundary

    def dump(self):
        return dump(self.records)

    def save(self):
        return put(self.dump(), f"{self.session}.jsonl")


class ClawTalk(Talk):
    """The same in the format of OpenClaw and pi."""

    id_key, parent_key = "id", "parentId"

    def begin(self):
        header = {"type": "session", "version": 3, "id": self.session, "timestamp": self.now()}
        self.records.append(header | {"cwd": self.cwd})

    def add(self, kind, **fields):
        record = {"type": kind, "id": self.new_id()[:8], "parentId": self.leaf}
        self.records.append(record | {"timestamp": self.now(), **fields})
        self.leaf = record["id"]
        return self.records[-1]

    def user(self, content=None):
        content = f"Prompt {self.mark()}" if content is None else content
        return self.add("message", message={"role": "user", "content": [text(content)]})

    def reply(self, *blocks, **fields):
        blocks = list(blocks) or [text(f"Reply {self.mark()}")]
        message = {"role": "assistant", "content": blocks, "api": "anthropic-messages"}
        message |= {"provider": "anthropic", "model": MODEL}
        usage = {"input": 100, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 100}
        message |= {"usage": usage | {"cost": {"total": 0}}}
        message["stopReason"] = "toolUse" if blocks[-1]["type"] == "toolCall" else "stop"
        return [self.add("message", message=message | fields)]

    def thought(self):
        return {"type": "thinking", "thinking": "Pondering", "thinkingSignature": sign("Pondering")}

    def call(self, name="read", **arguments):
        return {
            "type": "toolCall",
            "id": f"toolu_{self.new_id()[:8]}",
            "name": name,
            "arguments": arguments,
        }

    def result(self, call, content=None, is_error=False):
        message = {"role": "toolResult", "toolCallId": call["id"], "toolName": call["name"]}
        message |= {"content": [text(content or f"Output {self.mark()}")], "isError": is_error}
        return self.add("message", message=message)

    def error(self, message):
        self.user("Please go on")
        self.reply(content=[], stopReason="error", errorMessage=message)

    def compact(self, kept=(), listed=False):
        first = {"firstKeptEntryId": kept[0]["id"]} if kept else {}
        return self.add("compaction", summary=f"Summary {self.mark()}", tokensBefore=1, **first)

    def save(self, folder=".openclaw/agents/main/sessions"):
        return put(self.dump(), f"{self.session}.jsonl", folder)
