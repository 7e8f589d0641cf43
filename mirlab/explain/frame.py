"""What each object in the stack frame is for."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mirlab.explain.allocation.assignments import round_of
from mirlab.history import History, PassKey, Place, Step, catalog
from mirlab.mir import Instruction, MachineFunction, Verbatim, triples
from mirlab.mir.frame import FrameObject
from mirlab.runtime.memo import memoized

_OBJECT = re.compile(r'(%(?:fixed-)?stack\.\d+)(?:\.([\w.$-]+|"[^"]*"))?')
_CLANGS_SUFFIX = re.compile(r"(\.addr|\.i\d*)+$")
_COLOURING = ("stack-coloring", "stack-slot-coloring")
_LAYOUT = "prologepilog"
_USUAL_ALIGNMENT = 16
_SCALABLE_STACKS = (2, 4)
"""LLVM's stack IDs for scalable vectors and for their predicates."""
_VARIABLES = re.compile(r"^Offset: \[SP([+-]\d+)\].*((?:\n +\S.* @ .*)+)", re.M)


@dataclass(slots=True)
class StackObject:
    object: str
    """The object's name in MIR, such as `%stack.0` or `%fixed-stack.1`."""
    kind: str
    """What the object is for: `local`, `spill`, `saved-register`, `argument`, `protector`, `variable-sized` or `other`."""
    size: int | None
    """The object's size in bytes. It is missing for a variable-sized object."""
    align: int | None
    """The object's alignment in bytes. It is missing if the MIR does not give it."""
    offset: int | None
    """The object's distance in bytes from the stack pointer on entry. SystemZ counts from 160 bytes above that. It is
    missing before `prologepilog` except for a fixed object, and wherever it depends on the size of scalable vectors."""
    holds: str | None
    """The names of a local, the vregs of a spill slot, or the saved register, separated by commas. It is missing if
    they are unknown."""
    padding: int | None
    """The number of unused bytes between the object's end and whatever lies above it. It is 0 for a fixed object, and
    for a gap as wide as the stack's alignment. It is missing if the object has no offset or no size."""
    merged: int
    """The number of other objects that `stack-coloring` or `stack-slot-coloring` put in the same place."""
    place: Place
    """The row points at the first instruction that mentions the object, if any does."""


@dataclass(slots=True)
class _Contents:
    kind: str
    holds: list[str] = field(default_factory=list)
    merged: int = 0


def _named(instruction: Instruction) -> list[tuple[str, str]]:
    """The objects among its operands, each with its name in the IR."""
    texts = (o.text for o in instruction.operands if type(o) is Verbatim and o.kind == "stack")
    return [(found[1], (found[2] or "").strip('"')) for text in texts if (found := _OBJECT.match(text))]


def _objects(function: MachineFunction) -> dict[str, FrameObject]:
    fixed = -min((each.index for each in function.frame), default=0)
    return {
        f"%stack.{each.index}" if each.index >= 0 else f"%fixed-stack.{each.index + fixed}": each
        for each in function.frame
    }


def _arguments_start(target: str | None) -> int:
    """What lies below this offset is the return address that a call pushed, or PowerPC's linkage area."""
    architecture = triples.architecture(target)
    if architecture.startswith("powerpc"):
        return 32 if "64" in architecture else 24 if "aix" in (target or "") else 8
    return 1 if architecture in ("x86_64", "i386", "m68k", "msp430", "avr") else 0


def _recoloured(step: Step, known: dict[int, _Contents]) -> dict[int, _Contents]:
    """Objects move all at once, so each is looked up under the number that it had."""
    homes: dict[int, Counter[int]] = defaultdict(Counter)
    objects, code = _objects(step.after), step.after.instructions
    for before, at in zip(step.before.instructions, step.alignment.forward, strict=True):
        for (was, _), (now, _) in zip(_named(before), _named(code[at]) if at >= 0 else (), strict=False):
            if was in objects and now in objects:
                homes[objects[was].index][objects[now].index] += 1
    moved: dict[int, _Contents] = {}
    for old, new in sorted((old, votes.most_common(1)[0][0]) for old, votes in homes.items()):
        if (host := moved.setdefault(new, own := known[old])) is not own:
            moved[new] = _Contents(host.kind, host.holds + own.holds, host.merged + own.merged + 1)
    return known | moved


def _born(
    step: Step, function: MachineFunction, new: dict[str, FrameObject]
) -> Iterator[tuple[int, _Contents]]:
    names = dict(pair for instruction in function.instructions for pair in _named(instruction) if pair[1])
    spilled = round_of(step) if step.name in catalog.ALLOCATORS and step.is_certain else None
    for label, each in new.items():
        name = _CLANGS_SUFFIX.sub("", names.get(label, ""))
        if step.name in catalog.ALLOCATORS and function is step.after and not name:
            kind, name = "spill", spilled.origins.get(label, "") if spilled else ""
        elif name == "StackGuardSlot":
            kind, name = "protector", ""
        elif each.size is None and not each.is_dead:
            kind = "variable-sized"
        elif step.index == 0 and not step.before.blocks:
            is_argument = (each.offset or 0) >= _arguments_start(function.target)
            kind = "local" if each.index >= 0 else "argument" if is_argument else "other"
        elif name or (each.index >= 0 and function is step.before and "IsSSA" in function.properties):
            kind = "local"
        else:
            kind = "other"
        yield each.index, _Contents(kind, [name] if name else [])


