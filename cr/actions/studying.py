"""Look for a session's secrets on a second core, while this one reads its messages."""

from __future__ import annotations

import marshal
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from cr.errors import Trouble
from cr.storage.lines import CHUNK

if TYPE_CHECKING:
    from cr.render.masking import Mask

_WORTH_A_FORK = 4 << 20
_END = b"\xff"  # UTF-8 has no such byte
_FAILED = "the search for secrets was cut short, perhaps for lack of memory"


@contextmanager
def studying(mask: Mask, size: int) -> Iterator[Callable[[str], None]]:
    """Gives what takes each text. Afterwards the mask knows the secrets in all of them."""
    if size < _WORTH_A_FORK or not hasattr(os, "fork"):
        yield mask.study
        mask.catch_up()
        return
    (texts_in, texts_out), (found_in, found_out) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        os.close(texts_out)
        _study(mask, texts_in, found_out)
    os.close(texts_in)
    os.close(found_out)
    try:
        with open(found_in, "rb") as found:
            with open(texts_out, "wb", buffering=CHUNK // 4) as texts:
                # Whole texts, since a private key spans lines.
                yield lambda text: texts.writelines((text.encode(errors="replace"), _END))
            mask.add_plain(marshal.load(found))
    except (EOFError, BrokenPipeError):
        raise Trouble(_FAILED) from None
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _study(mask: Mask, texts_in: int, found_out: int) -> NoReturn:
    try:
        with open(texts_in, "rb") as texts, open(found_out, "wb") as found:
            unfinished: list[bytes] = []
            while chunk := texts.read(CHUNK // 4):
                whole, has_end, rest = chunk.rpartition(_END)
                if has_end:
                    mask.study(b"".join([*unfinished, whole]).replace(_END, b"\n").decode())
                    unfinished = []
                unfinished.append(rest)
            mask.catch_up()
            marshal.dump(mask.as_plain(), found)
    finally:
        os._exit(0)
