"""Whether a person is at the other end of a stream."""

import os
import sys
from typing import TextIO


def is_terminal(stream: TextIO | None) -> bool:
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":  # there NUL passes for one too, but only a console has a mode
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def terminal_to_ask_on() -> TextIO:
    """Even if the output goes elsewhere."""
    if is_terminal(sys.stderr):
        return sys.stderr
    return open("CONOUT$" if sys.platform == "win32" else os.ctermid(), "w")
