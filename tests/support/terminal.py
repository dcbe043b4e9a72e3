"""Run a shell line on a terminal of 80 columns."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
from contextlib import suppress


def on_terminal(line, keys=""):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    with subprocess.Popen(line, shell=True, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, keys.encode())
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                screen += chunk
    os.close(ours)
    assert b"Traceback" not in screen
    return screen.decode().replace("\r\n", "\n")
