"""A working copy of a function."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType

from mirlab.edit import names
from mirlab.edit.handles import EditableBlock, EditableInstruction, Uses, Value, as_register
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.history import Step
from mirlab.mir import Block, BlockRef, Instruction, MachineFunction, Register, VirtualRegister, counted
from mirlab.target.facts import facts_for

# LLVM 23 tells integers, `i32`, from floats, `f32`. Earlier versions call both `s32`.
_SCALAR = r"(?:[spif]|bf|x86_fp|ppcf)\d+"
_TYPE = re.compile(rf"{_SCALAR}|<(?:vscale x )?\d+ x {_SCALAR}>")
_KIND = re.compile(rf"(?P<constraint>[A-Za-z_][\w.]*)(?:\((?P<type>{_TYPE.pattern})\))?")


def parse_kind(kind: str) -> tuple[str, str | None]:
    """`gr32`, `s32` or `gpr(s32)` as a class or bank, and a type."""
    if isinstance(kind, str) and _TYPE.fullmatch(kind):
        return "_", kind
    found = _KIND.fullmatch(kind) if isinstance(kind, str) else None
    if not found or kind == "_":
        raise MirlabError(f"expected a class like 'gr32', a type like 's32', or 'gpr(s32)', not {kind!r}")
    return found["constraint"], found["type"]


def spell_kind(constraint: str | None, type_: str | None) -> str:
    if constraint in (None, "_"):
        return type_ or "_"
    return f"{constraint}({type_})" if type_ else str(constraint)


class Editor:
    """A working copy of a function, which you can change freely. `finish()` gives the result.

    The methods take a register by its spelling (`"%3"`, `"%sum"`, `"$eax"`), as an operand, or as the instruction that
    defines it.

    Args:
        function: The function to copy, which stays as it was. A step stands for the function after it.

    Attributes:
        original: The function that the copy began from.
        name, target: The function's name and its target.
    """

    def __init__(self, function: MachineFunction | Step) -> None:
        function = function.after if isinstance(function, Step) else function
        if not isinstance(function, MachineFunction):
            kind = type(function).__name__
            raise MirlabError(f"expected one function, such as step.after or module['f'], not {kind}")
        self.original, self.name, self.target = function, function.name, function.target
        self.facts = facts_for(function.target)
        """What mirlab knows of the target's registers and opcodes. None for a target without facts."""
        self.properties = set(function.properties)
        """The function's properties, such as `IsSSA`, as a set that you may change."""
        self._vregs = dict(function.vregs)
        self._next_number = 0
        self._header, self._preamble = function.header, function.preamble
        self._rows = {row.name: row for row in function.declared}
        self._mentions = Uses(self._admit)
        self._blocks = [EditableBlock(self, block, self._mentions) for block in function.blocks]
        for name in [*self._vregs, *re.findall(r"%\d+", "\n".join([*self._header, *self._preamble]))]:
            self._reserve(name)

    @property
    def blocks(self) -> list[EditableBlock]:
        """The function's blocks, in layout order."""
        return list(self._blocks)

    @property
    def instructions(self) -> list[EditableInstruction]:
        """All instructions in layout order. The list is new each time, so a loop over it may insert and erase."""
        return [item for block in self._blocks for item in block]

    @property
    def vregs(self) -> Mapping[str, VirtualRegister]:
        """A mapping from each vreg's name to its class or bank, and its type."""
        return MappingProxyType(self._vregs)

    def block(self, which: int | BlockRef | EditableBlock) -> EditableBlock:
        """Find a block. `which` is its number, or an operand that names it."""
        number = which.number if isinstance(which, BlockRef | EditableBlock) else which
        found = next((block for block in self._blocks if block.number == number), None)
        if found is None:
            raise NotFoundError(f"{self.name} has no block numbered {number!r}")
        return found

    def create_block(self, after: int | EditableBlock | None = None) -> EditableBlock:
        """Add an empty block, and return it. Its successors follow from its branches until you assign them.

        Args:
            after: The block that the new one follows in the layout, or its number. By default the new block is the
                last.
        """
        index = len(self._blocks) if after is None else self._blocks.index(self.block(after)) + 1
        number = max((block.number for block in self._blocks), default=-1) + 1
        empty = Block(number, successors_inferred=True)
        self._blocks.insert(index, EditableBlock(self, empty, self._mentions))
        return self._blocks[index]

    def definition(self, register: Value) -> EditableInstruction | None:
        """The one instruction that writes a register. None if there is none, or several."""
        name = as_register(register).name
        found = [item for item in self._mentions[name] if any(r.name == name for r in item.defs)]
        return found[0] if len(found) == 1 else None

    def users(self, register: Value) -> list[EditableInstruction]:
        """The instructions that have a register as an input, not counting debug instructions."""
        name = as_register(register).name
        return [i for i in self._mentions[name] if not i.is_debug and any(r.name == name for r in i.uses)]

    def kind_of(self, vreg: Value) -> str:
        """A vreg's class, bank and type, spelled as `create_vreg` takes them."""
        known = self._vreg(vreg)
        return spell_kind(known.constraint, known.type)

    def create_vreg(self, kind: str, name: str | None = None) -> str:
        """Make a new vreg, and return its name.

        Args:
            kind: A class (`"gr32"`), a type (`"s32"`), or a bank and a type (`"gpr(s32)"`).
            name: The name to give the vreg. By default it gets the next free number.
        """
        spelling = f"%{self._next_number}" if name is None else names.checked(name, self._vregs)
        self._declare(VirtualRegister(spelling, *checked_kind(self, kind)))
        return spelling

    def set_kind(self, vreg: Value, kind: str) -> None:
        """Give a vreg another `kind`, spelled as for `create_vreg`, whether or not its instructions allow that."""
        self._retype(VirtualRegister(self._vreg(vreg).name, *checked_kind(self, kind)))

    def constrain(self, vreg: Value, reg_class: str) -> bool:
        """Narrow a vreg to the largest class within both its own class and `reg_class`. Return False if there is none."""
        known, (wanted, _) = self._vreg(vreg), checked_kind(self, reg_class)
        if known.constraint == wanted:
            return True
        if self.facts is None:
            raise MirlabError(
                f"constraining needs the target's register classes, and mirlab has none for {self.target}. "
                "Read the function with target=, or use set_kind."
            )
        if wanted not in self.facts.classes:
            raise MirlabError(f"{reg_class} is not a register class. To change a bank or type, use set_kind.")
        has_class = known.constraint in self.facts.classes
        common = self.facts.common_subclass(str(known.constraint), wanted) if has_class else wanted
        if common:
            self._retype(replace(known, constraint=common))
        return common is not None

    def replace_all_uses(self, old: Value, new: Value) -> None:
        """Make every reader of `old` read `new`. Kill and dead flags that this may falsify are dropped."""
        was, now = as_register(old), as_register(new)
        for each in (was, now):
            if each.is_virtual:
                self._vreg(each)
        readers = [r for item in self._mentions[was.name] for r in item.uses if r.name == was.name]
        if was.subreg or ((now.subreg or not now.is_virtual) and any(r.subreg for r in readers)):
            raise MirlabError(
                f"cannot replace {was.spelling} with {now.spelling}: subregisters would compose"
            )

        def redirected(r: Register) -> Register:
            if r.is_def:
                return r
            return replace(r, name=now.name, subreg=now.subreg or r.subreg, constraint=None, type=None)

        self._rewrite(was.name, redirected)
        if readers:
            self.clear_kill_flags(now.name, dead=True)

    def clear_kill_flags(self, register: Value, *, dead: bool = False) -> None:
        """Drop the flag `killed` from a register's operands, as you must when the register gets a new reader.

        Args:
            register: The register.
            dead: Whether to drop the flag `dead` too.
        """
        dropped = ("killed", "dead") if dead else ("killed",)
        self._rewrite(
            as_register(register).name,
            lambda r: replace(r, flags=tuple(f for f in r.flags if f not in dropped)),
        )

    def rename_vreg(self, old: Value, new: str) -> str:
        """Give the vreg `old` the name `new`, and return that name as MIR spells it.

        Names are case-sensitive and must be unique. A name that llc would reject or misread is refused.
        """
        known = self._vreg(old)
        if new in (known.name, known.name[1:]):
            return known.name
        name = names.checked(new, self._vregs)
        self._vregs[name] = replace(known, name=name)
        self._rewrite(known.name, lambda r: replace(r, name=name))
        del self._vregs[known.name]
        # Outside the body llc reads only numbered vregs, so a hint or a live-in's link to this one must go.
        self._rows.pop(known.name, None)
        quoted = f"'{known.name}'"
        self._header = tuple(section.replace(quoted, "''") for section in self._header)
        for row in [row for row in self._rows.values() if ("preferred-register", quoted) in row.extras]:
            extras = tuple((key, "''" if value == quoted else value) for key, value in row.extras)
            self._rows[row.name] = replace(row, extras=extras)
        link = re.compile(rf"(?<= in ){re.escape(known.name)}(?=,|$)")
        self._preamble = tuple(link.sub(name, line) for line in self._preamble)
        return name

    def finish(self) -> MachineFunction:
        """Return the function as it is now, as an immutable `MachineFunction`. You may go on editing afterwards."""
        self._restore_lost_kinds()
        result = replace(
            self.original,
            blocks=tuple(block.value for block in self._blocks),
            properties=frozenset(self.properties),
            declared=tuple(self._rows.values()),
            header=self._header,
            preamble=self._preamble,
        )
        return self.original if result == self.original else result

    def _vreg(self, given: Value) -> VirtualRegister:
        bare = isinstance(given, int) or (isinstance(given, str) and not given.startswith(("%", "$")))
        name = as_register(f"%{given}" if bare and " " not in str(given) else given).name
        if name not in self._vregs:
            physical = "It is a physical register." if name.startswith("$") else suggest(name, self._vregs)
            raise NotFoundError(f"{self.name} has no vreg {name}. {physical}")
        return self._vregs[name]

    def _reserve(self, name: str) -> None:
        if name[1:].isdigit():
            self._next_number = max(self._next_number, int(name[1:]) + 1)

    def _declare(self, vreg: VirtualRegister) -> None:
        self._vregs[vreg.name] = vreg
        self._reserve(vreg.name)
        if self.original.declared and vreg.name[1:].isdigit():
            self._rows[vreg.name] = VirtualRegister(vreg.name, vreg.constraint)

    def _retype(self, vreg: VirtualRegister) -> None:
        if self._vregs[vreg.name] == vreg:
            return
        self._vregs[vreg.name] = vreg
        if vreg.name in self._rows:
            self._rows[vreg.name] = replace(self._rows[vreg.name], constraint=vreg.constraint)
        self._rewrite(vreg.name, self._described)

    def _rewrite(self, name: str, change: Callable[[Register], Register]) -> None:
        for item in list(self._mentions[name]):
            operands = tuple(
                change(o) if isinstance(o, Register) and o.name == name else o for o in item.operands
            )
            if operands != item.operands:
                item.operands = operands

    def _described(self, r: Register, always: bool = False) -> Register:
        """With its current class and type, where an operand states them."""
        known, full = self._vregs[r.name], always or r.is_def
        return replace(
            r,
            constraint=known.constraint if full or r.constraint else None,
            type=known.type if full or r.type else None,
        )

    def _admit(self, value: Instruction) -> Instruction:
        """Check an instruction's vregs, declaring those that it introduces with a class."""
        for r in value.registers:
            if not r.is_virtual or not (r.constraint or r.type):
                continue
            known = self._vregs.get(r.name)
            if known is None:
                if not r.name[1:].isdigit():
                    names.checked(r.name, ())
                self._declare(VirtualRegister(r.name, *checked_kind(self, spell_kind(r.constraint, r.type))))
            elif r.constraint not in (None, known.constraint) or r.type not in (None, known.type):
                raise MirlabError(
                    f"in '{value}', {r.name} is already {self.kind_of(r)}. Use constrain or set_kind."
                )
        if unknown := [r.name for r in value.registers if r.is_virtual and r.name not in self._vregs]:
            raise NotFoundError(
                f"in '{value}', {unknown[0]} is not a vreg of {self.name}. "
                f"Make it with create_vreg, or write its class, as in {unknown[0]}:CLASS."
            )
        operands = [
            self._described(o) if isinstance(o, Register) and o.is_virtual else o for o in value.operands
        ]
        return replace(value, operands=tuple(operands))

    def _restore_lost_kinds(self) -> None:
        """The only operand that stated a vreg's class may have been erased."""
        for name, known in self._vregs.items():
            operands = [r for item in self._mentions[name] for r in item.registers if r.name == name]
            has_class = not known.constraint or name in self._rows or any(r.constraint for r in operands)
            if not has_class or (known.type and not any(r.type for r in operands)):
                self._rewrite(name, lambda r: self._described(r, always=True))

    def __str__(self) -> str:
        return str(self.finish())

    def __repr__(self) -> str:
        return f"<Editor of {self.name[:80]}: {counted(len(self.instructions), 'instruction')}>"


def checked_kind(function: Editor, kind: str) -> tuple[str, str | None]:
    constraint, type_ = parse_kind(kind)
    # The facts are from one LLVM version, so a class that the function already uses is good too.
    if function.facts and constraint != "_" and constraint not in function.facts.classes:
        used = [v.constraint or "" for v in function.vregs.values()]
        valid = [*function.facts.classes, *function.facts.banks, *used]
        if constraint not in valid:
            near = suggest(constraint.lower(), valid)
            raise NotFoundError(f"{function.target} has no register class or bank {constraint!r}. {near}")
    return constraint, type_
