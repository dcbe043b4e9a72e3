"""Rules about what lies outside the rollout: its rows, and its provider."""

from collections.abc import Iterator

from cr.clients.codex import config, picker, screen, steps
from cr.clients.codex.database import HISTORY, BadDatabase
from cr.clients.codex.items import payload_of
from cr.clients.codex.places import home_of, is_archived
from cr.model.record import HEADER
from cr.repair.case import Case
from cr.repair.edits import SetData
from cr.repair.finding import WHOLE_FILE, Finding
from cr.storage.lines import string


def rows(case: Case) -> Iterator[Finding]:
    """Steps are taken only after the swap, so each fault is yielded once, not until it is gone."""
    if not (home := home_of(case.path)) or case.is_live:
        return
    try:
        for finding in _Listing(case, home).findings():
            if finding.code not in case.applied:
                yield finding
    except BadDatabase as error:
        stops_resume = error.is_corrupt and HISTORY in str(error)
        yield Finding("bad-database", WHOLE_FILE, detail=str(error), note=not stops_resume)


class _Listing:
    def __init__(self, case: Case, home: str) -> None:
        self.case, self.home, self.file = case, home, case.transcript.own_file
        self.record = next(r for r in case.transcript.records if r.kind is HEADER and r.line)
        self.header = case.transcript.own_data(self.record)

    def findings(self) -> Iterator[Finding]:
        path = self.case.path
        if stale := screen.steps_if_stale(path):
            yield Finding("stale-screen", WHOLE_FILE, steps=steps.of_forks(path, self.file) + stale)
        if row := picker.row_of(path):
            for code, step in picker.faults(row, path, self.file, self.header):
                yield Finding(code, WHOLE_FILE, steps=[step])
            yield from self._provider_and_source(row)

    def _provider_and_source(self, row: picker.Row) -> Iterator[Finding]:
        """Where there is a row, the row decides."""
        facts = payload_of(self.header) | row.values
        provider, current = string(facts.get("model_provider")), config.current_provider(self.home)
        is_other = provider not in ("", current)
        if is_other and config.is_gone(self.home, provider):
            detail = (
                f"Its provider, {provider}, is not in config.toml. The current one is {current}"
            )
            if not config.is_gone(self.home, current):
                yield self._setting(row, "provider-gone", detail, model_provider=current)
        elif is_archived(self.case.path):
            command = ["codex", "unarchive", row.thread]
            yield Finding("hidden", WHOLE_FILE, detail="It is archived", command=command)
        elif facts.get("source") == "exec":
            values = {"source": "cli"} | ({"model_provider": current} if is_other else {})
            detail = "The picker leaves out codex exec runs"
            detail += f", and some versions all that is not of the provider {current}" * is_other
            yield self._setting(row, "hidden", detail, **values)
        elif is_other:
            detail = f"Some versions list only the sessions of {current}, and it is of {provider}"
            yield self._setting(row, "hidden", detail, model_provider=current)

    def _setting(self, row: picker.Row, code: str, detail: str, **values: str) -> Finding:
        finding = Finding(code, WHOLE_FILE, detail=detail, is_wish=code == "hidden")
        if finding.is_wish and not self.case.wishes.unhide:
            return finding
        if row.values:
            finding.steps = [row.set(f"set its {', '.join(values)}", **values)]
        else:
            changed = self.header | {"payload": payload_of(self.header) | values}
            finding.edits = [SetData(self.record, changed)]
        return finding
