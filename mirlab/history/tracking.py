"""The one way to follow an instruction through a history, and how sure each link is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple

from mirlab.diffing import form
from mirlab.history.history import History
from mirlab.history.step import Step
from mirlab.mir import Instruction, MachineFunction
from mirlab.runtime.memo import memoized

OBSERVED, INFERRED = "observed", "inferred"
INPUT = "input"
"""Stands in for the pass that made what the first snapshot already holds."""


class Place(NamedTuple):
    """An instruction in one snapshot of a history."""

    step: int
    position: int
    side: str = "after"

    def function(self, history: History) -> MachineFunction:
        return history[self.step].before if self.side == "before" else history[self.step].after

    def instruction(self, history: History) -> Instruction:
        return self.function(history).instructions[self.position]

    def block(self, history: History) -> int:
        return self.function(history).block_at(self.position).number

    def maker(self, history: History) -> str:
        """The pass that put a newly seen instruction here."""
        return INPUT if self.side == "before" else history[self.step].name

    def evidence(self, history: History) -> str:
        """That a state first seen here is the work of `maker`."""
        is_known = self.side == "before" or history[self.step].is_observed
        return OBSERVED if is_known and self.instruction(history).address is not None else INFERRED


@memoized
def _addresses(function: MachineFunction) -> frozenset[int | None]:
    return frozenset([instruction.address for instruction in function.instructions])


class Link(NamedTuple):
    """What one step made of an instruction. A position of -1 is nothing.

    `kind` is `kept`, `created` or `erased`, as the alignment has it; `merged` into another; `duplicated`; or
    `replaced` by one built anew.
    """

    step: Step
    before: int
    after: int
    kind: str

    @property
    def place(self) -> Place:
        """The instruction after the step, or before it if it was erased."""
        return Place(self.step.index, self.after) if self.after >= 0 else self.start

    @property
    def start(self) -> Place:
        return Place(self.step.index, self.before, "before")

    @property
    def evidence(self) -> str:
        """Whether addresses show the link. llc reuses those of erased instructions, so it takes more than one."""
        step, before, after, kind = self
        if not step.is_observed or kind in ("merged", "duplicated"):
            return INFERRED
        if before < 0 or after < 0:
            own, other = (step.after, step.before) if before < 0 else (step.before, step.after)
            address = own.instructions[max(before, after)].address
            return OBSERVED if address is not None and address not in _addresses(other) else INFERRED
        old, new = step.before.instructions[before], step.after.instructions[after]
        alike = old.opcode == new.opcode or form(old).tokens[:1] == form(new).tokens[:1]
        return OBSERVED if old.address is not None and old.address == new.address and alike else INFERRED


def weakest(*claims: str) -> str:
    return INFERRED if INFERRED in claims else OBSERVED


@memoized
def _changes(history: History) -> list[Step]:
    """Across all other steps, every position stays as it is."""
    return [step for step in history if step.changed]


def link_to(step: Step, after: int) -> Link:
    """Where an instruction came from."""
    if (before := step.alignment.backward[after]) >= 0:
        return Link(step, before, after, "kept")
    before = step.relatives.duplicated.get(after, -1)
    is_rebuilt = step.relatives.merged.get(before) == after
    return Link(step, before, after, "created" if before < 0 else "replaced" if is_rebuilt else "duplicated")


def links_from(step: Step, before: int, follow: str = "relatives") -> list[Link]:
    """What became of an instruction, in the order to tell it. `follow` is as for `track`."""
    after = step.alignment.forward[before]
    own = Link(step, before, after, "kept" if after >= 0 else "erased")
    if follow == "itself":
        return [own]
    relatives = step.relatives
    twins = [link_to(step, twin) for twin in relatives.twins.get(before, ())]
    if after >= 0 or any(twin.kind == "replaced" for twin in twins):
        return sorted(([own] if after >= 0 else []) + twins, key=lambda link: link.kind == "duplicated")
    copied = relatives.copied_values(before) if follow == "value" else []
    heirs = [relatives.merged[before]] if before in relatives.merged else copied
    return twins + ([Link(step, before, heir, "merged") for heir in heirs] or [own])


def heirs(links: Sequence[Link]) -> list[int]:
    """Where to go on from, given one instruction's links. Duplicates count only when the original is gone."""
    alive = [link for link in links if link.after >= 0]
    return [link.after for link in [link for link in alive if link.kind != "duplicated"] or alive]


def track(
    history: History, places: Sequence[Place], *, backward: bool = False, follow: str = "relatives"
) -> Iterator[Link]:
    """The links that lead on from some instructions of one snapshot, or back from them, step by step.

    `follow` is `itself` to end where the instruction does, `relatives` to go on through merges and duplicates, or
    `value` to go on also from an erased copy to whatever defined its source.
    """
    turn, positions = places[0].step + (places[0].side == "after"), [place.position for place in places]
    steps = [step for step in _changes(history) if (step.index < turn) == backward]
    for step in reversed(steps) if backward else steps:
        reached: set[int] = set()
        for position in positions:
            links = [link_to(step, position)] if backward else links_from(step, position, follow)
            yield from links
            reached.update([links[0].before] if backward else heirs(links))
        if not (positions := sorted(reached - {-1})):
            return


def carried(history: History, places: Sequence[Place], last: Step) -> dict[int, int]:
    """What some instructions of one snapshot are after a later step: by each position there, the one it came from."""
    origins = {place.position: place.position for place in places}
    links = takewhile(lambda link: link.step.index <= last.index, track(history, places) if places else ())
    for _, group in groupby(links, lambda link: link.step):
        origins = {link.after: origins[link.before] for link in group if link.after >= 0}
    return origins


@dataclass(frozen=True, slots=True)
class Lifetime:
    """One instruction, for as long as it is of the kind asked for."""

    born: Place
    links: list[Link]
    """Through the steps that it outlived."""
    end: Link | None
    """Through the step that it did not."""
    last: Place
    evidence: str
    """Of its birth and its `links`."""


def lifetimes(
    history: History, wanted: Callable[[Instruction], object], ends: Callable[[Link], object] | None = None
) -> list[Lifetime]:
    """Every instruction of a kind, in order of creation. `ends` may end one that is still of the kind."""
    found = []
    alive: dict[int, set[int]] = defaultdict(set)
    snapshots = [(step, "before") for step in history[:1]] + [(step, "after") for step in _changes(history)]
    for step, side in snapshots:
        for position, instruction in enumerate(getattr(step, side).instructions):
            if not wanted(instruction) or (side == "after" and position in alive[step.index]):
                continue
            born, end = Place(step.index, position, side), None
            links: list[Link] = []
            for link in track(history, [born], follow="itself"):
                lasts = link.after >= 0 and wanted(link.step.after.instructions[link.after])
                if not lasts or (ends and ends(link)):
                    end = link
                    break
                links.append(link)
                alive[link.step.index].add(link.after)
            last = end.start if end else Place(len(history) - 1, links[-1].after if links else position)
            claim = weakest(born.evidence(history), *(link.evidence for link in links))
            found.append(Lifetime(born, links, end, last, claim))
    return found
