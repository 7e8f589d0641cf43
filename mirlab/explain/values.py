"""Where each pass moved values: from vreg to vreg, into pieces and stack slots, and at last into registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mirlab.analysis.vregs import vregs
from mirlab.diffing import form
from mirlab.diffing.alignment import CODE, DEBUG
from mirlab.diffing.expansion import expanded_pseudos, overlap
from mirlab.explain.allocation.assignments import Round, rewriting, round_of
from mirlab.explain.allocation.rewriting import Rewriting
from mirlab.history import History, Step, catalog
from mirlab.history.tracking import Link, links_from
from mirlab.mir import Instruction, MachineFunction, Operand, Register, Verbatim
from mirlab.target.facts import facts_for

_PASSING_ON = ("COPY", "SUBREG_TO_REG", "INSERT_SUBREG", "EXTRACT_SUBREG", "G_TRUNC", "G_ANYEXT", "G_BITCAST")
"""Their result is their input, or has it as a part."""


class Holder(NamedTuple):
    """A vreg holds one value throughout. A register or a slot holds many, so there the operand is given too."""

    name: str
    position: int = -1
    operand: int = -1


Moves = dict[str | tuple[int, int], list[Holder]]
"""From a vreg, or a position and an operand, to the holders after a step. What is absent stays as it was."""


def _name(operand: Operand) -> str | None:
    if type(operand) is Register:
        return operand.name if operand.is_virtual or operand.is_physical else None
    return operand.text if type(operand) is Verbatim and operand.kind == "stack" else None


def _holder(function: MachineFunction, position: int, index: int) -> Holder | None:
    operand = function.instructions[position].operands[index]
    if (name := _name(operand)) is None:
        return None
    return Holder(name) if type(operand) is Register and operand.is_virtual else Holder(name, position, index)


def _counterpart(link: Link, index: int) -> Holder | None:
    """What stands for an operand in the instruction that its own became."""
    after = link.step.after
    old, new = link.step.before.instructions[link.before], after.instructions[link.after]
    was = old.operands[index]
    in_place = old.opcode == new.opcode and index < len(new.operands)
    if type(was) is not Register:
        # Once the frame is laid out, a slot is an offset from a register.
        now = new.operands[index] if in_place else None
        return Holder(now.text if type(now) is Verbatim else str(was), link.after, index) if now else None
    alike = {k: o.name for k, o in enumerate(new.operands) if type(o) is Register and o.is_def == was.is_def}
    found = sorted((k for k in alike if alike[k] == was.name), key=lambda k: k != index)
    if not found and was.is_physical and (facts := facts_for(after.target)):
        found = [k for k in alike if facts.overlap(alike[k], was.name)]
    if in_place and index in alike:
        found.append(index)
    return _holder(after, link.after, found[0]) if found else None


def _is_renaming(old: Instruction, new: Instruction) -> bool:
    """In SSA form, a pass that changes more than one register computes something else on the way, as in a + (b + c)."""
    changed = {x.name for x, y in zip(old.registers, new.registers, strict=False) if x.name != y.name}
    return form(old).shape == form(new).shape and len(changed) == 1


def _stand_ins(step: Step, vreg: str) -> Iterator[Holder]:
    """What the instructions that named a vreg now name there."""
    info, code = vregs(step.before)[vreg], step.before.instructions
    is_plain = "IsSSA" not in step.before.properties or all(code[p].is_copy for p in info.defs)
    for position in (p for p in [*info.defs, *info.uses] if not code[p].is_debug):
        for link in (each for each in links_from(step, position) if each.after >= 0):
            is_twin = link.kind != "kept" and position in info.defs
            if is_plain or is_twin or _is_renaming(code[position], step.after.instructions[link.after]):
                places = (k for k, operand in enumerate(code[position].operands) if _name(operand) == vreg)
                yield from filter(None, (_counterpart(link, k) for k in places))


def _of_vanished(step: Step) -> Moves:
    """A vreg that only erased copies named went wherever their other ends did."""
    remaining = vregs(step.after)
    gone = [name for name in vregs(step.before) if name not in remaining]
    found = {name: list(dict.fromkeys(_stand_ins(step, name))) for name in gone}
    joined: dict[str, list[str]] = defaultdict(list)
    for old in step.before.instructions if gone else ():
        if old.opcode in _PASSING_ON:
            result, source = old.registers[0].name, (old.uses or old.registers)[-1].name
            joined[result].insert(0, source)
            joined[source].append(result)

    def through_copies(name: str) -> list[Holder]:
        reached = [name]
        for each in reached:
            if holders := found.get(each, [Holder(each)]):
                return holders
            reached += [other for other in joined[each] if other not in reached]
        return []

    return {name: found[name] or through_copies(name) for name in gone}


def _of_rewriting(written: Rewriting) -> Moves:
    """The whole register comes first, since an operand may name only a part."""
    moves: Moves = {name: list(map(Holder, whole)) for name, whole in written.all_registers().items()}
    for (position, index), register in sorted(written.written.items()):
        if (after := written.became.get(position, -1)) >= 0:
            name = written.operand((position, index)).name
            moves.setdefault(name, []).append(Holder(register, after, index))
    return moves


def _add_pieces(each: Round, moves: Moves) -> None:
    after = each.step.after
    for name, origin in each.origins.items():
        if name in after.vregs:
            moves.setdefault(origin, [Holder(origin)] if origin in after.vregs else []).append(Holder(name))
    for position, slot, _ in each.accesses:
        operands = after.instructions[position].operands
        if slot in each.origins:
            origin = each.origins[slot]
            places = [Holder(slot, position, k) for k, o in enumerate(operands) if _name(o) == slot]
            moves.setdefault(origin, [Holder(origin)] if origin in after.vregs else []).extend(places)


def _of_operands(step: Step) -> Moves:
    """For the registers and slots of instructions that did more than keep their operands."""
    moves: Moves = {}
    rewritten = (position for position, how in step.alignment.changes.items() if how & (CODE | DEBUG))
    for position in {*rewritten, *step.relatives.merged, *step.relatives.duplicated.values()}:
        links = [link for link in links_from(step, position) if link.after >= 0]
        for index in range(len(step.before.instructions[position].operands)):
            if (was := _holder(step.before, position, index)) and was.position >= 0:
                now = list(filter(None, (_counterpart(link, index) for link in links)))
                if now != [was._replace(position=step.alignment.forward[position])]:
                    moves[position, index] = now
    return moves


def _in_expansion(function: MachineFunction, code: list[int], was: Register) -> Iterator[Holder]:
    """An input is in its register until the code writes that, and a result from then on."""
    facts, is_written = facts_for(function.target), False
    for position in code:
        operands = enumerate(function.instructions[position].operands)
        same = {k: o for k, o in operands if type(o) is Register and overlap(facts, [o], [was])}
        for index, now in same.items():
            holds = was.is_def if now.is_def else was.is_def == is_written and "undef" not in now.flags
            if holds:
                yield Holder(now.name, position, index)
        is_written = is_written or any(now.is_def for now in same.values())


def _of_expansions(step: Step) -> Moves:
    """A pseudo's operand is in each instruction of its expansion that names it, as in both `mov` and `movk`."""
    moves: Moves = {}
    for position, code in expanded_pseudos(step.alignment).items():
        old = step.before.instructions[position]
        for index, was in enumerate(old.operands):
            if type(was) is not Register or not was.is_physical:
                continue
            if now := list(_in_expansion(step.after, code, was)):
                moves[position, index] = now
        if not old.uses and len(old.defs) == 1 and (name := old.defs[0].name) in vregs(step.after):
            moves |= _built_in_stages(step, name, code)
    return moves


