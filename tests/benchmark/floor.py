"""The least that a job has to do, on both cores, with no rule, report or care for damage.

floor.py links DECODER [START]   decode each line from that offset on, and follow the links back
floor.py copy DECODER            the same, and then write each file again, through to the disk
floor.py marks                   only search all bytes for three texts
floor.py rows DATABASE           only fetch and unpack the rows; prints the seconds that this took
"""

import json  # noqa: F401  # reports need it
import os
import sys
import time
from typing import Any, TypedDict

import docopt  # noqa: F401  # the commands' usage texts need it


def transcripts():
    folders = os.scandir(".claude/projects")
    return [entry.path for folder in folders for entry in os.scandir(folder) if entry.is_file()]


def decoder(name):
    if name == "jiter":
        return __import__(name).from_json
    import msgspec

    message = TypedDict("Message", {"content": Any}, total=False)  # noqa: UP013
    fields = dict.fromkeys(("type", "uuid", "parentUuid"), Any) | {"message": message}
    return msgspec.json.Decoder(TypedDict("Line", fields, total=False)).decode


def shares(start=0):
    """Each core takes every other file, or half of the only one. Yields a file and its end."""
    paths = sorted(transcripts(), key=os.path.getsize)
    is_small = os.path.getsize(paths[-1]) < 1 << 20
    is_child = not is_small and os.fork() == 0
    for path in paths[is_child::2] if paths[1:] else paths:
        with open(path, "rb", buffering=1 << 16) as file:
            at, end = start, os.path.getsize(path)
            if not (is_small or paths[1:]):
                middle = file.seek((at + end) // 2) + len(file.readline())
                at, end = (middle, end) if is_child else (at, middle)
            file.seek(at)
            yield file, end
    if is_child:
        os._exit(0)
    if not is_small:
        os.wait()


def links(name, start=0):
    decode = decoder(name)
    for file, end in shares(int(start)):
        parents, last, at = {}, None, file.tell()
        while at < end:
            at += len(line := file.readline())
            try:
                data = decode(line)
                parents[last := data["uuid"]] = data["parentUuid"]
            except ValueError, KeyError:
                pass
        while last := parents.pop(last, None):
            pass


def copy(name):
    links(name)
    for path in transcripts():
        with open(path, "rb") as old, open("out", "wb") as new:
            new.writelines(iter(lambda old=old: old.read(1 << 18), b""))
            new.flush()
            os.fsync(new.fileno())


def marks():
    from stringzilla import find

    for file, end in shares():
        while chunk := file.read(min(1 << 18, end - file.tell())):
            for text in (b"isApiErrorMessage", b"Request was aborted", b"[Request interrupted"):
                find(chunk, text)


def rows(path):
    started = time.perf_counter()
    import sqlite3

    import zstandard

    unpack = zstandard.ZstdDecompressor().decompress
    query = "SELECT CAST(event_json AS BLOB), event_zstd FROM transcript_events"
    for text, frame in sqlite3.connect(path).execute(query):
        text or unpack(frame)
    print(time.perf_counter() - started, flush=True)


{"links": links, "copy": copy, "marks": marks, "rows": rows}[sys.argv[1]](*sys.argv[2:])
os._exit(0)
