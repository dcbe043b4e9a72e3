"""Which tool results answer a call of the reply just before them."""

from collections.abc import Mapping

from cr.model.record import ASSISTANT, META, Record

_IN_IDS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"


def is_well_formed(id: str) -> bool:
    return bool(id) and id.isascii() and not id.encode().translate(None, _IN_IDS)


class Pairing:
    def __init__(self, messages: list[Record], overrides: Mapping[Record, Record]) -> None:
        self.calls: dict[str, Record] = {}  # the latest call with each id
        self.open: dict[str, Record] = {}  # calls that no result in the right place answers
        self.repeated: list[Record] = []  # calls with the id of an earlier one
        self.strays: list[tuple[Record, str]] = []  # results that answer no call just before them
        # Results that a prompt or another reply keeps from their call, each with that call.
        self.late: list[tuple[Record, Record]] = []
        calls, still_open = self.calls, self.open
        waiting: set[str] = set()
        group = prompt = None
        for record in messages:
            if record.kind is ASSISTANT:
                if waiting and (prompt or record.group != group or not group):
                    waiting.clear()
                group, prompt = record.group, None
                for call in (overrides.get(record, record) if overrides else record).calls:
                    if call in calls:
                        self.repeated.append(record)
                    calls[call] = still_open[call] = record
                    waiting.add(call)
            elif record.results:
                for call in record.results:
                    if call not in waiting:
                        self.strays.append((record, call))
                        if call in still_open:
                            self.late.append((record, still_open[call]))
                        continue
                    waiting.remove(call)
                    del still_open[call]
                    if prompt:
                        self.late.append((record, calls[call]))
            elif not record.flags & META:  # the client's own notices do not end a turn
                prompt = record

    @property
    def has_sound_ids(self) -> bool:
        """Whether each call has a well-formed id of its own."""
        if self.repeated or "" in self.calls:
            return False
        return not self.calls or is_well_formed("".join(self.calls))
