"""Where cr-export writes: to standard output, to one new file, or to a file for each session."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from cr.actions.export import Export, ExportOptions
from cr.cli.output import Output, attempt
from cr.errors import FAILURES, explain
from cr.render.labels import counts_in_words
from cr.storage.lines import Json
from cr.storage.session import Session
from cr.storage.writes import Draft, make_folders, refuse_taken


def to_stdout(sessions: Iterable[Session], options: ExportOptions, output: Output) -> None:
    export, out = Export(options), sys.stdout.buffer
    output.has_reports = False
    for session in sessions:
        report = attempt(session, lambda session: export.add(session, out))
        out.flush()
        if "error" in report:
            output.emit(report, show=False)
        elif "counts" in report:
            output.remark(f"{session.path}: {counts_in_words(report['counts'])}")
    export.finish(out)
    out.flush()


def to_file(
    sessions: Iterable[Session], path: str, options: ExportOptions, is_folder: bool = False
) -> list[Json]:
    reports: list[Json] = []
    try:
        outcome = {"output": _write(sessions, path, Export(options), reports, is_folder)}
    except FAILURES as error:
        if not reports:
            raise
        outcome = {"error": explain(error)}
    return [report if "error" in report else report | outcome for report in reports]


def _write(
    sessions: Iterable[Session], path: str, export: Export, reports: list[Json], is_folder: bool
) -> str:
    if is_folder:
        make_folders(path)
    with Draft(os.path.join(path, "export") if is_folder else path) as draft:
        if not is_folder:
            refuse_taken(path)
        for session in sessions:
            start = draft.file.tell()
            reports.append(attempt(session, lambda session: export.add(session, draft.file)))
            if "error" in reports[-1] and draft.file.tell() > start:
                raise OSError(reports[-1]["error"])
        if any("error" not in report for report in reports):
            export.finish(draft.file)
            draft.write(())
            if is_folder:
                draft.target = os.path.join(path, export.file_name(session))
            draft.create()
        return draft.target
