"""Made-up sessions with the record shapes and sizes of real ones. The same bytes on every run."""

import io
import random
import re
import uuid
from datetime import UTC, datetime, timedelta

import orjson

WORDS = [
    "the", "retry", "queue", "parser", "returns", "when", "a", "token", "is", "missing", "so",
    "build", "fails", "and", "test", "src/app.py", "`cache`", "error:", "naïve", "done.\n",
]  # fmt: skip
SESSION = "b0000000-0000-4000-8000-000000000001"


class Writer:
    """Writes one Claude Code session to an open file."""

    def __init__(self, file, session=SESSION, seed=0):
        self.file, self.session, self.random = file, session, random.Random(seed)
        self.prose = " ".join(self.random.choices(WORDS, k=20_000))
        self.parent, self.count, self.used = None, 0, 20_000

    def text(self, typical):
        size = min(int(self.random.lognormvariate(0, 1) * typical * 0.6) + 8, 40_000)
        start = self.random.randrange(len(self.prose) - size)
        return self.prose[start : start + size]

    def new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def time(self):
        self.count += 1
        moment = datetime(2026, 5, 1, tzinfo=UTC) + timedelta(seconds=10 * self.count)
        return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")

    def write(self, record):
        self.file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))

    def add(self, kind, **fields):
        record = {"parentUuid": self.parent, "isSidechain": False, "type": kind, **fields}
        self.parent = record.setdefault("uuid", self.new_id())
        record |= {"timestamp": self.time(), "userType": "external", "entrypoint": "cli"}
        record |= {"cwd": "/home/dev/app", "sessionId": self.session, "version": "2.1.154"}
        self.write(record | {"gitBranch": "main"})
        return self.parent

    def prompt(self, text, **fields):
        return self.add("user", message={"role": "user", "content": text}, **fields)

    def reply(self, *blocks):
        self.used = min(self.used + 300, 950_000)
        usage = {"input_tokens": 3, "cache_read_input_tokens": self.used, "output_tokens": 200}
        usage |= {"cache_creation": {"ephemeral_5m_input_tokens": 0}, "service_tier": "standard"}
        message = {"model": "claude-opus-4-6", "id": f"msg_{self.count:024}", "role": "assistant"}
        return [
            self.add("assistant", message=message | {"content": [block], "usage": usage})
            for block in blocks
        ]

    def result(self, call, text):
        block = {"tool_use_id": call, "type": "tool_result", "content": text}
        copy = {"stdout": text, "originalFile": self.text(2000), "interrupted": False}
        self.prompt([block], toolUseResult=copy)

    def turn(self, scale=1.0):
        """Returns the ids of the last reply, which a compaction may preserve."""
        self.prompt(self.text(200))
        for _ in range(2):
            call = f"toolu_{self.count:024}"
            thought = {"type": "thinking", "thinking": "", "signature": "c2ln" * 250}
            use = {"type": "tool_use", "id": call, "name": "Bash"}
            self.reply(thought, use | {"input": {"command": self.text(400 * scale)}})
            self.result(call, self.text(1200 * scale))
        return self.reply({"type": "text", "text": self.text(800 * scale)})

    def compact(self, kept=()):
        summary = self.new_id()
        metadata = {"trigger": "auto", "preTokens": self.used}
        if kept:
            span = {"headUuid": kept[0], "anchorUuid": summary, "tailUuid": kept[-1]}
            metadata["preservedSegment"] = span
        fields = {"logicalParentUuid": self.parent, "compactMetadata": metadata}
        self.add("system", parentUuid=None, subtype="compact_boundary", **fields)
        self.prompt(self.text(6000), isCompactSummary=True, uuid=summary)
        self.used = 20_000


def session(path, megabytes, every=6.9, preserved=False, orphan=False, name=SESSION, seed=0):
    """With a compaction after each `every` megabytes."""
    with open(path, "wb") as file:
        writer, compactions = Writer(file, name, seed), 1
        while file.tell() < megabytes * 1e6:
            kept = writer.turn()
            if every and file.tell() > compactions * every * 1e6:
                compactions += 1
                writer.compact(kept if preserved else ())
        if orphan:
            writer.result("toolu_gone", "late output")
        if seed % 6 == 1:
            writer.prompt("[Request interrupted by user]")
        writer.turn()


def tree(folder, count=260, megabytes=0.35):
    sizes = random.Random(1)
    for seed in range(count):
        name = str(uuid.UUID(int=seed + 1, version=4))
        size = min(sizes.lognormvariate(0, 1.2) * megabytes / 2, 3.9)
        session(folder / f"{name}.jsonl", size, name=name, seed=seed)


