"""A history as the front end needs it. Each distinct line is sent once.

Most go whole, so that stepping never waits for Python. A large one goes as an outline, and then a step at a time.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from mirlab.analysis.graph import graph
from mirlab.diffing.alignment import MOVED
from mirlab.diffing.expansion import expanded_pseudos
from mirlab.explain.immediates import Immediates
from mirlab.explain.lineage import events
from mirlab.explain.meanings import meaning, members
from mirlab.history import History, Snapshot, Step, catalog
from mirlab.history.passes import PassRun
from mirlab.history.tracking import Link, heirs, link_to, links_from
from mirlab.mir import Block, Instruction, Register, Verbatim
from mirlab.runtime.progress import progress
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for
from mirlab.view import labels, parts
from mirlab.view.shared_layouts import SharedLayouts
from mirlab.view.sources import excerpts
from mirlab.view.tokens import tokens

Json = dict[str, Any]
_MOST_MESSAGES = 2000
_LARGE = 3000
_ALLOCATED_FIRST = {
    "x86": "AMX tile registers",
    "riscv": "vector registers",
    "amdgcn": "scalar registers",
}
"""By how a triple starts, what the first of several runs of the allocator is for."""


def is_large(history: History) -> bool:
    """Whether comparing all its passes would keep the first view waiting."""
    return bool(history) and max(history[0].after.size, history[-1].after.size) > _LARGE


class Payload:
    """Words, lines, blocks and snapshots are numbered as they are first needed, and keep their numbers."""

    def __init__(self, history: History, *, in_parts: bool) -> None:
        self._history, self._in_parts = history, in_parts
        self._words: dict[str, int] = {}
        self._lines: list[Instruction] = []
        self._line_numbers: dict[tuple[str, bool, str | None], int] = {}
        self._blocks: dict[int, int] = {}
        self._block_table: list[Json] = []
        self.states = list(dict.fromkeys(state for step in history for state in (step.start, step.end)))
        self._numbers = {state: number for number, state in enumerate(self.states)}
        self._snapshots: dict[int, Json] = {}
        self.layouts = SharedLayouts()

    def _line(self, instruction: Instruction) -> int:
        key = instruction.text, instruction.in_bundle, instruction.location
        if (number := self._line_numbers.setdefault(key, len(self._lines))) == len(self._lines):
            self._lines.append(instruction)
        return number

    def _block(self, block: Block) -> int:
        if id(block) not in self._blocks:
            self._blocks[id(block)] = len(self._block_table)
            self._block_table.append(
                {
                    "number": block.number,
                    "label": block.label,
                    "details": labels.block_details(block),
                    "edgeLabels": labels.edge_labels(block),
                    "lines": list(map(self._line, block.instructions)),
                }
            )
        return self._blocks[id(block)]

    def _snapshot(self, state: Snapshot) -> int:
        if (number := self._numbers[state]) not in self._snapshots:
            blocks = list(map(self._block, state.function.with_stubs.blocks))
            self._snapshots[number] = {"blocks": blocks, "present": len(state.function.blocks)}
        return number

    def _add_drawing(self, state: Snapshot, step: Step | None) -> None:
        """What only a step on screen needs of a snapshot."""
        if "problems" not in (snapshot := self._snapshots[self._numbers[state]]):
            function, drawn = state.function, state.function.with_stubs
            depths, problems = graph(drawn).loop_depth, labels.problems(function)
            group, boxes = self.layouts.add(drawn, None if self._in_parts else step)
            snapshot |= {
                "depths": [depths[block.number] for block in drawn.blocks],
                "layoutGroup": group,
                "boxes": boxes,
                "boxNotes": labels.box_notes(function),
                "problems": problems,
                "frame": list(map(str, function.frame)),
            }

    def _outline(self, step: Step, phase: str) -> Json:
        """What is known without reading a dump."""
        outline = {
            "phase": phase,
            "python": step.is_python,
            "changed": step.start is not step.end,
            "shown": step.is_shown,
            "before": self._numbers[step.start],
            "after": self._numbers[step.end],
        }
        if step.name in catalog.ALLOCATORS:
            outline |= self._allocator(step)
        return describe_pass(step) | outline | (summary(step) if step.start is step.end else {})

    def _allocator(self, step: Step) -> Json:
        """Why it runs more than once, and whether this run's work shows, in it or in its rewriter."""
        history = self._history
        runs = [each.index for each in history if each.name == step.name]
        if len(runs) == 1:
            return {}
        end = [*runs, len(history)][step.run]
        own = [step, *(each for each in history[step.index : end] if each.name == "virtregrewriter")]
        first = [what for start, what in _ALLOCATED_FIRST.items() if (history.target or "").startswith(start)]
        why = f"the first is only for {first[0]}" if first else "each is for some of the register classes"
        return {
            "allocates": any(each.start is not each.end for each in own),
            "explanation": f"{step.explanation} It has {len(runs)} runs because {why}.",
        }

    def _blocks_in(self, snapshots: Iterable[int]) -> set[int]:
        # The page may ask ahead, and name a snapshot that is in an answer still to be made.
        return set().union(*(self._snapshots[self._snapshot(self.states[n])]["blocks"] for n in snapshots))

    def _lines_in(self, blocks: Iterable[int]) -> set[int]:
        return set().union(*(self._block_table[number]["lines"] for number in blocks))

    def part(self, indexes: Sequence[int], had: Collection[int] = (), *, to_draw: bool = True) -> Json:
        """Some steps with their code, except for the code of the snapshots that the page has.

        A search or a selection goes through every step, and takes half as long without what is only there `to_draw`.
        """
        steps, wanted = {}, set()
        for step in progress([self._history[index] for index in indexes], len(indexes), "pass"):
            wanted |= {self._snapshot(step.start), self._snapshot(step.end)}
            differs = step.start is not step.end
            steps[step.index] = summary(step) | {"note": step.note, "diff": _links(step) if differs else None}
            if to_draw:
                self._add_drawing(step.start, None)
                self._add_drawing(step.end, step)
                steps[step.index]["marks"] = _marks(step) if differs else None
        blocks = self._blocks_in(wanted) - (known := self._blocks_in(had))
        lines = {n: self._lines[n] for n in sorted(self._lines_in(blocks) - self._lines_in(known))}
        conditions, words = backend_for(self._history.target).conditions, self._words
        spelled = {n: [words.setdefault(t, len(words)) for t in tokens(i)] for n, i in lines.items()}
        used, places = (
            set().union(*spelled.values()),
            {n: _place(i.location) for n, i in lines.items() if i.location},
        )
        return {
            "words": {n: word for word, n in words.items() if n in used},
            "lines": spelled,
            "places": places,
            "bundled": {n: True for n, i in lines.items() if i.in_bundle},
            "notes": {n: found for n, i in lines.items() if (found := conditions(i))},
            "units": self._units(lines.values()),
            "sources": excerpts(self._history, filter(None, places.values())),
            "blocks": {n: self._block_table[n] for n in sorted(blocks)},
            "snapshots": {n: self._snapshots[n] for n in sorted(wanted)},
            "steps": steps,
        }

    def _units(self, instructions: Iterable[Instruction]) -> dict[str, list[int]]:
        """Of the physical registers in the code, and of those that alias one and are not tuples."""
        named = {r.name for i in instructions for r in i.registers if r.is_physical}
        if (facts := facts_for(self._history.target)) is None:
            return {name: [] for name in named}
        used = {unit for name in named for unit in facts.units(name)}
        plain = (name for name in facts.register_names if "_" not in name)
        aliases = (name for name in plain if not used.isdisjoint(facts.units(name)))
        return {name: facts.units(name) for name in sorted({*named, *aliases})}

    @cached_property
    def _instructions(self) -> list[Instruction]:
        return list({id(i): i for state in self.states for i in state.function.instructions}.values())

    @cached_property
    def selectable(self) -> set[str]:
        """The registers and stack objects."""
        operands = {id(o): o for i in self._instructions for o in i.operands}.values()
        names = {o.name for o in operands if type(o) is Register and o.is_virtual}
        names |= {o.text for o in operands if type(o) is Verbatim and o.kind == "stack"}
        return names | set(self._units(self._instructions))

    def meanings(self) -> Json:
        target = self._history.target
        opcodes = {name: meaning(name, target) for name in sorted({i.opcode for i in self._instructions})}
        named = {r.constraint for i in self._instructions for r in i.registers}
        named |= {reg_class for each in opcodes.values() for _, reg_class in each.roles}
        classes = facts.classes if (facts := facts_for(target)) else {}
        is_virtual = not backend_for(target).allocates_registers
        return {
            "opcodes": {name: each._asdict() for name, each in opcodes.items()},
            "classes": {name: members(each, is_virtual) for name, each in classes.items() if name in named},
            "printed": self._printed(),
            "expanded": None if self._in_parts else self._expanded(),
        }

    def _expanded(self) -> dict[int, dict[int, list[int]]]:
        """By step and position, the instructions that a pseudo became."""
        steps = (step for step in self._history if step.changed)
        return {step.index: found for step in steps if (found := expanded_pseudos(step.alignment))}

    def _printed(self) -> dict[int, Json]:
        """By line, the assembly that shows what its numbers stand for. This numbers the lines of parts to come."""
        history = self._history
        if not (history and history.assembly):
            return {}
        immediates = Immediates(history[-1].after, history.assembly)
        found = ((i, immediates.of(i)) for i in self._instructions)
        return {self._line(i): printed._asdict() for i, printed in found if printed}

    def json(self) -> Json:
        history, failure = self._history, self._history.failure
        phases = catalog.phases([step.name for step in history])
        return {
            "name": history.name,
            "ir": history.function_ir,
            "fallback": history.fallback,
            "compile": history.origin and history.origin.description,
            "caution": history.origin and history.origin.caution,
            "failure": failure
            and {
                "headline": failure.headline,
                "message": failure.details,
                "position": labels.failing_position(failure, history[history.failed_at].after)
                if history
                else None,
                "step": history.failed_at,
            },
            "steps": list(map(self._outline, history, phases)),
            "unfinished": history.unfinished_step and describe_pass(history.unfinished_step),
            "unfolding": parts.outline(history),
            "part": None if self._in_parts else self.part(range(len(history))),
        }


