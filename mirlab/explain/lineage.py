"""One instruction or vreg, followed through a whole history in both directions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import NamedTuple

from mirlab.diff.forms import form
from mirlab.diff.result import LIVENESS, MOVED
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.explain.kinship import definitions, kinship
from mirlab.explain.links import INFERRED, INPUT, Place, changes, evidence, first_seen
from mirlab.history.history import History, Step
from mirlab.mir import syntax
from mirlab.mir.model import Instruction, MachineFunction

StepChoice = Step | int | str | tuple[str, int] | None
_VREG = re.compile(r"%[\w$-]+")


class Event(NamedTuple):
    pass_name: str
    event: str
    """`created`, `rewritten`, `moved`, `merged`, `duplicated` or `erased`."""
    evidence: str
    detail: str
    place: Place
    """The instruction after the event, or before it if it was erased."""


def relatives(step: Step) -> tuple[dict[int, int], dict[int, int]]:
    """Erased instructions to what they merged into, and new instructions to their originals, by position.

    A pair that is in both, such as a phi and the copy that takes over its result, is a plain replacement.
    """
    return (kinship(step).merged, kinship(step).duplicated) if step.changed else ({}, {})


def lineage(history: History, subject: Instruction | str, step: StepChoice = None) -> list[Event]:
    """A vreg stands for the instructions that define it, in `step` or else where it first appears."""
    is_vreg = isinstance(subject, str) and bool(_VREG.fullmatch(subject.strip()))
    return follow(history, _locate(history, subject, step), through_copies=is_vreg)


def follow(history: History, places: list[Place], *, through_copies: bool = False) -> list[Event]:
    """All that happened to these instructions of one snapshot, oldest first."""
    steps, turn = changes(history), places[0].next_step
    past: list[Event] = []
    positions = [place.position for place in places]
    for step in reversed([s for s in steps if s.index < turn]):
        origins = [_backward(step, position) for position in positions]
        past[:0] = [event for _, events in origins for event in events]
        positions = sorted({position for position, _ in origins if position >= 0})
    given = [each for each in first_seen(history, bool) if each[0].position in positions]
    events = [Event(INPUT, "created", claim, "in the first snapshot", place) for place, claim in given] + past
    positions = [place.position for place in places]
    for step in (s for s in steps if s.index >= turn):
        fates = [_forward(step, position, through_copies) for position in positions]
        events += [event for _, each in fates for event in each]
        positions = sorted({position for heirs, _ in fates for position in heirs})
    return list(dict.fromkeys(events))


def _event(step: Step, event: str, claim: str, detail: str, position: int, side: str = "after") -> Event:
    detail = "; ".join(filter(None, (detail, "" if step._certain else step.note)))
    return Event(step.name, event, claim, detail, Place(step.index, position, side))


def _backward(step: Step, b: int) -> tuple[int, list[Event]]:
    a = step.diff._backward[b]
    if a >= 0:
        return a, _survived(step, a, b)
    merged, duplicated = relatives(step)
    if b not in duplicated:
        return -1, [_event(step, "created", evidence(step, -1, b), "", b), *_absorbed(step, -1, b)]
    a = duplicated[b]
    return a, _replaced(step, a, b) if merged.get(a) == b else [_duplicate(step, a, b)]


def _forward(step: Step, a: int, through_copies: bool) -> tuple[list[int], list[Event]]:
    """Duplicates are reported, but followed only when the original is gone."""
    merged, duplicated = relatives(step)
    twins = [b for b, original in duplicated.items() if original == a and merged.get(a) != b]
    events = [_duplicate(step, a, b) for b in twins]
    if (b := step.diff._forward[a]) >= 0:
        return [b], _survived(step, a, b) + events
    if a in merged and duplicated.get(merged[a]) == a:
        return [merged[a]], _replaced(step, a, merged[a]) + events
    old = step.before.instructions[a]
    heirs = [merged[a]] if a in merged else _copied_values(step, a) if through_copies else []
    if heirs:
        return heirs, events + [_event(step, "merged", INFERRED, f"takes over from {old}", b) for b in heirs]
    return twins, [*events, _event(step, "erased", evidence(step, a, -1), "", a, "before")]


def _copied_values(step: Step, a: int) -> list[int]:
    """When a copy goes and its users stay, its vreg lives on in whatever defined its source."""
    old, forward = step.before.instructions, step.diff._forward
    result = form(old[a]).result or ""
    if not old[a].is_copy or not (result in kinship(step).renamed or definitions(step.after, result)):
        return []
    heirs, pending, seen = [], [a], {a}
    for position in pending:
        if forward[position] >= 0:
            heirs.append(forward[position])
        elif old[position].is_copy:
            sources = set(definitions(step.before, old[position].registers[1].name)) - seen
            pending += sorted(sources)
            seen |= sources
    return heirs


def _survived(step: Step, a: int, b: int) -> list[Event]:
    # Several passes recompute every kill flag, which would bury what really happened.
    how = step.diff._aspects.get(a, 0) & ~LIVENESS
    own = [_changed(step, a, b, bool(how & MOVED))] if how else []
    return own + _absorbed(step, a, b)


def _replaced(step: Step, a: int, b: int) -> list[Event]:
    home = step.diff._numbers.get(step.before.block_at(a).number)
    return [_changed(step, a, b, home != step.after.block_at(b).number), *_absorbed(step, a, b)]


def _changed(step: Step, a: int, b: int, moved: bool) -> Event:
    old, new = step.before.instructions[a], step.after.instructions[b]
    source, home = step.before.block_at(a).number, step.after.block_at(b).number
    details = [] if old.text == new.text else [f"was {old}"]
    if moved:
        stayed = step.diff._numbers.get(source) == home
        details.insert(0, f"within bb.{home}" if stayed else f"from bb.{source} to bb.{home}")
    return _event(step, "moved" if moved else "rewritten", evidence(step, a, b), "; ".join(details), b)


def _absorbed(step: Step, a: int, b: int) -> list[Event]:
    others = [step.before.instructions[p] for p, host in relatives(step)[0].items() if host == b and p != a]
    more = f" and {len(others) - 1} more" if len(others) > 1 else ""
    return [_event(step, "merged", INFERRED, f"takes over from {others[0]}{more}", b)] if others else []


def _duplicate(step: Step, a: int, b: int) -> Event:
    source, home = step.before.block_at(a).number, step.after.block_at(b).number
    return _event(step, "duplicated", INFERRED, f"from bb.{source} into bb.{home}", b)


def _snapshots(history: History, choice: StepChoice) -> Iterator[tuple[int, str, MachineFunction]]:
    if choice is None:
        yield from ((0, "before", step.before) for step in history[:1])
        yield from ((s.index, "after", s.after) for s in history if s._before is not s._after)
        return
    if not isinstance(choice, Step | Integral | str | tuple):
        raise MirlabError(f"step must be a Step, its number or a pass name, not {choice!r}")
    if isinstance(choice, Step) and choice not in history:
        raise MirlabError(f"that {choice.name} step is not in the history of {history.name}")
    step = choice if isinstance(choice, Step) else history[choice]
    yield step.index, "after", step.after
    yield step.index, "before", step.before


def _locate(history: History, subject: Instruction | str, choice: StepChoice) -> list[Place]:
    if not isinstance(subject, Instruction | str):
        raise MirlabError(f"give an Instruction, its text or a vreg such as '%3', not {subject!r}")
    text = str(subject).strip()
    where = history.name if choice is None else f"{history.name} at that step"

    def first(search: Callable[[MachineFunction], list[int]]) -> list[Place]:
        for index, side, function in _snapshots(history, choice):
            if positions := search(function):
                return [Place(index, position, side) for position in positions]
        return []

    if _VREG.fullmatch(text):
        if places := first(lambda function: definitions(function, text)):
            return places
        names = (name for _, _, function in _snapshots(history, choice) for name in function.vregs)
        raise NotFoundError(f"nothing defines {text} in {where}. {suggest(text, names)}")
    if re.fullmatch(r"\$\w+", text):
        raise MirlabError(
            f"{text} is a physical register and holds many values; give an instruction or a vreg"
        )
    for test in _tests(subject, text):
        places = first(lambda function: [p for p, i in enumerate(function.instructions) if test(i)])  # noqa: B023
        if len(places) == 1:
            return places
        if places:
            step, _, side = places[0]
            raise MirlabError(
                f"{text!r} is at positions {', '.join(str(p.position) for p in places[:8])} of {where}. "
                f"Choose one, as in history[{step}].{side}.instructions[{places[0].position}]."
            )
    texts = (i.text for _, _, function in _snapshots(history, choice) for i in function.instructions)
    raise NotFoundError(f"no instruction in {where} reads {text!r}. {suggest(text, texts)}")


def _tests(subject: Instruction | str, text: str) -> Iterator[Callable[[Instruction], bool]]:
    """From strict to loose: a dump and a .mir file differ in where they print classes, ties and flags."""
    if isinstance(subject, Instruction):
        yield lambda i: i is subject
    yield lambda i: i.text == text
    try:
        wanted = form(syntax.parse_instruction(text))
    except syntax.Mistake:
        return
    yield lambda i: (form(i).core, form(i).targets) == (wanted.core, wanted.targets)