def _built_in_stages(step: Step, vreg: str, code: list[int]) -> Moves:
    """In SSA form each stage of building a constant or an address, such as RISC-V's `auipc`, has a new vreg."""
    names = [vreg]
    for each in (step.after.instructions[position] for position in reversed(code)):
        if any(result.name in names for result in each.defs):
            names += [r.name for r in each.uses if r.is_virtual and r.name not in vregs(step.before)]
    return {vreg: list(map(Holder, dict.fromkeys(names)))} if len(names) > 1 else {}


def moves(history: History) -> dict[int, Moves]:
    """By step. All are inferred."""
    found: dict[int, Moves] = {}
    has_operands = False
    for step in (step for step in history if step.changed and step.before.blocks):
        written = rewriting(step)
        allocation = round_of(step) if step.name in catalog.ALLOCATORS and step.is_certain else None
        own = _of_rewriting(written) if written else {}
        if allocation:
            _add_pieces(allocation, own)
        # An allocator's pieces are known better than its diff can tell, so there a vreg with none has no heir.
        vanished = {} if allocation or written else _of_vanished(step)
        expanded = {} if allocation or written else _of_expansions(step)
        found[step.index] = (_of_operands(step) if has_operands else {}) | expanded | vanished | own
        has_operands = has_operands or any(h.position >= 0 for hs in found[step.index].values() for h in hs)
    return found
