"""Which conversation a file resumes: none, the wrong one of several, or another branch."""

from collections.abc import Iterator

from cr.blocks import one_line, text_of, typed_words
from cr.edits import drop
from cr.errors import BadUsage
from cr.problems import HIGH, NONE
from cr.records import ASSISTANT, LINK, SIDECHAIN, Record
from cr.replay import descendants
from cr.rules.case import Case, Finding
from cr.tree import Branch, branches, families


def no_messages(case: Case) -> Iterator[Finding]:
    if not case.replay.messages and not any(r.kind <= ASSISTANT for r in case.transcript.records):
        yield Finding("no-messages", case.transcript.records[0], note=case.live)


def mixed_sessions(case: Case) -> Iterator[Finding]:
    transcript, replay = case.transcript, case.replay
    seen = {record.session for record in replay.index.values()}
    is_whole_file = len(replay.records) == len(transcript.records)
    if len(seen) < 2 and (is_whole_file or transcript.session in seen):
        return
    family = families(transcript.records)
    if len(set(family.values())) < 2:
        return
    resumed = replay.leaf.session if replay.leaf else None
    own = family.get(transcript.session) or family.get(resumed or "") or [*family.values()][-1]
    from cr.parts import owners

    parts: dict[str, list[Record]] = {}
    for record, sessions in owners(transcript):
        eldest = {family.get(session, own) for session in sessions}
        if len(eldest) == 1 and own not in eldest:
            parts.setdefault(eldest.pop(), []).append(record)
    case.foreign += parts.values()
    others = [record for part in parts.values() for record in part]
    detail = f"The file holds {len(parts) + 1} unrelated sessions, and a resume sends one"
    if others:
        yield Finding("mixed-sessions", others[0], map(drop, others), detail, drops=others)


def chosen_leaf(case: Case) -> Iterator[Finding]:
    """--leaf: resume from the end of the branch that holds this record."""
    prefix, replay = case.wishes.leaf, case.replay
    if prefix is None or "abandoned-branch" in case.mended:
        return
    nodes = {r.id: r for r in case.transcript.records if r.kind <= LINK and r.id}
    named = [record for name, record in nodes.items() if name.startswith(prefix)]
    if len(named) != 1:
        raise BadUsage(f"--leaf {prefix}: {len(named) or 'no'} records have an id that starts so")
    leaf = nodes.get(prefix, named[0])
    if leaf.flags & SIDECHAIN:
        raise BadUsage(f"--leaf {prefix}: that record is a subagent's")
    if leaf not in replay.order and replay.index.get(leaf.id) is leaf:
        leaf = [*descendants(leaf, replay.index.values())][-1]
    there = case.dialect.replay(case.transcript, leaf)
    case.look_again()
    if there.messages != replay.messages:
        edits = case.dialect.point_at(there, leaf, True)
        risk = HIGH if leaf in replay.order else NONE  # a rewind gains nothing for what it drops
        finding = Finding("abandoned-branch", leaf, edits, risk=risk, drops=replay.messages)
        finding.is_wish = True
        yield finding


def abandoned_branches(case: Case) -> Iterator[Finding]:
    replay = case.replay
    found = branches(replay, replay.records)
    if not found:
        return
    later: dict[Record | None, int] = {}  # how many messages are resumed after each record
    count = 0
    for record in reversed(replay.order):
        later[record] = count
        count += record.kind <= ASSISTANT
    if not replay.boundary:
        later[None] = count
    heaviest = max(found, key=lambda b: b.length - later.get(b.fork, b.length))
    is_heavier = heaviest.length > later.get(heaviest.fork, heaviest.length)
    is_latest = replay.leaf and found[-1].messages[-1].rank > replay.leaf.rank and not replay.pinned
    if is_heavier or is_latest:
        heaviest = heaviest if is_heavier else found[-1]
        resumed = later.get(heaviest.fork, count)
        detail = _way_back(case, heaviest, resumed)
        yield Finding("abandoned-branch", heaviest.messages[0], detail=detail, note=True)
    for branch in found:
        yield Finding("abandoned-branch", branch.messages[0], note=True)


def _way_back(case: Case, branch: Branch, resumed: int) -> str:
    import shlex

    prompts = (r for r in reversed(branch.messages) if r.is_prompt)
    words = (typed_words(text_of(case.transcript.blocks(record))) for record in prompts)
    prompt = next(filter(None, words), "")
    return (
        f"An abandoned branch holds {branch.length} messages, against {resumed} that are resumed"
        + (f'; its last prompt is "{one_line(prompt, 80)}"' if prompt else "")
        + f". To return to it: cr-fix --leaf {shlex.quote(branch.tip.id or '')}"
        + f" {shlex.quote(case.name)}"
    )
