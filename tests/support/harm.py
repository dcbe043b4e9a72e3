"""Random healthy conversations, and random harm to any transcript."""

import json

from talk import ClawTalk, Talk, dump, text


def conversation(rng):
    """With parallel calls, rewinds, compactions, interruptions and stale pointers."""
    is_claude = rng.random() < 0.75
    talk = Talk(version=rng.choice(["2.1.154", "2.1.154", "2.0.76"])) if is_claude else ClawTalk()
    is_new = is_claude and talk.version >= "2.1"
    ends = [talk.turn()]
    for _ in range(rng.randrange(1, 9)):
        event = rng.choice("ttttrcieapp")
        if event == "r":
            del ends[rng.randrange(len(ends)) + 1 :]
            talk.leaf = ends[-1][talk.id_key]
        elif event == "c":
            kept = [talk.turn(0)] * rng.randrange(2) if is_new or not is_claude else []
            talk.compact(kept, listed=rng.random() < 0.5)
            ends = []
        elif event == "i":
            talk.user()
            talk.reply(text(f"Reply {talk.mark()}"), talk.call())
        elif event == "e":
            talk.error("API Error: 529 Overloaded")
        elif event == "a" and is_new:
            talk.add("attachment", attachment={"type": "date"})
        elif event == "p" and is_new:
            talk.add("progress", data={})
        ends.append(talk.turn(rng.choice([0, 1, 1, 3])))
        if is_new and (event == "r" or rng.random() < 0.3):
            talk.pointer()
            talk.records.append({"type": "mode", "mode": "normal", "sessionId": talk.session})
    return talk