def summary(step: Step) -> Json:
    """What the list of passes shows. Debug instructions are counted apart, since the page can hide them."""
    shown: Json = {"changed": step.changed, "summary": step.summary, "tally": {}}
    if step.start is step.end:
        return shown
    shown["tally"], debug = _tallies(step)
    if count := debug["added"] + debug["removed"] + debug["edits"].total():
        share = "all" if count == sum(step.diff.counts.values()) else f"{count:,}"
        shown |= {"debugTally": debug, "summary": f"{step.summary} (debug instructions: {share})"}
    if structure := step.diff._structure:  # noqa: SLF001
        shown["structure"] = ", ".join(structure)
    return shown


def _tallies(step: Step) -> tuple[Json, Json]:
    """Of the real instructions, and of the debug ones. `edits` counts instructions by the ways in which they differ."""
    old, diff = step.before.instructions, step.diff
    real: Json = {"added": 0, "removed": 0, "edits": Counter()}
    debug: Json = {"added": 0, "removed": 0, "edits": Counter()}
    for verb, instructions in [("added", diff.added), ("removed", diff.removed)]:
        for instruction in instructions:
            (debug if instruction.is_debug else real)[verb] += 1
    for a, how in step.alignment.changes.items():
        if not old[a].is_bundle:
            (debug if old[a].is_debug else real)["edits"][how] += 1
    return real, debug


