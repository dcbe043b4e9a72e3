"""One repair from end to end: plan it, have it vetted, write it, and check what was written."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator

from cr.clients.session import ARCHIVE, SESSION, STDIN, Session, is_uuid
from cr.clients.source import Source
from cr.clients.verdict import examine, verdict
from cr.errors import FAILURES, Refusal, explain
from cr.lines import File, Json, chunks, spool
from cr.problems import NONE
from cr.rules.case import Wishes
from cr.rules.engine import Outcome
from cr.tokens import estimate
from cr.transcript import Transcript


class Repair:
    def __init__(self, wishes: Wishes, dry_run: bool, store: str | None, backup: bool) -> None:
        self.wishes, self.dry_run = wishes, dry_run
        self.store, self.backup = store, backup
        self.move_to: str | None = None
        self.parts: list[Session] = []  # the other sessions that were written out of the file
        self.fields: Json = {}

    def run(self, session: Session) -> Json:
        fields = self.fields = {"action": "unchanged", "changes": [], "risk": NONE, "backup": None}
        try:
            if self.move_to or (self.wishes.unhide and not is_uuid(session.id)):
                self._move(session)
            with Source(session) as source:
                self._repair(source)
        except BrokenPipeError:
            raise
        except FAILURES as error:
            if "status" not in fields:
                raise
            fields["action"] = "refused" if isinstance(error, Refusal) else "failed"
            fields["error"] = explain(error, session.path)
        if fields["action"] == "fixed":
            session.fields = {k: v for k, v in session.fields.items() if k == "source"}
        return fields

    def _move(self, session: Session) -> None:
        from cr.clients.claude.move import destination, move

        with Source(session) as source:
            self.fields |= verdict(source, examine(source, source.transcript()))
        path = destination(session, self.move_to)
        if path == session.path:
            return
        change = {"code": "moved", "line": None, "count": 1, "detail": f"move it to {path}"}
        self.fields["changes"] = [change | {"asked": True}]
        source_path = session.path
        move(session, path, self.dry_run)
        self.fields |= {"action": "would-fix"} if self.dry_run else {"action": "fixed"}
        self.fields["source"] = source_path

    def _repair(self, source: Source) -> None:
        session, fields = source.session, self.fields
        is_written = False
        if not self.dry_run and session.path != STDIN:
            source.home.clear_leftovers(session)
        try:
            outcome = examine(source, source.transcript(), self.wishes)
            fields |= verdict(source, outcome)
            if not outcome.is_worth_writing:
                return
            if session.kind != SESSION and session.path != STDIN:
                if outcome.is_broken or session.kind == ARCHIVE:
                    raise Refusal(_not_a_session(session))
                return
            self._plan(outcome)
            if self.dry_run:
                fields["action"] = "would-fix"
                return
            self._write(source, outcome)
            fields["action"], is_written = "fixed", True
        finally:
            if session.path == STDIN and not (is_written or self.dry_run):
                _pass_on(source.stored)

    def _plan(self, outcome: Outcome) -> None:
        from cr.rules.guard import vet

        self.fields["changes"] += outcome.changes()
        replay = outcome.case.replay
        self.fields["risk"] = outcome.risk
        self.fields["plan"] = {
            "recovered": outcome.recovered,
            "replayed": [len(outcome.sent), len(replay.sent)],
            "tokens": [outcome.tokens, estimate(replay)],
        }
        vet(outcome)

    def _write(self, source: Source, outcome: Outcome) -> None:
        session, transcript = source.session, outcome.case.transcript
        planned = [record.id for record in outcome.case.replay.messages]
        faults, result = outcome.fault_count, {}

        def pieces() -> Iterator[bytes]:
            yield from transcript.output(transcript.records)
            outcome.release()

        def verify(written: File) -> None:
            after = examine(source, Transcript(written, source.dialect, session.id))
            if [record.id for record in after.before.messages] != planned:
                raise Refusal("the repaired file would not replay as planned")
            if after.is_broken and after.fault_count >= faults:
                raise Refusal("the repair would not make it better")
            result.update(verdict(source, after))

        if outcome.case.foreign and (session.path == STDIN or session.in_database):
            raise Refusal("it holds several sessions. Take them apart with cr-split --output DIR")
        if session.path == STDIN:
            with spool(pieces()) as written:
                verify(written)
                _pass_on(written)
        else:
            self._replace(source, outcome, pieces(), verify)
        self.fields |= result

    def _replace(
        self,
        source: Source,
        outcome: Outcome,
        pieces: Iterator[bytes],
        verify: Callable[[File], None],
    ) -> None:
        from cr.clients.write import Replacement
        from cr.store import store_folder

        replacement = Replacement(
            source.session, source.stored, source.stat, store_folder(self.store)
        )
        replacement.refuse_if_unsafe()
        if outcome.case.foreign:
            from cr.clients.divide import Divider

            divider = Divider(source, outcome.case.transcript, os.path.dirname(source.session.path))
            for part in outcome.case.foreign:
                name = next(record.session for record in reversed(part) if record.session)
                self.parts.append(divider.write(name, part))
        try:
            replacement.write(pieces, "repair" if self.backup else None, verify)
        finally:
            self.fields |= replacement.fields


def _pass_on(file: File) -> None:
    sys.stdout.buffer.writelines(chunks(file))
    sys.stdout.buffer.flush()


def _not_a_session(session: Session) -> str:
    return f"an {session.kind} is never rewritten. Make a session of it with cr-split"
