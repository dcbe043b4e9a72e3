#!/usr/bin/env python3
"""Fuzz the line salvager. Needs atheris.

tests/fuzz_salvage.py "$(mktemp -d)" tests/samples/openclaw/damaged -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["cr"]):
    from cr.clients.registry import all_clients, client_named
    from cr.model.record import Record
    from cr.storage.lines import encode, parse
    from cr.storage.salvage import salvage

WHOLE = b'{"parentUuid":null,"type":"user","uuid":"kept","message":{"content":"words"}}\n'


def fuzz(data):
    lines = [line + b"\n" for line in data.split(b"\n")]
    for client in all_clients():
        reader, editor = client.reader, client.repairs().editor()
        groups = list(salvage(lines, bytes, reader.is_record))
        assert [line for group, _, _ in groups for line in group] == lines
        for piece in (piece for _, _, pieces in groups for piece in pieces):
            torn = not piece.raw and piece.data and reader.torn(piece.data)
            if line := piece.raw or (torn and encode(editor.rebuild(torn, {}, ""))):
                assert b"\n" not in line
                reader.describe(Record(0, 0, 0), parse(line))
    # Whatever comes before it, a whole record after zeros is found.
    is_record = client_named("claude").reader.is_record
    _, _, pieces = next(salvage([lines[0][:-1] + b"\0" + WHOLE], bytes, is_record))
    assert pieces[-1].raw == WHOLE.rstrip()


if __name__ == "__main__":
    sys.setrecursionlimit(5000)
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
