"""Run a command, and make the Nth step of its writing go wrong.

saboteur.py kill|fail|append|count N VICTIM COMMAND [ARGUMENT ...]
saboteur.py serve    the same for each line of JSON on standard input, in a fork
"""

import errno
import importlib
import json
import os
import pkgutil
import signal
import sqlite3
import sys
import tempfile
import time
import traceback

import cr.cli.launch
import cr.storage.writes

LATE_LINE = b'{"type":"queue-operation","sessionId":"late","content":"appended meanwhile"}\n'
STEPS = ("open", "mkdir", "fsync", "replace", "rename", "link", "unlink", "chmod", "utime")


def main(mode, at, victim, name, *arguments):
    steps = 0

    def step(failure):
        nonlocal steps
        steps += 1
        if steps != int(at):
            return
        if mode == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if mode == "fail":
            raise failure
        with open(victim, "ab") as file:
            file.write(LATE_LINE)

    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def sabotaged(function):
        def call(*args, **keywords):
            step(full)
            return function(*args, **keywords)

        return call

    def write(draft, pieces, write=cr.storage.writes.Draft.add):
        def halves():
            for piece in pieces:
                draft.file.write(piece[: len(piece) // 2])
                draft.file.flush()
                step(full)
                yield piece[len(piece) // 2 :]

        write(draft, halves())

    class Connection(sqlite3.Connection):
        def execute(self, query, *values):
            if not query.startswith(("SELECT", "PRAGMA")):
                step(sqlite3.OperationalError("database or disk is full"))
            return super().execute(query, *values)

    connect = sqlite3.connect
    sqlite3.connect = lambda *args, **keywords: connect(*args, **keywords, factory=Connection)
    cr.storage.writes.Draft.add = write
    for function in STEPS:
        setattr(os, function, sabotaged(getattr(os, function)))
    status = cr.cli.launch.run(name, list(arguments))
    if mode == "count":
        print(steps, file=sys.stderr)
    return status


def in_fork(arguments, streams):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    status = 70
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream.fileno(), number)
        sys.modules["cr.actions.replace"].RUN = sys.modules["cr.actions.move"].RUN = time.time()
        status = main(*arguments)
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def serve():
    for module in pkgutil.walk_packages(cr.__path__, "cr."):
        importlib.import_module(module.name)
    for line in sys.stdin:
        with (
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
            open(os.devnull) as nothing,
        ):
            status = in_fork(json.loads(line), (nothing, out, err))
            texts = [os.pread(file.fileno(), 1 << 24, 0).decode("latin-1") for file in (out, err)]
        print(json.dumps([status, *texts]), flush=True)


if __name__ == "__main__":
    sys.exit(serve() if sys.argv[1] == "serve" else main(*sys.argv[1:]))
