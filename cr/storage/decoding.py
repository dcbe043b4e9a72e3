"""Which library turns a line into an object.

jiter is as fast as orjson, and is imported in a twentieth of the time, which matters to all but the
biggest runs. Those go to msgspec, if the reader has said which fields it wants: skipping the rest
takes a quarter less time. What either refuses goes to orjson, which also sets the limit of depth.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypedDict

from jiter import from_json

type Decoder = Callable[[list[bytes]], list[Any]]

MAX_DEPTH = 1024
_WORTH_AN_IMPORT = 32 << 20
_LONGEST = 1 << 20
_expected = 0


def every_field(lines: list[bytes]) -> list[Any]:
    """Leaves long lines to the next decoder, since jiter can abort if it runs out of memory."""
    if max(map(len, lines)) > _LONGEST:
        raise ValueError
    try:
        return [from_json(line, allow_inf_nan=False, cache_mode="keys") for line in lines]
    except BaseException as error:
        # Its other way to run out of memory is this exception, which no module exports.
        if type(error).__name__ == "PanicException":
            raise MemoryError from None
        raise


class Wanted:
    """The fields of a record that a reader uses. A keyword names an object in it, or a list."""

    def __init__(self, names: str, **inner: Wanted) -> None:
        self.names, self.inner = names.split(), inner

    def as_type(self) -> Any:
        fields: Mapping[str, Any] = dict.fromkeys(self.names, Any) | {
            name: wanted.as_type() for name, wanted in self.inner.items()
        }
        as_object = TypedDict("Fields", fields, total=False)  # type: ignore[misc]
        return as_object | list[as_object] | str | None


def expect(size: int) -> None:
    """Say that this much is about to be read."""
    global _expected
    _expected = max(_expected, size)


def decoder(wanted: Wanted | None) -> Decoder:
    """It raises ValueError or RecursionError."""
    return _skipping(wanted) if wanted and _expected >= _WORTH_AN_IMPORT else every_field


@cache
def _skipping(wanted: Wanted) -> Decoder:
    import msgspec

    decode = msgspec.json.Decoder(wanted.as_type()).decode
    return lambda lines: [*map(decode, lines)]
