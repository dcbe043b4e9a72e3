"""One file in the course of a session: which state to hand out, and how far to trust it.

Operations wait until a state is asked for, since a write or a whole read makes most of those before
it needless.
"""

from cr.model import contents
from cr.model.contents import BOM, Content
from cr.model.operations import Delete, Edit, Operation, Patch, Read, Shell, Unknown, Write

_MOST_WAITING = 64
_CHANGES = (Write, Edit, Patch, Delete)


class FileHistory:
    def __init__(self, path: str) -> None:
        self.name = path.replace("\\", "/").rpartition("/")[2]
        self.is_changed = False  # by one of the session's tools
        self.is_suspected = False  # the last that happened was a command that may have changed it
        # The rest holds after `catch_up`.
        self.now = Content()
        self.is_deleted = self.is_moved = False
        # The state to hand out, and the one before the first change; None if there was no file.
        self.best: tuple[str, Content] | None = None
        self.start: tuple[str, Content | None] | None = None
        self.last_exact = ""
        self._is_disturbed = False  # something may have changed it since it was last seen whole
        self._is_watched = False  # the client would have recorded that
        self._waiting: list[tuple[Operation, str]] = []

    def add(self, operation: Operation, time: str) -> None:
        self.is_suspected = type(operation) is Shell
        if (self.is_changed or type(operation) is Read) and _is_whole(operation):
            self._waiting = [each for each in self._waiting if _shows_bytes(each[0])][-2:]
        self._waiting.append((operation, time))
        is_first_change = not self.is_changed and isinstance(operation, _CHANGES)
        if is_first_change or len(self._waiting) > _MOST_WAITING:
            self.catch_up()

    def catch_up(self) -> None:
        for operation, time in self._waiting:
            if isinstance(operation, Read):
                self._see(operation, time)
            elif isinstance(operation, _CHANGES):
                self._change(operation, time)
            else:
                self._is_disturbed = True
                self._is_watched &= not isinstance(operation, Unknown)
        self._waiting = []

    def move_to(self, target: FileHistory, time: str) -> None:
        if target is self:
            return
        self.catch_up()
        target.catch_up()
        self._change(Delete(""), time)
        target._change(Write("", "", is_new=not target.best), time)
        assert self.best
        target.now, target.last_exact, self.is_moved = self.best[1], "", True
        target._keep(time)

    def _see(self, read: Read, time: str) -> None:
        was_whole, self._is_watched = not self.now.why_partial(), read.is_whole
        if self._is_disturbed and not was_whole:
            self.now, self._is_disturbed = Content(ends=self.now.ends), False
        self.now = contents.seen(self.now, read)
        if read.is_whole:
            self._is_disturbed = self.is_deleted = self.is_moved = False
        # A glimpse of a later state is worth less than the state that the session left.
        is_news = (read.is_whole or not was_whole) and not self.now.why_partial()
        if is_news or not (self.is_changed or self.last_exact):
            self._keep(time)

    def _change(self, change: Write | Edit | Patch | Delete, time: str) -> None:
        old = self.now
        is_vouched = self._is_watched and isinstance(change, Edit) and change.is_watched
        if self._is_disturbed and not is_vouched:
            old = old._replace(doubt=old.doubt or contents.DISTURBED)
        shown = list(change.shown) if isinstance(change, Edit) else []
        old = contents.before(old, shown)
        if not self.is_changed:
            self.start = time, None if isinstance(change, Write) and change.is_new else old
        self.is_changed, self.is_moved, self.is_deleted = True, False, isinstance(change, Delete)
        self._is_disturbed, self._is_watched = False, True
        if isinstance(change, Write):
            self.now = contents.written(old, change)
        elif isinstance(change, Edit):
            self.now = contents.edited(old, change, shown)
        elif isinstance(change, Patch):
            self.now = contents.patched(old, change)
        else:
            self.now, self.best = Content(), (time, old)
            return
        self._keep(time)

    def _keep(self, time: str) -> None:
        self.best = time, self.now
        if not self.now.why_partial():
            self.last_exact = time


def _is_whole(operation: Operation) -> bool:
    """A U+FFFD may stand for any byte, and only what came before can vouch for it."""
    if type(operation) is Read:
        return operation.is_whole and "\ufffd" not in operation.text
    return type(operation) is Write and not operation.doubt


def _shows_bytes(operation: Operation) -> bool:
    """Whether it shows line ends or a BOM, which a later read may hide."""
    if type(operation) is Read:
        return operation.is_whole and (not operation.hides_crlf or operation.text.startswith(BOM))
    return type(operation) is Write
