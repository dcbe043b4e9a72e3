#!/usr/bin/env python3
"""Fuzz the line salvager. Needs atheris.

tests/fuzz_salvage.py "$(mktemp -d)" tests/samples/openclaw/damaged -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["cr"]):
    from cr.clients.claude.dialect import CLAUDE
    from cr.clients.openclaw.dialect import OPENCLAW
    from cr.lines import encode, parse_exactly
    from cr.records import Record
    from cr.salvage import salvage

WHOLE = b'{"parentUuid":null,"type":"user","uuid":"kept","message":{"content":"words"}}\n'


def fuzz(data):
    lines = [line + b"\n" for line in data.split(b"\n")]
    for dialect in (CLAUDE, OPENCLAW):
        groups = list(salvage(lines, dialect.is_record))
        assert sum(count for count, _ in groups) == len(lines)
        for piece in (piece for _, pieces in groups for piece in pieces):
            record = piece.data if piece.raw else piece.data and dialect.rebuild(piece.data)
            if record:
                line = piece.raw or encode(record)
                assert b"\n" not in line
                dialect.describe(Record(0, 0, 0), parse_exactly(line))
    # Whatever comes before it, a whole record after zeros is found.
    _, pieces = next(salvage([lines[0][:-1] + b"\0" + WHOLE], CLAUDE.is_record))
    assert pieces[-1].raw == WHOLE.rstrip()


if __name__ == "__main__":
    sys.setrecursionlimit(5000)
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
