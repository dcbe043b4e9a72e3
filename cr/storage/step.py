"""A change outside a transcript's own lines: a row of a client's database, say."""

from typing import NamedTuple

from cr.storage.lines import Json


class Step(NamedTuple):
    """Plain data, so that it can be shown, kept with a backup, and taken back."""

    path: str  # of the file or database that changes
    what: str  # in words
    before: Json  # in the client's own terms
    after: Json

    def undone(self) -> Step:
        return self._replace(before=self.after, after=self.before)
