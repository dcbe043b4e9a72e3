"""Search a session for secrets a passage at a time, and then where the passages meet.

A name may end one message and its value start the next, and so may the lines of a private key.
"""

from cr.render.secrets import LONGEST_KEY, secrets_in

type Found = list[tuple[str, ...]]  # secrets, as plain data
type Searched = tuple[Found, bytes, bytes]  # with the start and the end of the passage's text

_REACH = 500  # no name stands further from its value


def searched(texts: list[str], asides: list[str]) -> Searched:
    """The `asides` come last, so that they part no name from its value."""
    text = "\n".join(texts).encode(errors="replace")
    whole = text + "\n.\n".join(["", *asides]).encode(errors="replace")
    return _found_in(whole), text[:LONGEST_KEY], text[-LONGEST_KEY:]


def _found_in(text: bytes) -> Found:
    return [*map(tuple, dict.fromkeys(secrets_in(text)))] if text else []


class Seams:
    def __init__(self) -> None:
        self._before = b""

    def found_with(self, passage: Searched) -> Found:
        """The secrets in the next passage, and across its start."""
        found, start, end = passage
        before = self._before
        if not start:
            return found
        self._before = (before + b"\n" + end)[-LONGEST_KEY:]
        may_hold_a_key = b"-----BEGIN" in before or b"\x1b" in before  # colours can split that word
        if not may_hold_a_key:  # then a few whole lines on each side are enough
            before = before[before.rfind(b"\n", 0, -_REACH) + 1 :]
            start = start[:_REACH] + start[_REACH:].partition(b"\n")[0]
        return found + _found_in(before + b"\n" + start) if before else found
