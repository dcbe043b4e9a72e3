"""What must change beside a rollout when its bytes do: its forks' offsets, and its rows.

The forks come first. A run that is killed halfway leaves the rows stale, which the next one sees.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from cr.clients.codex import lineage, locks, picker, screen
from cr.clients.codex.database import BadDatabase
from cr.clients.codex.places import find_rollout
from cr.storage.joined import is_packed, packed, unpacked
from cr.storage.lines import MAX_LINE, File, chunks
from cr.storage.step import Step
from cr.storage.storage import FileStorage


class Steps:
    def __init__(self, path: str) -> None:
        self.path = path

    @contextmanager
    def ready(self) -> Iterator[None]:
        """Take the locks, and raise now whatever would stop a step after the swap."""
        path = self.path
        forks = lineage.descendants(path)
        with locks.locked([path, *forks]):
            if os.path.exists(path):
                picker.check_writable(path)
                screen.check_writable(path)
            for fork in forks:
                FileStorage(fork).clear_leftovers()
            yield

    def after(self, new: File) -> list[Step]:
        path = self.path
        with unpacked(new) as file:
            steps = of_forks(path, file)
            for step in steps:
                FileStorage(step.path).check_writable(os.stat(step.path))
            with suppress(BadDatabase):  # only if the file was gone, and it must come back even so
                rows = picker.steps(path, file)
                steps += screen.steps(path) + rows
                # A fork that comes back brings its parents, and they are threads too.
                for parent, _ in lineage.ancestors(path, lineage.header_in(file)) if rows else ():
                    with lineage.opened(parent) as earlier:
                        steps += picker.steps(parent, earlier)
        return steps

    def refiling(self, project: str) -> list[Step]:
        row = picker.row_of(self.path)
        is_elsewhere = row and row.values.get("cwd", project) != project
        return (
            [row.set("list it under the new folder", cwd=project)] if row and is_elsewhere else []
        )

    def take(self, step: Step) -> None:
        _take(step)


def of_forks(path: str, file: File) -> list[Step]:
    steps = []
    for fork in lineage.forks_of(path):
        base = lineage.base_of(lineage.header_at(fork))
        if base and (offset := lineage.cut_in(file, base.ordinal, base.offset)) != base.offset:
            what = "move the offset at which this fork continues its parent"
            steps.append(Step(fork, what, {"offset": base.offset}, {"offset": offset}))
    return steps


def _take(step: Step) -> None:
    if "row" in step.after:
        picker.take(step)
        return
    path = step.after.get("screen", step.path)
    with locks.locked([path]):
        if "offset" in step.after:
            _move_fork(path, step.after["offset"])
        else:
            screen.take(path)


def _move_fork(path: str, wanted: int) -> None:
    base = lineage.base_of(lineage.header_at(path))
    if not (base and (parent := find_rollout(base.rollout, path))):
        return
    with lineage.opened(parent) as file:
        offset = lineage.cut_in(file, base.ordinal, wanted)
    if offset != base.offset:
        storage = FileStorage(path)
        with storage.open() as stored, unpacked(stored) as file:
            header = file.readline(MAX_LINE)
            moved = re.sub(rb'("end_byte_offset"\s*:\s*)\d+', rb"\g<1>%d" % offset, header, count=1)
            pieces: Iterable[bytes] = chain([moved], chunks(file, len(header)))
            pieces = packed(pieces) if is_packed(stored) else pieces
            storage.replace(stored, os.fstat(stored.fileno()), pieces, lambda _: None)
    with lineage.opened(path) as file:  # a number of another length moves all that follows it
        following = of_forks(path, file)
    for step in following + screen.steps_if_stale(path):
        _take(step)
