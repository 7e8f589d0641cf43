"""What the explorer says of values, assembly lines and conditions, held against llc's own text."""

import re
from collections import Counter

from mirlab.explain.emitted import emitted
from mirlab.explain.values import Holder, moves
from mirlab.target.backends import backend_for


def last_holders(history, moved, vreg, start):
    """Reads `moves` as value.js does."""
    holders = [Holder(vreg)]
    for step in (step for step in list(history)[start + 1 :] if step.changed):
        after = []
        for each in holders:
            key = each.name if each.position < 0 else each[1:]
            position = step.alignment.forward[each.position] if each.position >= 0 else -1
            stays = position >= 0 or (each.position < 0 and each.name[0] == "%")
            after += moved[step.index].get(key, [each._replace(position=position)] * stays)
        holders = list(dict.fromkeys(after))
        yield step, holders


def _lone_loads(function):
    """Those that their opcode and memory operand single out."""
    loads = [(p, i) for p, i in enumerate(function.instructions) if i.defs and "from %ir." in i.text]
    counts = Counter(i.memory for _, i in loads)
    return {(i.opcode, i.memory): p for p, i in loads if counts[i.memory] == 1}


def values(history):
    """A load's result at selection must be that load's result at the end."""
    first, moved, totals = history["finalize-isel"], moves(history), Counter()
    at_end = _lone_loads(history[-1].after)
    loaded = {
        first.after.instructions[p].defs[0].name: at_end.get(key)
        for key, p in _lone_loads(first.after).items()
    }
    for vreg in {r.name for i in first.after.instructions for r in i.uses if r.is_virtual}:
        trail = [holders for _, holders in last_holders(history, moved, vreg, first.index)]
        reached = any(each.name[0] == "$" for holders in trail for each in holders)
        totals["vregs that reach a register" if reached else "vregs that end sooner"] += 1
        if loaded.get(vreg) is not None:
            found = any(each[1:] == (loaded[vreg], 0) for each in trail[-1])
            totals["loads followed to their register" if found else "MISSED loads"] += 1
    return totals


def lines(history, annotated):
    """`annotated` is the function's assembly from `llc -asm-show-inst`, which names each line's opcode."""
    final, totals = history[-1].after, Counter()
    opcodes = re.findall(r"<MCInst #\d+ (\w+)", annotated)
    text, conditions = history.assembly.split("\n"), backend_for(history.target).conditions
    for opcode, (number, source) in zip(opcodes, emitted(final, history.assembly).items(), strict=True):
        if source.position < 0:
            totals["lines with no instruction"] += 1
            continue
        instruction = final.instructions[source.position]
        if instruction.opcode == opcode:
            totals["lines with their opcode's instruction"] += 1
        else:
            totals["lines that the printer gave another opcode"] += 1
        for name, _ in list(conditions(instruction).values())[-1:]:
            # AArch64's aliases of CSINC and its kin name the opposite condition.
            is_spelled = name not in ("al", "always") and not re.match(r"\tc(set|inc|inv|neg)", text[number])
            right = not is_spelled or name in text[number]
            totals[
                "conditions that the line spells"
                if right
                else f"WRONG {instruction.opcode} {name} {text[number].split()[0]}"
            ] += 1
    return totals
