"""Which sessions cr-scan lists, and their reports."""

import os
from collections.abc import Generator, Iterable
from functools import partial

from cr.actions.deleted import deleted_beside
from cr.actions.find import everywhere, newest_first
from cr.actions.scan import describe, scan
from cr.actions.source import Source
from cr.cli.options import ago, choice, count
from cr.cli.output import Output, attempt
from cr.cli.targets import resolve
from cr.cli.workers import Work, in_parallel
from cr.clients.registry import CLIENT_NAMES, client_named
from cr.errors import BadUsage, Trouble
from cr.storage.lines import Json
from cr.storage.session import ARCHIVE, SESSION, SUBAGENT, Session, is_uuid
from cr.storage.storage import STDIN


class Listing:
    def __init__(self, options: Json) -> None:
        self.options = options
        self.client = choice(options, "--client", CLIENT_NAMES)
        self.limit = count(options, "--limit")
        self.since, self.until = ago(options, "--since"), ago(options, "--until")
        self.named = set(map(os.path.realpath, options["PLACE"]))
        self.is_search = bool(options["--said"] or options["--file"])
        if not all(text.strip() for text in options["--said"] + options["--file"]):
            raise BadUsage("--said and --file take something to look for, and it is empty")
        if options["--tools"] and not options["--said"]:
            raise BadUsage("--tools goes with --said TEXT")
        if STDIN in options["PLACE"]:
            raise BadUsage("it reads no standard input. For a list of files, use: xargs cr-scan")

    def summary_facts(self) -> Json:
        """What a terminal needs to say where else to look."""
        wider = {"--tools": bool(self.options["--said"]), "--all": True}
        unused = [name for name, applies in wider.items() if applies and not self.options[name]]
        return {"is_search": self.is_search, "unused": unused}

    def reports(self, output: Output) -> Generator[Json]:
        """Newest first. No more sessions are read than the limit needs."""
        sessions = [session for session in newest_first(self._found()) if self._in_time(session)]
        listed = 0
        reports = self._examined(sessions)
        try:
            for session, report in zip(sessions, reports, strict=True):
                if "error" in report:
                    yield report
                elif self.options["--errors"] and "kind" not in report:
                    continue
                elif not (report["client"] or is_uuid(session.id)):
                    output.remark(f"{session.path}: skipped, as it is no transcript")
                elif "kind" in report and self._is_wanted(report):
                    yield report
                    if (listed := listed + 1) == self.limit:
                        return
        finally:
            reports.close()

    def _found(self) -> Iterable[Session]:
        names, every_kind = self.options["PLACE"], self.options["--all"]
        if names:
            found = [s for name in names for s in resolve((name, {}), None, every_kind, True)]
        else:
            found = list(everywhere(every_kind or self.is_search, self.client))
            if self.is_search or (every_kind and not self.options["--errors"]):
                found += deleted_beside(found, self.client, backups=self.is_search)
            if self.is_search and not every_kind:
                found = _one_of_each(found)
        return {session.key: session for session in found}.values()

    def _in_time(self, session: Session) -> bool:
        changed = session.measure.changed
        is_too_old = self.since is not None and changed < self.since
        is_too_new = self.until is not None and changed >= self.until
        return bool(session.error) or not (is_too_old or is_too_new)

    def _examined(self, sessions: list[Session]) -> Generator[Json]:
        """The report of a session that does not match has only its identity."""
        work = self._searcher() if self.is_search else scan
        if self.options["--errors"]:
            work = _if_marked(work)
        each_at = map if work is scan else in_parallel
        yield from each_at(partial(attempt, work=work), sessions)

    def _searcher(self) -> Work:
        from cr.actions.search import Search

        options = self.options
        search = Search(options["--said"], options["--file"], options["--tools"])
        is_narrowed = options["--project"] or options["--agent"]

        def work(session: Session) -> Json:
            if session.error:
                raise Trouble(session.error)
            if is_narrowed and not self._is_wanted(scan(session)):
                return {}
            try:
                source = Source(session)
            except Trouble:
                # A session that cannot be read is worth a word only if it could be the one.
                if (session.client or is_uuid(session.id)) and search.may_be_in(session):
                    raise
                return {}
            with source:
                found = search.run(source)
                return found and describe(session, source) | found | _resume(source)

        return work

    def _is_wanted(self, report: Json) -> bool:
        options, project = self.options, report["project"] or ""
        # Only its content shows some files to be a subagent's.
        if report["kind"] == SUBAGENT and not options["--all"] and report["path"] not in self.named:
            return False
        if self.client not in (None, report["client"]):
            return False
        if agent := options["--agent"]:
            return bool(project == agent and client_named(report["client"]).home.has_agents)
        if folder := options["--project"]:
            folders = (os.path.abspath(folder), os.path.realpath(folder))
            if _as_folder(project).startswith(tuple(map(_as_folder, folders))):
                return True
            home = report["client"] and client_named(report["client"]).home
            return bool(home and home.is_filed_under(report["path"], folders[1]))
        return True


def _if_marked(work: Work) -> Work:
    from cr.actions.markers import markers_in

    def if_marked(session: Session) -> Json:
        markers = markers_in(session)
        fields = work(session) if markers else {}
        return fields and fields | {"markers": markers}

    return if_marked


def _resume(source: Source) -> Json:
    return {"resume": source.resume_command()}


def _one_of_each(found: list[Session]) -> list[Session]:
    """For a search: no subagents, and an archive only where it is all that is left."""
    current = {session.id for session in found if session.kind == SESSION}
    return [s for s in found if s.kind != SUBAGENT and not (s.kind == ARCHIVE and s.id in current)]


def _as_folder(path: str) -> str:
    return os.path.normcase(os.path.join(path, ""))
