"""A history as the front end needs it. Each distinct line is sent once, so stepping never waits for Python."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import Any

from mirlab.analysis.graph import graph
from mirlab.explain.lineage import events
from mirlab.explain.meanings import meaning, members
from mirlab.history import History, Step, catalog
from mirlab.history.passes import PassRun
from mirlab.history.tracking import Link, heirs, link_to, links_from
from mirlab.mir import Block, Instruction, MachineFunction
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for
from mirlab.view import layout, marks
from mirlab.view.sources import source_lines
from mirlab.view.tokens import DEBUG, LIVENESS, MEMORY, VREG, tokens

Json = dict[str, Any]
PLAIN, ROOMY, FOLDED = ROOMS = range(3)
"""What a block's box has room for: its code, flags and memory operands too, or only its header."""
_MOST_MESSAGES = 2000


class Shapes:
    """Snapshots grouped into runs with the same graph. A run shares one layout, so its blocks hold still."""

    def __init__(self) -> None:
        self.runs: list[list[tuple[MachineFunction, list[int]]]] = []
        """Each member, and for each of its blocks the index of that block in the run's first member."""

    def add(self, function: MachineFunction, step: Step | None) -> tuple[int, list[int]]:
        slots = self._carried(function, step) if step and self.runs else None
        if slots is None:
            slots = list(range(len(function.blocks)))
            self.runs.append([])
        self.runs[-1].append((function, slots))
        return len(self.runs) - 1, slots

    def _carried(self, function: MachineFunction, step: Step) -> list[int] | None:
        last, slots = self.runs[-1][-1]
        pairs = step.alignment
        if last is not step.before or not len(last.blocks) == len(function.blocks) == len(pairs.blocks):
            return None
        if any("successors" in pairs.header_changes(pair) for pair in pairs.block_pairs()):
            return None
        return [slots[a] for a in sorted(pairs.blocks, key=pairs.blocks.__getitem__)]

    def layout(self, run: int, room: int) -> Json:
        hidden = "" if room == ROOMY else LIVENESS + MEMORY + DEBUG
        first = self.runs[run][0][0]
        conditions = backend_for(first.target).conditions
        sizes = dict.fromkeys(range(len(first.blocks)), (0, 0))
        members = {
            id(b): (b, slot)
            for each, slots in self.runs[run]
            for b, slot in zip(each.blocks, slots, strict=True)
        }
        for block, slot in members.values():
            drawn = Block(block.number, name=block.name) if room == FOLDED else block
            columns, lines = layout.box_size(drawn, hidden, conditions)
            sizes[slot] = max(sizes[slot][0], columns), max(sizes[slot][1], lines)
        placed = layout.lay_out(first, sizes)
        return {"width": placed.width, "height": placed.height, "boxes": placed.boxes, "edges": placed.edges}


