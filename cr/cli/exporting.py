"""Where cr-export writes: to standard output, to one new file, or to a file for each session."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any, cast

from cr.actions.export import SELF_CONTAINED, Export, ExportOptions, new_mask, study_of
from cr.actions.source import Source
from cr.cli.output import Output, attempt
from cr.cli.workers import in_parallel
from cr.errors import FAILURES, explain
from cr.render.labels import counts_in_words, plural
from cr.storage.lines import File, Json
from cr.storage.session import Session, safe_name
from cr.storage.writes import Draft, make_folders, refuse_taken

_MOST_IN_MEMORY = 8 << 20
_MOST_GROWTH, _HEADINGS = 2, 1 << 16  # how much larger than its session an export may be


class Exporter:
    def __init__(self, batches: Iterable[list[Session]], options: ExportOptions) -> None:
        self.batches, self.options, self.mask = batches, options, new_mask(options)
        self.is_studied = False
        self._pipes: dict[Session, Source] = {}  # a pipe can be opened only once
        self._unsearched: dict[Session, Json] = {}  # these are never exported: they could leak
        if options.redact:
            # What one session shows to be a secret is masked in the others too.
            self.batches = [sessions := list(chain.from_iterable(batches))]
            self.is_studied = len(sessions) > 1
            reports = in_parallel(self._secrets_of, sessions) if self.is_studied else ()
            for report, session in zip(reports, sessions, strict=False):
                assert self.mask
                if "error" in report:
                    self._unsearched[session] = report
                self.mask.add_plain(report.get("found", ()))

    def _secrets_of(self, session: Session) -> Json:
        def work(session: Session) -> Json:
            mask, source = new_mask(self.options), Source(session)
            assert mask
            try:
                study_of(source, mask).read_all()
            finally:
                if session.storage.is_kept:
                    source.close()
                else:
                    self._pipes[session] = source
            return {"found": mask.as_plain()}

        return attempt(session, work)

    def _add(self, export: Export, session: Session, out: File) -> Json:
        def work(session: Session) -> Json:
            with self._pipes.pop(session, None) or Source(session) as source:
                return export.add(source, out)

        return self._unsearched.get(session) or attempt(session, work)

    def to_stdout(self, output: Output) -> None:
        """Of several sessions, only the damaged ones get a line of their own."""
        export, out = Export(self.options, self.mask, self.is_studied), sys.stdout.buffer
        output.has_reports = False
        total: Counter[str] = Counter()
        damaged, exported = [], 0
        for report in chain.from_iterable(self._in_turn(export, b, out) for b in self.batches):
            out.flush()
            if "error" in report:
                output.emit(report, show=False)
                continue
            exported += 1
            total.update(counts := report.get("counts", {}))
            if count := counts.get("malformed"):
                damaged.append(f"{report['path']}: {plural(count, 'malformed line')}")
        export.finish(out)
        out.flush()
        for line in damaged if exported > 1 else ():
            output.remark(line)
        if total:
            sessions = f"{exported:,} sessions, " * (exported > 1)
            output.remark(sessions + counts_in_words(total))

    def _in_turn(self, export: Export, sessions: list[Session], out: File) -> Iterator[Json]:
        """Small sessions are rendered on all cores, and wait in memory for their turn.

        One that fails there, or inherits or unpacks to much more, is done again in its turn.
        """

        def rendered(session: Session) -> Json:
            memory = _Memory(_MOST_GROWTH * session.measure.size + _HEADINGS)
            report = self._add(export, session, cast(File, memory))
            return {} if "error" in report else report | {"rendered": bytes(memory.held)}

        can_wait = len(sessions) > 1 and self.options.format in SELF_CONTAINED
        for is_small, group in groupby(sessions, lambda s: can_wait and _is_small(s)):
            run = list(group)
            reports = in_parallel(rendered, run) if is_small else [{}] * len(run)
            for report, session in zip(reports, run, strict=True):
                out.write(report.pop("rendered", b""))
                yield report or self._add(export, session, out)

    def to_file(self, path: str) -> list[Json]:
        return self._to_file(chain.from_iterable(self.batches), path, False)

    def to_folder(self, path: str) -> Iterator[Json]:
        make_folders(path)
        for batch in self.batches:
            yield from in_parallel(lambda session: self._to_own_file(session, path), batch)

    def _to_own_file(self, session: Session, folder: str) -> Json:
        return attempt(session, lambda session: self._to_file([session], folder, True)[0])

    def _to_file(self, sessions: Iterable[Session], path: str, is_folder: bool) -> list[Json]:
        reports: list[Json] = []
        try:
            outcome = {"output": self._write(sessions, path, reports, is_folder)}
        except FAILURES as error:
            if not reports:
                raise
            outcome = {"error": explain(error)}
        return [report if "error" in report else report | outcome for report in reports]

    def _write(
        self, sessions: Iterable[Session], path: str, reports: list[Json], is_folder: bool
    ) -> str:
        export = Export(self.options, self.mask, self.is_studied)
        if is_folder:  # the file's name is known only once the session has been read
            (session,) = sessions
            path = os.path.join(path, safe_name(session.id))
        with Draft(path) as draft:
            if not is_folder:
                refuse_taken(path)
            for session in sessions:
                start = draft.file.tell()
                reports.append(self._add(export, session, draft.file))
                if "error" in reports[-1] and draft.file.tell() > start:
                    raise OSError(reports[-1]["error"])
            if any("error" not in report for report in reports):
                export.finish(draft.file)
                draft.write(())
                if is_folder:
                    draft.target = os.path.join(os.path.dirname(path), export.file_name(session))
                draft.create()
            return draft.target


def _is_small(session: Session) -> bool:
    return session.storage.is_kept and session.measure.size < _MOST_IN_MEMORY


class _Memory(io.RawIOBase):
    def __init__(self, limit: int) -> None:
        self.held, self.limit = bytearray(), limit

    def write(self, data: Any) -> int:
        if len(self.held) + len(data) > self.limit:
            raise MemoryError
        self.held += data
        return len(data)


def as_one_file(reports: Iterable[Json]) -> Iterator[Json]:
    """For a terminal: the failures, and one report for all the sessions that share a file."""
    written = []
    total: Counter[str] = Counter()
    for report in reports:
        if "error" in report:
            yield report
        else:
            written.append(report)
            total.update(report.get("counts", {}))
    if written:
        yield written[0] | {"counts": total, "sessions": len(written)}
