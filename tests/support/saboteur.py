"""Run a command, and make the Nth step of its writing go wrong.

saboteur.py kill|fail|append|count N VICTIM COMMAND [ARGUMENT ...]
"""

import errno
import os
import signal
import sqlite3
import sys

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

    def write(draft, pieces, write=cr.storage.writes.Draft.write):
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
    cr.storage.writes.Draft.write = write
    for function in STEPS:
        setattr(os, function, sabotaged(getattr(os, function)))
    status = cr.cli.launch.run(name, list(arguments))
    if mode == "count":
        print(steps, file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
