"""cr-export --format files: the newest state of each file, written below one folder."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from operator import itemgetter

from cr.actions.files import Selection, files_of
from cr.actions.find import session_at
from cr.actions.source import Source
from cr.cli.options import ago
from cr.cli.output import Output, attempt
from cr.cli.workers import in_parallel
from cr.clients.registry import client_named
from cr.errors import FAILURES, BadUsage, Trouble, explain
from cr.model.contents import CRLF
from cr.model.times import seconds
from cr.safe import inert
from cr.storage.lines import File, Json, spool
from cr.storage.session import SESSION, Session
from cr.storage.writes import Draft, make_folders, rename

_REPORTED = (
    "path",
    "client",
    "session",
    "file",
    "as_of",
    "state",
    "why",
    "last_exact",
    "line_ends",
    "deleted",
)
# What this system takes for more than a character of a name.
_UNFIT = re.compile(
    r'[\x00-\x1f\x7f\ud800-\udfff<>:"|?*]' if os.name == "nt" else "[\0-\x1f\x7f\ud800-\udfff]"
)


def recover(options: Json, folder: str, batches: Iterable[list[Session]], output: Output) -> None:
    wanted = Selection(options["--file"], _moment(options), options["--at"] == "start")
    if not folder and not wanted.names:
        raise BadUsage("say where the files go with --output DIR, or pick one with --file PATH")
    output.has_reports = bool(folder)
    with spool(()) as store:
        files = _Files(store, wanted)
        for batch, is_named in _with_subagents(batches):
            for report in in_parallel(partial(_rebuilt, wanted), batch):
                if "error" not in report:
                    files.add(report)
                elif is_named:
                    output.emit(report, show=bool(folder))
                else:
                    output.remark(f"{report['path']}: skipped: {report['error']}")
        states = files.chosen()
        for name in wanted.names:
            if not any(Selection([name], None, False).includes(state["file"]) for state in states):
                when = " as it was then" * bool(options["--at"])
                output.say(f"{name}: these sessions do not hold such a file{when}")
                output.status = 2
        if not states and not wanted.names and not output.status:
            output.remark("these sessions hold no file that was written or edited")
        if not folder:
            _to_stdout(states, files, output)
        # The partial ones come last, where they are seen.
        for state in sorted(states, key=itemgetter("state")) if folder else ():
            output.emit(_written(state, files.content(state), os.path.abspath(folder)))


def _with_subagents(batches: Iterable[list[Session]]) -> Iterator[tuple[list[Session], bool]]:
    """What a subagent wrote is its session's work too. Each batch says whether it was named."""
    named: list[Session] = []
    for batch in batches:
        named += batch
        yield batch, True
    paths = {session.path for session in named}
    parents = [s for s in named if s.client and s.kind == SESSION and s.storage.is_file]
    found = {path: s.client for s in parents for path in client_named(s.client).home.subagents(s)}
    yield [session_at(path, None, found[path]) for path in found if path not in paths], False


def _moment(options: Json) -> float | None:
    text = options["--at"]
    if text in (None, "start"):
        return None
    if re.fullmatch(r"\d+[smhdwy]", text):
        return ago(options, "--at")
    stamp = f"{text}T00:00" if len(text) == len("2026-05-01") else text
    moment = seconds(stamp if re.search(r"(Z|[-+]\d\d:\d\d)$", stamp) else f"{stamp}Z")
    if moment is None:
        raise BadUsage(
            "--at takes start, a UTC time such as 2026-05-01T14:30 or an age such as 2h,"
            f" not {text!r}"
        )
    return moment


def _rebuilt(wanted: Selection, session: Session) -> Json:
    def work(session: Session) -> Json:
        with Source(session) as source:
            return {"files": files_of(source, wanted)}

    return attempt(session, work)