class Harm:
    """Each method does one kind of harm. `gone` collects the lines whose words may be lost."""

    KEEPING = ("dangling", "cycle", "glued", "nuls", "torn_tail")
    DESTROYING = ("zeroed", "torn", "deleted", "repeated", "junk", "split", "empty_text")
    WILD = ("null_parent", "shared_id", "wrong_type", "swapped", "no_field", "noise")

    def __init__(self, data, rng):
        self.lines, self.rng, self.gone = data.splitlines(keepends=True), rng, []
        is_claude = b'"parentUuid"' in data
        self.id_key, self.parent_key = ("uuid", "parentUuid") if is_claude else ("id", "parentId")

    def do(self, kinds):
        for kind in sorted(kinds, key=lambda kind: kind == "torn_tail"):
            if self.messages():
                getattr(self, kind)()
        return b"".join(self.lines)

    def record(self, at):
        try:
            record = json.loads(self.lines[at])
        except ValueError:
            return {}
        return record if isinstance(record, dict) else {}

    def messages(self):
        """The whole lines that hold one, but for the first."""
        found = [at for at, line in enumerate(self.lines) if b'"message"' in line]
        found = [at for at in found if isinstance(self.record(at).get("message"), dict)]
        is_main = lambda r: r.get(self.parent_key) and not r.get("isSidechain")  # noqa: E731
        return [at for at in found if is_main(self.record(at))][1:]

    def pick(self):
        return self.rng.choice(self.messages())

    def change(self, at, **fields):
        self.lines[at] = dump([self.record(at) | fields])

    def dangling(self):
        self.change(self.pick(), **{self.parent_key: f"{self.rng.getrandbits(64):x}"})

    def cycle(self):
        at = self.pick()
        name = self.record(at).get(self.id_key)
        for later in range(at + 1, min(at + self.rng.randrange(1, 8), len(self.lines))):
            if self.record(later).get(self.parent_key) == name:
                name = self.record(later).get(self.id_key)
        self.change(at, **{self.parent_key: name})

    def glued(self):
        at = self.pick()
        self.lines[at - 1 : at + 1] = [self.lines[at - 1].rstrip(b"\n") + self.lines[at]]

    def nuls(self):
        at = self.pick()
        self.lines[at] = bytes(self.rng.randrange(1, 600)) + self.lines[at]

    def torn_tail(self):
        self.torn(len(self.lines) - 1, b"")

    def torn(self, at=None, ending=b"\n"):
        at = self.pick() if at is None else at
        self.gone.append(line := self.lines[at])
        self.lines[at] = line[: self.rng.randrange(1, len(line) - 1)] + ending if line[2:] else b""

    def zeroed(self):
        at = self.pick()
        self.gone.append(self.lines[at])
        self.lines[at] = bytes(len(self.lines[at]))

    def deleted(self):
        self.gone.append(self.lines.pop(self.pick()))

    def repeated(self):
        at = self.pick()
        self.lines.insert(at, self.lines[at])

    def junk(self):
        self.lines.insert(self.pick(), self.rng.choice([b"null\n", b"\n", b"not json\n", b"[1]\n"]))

    def split(self):
        at = self.pick()
        self.lines[at] = self.lines[at].replace(b" MARK-", b"\nMARK-", 1)

    def empty_text(self):
        at = self.pick()
        message = self.record(at)["message"]
        if isinstance(message.get("content"), list):
            self.change(at, message=message | {"content": [text(""), *message["content"]]})

    def null_parent(self):
        self.change(self.pick(), **{self.parent_key: None})

    def shared_id(self):
        self.change(self.pick(), **{self.id_key: self.record(self.pick()).get(self.id_key)})

    def swapped(self):
        one, other = self.pick(), self.rng.randrange(len(self.lines))
        self.lines[one], self.lines[other] = self.lines[other], self.lines[one]

    def _somewhere(self, act):
        at = self.rng.randrange(len(self.lines))
        holder = record = self.record(at)
        while holder:
            key = self.rng.choice([*holder] if isinstance(holder, dict) else range(len(holder)))
            if isinstance(holder, dict) and self.rng.random() < 0.5:
                key = next((name for name in ("message", "content") if name in holder), key)
            if not isinstance(holder[key], dict | list) or self.rng.random() < 0.25:
                act(holder, key)
                self.lines[at] = dump([record])
                return
            holder = holder[key]

    def wrong_type(self):
        value = self.rng.choice([None, 7, "", "word", [], {}, [None], {"a": 1}, True, "\ud83d"])
        self._somewhere(lambda holder, key: holder.__setitem__(key, value))

    def no_field(self):
        self._somewhere(lambda holder, key: holder.pop(key))

    def noise(self):
        at = self.pick()
        line = bytearray(self.lines[at])
        line[self.rng.randrange(len(line))] = self.rng.choice(b'"{}[],\\\0\n\xff')
        self.lines[at] = bytes(line)


def shuffled(lines, rng):
    return rng.sample(lines, len(lines))


def sorted_(lines, rng):
    return sorted(set(lines) if rng.random() < 0.5 else lines, reverse=rng.random() < 0.3)


def reversed_(lines, rng):
    return lines[::-1]


def rotated(lines, rng):
    at = rng.randrange(len(lines))
    return lines[at:] + lines[:at]


def older_copy_after(lines, rng):
    return lines + lines[: rng.randrange(1, len(lines) + 1)]


def older_copy_before(lines, rng):
    return lines[: rng.randrange(len(lines))] + lines


def merged(lines, rng):
    """With an older copy, as a line-based merge interleaves them."""
    sides = [lines[::-1], lines[: rng.randrange(len(lines))][::-1]]
    result = []
    while sides := [side for side in sides if side]:
        side = rng.choice(sides)
        result += [side.pop() for _ in range(min(rng.randrange(1, 12), len(side)))]
    return result


def repeated_at_random(lines, rng):
    result = list(lines)
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(len(lines))
        result.insert(rng.randrange(len(result) + 1), b"".join(lines[at : at + rng.randint(1, 5)]))
    return result


REORDERINGS = [
    shuffled, sorted_, reversed_, rotated, older_copy_after, older_copy_before, merged,
    repeated_at_random,
]  # fmt: skip


def reordered(data, rng, how=None):
    """No line is lost or changed."""
    lines = [line + b"\n" for line in data.split(b"\n") if line]
    return b"".join((how or rng.choice(REORDERINGS))(lines, rng))