def describe_pass(step: PassRun) -> Json:
    """What is shown of IR passes and machine passes alike."""
    lines = step.messages
    messages = "\n".join(lines[:_MOST_MESSAGES])
    if len(lines) > _MOST_MESSAGES:
        messages += f"\nand {len(lines) - _MOST_MESSAGES:,} more lines, which step.messages has"
    return {name: getattr(step, name) for name in ("name", "run", "title", "explanation")} | {
        "messages": messages
    }


def _place(location: str | None) -> tuple[str, int] | None:
    found = re.fullmatch(r"(.*?):(\d{1,9})(?::\d+)?", location or "")
    return (found[1], int(found[2])) if found and int(found[2]) else None


def _links(step: Step) -> Json:
    """Which instruction became which."""
    pairs, relatives = step.alignment, step.relatives
    runs: list[list[int]] = []
    following = None
    for a, b in enumerate(pairs.forward):
        if b == following:
            runs[-1][2] += 1
        elif b >= 0:
            runs.append([a, b, 1])
        following = b + 1 if b >= 0 else None
    # Wherever `track` does more than follow the alignment, the page is told where it leads and what `lineage` says.
    hosts = set(relatives.merged.values())
    leaving = {*relatives.merged, *relatives.duplicated.values(), *(pairs.backward[b] for b in hosts)} - {-1}
    onward = {a: links_from(step, a) for a in leaving}
    back = [link_to(step, b) for b in {*relatives.duplicated, *hosts}]
    return {
        "links": runs,
        "aspects": pairs.changes,
        "onward": {a: [min(heirs(links), default=-1), _event_names(links)] for a, links in onward.items()},
        "back": {link.after: [link.before, _event_names([link])] for link in back},
    }


def _marks(step: Step) -> Json:
    """What is highlighted in the diff and in the CFG."""
    pairs = step.alignment
    return {
        "changedTokens": {
            a: labels.changed_tokens(pairs, a) for a, how in pairs.changes.items() if how != MOVED
        },
        "blocks": [
            [pair.before, pair.after, labels.block_changes(pairs, pair)] for pair in pairs.block_pairs()
        ],
        "boxChanges": labels.box_changes(pairs),
    }


def _event_names(links: list[Link]) -> str:
    return ", ".join(dict.fromkeys(event for link in links for event, _, _ in events(link)))
