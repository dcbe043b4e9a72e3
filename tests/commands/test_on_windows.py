"""What only goes wrong on Windows. test_windows.py runs these under wine."""

import json
import os
import subprocess
import sys

import pytest
from talk import SESSION, Talk, put

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_nul_is_no_terminal(cr):
    path = put(b"null\n" + Talk(1).dump())
    assert cr.sh(f"cr-fix {path} >NUL").status == 0
    assert cr.sh("cr-fix <NUL").status == 0


def test_a_path_outside_the_code_page_is_named(cr):
    path = put(b"null\n" + Talk(1).dump(), folder="\u65e5\u672c")
    assert "junk-line" in cr("check", "-q", path).out


@pytest.mark.parametrize("name", ["new", "new place", "R&D (2)"])
def test_the_resume_command_leads_cmd_to_the_new_folder(cr, home, name):
    (folder := home / name).mkdir()
    (home / "claude.bat").write_text("@cd\n@echo %*\n")
    command = cr("fix", "--move-to", folder, Talk(1).save()).report["resume"]
    (home / "typed.bat").write_text(f"@{command}\n")
    env = os.environ | {"PATH": f"{home};{os.environ['PATH']}"}
    done = subprocess.run("cmd /c typed.bat", env=env, input="", capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(folder), f"--resume {SESSION}"], command


@pytest.mark.parametrize("is_reused", [False, True])
def test_a_reused_process_id_blocks_no_repair(cr, is_reused):
    entry = json.dumps({"pid": os.getpid(), "sessionId": SESSION}).encode()
    sign = put(entry, "1.json", ".claude/sessions")
    os.utime(sign, (1e9, 1e9) if is_reused else None)
    assert cr("scan", Talk(1).save()).report["live"] is not is_reused
