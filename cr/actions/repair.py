"""One repair from end to end: plan it, have it vetted, write it, and check what was written."""

import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from cr.actions.check import (
    as_resumed,
    check,
    check_file,
    examine,
    only_lost_history,
    verdict,
    with_lost_history,
)
from cr.actions.move import Route, refile
from cr.actions.replace import Replacement, refuse_if_unsafe
from cr.actions.shelves import may_hold_its_start, shelf_of
from cr.actions.source import Source
from cr.actions.split import Splitter
from cr.actions.versions import Versions
from cr.errors import FAILURES, Refusal, Trouble, explain
from cr.model.tokens import estimate
from cr.repair.case import Wishes
from cr.repair.diff import diff_of
from cr.repair.finding import Finding
from cr.repair.guard import vet
from cr.repair.plan import Plan, by_code
from cr.repair.problems import PROBLEMS
from cr.safe import shell_command
from cr.storage.index import REPAIR
from cr.storage.lines import File, Json
from cr.storage.session import ARCHIVE, SESSION, Session, is_uuid
from cr.storage.storage import STDIN, pass_on
from cr.storage.store import store_folder


class RepairOptions(NamedTuple):
    wishes: Wishes
    dry_run: bool = False
    diff: bool = False
    keeps_backup: bool = True
    store: str | None = None  # the value of --backup-dir
    move_to: str | None = None
    move_from: str | None = None


class Repair:
    def __init__(self, options: RepairOptions) -> None:
        self.options = options
        self.parts: list[Session] = []  # the other sessions that were written out of the file
        self.fields: Json = {"action": "unchanged", "changes": [], "risk": "none", "backup": None}

    def run(self, session: Session) -> Json:
        fields, options = self.fields, self.options
        try:
            if options.move_to or (options.wishes.unhide and not is_uuid(session.id)):
                self._move(session)
            if not options.move_to or options.wishes.are_any:  # a move alone only moves
                self._open_and_repair(session)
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
        fields, options = self.fields, self.options
        fields |= check(False, session, options.store)
        where = options.move_to, options.move_from, options.store
        if not (moved := refile(session, Route(*where, options.keeps_backup, options.dry_run))):
            return
        path = moved.pop("destination")
        detail = f"move it to {moved['project'] if path == moved['source'] else path}"
        change = {"code": "moved", "line": None, "count": 1, "detail": detail, "asked": True}
        fields |= check(False, session, options.store) | moved | {"changes": [change]}
        fields["action"] = "would-fix" if options.dry_run else "fixed"

    def _open_and_repair(self, session: Session) -> None:
        store = self.options.store
        try:
            source = Source(session)
        except Trouble:
            if not (fields := only_lost_history(session, store)):
                raise
            self.fields |= fields
            return
        with source:
            self._repair(source)
        self.fields |= with_lost_history(self.fields, session, store)

    def _repair(self, source: Source) -> None:
        session, options = source.session, self.options
        is_written = False
        if not options.dry_run:
            source.home.clear_leftovers(session)
        try:
            plan = examine(source, source.transcript(), options.wishes)
            self.fields |= verdict(source, plan)
            if not plan.is_worth_writing:
                return
            if session.kind != SESSION and session.storage.is_kept:
                if plan.faults or session.kind == ARCHIVE:
                    way_out = "Make a session of it with cr-split"
                    raise Refusal(f"an {session.kind} is never rewritten. {way_out}")
                return
            self._vet(source, plan)
            if not options.dry_run:
                self._write(source, plan)
                is_written = True
            self.fields["action"] = "fixed" if is_written else "would-fix"
        finally:
            if session.path == STDIN and not (is_written or options.dry_run):
                pass_on(source.stored)

    def _vet(self, source: Source, plan: Plan) -> None:
        """Report the plan, and raise all that would stop it, so that a dry run foresees it."""
        fields = self.fields
        fields["changes"] += [_change(*group) for group in by_code(plan.applied)]
        fields["risk"] = plan.risk.name.lower()
        fields["plan"] = {
            "recovered": plan.recovered,
            "replayed": [len(plan.before.sent), len(plan.after.sent)],
            "tokens": [plan.tokens_before, estimate(plan.after)],
        }
        if self.options.wishes.tidy:
            sizes = (record.size_now for record in plan.transcript.records)
            fields["plan"]["freed"] = plan.transcript.size - sum(sizes)
        if self.options.diff:
            fields["diff"] = diff_of(plan)
        fields["risk"] = vet(plan, source.repairs().habits(plan.transcript)).name.lower()
        if plan.other_sessions and not source.session.storage.is_file:
            raise Refusal("it holds several sessions. Take them apart with cr-split --output DIR")
        self._refuse_to_cut_off(source.session)
        refuse_if_unsafe(source.session, source.stat)

    def _refuse_to_cut_off(self, session: Session) -> None:
        """A repair would make a fork stand alone, and no later restore could tie it again."""
        try:
            shelf = shelf_of(store_folder(self.options.store), session)
        except FAILURES:  # a repair that keeps no backup needs no store
            return
        if may_hold_its_start(shelf, session):
            command = shell_command(["cr-backup", "--restore", session.path])
            raise Refusal(f"the file with its first turns is gone. Bring it back first: {command}")

    def _write(self, source: Source, plan: Plan) -> None:
        session, transcript = source.session, plan.transcript
        planned = [record.id for record in plan.after.messages]
        fault_count, result = len(plan.faults), {}

        def pieces() -> Iterator[bytes]:
            yield from source.as_stored(transcript.output(transcript.records))
            plan.release()

        def check_again(written: File) -> None:
            after = as_resumed(source, written, partial(source.transcript_of, written))
            # What only steps can mend is mended after the swap.
            after.applied[:] = [f for f in after.applied if f.edits or not f.steps]
            if [record.id for record in after.before.messages] != planned:
                raise Refusal("the repaired file would not replay as planned")
            if after.faults and len(after.faults) >= fault_count:
                raise Refusal("the repair would not make it better")
            result.update(verdict(source, after))

        splitter = Splitter(source, transcript, os.path.dirname(session.path))
        for part in plan.other_sessions:
            name = next(record.session for record in reversed(part) if record.session)
            self.parts.append(splitter.write(name, part.copy))
        replacement = Replacement(session, source.stored, source.stat, self.options.store)
        reason = REPAIR if self.options.keeps_backup else None
        with Versions(session.client) as versions:
            replacement.dropped = versions.dropped_from(transcript)
        try:
            lines = pieces() if plan.rewrites_lines else None
            replacement.write(lines, reason, check_again, steps=plan.steps)
        finally:
            self.fields |= replacement.fields
        self.fields |= result or check_file(False, session)


def _change(finding: Finding, count: int) -> Json:
    return {
        "code": finding.code,
        "line": finding.record.line,
        "count": count,
        "detail": PROBLEMS[finding.code].remedy,
        "asked": finding.is_wish or (finding.note and finding.witnesses is None),
    }
