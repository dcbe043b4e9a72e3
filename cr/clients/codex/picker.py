"""The picker lists rows of the table `threads`, and a resume goes by them too."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cr.clients.codex import config, lineage
from cr.clients.codex.database import STATE, BadDatabase, columns, connected, path_in
from cr.clients.codex.items import payload_of
from cr.clients.codex.places import home_of, is_archived, is_superseded, name_of, titles
from cr.clients.codex.reader import CodexReader
from cr.model.blocks import as_text, whole_characters
from cr.model.times import seconds
from cr.storage.lines import File, Json, mapping, read_lines, search_back, string
from cr.storage.step import Step

_LISTED_SOURCES = ("cli", "vscode")
_PROMPT_WITHIN = 500  # lines


class Row:
    """A thread's row. `values` is empty if there is none, or no database."""

    def __init__(self, path: str, thread: str) -> None:
        self.thread, self.database = thread, path_in(home_of(path), STATE)
        self.values: Json = {}
        self.is_indexing = True  # the client is yet to give every file its row
        if self.database:
            with connected(self.database) as rows:
                row = rows.execute("SELECT * FROM threads WHERE id = ?", [thread]).fetchone()
                self.values = dict(row or {})
                if not row:
                    done = "SELECT 1 FROM backfill_state WHERE status = 'complete'"
                    self.is_indexing = not rows.execute(done).fetchone()

    def set(self, what: str, **values: object) -> Step:
        """Columns that an older database lacks are left out."""
        after = {key: value for key, value in values.items() if key in self.values}
        return self._step(what, {key: self.values[key] for key in after}, after)

    def add(self, values: Json) -> Step:
        with connected(self.database or "") as rows:
            table = columns(rows, "threads")
        for column in table:
            if column["notnull"] and column["dflt_value"] is None and column["name"] not in values:
                why = f"has a column that cr does not know, {column['name']}"
                way_out = f"To list the thread, run: codex resume {self.thread}"
                raise BadDatabase(f"{self.database} {why}. {way_out}")
        known = {c["name"]: values[c["name"]] for c in table if c["name"] in values}
        return self._step("add its row to the picker's list", None, known)

    def _step(self, what: str, before: Json | None, after: Json) -> Step:
        thread = {"thread": self.thread}
        return Step(self.database or "", what, thread | {"row": before}, thread | {"row": after})


def take(step: Step) -> None:
    thread, values = step.after["thread"], step.after["row"]
    if not os.path.exists(step.path):
        return
    with connected(step.path, writes=True) as rows:
        if values is None:
            rows.execute("DELETE FROM threads WHERE id = ?", [thread])
            return
        names = [c["name"] for c in columns(rows, "threads") if c["name"] in values]
        given = [values[name] for name in names]
        if step.before["row"] is None:
            into = f"threads (id, {', '.join(names)}) VALUES (?{', ?' * len(names)})"
            rows.execute(f"INSERT INTO {into} ON CONFLICT (id) DO NOTHING", [thread, *given])
        elif names:
            changes = ", ".join(f"{name} = ?" for name in names)
            rows.execute(f"UPDATE threads SET {changes} WHERE id = ?", [*given, thread])


def check_writable(path: str) -> None:
    if database := path_in(home_of(path), STATE):
        with connected(database, writes=True) as rows:
            rows.execute("SELECT id, rollout_path FROM threads LIMIT 0")


def remembered(path: str, thread: str) -> Json:
    """What the client knows of a thread that has lost its header."""
    home = home_of(path)
    known = {"model_provider": config.current_provider(home)} if home else {}
    with suppress(BadDatabase):
        return known | Row(path, thread).values
    return known


def row_of(path: str) -> Row | None:
    """None if the thread's row is not about this file."""
    name = name_of(path)
    if not (name and home_of(path)) or is_superseded(path):
        return None
    row = Row(path, name.thread)
    listed = string(row.values.get("rollout_path"))
    return None if _exists(listed) and not _is_same(listed, path) else row


def _exists(path: str) -> bool:
    return any(os.path.exists(path.removesuffix(".zst") + ending) for ending in ("", ".zst"))


def _is_same(one: str, other: str) -> bool:
    return len({os.path.realpath(path.removesuffix(".zst")) for path in (one, other)}) == 1


def faults(row: Row, path: str, file: File, header: Json) -> Iterator[tuple[str, Step]]:
    """What keeps the picker from listing this file, by problem code."""
    values, plain = row.values, path.removesuffix(".zst")
    is_listed = payload_of(header).get("source", "cli") in _LISTED_SOURCES
    if not values:
        if is_listed and not row.is_indexing and (prompt := _first_prompt(file)):
            yield "missing-row", row.add(_new_row(row.thread, path, file, header, prompt))
        return
    if not _exists(string(values.get("rollout_path"))):
        step = row.set("correct its path", rollout_path=plain, archived=int(is_archived(path)))
        yield "stale-path", step
    if is_listed and values.get("preview") == "" and (prompt := _first_prompt(file)):
        texts = {k: values.get(k) or prompt for k in ("preview", "first_user_message", "title")}
        yield "empty-preview", row.set("fill in its preview", **texts)


def _first_prompt(file: File) -> str:
    file.seek(0)
    records = (data for _, _, data in islice(read_lines(file), _PROMPT_WITHIN) if data)
    return whole_characters(next(filter(None, map(CodexReader().words_of, records)), ""))


def _new_row(thread: str, path: str, file: File, header: Json, prompt: str) -> Json:
    about, end = payload_of(header), file.seek(0, os.SEEK_END)
    turns = (data for _, data in search_back(file, b'"turn_context"', end))
    turn = next((data for data in turns if data.get("type") == "turn_context"), header)
    settings, git, home = payload_of(turn), mapping(about.get("git")), home_of(path) or ""
    policy = settings.get("permission_profile") or settings.get("sandbox_policy")
    provider = string(about.get("model_provider"))
    is_usable = provider and not config.is_gone(home, provider)
    return {
        "rollout_path": path.removesuffix(".zst"),
        "created_at": int(seconds(string(about.get("timestamp"))) or 0),
        "updated_at": int(seconds(string(turn.get("timestamp"))) or 0),
        "source": about.get("source", "cli"),
        "model_provider": provider if is_usable else config.current_provider(home),
        "cwd": string(settings.get("cwd") or about.get("cwd")),
        "sandbox_policy": as_text(policy or {"type": "read-only"}),
        "approval_mode": as_text(settings.get("approval_policy") or "on-request"),
        "archived": int(is_archived(path)),
        "git_branch": string(git.get("branch")) or None,
        "cli_version": string(about.get("cli_version")),
        "model": string(settings.get("model")) or None,
        "history_mode": string(about.get("history_mode")) or "legacy",
        "name": titles(home).get(thread) or None,
    } | dict.fromkeys(("title", "preview", "first_user_message"), prompt)


def steps(path: str, file: File) -> list[Step]:
    row, header = row_of(path), lineage.header_in(file)
    return [step for _, step in faults(row, path, file, header)] if row and header else []
