"""Worked passes, short enough to read in class. Each takes the working copy of a function."""

from __future__ import annotations

import re

from mirlab.edit.editor import Editor
from mirlab.edit.handles import EditableInstruction
from mirlab.mir import BlockRef, Register


def local_cse(f: Editor) -> None:
    """Within each block, reuse the first of two instructions that compute the same value. It needs SSA form."""
    for block in f.blocks:
        seen: dict[object, EditableInstruction] = {}
        for i in block:
            if not i.is_pure or i.is_copy or i.is_phi or i.opcode == "IMPLICIT_DEF" or not i.result:
                continue
            # A vreg with one definition always holds the same value. Other registers may not.
            inputs_fixed = all(r.name == "$noreg" or (r.is_virtual and f.definition(r)) for r in i.uses)
            one_result = i.defs[0].is_virtual and all("dead" in r.flags for r in i.defs[1:])
            if not (inputs_fixed and one_result and f.definition(i.result) is i):
                continue
            inputs = [o.spelling if isinstance(o, Register) else str(o) for o in i.operands[1:]]
            first = seen.setdefault((i.opcode, i.flags, f.kind_of(i.result), *inputs), i)
            if first is not i:
                f.replace_all_uses(i.result, first)
                i.erase()


def eliminate_dead_instructions(f: Editor) -> None:
    """Erase pure instructions whose results nobody reads, and then those that only they read."""

    def unread(r: Register) -> bool:
        return not f.users(r) if r.is_virtual else "dead" in r.flags

    pending = f.instructions
    while pending:
        i = pending.pop()
        if not i.is_erased and i.is_pure and all(map(unread, i.defs)):
            i.erase()
            pending += filter(None, [f.definition(r) for r in i.uses if r.is_virtual])


def widen_phis(f: Editor, bits: int = 16) -> None:
    """Widen each G_PHI that is narrower than `bits`, as AArch64's legalizer does.

    The incoming values are extended in each predecessor, and the result is truncated after the phis.
    """
    for block in f.blocks:
        for phi in block.phis:
            narrow = phi.defs[0].name
            scalar = re.fullmatch(r"([si])(\d+)", f.kind_of(narrow))
            if phi.opcode != "G_PHI" or not scalar or int(scalar[2]) >= bits:
                continue
            for index, predecessor in enumerate(phi.operands):
                if isinstance(predecessor, BlockRef):
                    wide = f.create_vreg(f"{scalar[1]}{bits}")
                    f.block(predecessor).insert_at_end(f"{wide} = G_ANYEXT {phi.operands[index - 1]}")
                    phi.set_operand(index - 1, wide)
            phi.set_operand(0, f.create_vreg(f"{scalar[1]}{bits}"))
            block.insert_at_start(f"{narrow} = G_TRUNC {phi.result}")


# On SystemZ, EAR, SAR and IPM reach only low words (gr32bit), but a 32-bit value's class, grx32bit, has the
# high words too. Three designs keep a copy of an access register or of CC away from them.


def _special_copies(f: Editor) -> list[tuple[EditableInstruction, Register, Register]]:
    """Each COPY from an access register or CC into a vreg, or from a vreg into an access register."""
    copies = [(i, i.registers[0], i.registers[1]) for i in f.instructions if i.is_copy]
    return [
        (i, dst, src)
        for i, dst, src in copies
        if (dst.is_virtual and (_is_access(src) or src.name == "$cc")) or (src.is_virtual and _is_access(dst))
    ]


def _is_access(r: Register) -> bool:
    return bool(re.fullmatch(r"\$a\d+", r.name))


def copy_through_gr32(f: Editor) -> None:
    """On SystemZ, send each COPY of an access register or of CC through a new low-word vreg.

    This is the first of three designs that keep such a copy away from the high words, which EAR, SAR and IPM cannot
    reach.
    """
    for copy, _, src in _special_copies(f):
        low = f.create_vreg("gr32bit")
        copy.insert_before(f"{low} = COPY {src}")
        copy.set_operand(1, low)


def constrain_to_gr32(f: Editor) -> None:
    """On SystemZ, narrow the vreg in each COPY of an access register or of CC to the low words.

    This is the second design. It needs no new vreg, but it restricts the old one for the whole of its life.
    """
    for _, dst, src in _special_copies(f):
        f.constrain(dst if dst.is_virtual else src, "gr32bit")


def rewrite_special_copies(f: Editor) -> None:
    """On SystemZ, do each COPY of an access register or of CC with EAR, SAR or IPM before allocation.

    This is the third design, and LLVM's own. The operand of the real instruction demands a low word.
    """
    for copy, dst, src in _special_copies(f):
        low = f.create_vreg("gr32bit")
        if dst.is_virtual:
            copy.insert_before(
                f"{low} = IPM implicit $cc" if src.name == "$cc" else f"{low} = EAR {src.name}"
            )
            copy.set_operand(1, low)
        else:
            copy.insert_after(f"{dst.name} = SAR {low}")
            copy.set_operand(0, low)


def lower_special_copies(f: Editor) -> None:
    """After allocation, turn the COPYs that the first two designs leave into instructions, as LLVM 10 did."""
    for copy in f.instructions:
        if not copy.is_copy:
            continue
        dst, src = copy.registers[:2]
        if src.name == "$cc":
            copy.replace(f"{dst} = IPM implicit {src}")
        elif _is_access(src) != _is_access(dst):
            copy.opcode = "EAR" if _is_access(src) else "SAR"
