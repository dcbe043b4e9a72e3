"""The history on the screen: rows that the client makes from a rollout, each line only once.

They hold byte offsets, so after an edit the client would go on reading from the wrong place.
Rows that are deleted are made again at the next resume, but not at the resume of a fork, which
shows its parent's rows. So a parent's rows stay, and their offsets are worked out anew.
"""

import os
import sqlite3

from cr.clients.codex import lineage
from cr.clients.codex.database import HISTORY, connected, path_in
from cr.clients.codex.places import home_of, name_of
from cr.storage.lines import File
from cr.storage.step import Step

_PLACE = "thread_history_projection_state"
_TURNS = (
    "SELECT turn_id, rollout_ordinal, rollout_end_ordinal, rollout_byte_offset,"
    " rollout_end_byte_offset FROM thread_turns WHERE thread_id = ?"
)


def _place(path: str) -> tuple[Step, int, int] | None:
    """If the client has read from this rollout: the step, and the next offset and ordinal."""
    name, database = name_of(path), path_in(home_of(path), HISTORY)
    if not (name and database):
        return None
    query = f"SELECT next_rollout_byte_offset, next_rollout_ordinal FROM {_PLACE}"
    with connected(database) as rows:
        row = rows.execute(f"{query} WHERE thread_id = ?", [name.rollout]).fetchone()
    # The rows follow from the file as it is then, so this step is its own undoing.
    what, state = "bring the history on the screen into line", {"screen": path}
    return (Step(database, what, state, state), row[0], row[1]) if row else None


def steps(path: str) -> list[Step]:
    return [place[0]] if (place := _place(path)) else []


def steps_if_stale(path: str) -> list[Step]:
    if not (place := _place(path)):
        return []
    step, offset, ordinal = place
    with lineage.opened(path) as file:
        # The client itself gets past an ordinal that is one behind.
        return [] if not offset or lineage.is_cut(file, offset, ordinal, slack=1) else [step]


def check_writable(path: str) -> None:
    if database := path_in(home_of(path), HISTORY):
        with connected(database, writes=True) as rows:
            rows.execute(_TURNS, [""])
            rows.execute("SELECT thread_id, rollout_ordinal FROM thread_items LIMIT 0")


def take(path: str) -> None:
    name, place = name_of(path), _place(path)
    if not (name and place and os.path.exists(path)):
        return
    with lineage.opened(path) as file, connected(place[0].path, writes=True) as rows:
        if lineage.forks_of(path):
            _move(rows, name.rollout, file, place[2])
        else:
            _forget_from(rows, name.rollout, 0)
            rows.execute(f"DELETE FROM {_PLACE} WHERE thread_id = ?", [name.rollout])


def _forget_from(rows: sqlite3.Connection, rollout: str, ordinal: int) -> None:
    for table in ("thread_items", "thread_turns"):
        condition = "thread_id = ? AND rollout_ordinal >= ?"
        rows.execute(f"DELETE FROM {table} WHERE {condition}", [rollout, ordinal])


def _move(rows: sqlite3.Connection, rollout: str, file: File, following: int) -> None:
    following = min(following, lineage.last_ordinal(file) + 1)
    _forget_from(rows, rollout, following)
    turns = [tuple(turn)[:3] for turn in rows.execute(_TURNS, [rollout])]
    marks = [n for _, first, last in turns for n in (first, (last or 0) + 1)]
    offsets = lineage.offsets_in(file, [following, *marks])
    for turn, first, last in turns:
        rows.execute(
            "UPDATE thread_turns SET rollout_byte_offset = ?, rollout_end_byte_offset = ?"
            " WHERE thread_id = ? AND turn_id = ?",
            [offsets[first], last and offsets[last + 1], rollout, turn],
        )
    rows.execute(
        f"UPDATE {_PLACE} SET next_rollout_byte_offset = ?, next_rollout_ordinal = ?"
        " WHERE thread_id = ?",
        [offsets[following], following, rollout],
    )
