"""What a rule is given: a transcript, its replay, and what its client is like."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from cr.model.record import FOREIGN, Record
from cr.model.replay import Replay
from cr.model.transcript import Transcript
from cr.model.tree import Branch, branches
from cr.repair.finding import Finding
from cr.storage.lines import File

if TYPE_CHECKING:
    from cr.repair.editor import Editor

# Only Anthropic's API is known to refuse these. With another provider they count after an error.
_ANTHROPIC_LIMITS = {
    "empty-text", "blank-text", "server-tool-pair", "bad-image", "bad-document",
    "request-too-large",
}  # fmt: skip


MAX_SUMMARY = 24_000  # characters


class Wishes:
    """What the user asks for beyond a repair."""

    def __init__(
        self,
        tidy: bool = False,
        fit: int | None = None,
        keep_turns: int | None = None,
        leaf: str | None = None,
        unhide: bool = False,
    ) -> None:
        self.tidy, self.fit, self.keep_turns = tidy, fit, keep_turns
        self.leaf, self.unhide = leaf, unhide
        self.are_any = bool(tidy or fit or keep_turns or leaf is not None or unhide)


NO_WISHES = Wishes()


class Habits:
    """What the version of the client that wrote a file does with it. Each has a subclass."""

    # What it gets past, unless it was rejected: problems, or cases of one that a rule names.
    harmless: frozenset[str] = frozenset()
    restarts = False  # a second root is a deliberate fresh start
    adapts_foreign_ids = False  # it rewrites the tool ids of other providers
    stops_at_bad_line = False  # any unreadable line hides what follows it
    skips_loose_lines = False  # it drops a line that strict JSON refuses
    needs_utf8 = False  # it does not open a file with a byte that is not UTF-8
    takes_any_size = False  # it scales images down, so their size is no fault in itself
    needs_reply = False  # it empties a file that holds no reply
    refuses_big_images = False  # by itself, whatever its provider takes
    chains_results = False  # parallel results hang one below the other, not from their calls
    drops_repeated_calls = False  # whose id an earlier call has, whatever the provider
    drops_open_calls = False  # and sends the rest of their reply


type Rule = Callable[[Case], Iterable[Finding]]


class Group:
    """Rules that can find nothing in a session that does not show their sign."""

    def __init__(self, sign: Callable[[Case], object], rules: Callable[[], list[Rule]]) -> None:
        self.sign, self.rules = sign, cache(rules)


def when(sign: Callable[[Case], object]) -> Callable[[Callable[[], list[Rule]]], Group]:
    """Makes a Group of a function that imports and lists its rules."""
    return lambda rules: Group(sign, rules)


class Repairs:
    """All that a client needs, beyond its reader, to be checked and repaired.

    Rules run in three phases. A phase runs only once those before it find nothing to mend.
    `tail_start` gives the offset from which a check of a big file may read, since the client reads
    no further back.
    """

    def __init__(
        self,
        replay: Callable[[Transcript, Record | None], Replay],
        editor: Callable[[], Editor],
        habits: Callable[[Transcript], Habits],
        structure: Sequence[Rule | Group] = (),
        content: Sequence[Rule | Group] = (),
        last: Sequence[Rule | Group] = (),
        tail_start: Callable[[File], int] | None = None,
    ) -> None:
        self.replay, self.editor, self.habits, self.tail_start = replay, editor, habits, tail_start
        self.structure, self.content, self.last = structure, content, last

    def with_only(self, rules: Group) -> Repairs:
        return Repairs(self.replay, self.editor, self.habits, [rules])


class Case:
    """A transcript under examination. The engine keeps it up to date; rules only read it."""

    def __init__(
        self,
        transcript: Transcript,
        repairs: Repairs,
        wishes: Wishes,
        path: str,
        is_live: Callable[[], bool] = bool,
        target: str = "",
    ) -> None:
        """`target` names the session in a command, if its path does not."""
        self.target = target or path
        self.transcript, self.repairs, self.wishes = transcript, repairs, wishes
        self.path, self._is_live = path, is_live
        self.habits = repairs.habits(transcript)
        self.applied: set[str] = set()  # the codes of all that was carried out so far
        self.mended: set[str] = set()  # those among them that were faults, or wishes
        self.first_altered: Record | None = None  # where the content that is sent first changed
        self.was_rejected = self._names_a_message = False
        self.look_again()

    def look_again(self) -> None:
        self.replay = self.repairs.replay(self.transcript, None)
        vars(self).pop("branches", None)
        self.complaints: dict[Record, str] = {}
        self.of_other_models: set[Record] = set()  # errors that a change of model has cured
        self.error = ""
        if self.replay.final_errors:
            self._read_errors()

    def _read_errors(self) -> None:
        from cr.repair import complaints

        reader, data_of = self.transcript.reader, self.transcript.data
        texts = {r: reader.error_text(data_of(r)) for r in self.replay.final_errors}
        beyond = [r for r in texts if complaints.says(texts[r], complaints.BEYOND_THE_MODEL)]
        models = {record: reader.model(data_of(record)) for record in beyond}
        lasts = {model: record for record, model in models.items()}
        others = {model for model in lasts if self.replay.is_by_another_model(lasts[model])}
        self.of_other_models = {record for record in beyond if models[record] in others}
        self.complaints = {
            record: text
            for record, text in texts.items()
            if complaints.is_about_the_file(text) and record not in self.of_other_models
        }
        self.error = "\n".join(dict.fromkeys(self.complaints.values()))
        self.was_rejected |= self.ends_in(complaints.REJECTED)
        self._names_a_message |= self.ends_in(complaints.NAMES_A_MESSAGE)

    def rules_in(self, phase: Sequence[Rule | Group]) -> Iterator[Rule]:
        """Signs speak only of the file as it is stored. After an edit or a wish, all rules run."""
        for each in phase:
            if not isinstance(each, Group):
                yield each
            elif self.applied or self.wishes.are_any or each.sign(self):
                yield from each.rules()

    @cached_property
    def is_live(self) -> bool:
        return self._is_live()

    @cached_property
    def editor(self) -> Editor:
        return self.repairs.editor()

    @cached_property
    def branches(self) -> list[Branch]:
        return branches(self.replay, self.replay.records)

    def ends_in(self, pattern: str) -> bool:
        if not self.error:
            return False
        from cr.repair.complaints import says

        return says(self.error, pattern)

    @property
    def fails_silently(self) -> bool:
        """A weaker sign than an error: it counts only against what is known to be refused."""
        return self.replay.ends_unanswered and not self.is_live

    def forgives(self, code: str) -> bool:
        if code in _ANTHROPIC_LIMITS and not self.replay.goes_to_anthropic:
            return not (self.error or self.fails_silently)
        return code in self.habits.harmless and not self.was_rejected

    def was_taken(self, record: Record) -> bool:
        """A later request was answered, and none has been rejected since."""
        reply = self.replay.last_reply
        return bool(reply and reply.rank > record.rank) and not self.was_rejected

    def was_adapted(self, record: Record) -> bool:
        """It is another provider's, and has been sent on since: the client makes it fit."""
        return bool(record.flags & FOREIGN) and self.was_taken(record)

    def summary_of(self, history: list[Record], limit: int = MAX_SUMMARY) -> str:
        """A text that can stand in for these records."""
        from cr.render.handoff import summary_of

        return summary_of(self.replay, history, limit)

    @property
    def needs_anthropic_shapes(self) -> bool:
        """Other providers have their own ids and signatures, and accept them."""
        return self.replay.goes_to_anthropic or self._names_a_message
