"""The plain mode of cr-backup."""

from functools import partial

from cr.actions.backup import back_up, back_up_shared
from cr.cli.output import Output, attempt
from cr.cli.targets import batches, recent
from cr.cli.workers import in_parallel
from cr.clients.registry import client_named
from cr.errors import FAILURES, BadUsage, explain
from cr.storage.lines import Json


def save_all(store: str, options: Json, output: Output) -> None:
    work = partial(back_up, store, options["--dry-run"])
    has_input = False
    shared: dict[str, str] = {}  # clients, by the paths that their sessions share
    for batch in batches(options, recent):
        has_input = not options["TARGET"]
        output.expect(batch)
        for report in in_parallel(partial(attempt, work=work, action="failed", backup=None), batch):
            output.emit(report)
            if report["backup"] and not options["--dry-run"]:
                paths = client_named(report["client"]).home.shared_files(report["path"])
                shared |= dict.fromkeys(paths, str(report["client"]))
    if not (output.count or has_input):
        raise BadUsage("nothing was backed up: no sessions given. Use: cr-scan | cr-backup")
    for path, client in shared.items():
        try:
            trouble = back_up_shared(store, client, path)
        except FAILURES as error:
            trouble = {"error": explain(error, path)}
        if trouble:
            identity = {"path": path, "client": client, "session": None}
            output.emit(identity | {"action": "failed", "backup": None} | trouble)