class Payload:
    def __init__(self, history: History) -> None:
        self._history = history
        self._lines: dict[tuple[Instruction, str | None], int] = {}
        self._blocks: dict[int, int] = {}
        self._block_table: list[Json] = []
        self._numbers: dict[int, int] = {}
        self._snapshots: list[Json] = []
        self.functions: list[MachineFunction] = []
        self.shapes = Shapes()
        names = [step.name for step in history]
        self._steps = [
            self._step(step, phase) for step, phase in zip(history, catalog.phases(names), strict=True)
        ]

    def _block(self, block: Block) -> int:
        if id(block) not in self._blocks:
            self._blocks[id(block)] = len(self._block_table)
            lines = self._lines
            self._block_table.append(
                {
                    "number": block.number,
                    "label": block.label,
                    "attributes": ", ".join(a for a in block.attributes if not a.startswith("%ir-block.")),
                    "successors": block.successors,
                    "chances": [p and round(p * 100) for p in block.probabilities],
                    "liveIns": block.live_ins,
                    "lines": [lines.setdefault((i, i.location), len(lines)) for i in block.instructions],
                }
            )
        return self._blocks[id(block)]

    def _snapshot(self, function: MachineFunction, step: Step | None) -> int:
        if id(function) not in self._numbers:
            self._numbers[id(function)] = len(self._snapshots)
            self.functions.append(function)
            drawn = function.with_stubs
            shape, slots = self.shapes.add(drawn, step)
            edges = graph(drawn)
            self._snapshots.append(
                {
                    "blocks": [self._block(block) for block in drawn.blocks],
                    "depths": [edges.loop_depth[block.number] for block in drawn.blocks],
                    "shape": shape,
                    "slots": slots,
                    "problems": marks.problems(function),
                    "present": len(function.blocks),
                    "frame": list(map(str, function.frame)),
                }
            )
        return self._numbers[id(function)]

    def _step(self, step: Step, phase: str) -> Json:
        return {
            "name": step.name,
            "run": step.run,
            "title": step.title,
            "phase": phase,
            "explanation": step.explanation,
            "note": step.note,
            "python": step.is_python,
            "changed": step.changed,
            "shown": step.is_shown,
            "summary": step.summary,
            "messages": messages(step),
            "before": self._snapshot(step.before, None),
            "after": self._snapshot(step.after, step),
            "diff": None if step.before is step.after else _diff(step),
        }

    def _sources(self) -> Json:
        """For each file, the stretches of it that the function's instructions point to."""
        wanted: dict[str, set[int]] = defaultdict(set)
        for _, location in self._lines:
            if (place := _place(location)) is not None:
                wanted[place[0]].update(range(place[1] - 3, place[1] + 4))
        sources = {}
        for file, numbers in wanted.items():
            lines = source_lines(self._history, file)
            sources[file] = {n: lines[n - 1][:400] for n in sorted(numbers) if 0 < n <= len(lines)}
        return sources

    @cached_property
    def units(self) -> dict[str, list[int]]:
        """Of the physical registers in the code, and of those that alias one and are not tuples."""
        named = {r.name for i, _ in self._lines for r in i.registers if r.is_physical}
        if (facts := facts_for(self._history.target)) is None:
            return {name: [] for name in named}
        used = {unit for name in named for unit in facts.units(name)}
        plain = (name for name in facts.register_names if "_" not in name)
        aliases = (name for name in plain if not used.isdisjoint(facts.units(name)))
        return {name: facts.units(name) for name in sorted({*named, *aliases})}

    def selectable(self) -> set[str]:
        """The registers and stack objects."""
        words = {
            t
            for i, _ in self._lines
            for t in tokens(i)
            if t[0] == VREG or "%stack." in t or "%fixed-stack." in t
        }
        return {word[1:] for word in words} | set(self.units)

    def meanings(self) -> Json:
        target = self._history.target
        opcodes = {name: meaning(name, target) for name in sorted({i.opcode for i, _ in self._lines})}
        named = {r.constraint for i, _ in self._lines for r in i.registers}
        named |= {reg_class for each in opcodes.values() for _, reg_class in each.roles}
        classes = facts.classes if (facts := facts_for(target)) else {}
        return {
            "opcodes": {name: each._asdict() for name, each in opcodes.items()},
            "classes": {name: members(each) for name, each in classes.items() if name in named},
        }

    def json(self) -> Json:
        history, failure = self._history, self._history.failure
        conditions = backend_for(history.target).conditions
        words: dict[str, int] = {}
        lines = [[words.setdefault(t, len(words)) for t in tokens(i)] for i, _ in self._lines]
        return {
            "name": history.name,
            "ir": history.ir,
            "fallback": history.fallback,
            "compile": history.origin and history.origin.description,
            "caution": history.origin and history.origin.caution,
            "failure": failure
            and {
                "headline": failure.headline,
                "message": failure.message,
                "position": marks.blamed(failure, history[history.failed_at].after) if history else None,
                "step": history.failed_at,
            },
            "words": list(words),
            "lines": lines,
            "places": [_place(location) for _, location in self._lines],
            "bundled": [n for n, (i, _) in enumerate(self._lines) if i.in_bundle],
            "notes": {n: found for n, (i, _) in enumerate(self._lines) if (found := conditions(i))},
            "units": self.units,
            "sources": self._sources(),
            "blocks": self._block_table,
            "snapshots": self._snapshots,
            "steps": self._steps,
        }


def messages(step: PassRun) -> str:
    lines = step.messages
    rest = f"and {len(lines) - _MOST_MESSAGES:,} more lines, which step.messages has"
    return "\n".join([*lines[:_MOST_MESSAGES], *[rest] * (len(lines) > _MOST_MESSAGES)])


def _place(location: str | None) -> tuple[str, int] | None:
    found = re.fullmatch(r"(.*?):(\d{1,9})(?::\d+)?", location or "")
    return (found[1], int(found[2])) if found and int(found[2]) else None


def _diff(step: Step) -> Json:
    pairs, relatives = step.alignment, step.relatives
    runs: list[list[int]] = []
    for a, b in enumerate(pairs.forward):
        if runs and b >= 0 and (a, b) == (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]):
            runs[-1][2] += 1
        elif b >= 0:
            runs.append([a, b, 1])
    # Wherever `track` does more than follow the alignment, the page is told where it leads and what `lineage` says.
    hosts = set(relatives.merged.values())
    leaving = {*relatives.merged, *relatives.duplicated.values(), *(pairs.backward[b] for b in hosts)} - {-1}
    onward = {a: links_from(step, a) for a in leaving}
    back = [link_to(step, b) for b in {*relatives.duplicated, *hosts}]
    return {
        "links": runs,
        "aspects": pairs.changes,
        "added": step.diff.counts["added"],
        "removed": step.diff.counts["removed"],
        "headers": [a for a in pairs.changes if step.before.instructions[a].is_bundle],
        "blocks": [[*pair, pairs.header_changes(pair)] for pair in pairs.block_pairs()],
        "onward": {a: [min(heirs(links), default=-1), _told(links)] for a, links in onward.items()},
        "back": {link.after: [link.before, _told([link])] for link in back},
    }


def _told(links: list[Link]) -> str:
    return ", ".join(dict.fromkeys(event for link in links for event, _, _ in events(link)))
