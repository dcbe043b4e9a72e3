"""Look for a session's secrets on a second core, while this one reads its messages."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from cr import cores
from cr.errors import Trouble

if TYPE_CHECKING:
    from cr.render.masking import Mask

_WORTH_A_FORK = 4 << 20
_FAILED = "the search for secrets was cut short, perhaps for lack of memory"


@contextmanager
def studying(mask: Mask, size: int) -> Iterator[Callable[[str], None]]:
    """Gives what takes each text. Afterwards the mask knows the secrets in all of them."""
    with _handing_over(mask) if size > _WORTH_A_FORK and cores.spare() else nullcontext():
        yield mask.study
    mask.catch_up()


@contextmanager
def _handing_over(mask: Mask) -> Iterator[None]:
    mask.catch_up()
    reading, writing = cores.roomy_pipe()
    with cores.Fork(_found(mask, reading, writing)) as fork:
        os.close(reading)
        try:
            with open(writing, "wb") as pipe:
                take = partial(cores.send, pipe) if fork.has_started else mask.search
                with mask.handing_over(take):
                    yield
        except BrokenPipeError:
            raise Trouble(_FAILED) from None
        if (found := fork.answer() if fork.has_started else []) is None:
            raise Trouble(_FAILED)
        mask.add_plain(found)


def _found(mask: Mask, reading: int, writing: int) -> Iterator[list[tuple[str, ...]]]:
    os.close(writing)
    with open(reading, "rb") as pipe:
        while (texts := cores.receive(pipe)) is not None:
            mask.search(texts)
    yield mask.as_plain()
