"""One instruction or vreg, followed through a whole history in both directions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral

from mirlab.analysis.vregs import definitions
from mirlab.diffing import form
from mirlab.diffing.alignment import LIVENESS, MOVED
from mirlab.diffing.expansion import expanded_pseudos
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.history import INFERRED, INPUT, History, Link, Place, Step, track
from mirlab.mir import Instruction, MachineFunction, syntax

StepChoice = Step | int | str | tuple[str, int] | None
_VREG = re.compile(r"%[\w$-]+")


@dataclass(frozen=True, slots=True)
class Event:
    pass_name: str
    """The pass that did it, or `input` for an instruction that the first snapshot already holds."""
    event: str
    """What happened to the instruction: `created`, `rewritten`, `moved`, `merged`, `duplicated` or `erased`."""
    text: str
    """The instruction after the event, or before the event if it was erased."""
    evidence: str
    """`observed` if the addresses that llc printed confirm the event, and otherwise `inferred`."""
    detail: str
    """What the instruction was before, where it came from, or which instruction it took over from. It may be empty."""
    block: int
    """The number of the block that holds the instruction in `text`."""
    location: str | None
    """The instruction's place in the source, as `file:line:column`. It is missing without line tables."""
    place: Place
    """The row points at the instruction in `text`."""


def lineage(
    history: History, instruction_or_vreg: Instruction | str, *, step: StepChoice = None
) -> list[Event]:
    """One row for each thing that a pass did to an instruction, or to the definitions of a vreg, oldest first.

    Args:
        history: The history of one function.
        instruction_or_vreg: What to follow: an `Instruction` from any snapshot, its text, or a vreg such as `"%3"`.
        step: The step in which to look it up, as a `Step`, an index or a pass name. By default it is looked up where it
            first appears.
    """
    if not isinstance(history, History):
        raise MirlabError(f"lineage needs one History, such as run['f'], not {type(history).__name__}")

    def row(name: str, event: str, claim: str, detail: str, place: Place) -> Event:
        i = place.instruction(history)
        return Event(name, event, i.text, claim, detail, place.block(history), i.location, place)

    places = _locate(history, instruction_or_vreg, step)
    is_vreg = isinstance(instruction_or_vreg, str) and _VREG.fullmatch(instruction_or_vreg.strip())
    past = sorted(track(history, places, backward=True), key=lambda link: link.step.index)
    earliest = {link.before for link in past if link.step is past[0].step} or {p.position for p in places}
    given = [Place(0, position, "before") for position in sorted(earliest - {-1})]
    rows = [row(INPUT, "created", place.evidence(history), "in the first snapshot", place) for place in given]
    future = list(track(history, places, follow="value" if is_vreg else "relatives"))
    siblings = {each: link for link in future for each in _rest_of_expansion(link)}
    future += [each for sibling in siblings for each in (sibling, *track(history, [sibling.place]))]
    for link in [*past, *sorted(future, key=lambda link: link.step.index)]:
        caveat = "" if link.step.is_certain else link.step.note
        told = list(events(link))
        if link in siblings:
            told = [("created", INFERRED, f"expands {siblings[link].start.instruction(history)}")]
        for event, claim, detail in told:
            remark = "; ".join(filter(None, (detail, caveat)))
            rows.append(row(link.step.name, event, claim, remark, link.place))
    return list(dict.fromkeys(rows))


def _rest_of_expansion(link: Link) -> list[Link]:
    """The other instructions that a pseudo became."""
    step = link.step
    code = expanded_pseudos(step.alignment).get(link.before, [])
    return [Link(step, -1, position, "created") for position in code if step.alignment.backward[position] < 0]


def events(link: Link) -> Iterator[tuple[str, str, str]]:
    """What a link amounts to, each with its evidence and detail. The explorer tells the same."""
    step, a, b, kind = link
    yield from [(kind, link.evidence, "")] if kind in ("created", "erased") else _change(link)
    others = [step.before.instructions[p] for p in step.relatives.absorbed.get(b, ()) if p != a]
    if others and kind not in ("merged", "duplicated"):
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        yield "merged", INFERRED, f"takes over from {others[0]}{more}"


def _change(link: Link) -> Iterator[tuple[str, str, str]]:
    step, a, b, kind = link
    old, new, how = step.before.instructions[a], step.after.instructions[b], step.alignment.changes.get(a, 0)
    source, home = step.before.block_at(a).number, step.after.block_at(b).number
    if kind == "merged":
        yield kind, INFERRED, f"takes over from {old}"
    elif kind == "duplicated":
        yield kind, INFERRED, f"from bb.{source} into bb.{home}"
    # Several passes recompute every kill flag, which would bury what really happened.
    elif kind == "replaced" or how & ~LIVENESS:
        stayed = step.alignment.home(a) == home
        moved = not stayed or bool(how & MOVED)
        details = [f"within bb.{home}" if stayed else f"from bb.{source} to bb.{home}"] if moved else []
        if old.text != new.text:
            details.append(f"was {old}")
        yield "moved" if moved else "rewritten", link.evidence, "; ".join(details)


def _snapshots(history: History, choice: StepChoice) -> Iterator[tuple[int, str, MachineFunction]]:
    if choice is None:
        yield from ((0, "before", step.before) for step in history[:1])
        yield from ((s.index, "after", s.after) for s in history if s.start is not s.end)
        return
    if not isinstance(choice, Step | Integral | str | tuple):
        raise MirlabError(f"step must be a Step, its number or a pass name, not {choice!r}")
    step = history[choice]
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