def _saved_by_dumps(step: Step) -> dict[int, str]:
    """A log has only the prologue to tell: its stores, and its CFI, which counts from another origin."""
    old = {each.index for each in step.before.frame}
    new = {label: each for label, each in _objects(step.after).items() if each.index not in old}
    added = [
        i for i, origin in zip(step.after.instructions, step.alignment.backward, strict=True) if origin < 0
    ]
    found: dict[int, str] = {}
    for instruction in added:
        places = [new[m.place].index for m in instruction.memory if m.is_store and m.place in new]
        found |= dict(zip(places, (r.name for r in instruction.uses), strict=False))
    told = {
        int(m[2]): m[1] for i in added if (m := re.search(r"CFI_INSTRUCTION offset (\$\w+), (-?\d+)", i.text))
    }
    offsets = {each.offset: each.index for each in new.values() if each.offset is not None}
    shifts = [n - min(told) for n in offsets if told and all(at + n - min(told) in offsets for at in told)]
    return {offsets[at + shifts[0]]: name for at, name in told.items() if len(shifts) == 1} | found


def _as_written(history: History) -> dict[int, FrameObject]:
    """The objects as llc writes them into .mir, which says more than a dump. Empty if it cannot be asked."""
    written = history.origin.ask("mir_after", _LAYOUT) if history.origin else None
    return {each.index: each for each in written.frame} if written else {}


def _label_saved(history: History, step: Step, known: dict[int, _Contents]) -> None:
    written = _as_written(history) if any(each.kind == "other" for each in known.values()) else {}
    saved = {index: each.saves for index, each in written.items() if each.saves} or _saved_by_dumps(step)
    known |= {index: _Contents("saved-register", [name]) for index, name in saved.items()}
    for index, each in written.items():
        if each.is_spill_slot and known[index].kind == "other":
            known[index] = _Contents("spill")


def _label_variables(history: History, step: Step, known: dict[int, _Contents]) -> None:
    """IR from a release build of clang has no names, but its debug information does."""
    nameless = [o for o in step.after.frame if known[o.index].kind == "local" and not known[o.index].holds]
    if nameless and history.origin and "!DILocalVariable(" in history.origin.compile.program.ir.text:
        listed = dict(_VARIABLES.findall("\n".join(each.message for each in history.remarks)))
        for each in nameless:
            names = re.findall(r"(\S.*) @ ", listed.get(f"{each.offset or 0:+}", ""))
            known[each.index] = _Contents("local", names, known[each.index].merged)


@memoized
def _contents(history: History, last: Step) -> dict[int, _Contents]:
    known: dict[int, _Contents] = {}
    for step in history[: last.index + 1]:
        for function in (step.before, step.after) if step.index == 0 or step.changed else ():
            if new := {label: each for label, each in _objects(function).items() if each.index not in known}:
                known |= dict(_born(step, function, new))
        if step.name in _COLOURING and step.changed:
            known = _recoloured(step, known)
        elif step.name == _LAYOUT and step.after.frame:
            _label_saved(history, step, known)
            _label_variables(history, step, known)
    return known


def _paddings(objects: list[FrameObject]) -> dict[int, int]:
    """A gap as wide as the alignment is no padding: it holds a return address, or is the caller's."""
    placed = [(each.offset, each) for each in objects if each.offset is not None and each.size]
    widest = max([_USUAL_ALIGNMENT, *(each.align or 1 for each in objects)])
    found, above = {}, 0
    for offset, each in sorted(placed, key=lambda pair: -pair[0]):
        gap = above - offset - (each.size or 0)
        found[each.index], above = gap if each.index >= 0 and 0 < gap < widest else 0, min(above, offset)
    return found


def frame(subject: History | Step, step: PassKey | None = None) -> Iterator[StackObject]:
    """One row for each object in the stack frame, from the highest address down.

    Args:
        subject: A history, or a step, which stands for the function after it. A `Trace` covers all of its functions.
        step: The index or name of the pass after which to look at the frame. By default it is the last pass, or the
            step that was given.
    """
    history = subject.history if isinstance(subject, Step) else subject
    if not isinstance(history, History) or not history:
        return
    last = subject if isinstance(subject, Step) and step is None else history[-1 if step is None else step]
    function, known = last.after, _contents(history, last)
    # Until the frame is laid out, a dump gives each object the same made-up location.
    is_laid_out = any(each.name == _LAYOUT for each in history[: last.index + 1]) or (
        "NoVRegs" in function.properties
        and not any(_named(i) for i in function.instructions if not i.is_debug)
    )
    is_scalable = any(each.stack_id in _SCALABLE_STACKS and not each.is_dead for each in function.frame)

    def has_offset(each: FrameObject) -> bool:
        """Another stack counts in its own units, and what lies below scalable vectors moves with their size."""
        if each.stack_id or each.index < 0:
            return not each.stack_id
        is_saved = each.index in known and known[each.index].kind == "saved-register"
        is_above = is_saved and "windows" not in (function.target or "")
        return is_laid_out and (is_above or not is_scalable)

    objects = {
        label: each if has_offset(each) else replace(each, offset=None)
        for label, each in _objects(function).items()
        if not each.is_dead
    }
    paddings = _paddings(list(objects.values()))
    texts = (_OBJECT.findall(instruction.text) for instruction in function.instructions)
    mentions = dict(reversed([(label, at) for at, found in enumerate(texts) for label, _ in found]))
    for label, each in sorted(
        objects.items(), key=lambda item: (item[1].offset is None, -(item[1].offset or 0))
    ):
        own = known.get(each.index, _Contents("other"))
        yield StackObject(
            label,
            own.kind,
            each.size,
            each.align,
            each.offset,
            ", ".join(dict.fromkeys(own.holds)) or None,
            paddings.get(each.index),
            own.merged,
            Place(last.index, mentions.get(label, -1)),
        )
