"""The least that a command has to do: start, and decode the links and content of each line.

floor.py files [START]    both cores share each file of the home, from that offset on
floor.py small            one core, and the standard library
floor.py rows DATABASE    only fetch and unpack the rows; prints the seconds that this took
"""

import json
import os
import sys
import time
from typing import Any, TypedDict

import docopt  # noqa: F401  # the commands' usage texts need it


def transcripts():
    folders = os.scandir(".claude/projects")
    return [entry.path for folder in folders for entry in os.scandir(folder) if entry.is_file()]


def files(start=0):
    import msgspec

    message = TypedDict("Message", {"content": Any}, total=False)  # noqa: UP013
    links = dict.fromkeys(("type", "uuid", "parentUuid"), Any)
    decode = msgspec.json.Decoder(
        TypedDict("Line", links | {"message": message}, total=False)
    ).decode
    child = os.fork()
    for path in transcripts():
        with open(path, "rb", buffering=1 << 16) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek((int(start) + size) // 2)
            middle = file.tell() + len(file.readline())
            at, end = (int(start), middle) if child else (middle, size)
            file.seek(at)
            while at < end:
                at += len(line := file.readline())
                try:  # noqa: SIM105
                    decode(line)
                except ValueError:
                    pass
    if child:
        os.wait()


def small():
    for path in transcripts():
        with open(path, "rb") as file:
            for line in file:
                json.loads(line)


def rows(path):
    started = time.perf_counter()
    import sqlite3

    import zstandard

    unpack = zstandard.ZstdDecompressor().decompress
    query = "SELECT CAST(event_json AS BLOB), event_zstd FROM transcript_events"
    for text, frame in sqlite3.connect(path).execute(query):
        text or unpack(frame)
    print(time.perf_counter() - started, flush=True)


{"files": files, "small": small, "rows": rows}[sys.argv[1]](*sys.argv[2:])
os._exit(0)
