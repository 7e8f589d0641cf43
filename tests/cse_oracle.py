"""Checks the CSE table against llc's output, sharing none of the code that made the table."""

from collections import Counter

from mirlab.explain.cse import cse


def mistakes(history):
    for step in history:
        if step.name == "machine-cse":
            rows = [row for row in cse(history) if row.place.step == step.index]
            yield from _unaccounted(step, rows)
            yield from _misdirected(step, rows)


def _results(instruction):
    return [r.name for r in instruction.defs if r.is_virtual]


def _unaccounted(step, rows):
    """Taking the rows' instructions out of the pass's input must leave its output, less what it hoisted."""
    gone = {row.place.position for row in rows if row.decision != "kept" and row.place.side == "before"}
    had = {name for i in step.before.instructions for name in _results(i)}
    left = [i for position, i in enumerate(step.before.instructions) if position not in gone]
    output = [i for i in step.after.instructions if had.issuperset(_results(i))]
    if [(_results(i), i.address) for i in left] != [(_results(i), i.address) for i in output]:
        yield f"{len(gone)} rows do not account for the {len(step.before.instructions) - len(output)} removed"
    made = {name for i in step.after.instructions for name in _results(i)[:1]} - had
    named = {name for row in rows if row.decision == "hoisted" for name in (row.vreg, row.duplicate_of)}
    yield from (f"{name} was hoisted, and no row says so" for name in made - named)
    for row in rows:
        if row.decision != "kept" and row.reason == "unexplained":
            yield f"no reason for erasing {row.instruction}"


def _misdirected(step, rows):
    """Whoever read an erased result must now read its `duplicate_of`, or a vreg joined to it by copies."""
    same = {i.defs[0].name: i.uses[0].name for i in step.before.instructions if _is_whole_copy(i)}
    definitions = {
        name: i for i in step.after.instructions + step.before.instructions for name in _results(i)
    }
    for row in rows:
        if row.decision != "kept" and row.vreg and row.duplicate_of and row.vreg not in same:
            same |= zip(_results(definitions[row.vreg]), _results(definitions[row.duplicate_of]), strict=True)

    def root(name):
        return root(same[name]) if name in same else name

    def inputs(instruction):
        return Counter(root(r.name) for r in instruction.uses)

    now = {i.address: i for i in step.after.instructions if i.address and not i.is_debug}
    for old in step.before.instructions:
        if old.address in now and inputs(old) != inputs(now[old.address]):
            yield f"{old} became {now[old.address]}"


def _is_whole_copy(instruction):
    return instruction.is_copy and all(r.is_virtual and not r.subreg for r in instruction.registers)
