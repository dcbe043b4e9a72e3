#!/usr/bin/env python3
"""Have a real client write and edit awkward files, against strict_api.

    record_files.py HOME CLIENT [--file-history]

HOME is a new scratch folder. Prints the working folder, which holds the files as the client left
them; HOME/before has them as they were.
"""

import os
import shutil
import sys
import uuid
from pathlib import Path

import resume
import resume_openclaw
from strict_api import StrictAPI

LARGE = "".join(f"line {n} of a large file\n" for n in range(900))
EXISTING = {
    "large.txt": LARGE,
    "crlf.txt": "one\r\ntwo\r\nthree\r\n",
    "mixed.txt": "one\r\ntwo\nthree\r\nfour\r\n",
    "bom.txt": "\ufeffone\ntwo\n",
    "bare.txt": "one\n\ttwo\nno last newline",
    "refused.txt": "one\ntwo\n",
    "dropped.txt": "one\ntwo\nthree\n",
    "quotes.txt": "say \u201chello\u201d now\n",
    "shell.txt": LARGE,
    "peeked.txt": LARGE,
    "overwritten.txt": "one\r\ntwo\r\n",
}


def steps(cwd, client):
    is_claude = client[0].isdigit()

    def call(tool, name, **arguments):
        if is_claude:
            return tool.title(), {"file_path": str(cwd / name), **arguments}
        return tool, {"path": name, **arguments}

    def edit(name, old, new):
        keys = ("old_string", "new_string") if is_claude else ("oldText", "newText")
        return call("edit", name, **dict(zip(keys, (old, new), strict=True)))

    for name in EXISTING:
        yield call("read", name, **({"offset": 3, "limit": 5} if name == "peeked.txt" else {}))
    yield call("write", "new.txt", content="h\u00e9llo \U0001f600  \n\tone\ntwo")
    yield call("write", "new-crlf.txt", content="one\r\ntwo\r\n")
    yield call("write", "empty.txt", content="")
    yield call("write", "overwritten.txt", content="three\nfour\n")
    for name in ("crlf.txt", "mixed.txt", "bom.txt", "bare.txt", "new.txt", "new-crlf.txt"):
        yield edit(name, "two", "2 $& $1\nand a half")
    yield edit("large.txt", "line 450 of", "the middle of")
    yield edit("large.txt", "line 899 of a large file\n", "the end")
    yield edit("refused.txt", "one", "1")
    yield edit("refused.txt", "absent", "never")
    yield edit("dropped.txt", "two", "")
    yield edit("quotes.txt", '"hello"', '"goodbye"')
    yield edit("peeked.txt", "line 4 of", "a glimpse of")
    yield edit("shell.txt", "line 2 of", "the top of")
    shell = "Bash" if is_claude else "exec" if "openclaw" in client else "bash"
    yield shell, {"command": "sed -i 's/line 800 /LINE 800 /' shell.txt"}
    yield call("read", "shell.txt", offset=3, limit=5)
    yield edit("shell.txt", "line 4 of", "a glimpse of")


def main(home, client, *flags):
    is_claude = client[0].isdigit()
    if not resume.is_isolated():
        os.execvp("unshare", resume.isolated([sys.executable, *sys.argv]))
    with StrictAPI() as api:
        if is_claude:
            box = resume.Sandbox(Path(home), client, api)
        else:
            box = resume_openclaw.Sandbox(Path(home), resume_openclaw.Client(client), api.url)
        for name, text in EXISTING.items():
            (box.cwd / name).write_bytes(text.encode())
        shutil.copytree(box.cwd, box.home / "before")
        cue = prompt = "Work on the files"
        for name, arguments in steps(box.cwd, client):
            use = {"type": "tool_use", "id": f"toolu{uuid.uuid4().hex[:20]}", "name": name}
            api.script.append({"when": cue, "reply": [use | {"input": arguments}]})
            cue = use["id"]
        if is_claude:
            if "--file-history" in flags:
                box.env["CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"] = "1"
            tools = ("--allowedTools", "Bash,Read,Write,Edit")
            _, output = box.run("-p", prompt, *tools, timeout=150)
        else:
            _, output = box.turn(prompt, box.home / "session.jsonl", 150)
        assert not api.script, (api.script[0], output)
    print(box.cwd)


if __name__ == "__main__":
    main(*sys.argv[1:])