def real_tree(projects, transcripts):
    """Real sessions, laid out as the client does, again under new ids until there are 200 MB."""
    size = copy = 0
    while size < 200e6:
        copy += 1
        for path in sorted(transcripts.rglob("*.jsonl")):
            data = path.read_bytes()
            name = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{copy} {path.name}"))
            if found := re.search(rb'"sessionId": ?"([^"]+)"', data):
                data = data.replace(found[1], name.encode())
            cwd = re.search(rb'"cwd": ?"([^"]+)"', data)
            folder = projects / re.sub("[^A-Za-z0-9]", "-", cwd[1].decode() if cwd else "-")
            is_subagent = b'"isSidechain":true' in data and b'"isSidechain":false' not in data
            folder.mkdir(exist_ok=True)
            (folder / f"{'agent-' * is_subagent}{name}.jsonl").write_bytes(data)
            if (size := size + len(data)) >= 200e6 and copy > 2:
                return


def tiny_sessions(folder, count):
    session(folder / "model", 0)
    model = (folder / "model").read_bytes()
    (folder / "model").unlink()
    for number in range(count):
        name = str(uuid.UUID(int=number + 1, version=4))
        (folder / f"{name}.jsonl").write_bytes(model.replace(SESSION.encode(), name.encode()))


def progress(writer, scale):
    for _ in range(int(200 * scale)):
        writer.turn()
        data = {"type": "bash_progress", "output": writer.prose[:3600]}
        for _ in range(2500):
            writer.add("progress", data=data)


def long_line(writer, scale):
    writer.turn()
    writer.reply({"type": "tool_use", "id": "toolu_long", "name": "Bash", "input": {}})
    writer.prompt([{"type": "tool_result", "tool_use_id": "toolu_long",
                    "content": "output " * int(50e6 * scale / 7)}])  # fmt: skip
    writer.turn()


def long_chain(writer, scale):
    for _ in range(int(50_000 * scale)):
        writer.prompt("next")
        writer.reply({"type": "text", "text": "done"})


def many_faults(writer, scale):
    for number in range(int(5000 * scale)):
        writer.turn(0.01)
        if number % 4 == 0:
            writer.parent = writer.new_id()
        elif number % 4 == 1:
            writer.result(f"toolu_gone{number}", "late output")
        elif number % 4 == 2:
            writer.file.seek(-1, 1)  # glue the next line on
        else:
            writer.reply({"type": "text", "text": ""})
    writer.turn()


def many_branches(writer, scale):
    for _ in range(int(5000 * scale)):
        writer.prompt("go on")
        (fork,) = writer.reply({"type": "text", "text": "kept"})
        writer.prompt("try this")
        writer.reply({"type": "text", "text": "abandoned"})
        writer.parent = fork
    writer.turn()


def parallel_calls(writer, scale):
    writer.turn()
    names = [f"toolu_{number}" for number in range(int(15_000 * scale))]
    calls = [{"type": "tool_use", "id": name, "name": "Read", "input": {}} for name in names]
    for name, call in zip(names, writer.reply(*calls), strict=True):
        writer.parent = call
        writer.result(name, "output")
    writer.turn()


def accidental_forks(writer, scale):
    for _ in range(int(3000 * scale)):
        prompt = writer.prompt("go on")
        writer.reply({"type": "text", "text": "hidden"})
        writer.add("system", subtype="stop_hook_summary", parentUuid=prompt)
    writer.turn()


def rewinds_to_the_start(writer, scale):
    for _ in range(int(5000 * scale)):
        writer.parent = None
        writer.turn(0.01)


def shuffled(writer, scale):
    file, writer.file = writer.file, io.BytesIO()
    for _ in range(int(5000 * scale)):
        writer.turn(0.01)
    lines = writer.file.getvalue().splitlines(keepends=True)
    file.writelines(writer.random.sample(lines, len(lines)))


def many_compactions(writer, scale):
    for _ in range(int(3000 * scale)):
        writer.compact(writer.turn(0.01))
    writer.turn()


def many_errors(writer, scale):
    writer.turn()
    for number in range(int(10_000 * scale)):
        writer.prompt("again")
        message = {"model": "<synthetic>", "content": [{"type": "text", "text": f"400 {number}"}]}
        writer.add("assistant", message=message, isApiErrorMessage=True)


def open_calls(writer, scale):
    for number in range(int(10_000 * scale)):
        writer.prompt("try")
        writer.reply({"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}})


SHAPES = [
    progress, long_line, long_chain, many_faults, many_branches, parallel_calls, accidental_forks,
    rewinds_to_the_start, shuffled, many_compactions, many_errors, open_calls,
]  # fmt: skip


def forked_sessions(path, count):
    """Each goes on from the one before it."""
    with open(path, "wb") as file:
        writer = Writer(file)
        for _ in range(count):
            writer.session = writer.new_id()
            writer.turn(0.01)


def side_files(folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number}.txt").write_text(f"output {number}")
