#!/usr/bin/env python3
"""Scenes that need more of Claude Code than a resume: its picker, and its hooks.

    scenes.py picker|hook|laptop VERSION FOLDER

FOLDER becomes the client's scratch home, inside the same isolation as resume.py. Prints one JSON
object. Run it with the Python that cr is installed for.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from resume import Sandbox, client_path, is_isolated, isolated
from strict_api import StrictAPI


def cr(name):
    return str(Path(sys.executable).with_name(f"cr-{name}"))


def screen_of_picker(box):
    key = box.env["ANTHROPIC_API_KEY"][-20:]
    state = {"hasCompletedOnboarding": True, "theme": "dark"}
    state["customApiKeyResponses"] = {"approved": [key], "rejected": []}
    state["projects"] = {str(box.cwd): {"hasTrustDialogAccepted": True}}
    (box.config / ".claude.json").write_text(json.dumps(state))
    env = box.env | {"TERM": "xterm", "LANG": "C.UTF-8"}

    def tmux(*args):
        argv = [shutil.which("tmux"), "-S", "socket", "-f", "/dev/null", *args]
        return subprocess.run(argv, env=env, cwd=box.home, capture_output=True, text=True).stdout

    command = shlex.join([str(box.program), "--resume"])
    tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", str(box.cwd), command)
    try:
        for _ in range(100):
            time.sleep(0.3)
            if "Listed all along" in tmux("capture-pane", "-p"):
                break
        time.sleep(1)
        return tmux("capture-pane", "-p")
    finally:
        tmux("kill-server")


def picker(box):
    """Three sessions made by `claude -p`, one of them in a project that then moves."""

    def run_cr(*args):
        subprocess.run([cr("fix"), *args], env=box.env, capture_output=True, check=True)

    def session(prompt):
        output = box.run("-p", "--output-format", "json", prompt)[1]
        return json.loads(output[output.index("{") :])["session_id"]

    box.cwd = box.home / "old place"
    box.cwd.mkdir()
    run_cr("--unhide", moved := session("Made in the old place"))
    # Long enough for the client to shorten the folder's name and add a hash.
    box.cwd = box.cwd.rename(box.home / ("new-" + "é" * 20 + "x" * 200))
    run_cr("--unhide", session("Listed all along"))
    hidden = session("Made without a terminal")
    before = screen_of_picker(box)
    run_cr("--unhide", hidden)
    run_cr("--move-to", str(box.cwd), moved)
    return {"before": before, "after": screen_of_picker(box)}


def hook(box):
    """Back up from hooks, lose the session, restore it, and resume it."""
    entry = [{"hooks": [{"type": "command", "command": f"{cr('backup')} --quiet || exit 1"}]}]
    hooks = {"SessionEnd": entry, "PreCompact": entry}
    (box.config / "settings.json").write_text(json.dumps({"hooks": hooks}))
    box.run("-p", "Remember MARK-0001")
    (path,) = box.project.glob("*.jsonl")
    original = path.read_bytes()
    shutil.rmtree(box.project)
    line = f"{cr('backup')} --missing | {cr('backup')} --restore"
    subprocess.run(line, shell=True, env=box.env, stdin=subprocess.DEVNULL, capture_output=True)
    restored = path.read_bytes() if path.exists() else b""
    box.run("-p", "--resume", path.stem, "Again")
    return {
        "is_start": original.startswith(restored),
        "missing": original[len(restored) :].decode(),
    }


def laptop(box):
    """Three sessions go through the store to another user's home, and resume."""
    root, store = box.home, {"CR_BACKUP_DIR": str(box.home / "store")}

    def sh(line):
        path = {"PATH": f"{Path(cr('scan')).parent}:{box.env['PATH']}"}
        subprocess.run(
            line, shell=True, env=box.env | store | path, capture_output=True, check=True
        )

    def move_in(user):
        box.home = root / user
        box.cwd, box.config = box.home / "app", box.home / ".claude"
        box.env |= {"HOME": str(box.home), "CLAUDE_CONFIG_DIR": str(box.config)}
        box.cwd.mkdir(parents=True)
        box.config.mkdir()

    move_in("ann")
    for prompt, days in (("Oldest MARK-0001", 28), ("Middle one", 20), ("Listed all along", 1)):
        output = box.run("-p", "--output-format", "json", prompt)[1]
        session = json.loads(output[output.index("{") :])["session_id"]
        sh(f"cr-fix --unhide {session}")
        (path,) = box.config.rglob(f"{session}.jsonl")
        os.utime(path, (time.time() - days * 86400,) * 2)
    before = screen_of_picker(box)
    sh("cr-scan | cr-backup")
    shutil.rmtree(old := box.home)
    move_in("bob")
    sh("cr-backup --missing </dev/null | cr-backup --restore")
    sh(f"cr-scan --project {old} | cr-fix --from {old} --move-to ~")
    after = screen_of_picker(box)
    oldest = next(p for p in box.config.glob("projects/*/*.jsonl") if b"Oldest" in p.read_bytes())
    box.run("-p", "--resume", oldest.stem, "Again")
    return {"before": before, "after": after}


def main():
    scene, version, folder = sys.argv[1:]
    if not is_isolated():
        client_path(version)
        sys.exit(subprocess.run(isolated([sys.executable, *sys.argv])).returncode)
    with StrictAPI() as api:
        result = {"picker": picker, "hook": hook, "laptop": laptop}[scene](
            Sandbox(Path(folder), version, api)
        )
        sent = [json.dumps(call.body["messages"]) for call in api.calls if call.body.get("tools")]
    print(json.dumps(result | {"last_request": sent[-1]}))


if __name__ == "__main__":
    main()