class _Files:
    """One state for each path. Contents wait in `store`, since together they can be large."""

    def __init__(self, store: File, wanted: Selection) -> None:
        self.store, self.wanted = store, wanted
        self.states: dict[str, Json] = {}
        self.changed: set[str] = set()
        self.with_crlf: set[str] = set()
        self.last_exact: dict[str, str] = {}

    def add(self, report: Json) -> None:
        for state in report.pop("files"):
            path, content = state["file"], state.pop("content")
            if state["is_changed"]:
                self.changed.add(path)
            exact = state["as_of"] if state.get("state") == "exact" else state.get("last_exact")
            self.last_exact[path] = max(exact or "", self.last_exact.get(path, ""))
            if state.get("ends") == CRLF:
                self.with_crlf.add(path)
            if path not in self.states or self._rank(state) > self._rank(self.states[path]):
                if content is not None:
                    state["span"] = self.store.seek(0, os.SEEK_END), self.store.write(content)
                self.states[path] = {key: report[key] for key in _REPORTED[:3]} | state

    def _rank(self, state: Json) -> tuple[bool, float, bool]:
        """A session that only looked at a part of the file comes last, however new it is."""
        is_exact, moment = state.get("state") == "exact", seconds(state["as_of"] or "") or 0
        return (
            is_exact or state["is_changed"],
            -moment if self.wanted.is_start else moment,
            is_exact,
        )

    def chosen(self) -> list[Json]:
        """A file that was only read has to be asked for by name."""
        paths = sorted(self.states if self.wanted.names else self.changed)
        states = [self.states[path] for path in paths if "span" in self.states[path]]
        for state in states if not self.wanted.is_start else ():
            if state["state"] != "exact" and (exact := self.last_exact[state["file"]]):
                state["last_exact"] = exact  # another session may have had it whole
        return states

    def content(self, state: Json) -> bytes:
        self.store.seek(state["span"][0])
        content = self.store.read(state["span"][1])
        is_crlf = not state["ends"] and state["file"] in self.with_crlf  # another session saw it
        return content.replace(b"\n", b"\r\n") if is_crlf else content


def _to_stdout(states: list[Json], files: _Files, output: Output) -> None:
    if len(states) > 1:
        names = ", ".join(state["file"] for state in states[:3]) + ", ..." * (len(states) > 3)
        raise BadUsage(
            f"{len(states)} files match: {names}. Give more of the path, or --output DIR for all"
        )
    for state in states:
        content = files.content(state)
        sys.stdout.buffer.write(inert(content) if sys.stdout.isatty() else content)
        sys.stdout.buffer.flush()
        if state["state"] == "exact":
            output.remark(f"{state['file']}: exact, as of {state['as_of']}")
            continue
        hint = (
            f". --at {state['last_exact']} gives an earlier, exact state"
            if "last_exact" in state
            else ""
        )
        output.say(f"{state['file']}: only partly rebuilt, since {state['why']}{hint}")
        output.status = max(output.status, 1)


def _written(state: Json, content: bytes, folder: str) -> Json:
    report = {key: state[key] for key in _REPORTED if key in state}
    names = [name for name in re.split(r"[\\/]", state["file"]) if name not in ("", ".")]
    names = [_UNFIT.sub("_", name) if name.strip(". ") else "_" * len(name) for name in names]
    path = os.path.join(folder, *names or ["_"]) + ".partial" * (state["state"] != "exact")
    try:
        _make_way(folder, *names[:-1])
        with Draft(path) as draft:
            # No sync, which would take most of the time: the transcript still has the file.
            draft.file.write(content)
            draft.file.close()
            rename(draft.path, path)
    except FAILURES as error:
        return report | {"error": explain(error)}
    return report | {"output": path}


@cache
def _make_way(folder: str, *names: str) -> None:
    for name in names:
        folder = os.path.join(folder, name)
        if os.path.islink(folder):
            raise Trouble(f"{folder} is a link, which may lead out of the output folder")
    make_folders(folder)
