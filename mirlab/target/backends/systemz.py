import re
from itertools import product

from mirlab.mir import Instruction
from mirlab.target.backends.base import Backend, CopyFault, Sample
from mirlab.target.conditions import Condition, immediates

# The VR classes contain the FP ones, so they are sampled above register 15, where no FP instruction reaches.
_SAMPLES = (
    Sample("GR32", "gr32bit", "$r2l", "$r4l"),
    Sample("GRH32", "grh32bit", "$r2h", "$r4h"),
    Sample("GR64", "gr64bit", "$r2d", "$r4d"),
    Sample("GR128", "gr128bit", "$r2q", "$r4q"),
    Sample("FP16", "fp16bit", "$f0h", "$f4h"),
    Sample("FP32", "fp32bit", "$f0s", "$f4s"),
    Sample("FP64", "fp64bit", "$f0d", "$f4d"),
    Sample("FP128", "fp128bit", "$f0q", "$f4q"),
    Sample("VR16", "vr16bit", "$f16h", "$f20h"),
    Sample("VR32", "vr32bit", "$f16s", "$f20s"),
    Sample("VR64", "vr64bit", "$f16d", "$f20d"),
    Sample("VR128", "vr128bit", "$v16", "$v20"),
    Sample("AR32", "ar32bit", "$a2", "$a4"),
    Sample("CR64", "cr64bit", "$c2", "$c4"),
    Sample("CC", "ccr", "$cc", "$cc"),
)
_LOW, _HIGH, _ACCESS, _CC = "gr32bit", "grh32bit", "ar32bit", "ccr"
_WIDE = ("gr128bit", "fp128bit", "vr128bit")
# For each kind of destination, the kinds of source that can be copied to it.
_SOURCES = {
    _LOW: (_LOW, _HIGH),
    _HIGH: (_LOW, _HIGH),
    "gr64bit": ("gr64bit", "fp64bit"),
    "gr128bit": ("gr128bit", "vr128bit"),
    "vr16bit": ("vr16bit",),
    "vr32bit": ("vr32bit",),
    "fp64bit": ("gr64bit", "vr64bit"),
    "vr64bit": ("vr64bit",),
    "fp128bit": _WIDE,
    "vr128bit": _WIDE,
    _ACCESS: (_ACCESS,),
    _CC: (_LOW, _HIGH, _CC),
}
# What systemz-copy-physregs rewrites, as (destination, source). Before LLVM 11, expansion did it.
_THROUGH_LOW_WORD = {(_LOW, _ACCESS), (_LOW, _CC), (_ACCESS, _LOW)}
_MASKS = [
    "never",
    "o",
    "h",
    "nle",
    "l",
    "nhe",
    "lh",
    "ne",
    "e",
    "nlh",
    "he",
    "nl",
    "le",
    "nh",
    "no",
    "always",
]
_COMPARING = re.compile(r"CL?[GF]?[RI](J|T|B(Return|Call))$|CLG?T$")
_MEANINGS = ("equal", "low", "high", "overflow")


def _codes(mask: int) -> list[int]:
    return [code for code in range(4) if mask & 8 >> code]


def _conditions(instruction: Instruction) -> dict[int, Condition]:
    """A mask has a bit for each value of CC. Before it comes a mask of the values that CC can have here."""
    numbers = [(index, value) for index, value in immediates(instruction)[-2:] if 0 <= value < 16]
    found = {}
    if len(numbers) == 2 and any(each.name == "$cc" for each in instruction.uses):
        valid = "".join(map(str, _codes(numbers[0][1])))
        found[numbers[0][0]] = Condition(f"cc{valid}", f"CC can be {', '.join(valid)}")
    elif not (numbers and _COMPARING.match(instruction.opcode)):
        return {}
    index, mask = numbers[-1]
    return found | {
        index: Condition(_MASKS[mask], " or ".join(f"CC {n} ({_MEANINGS[n]})" for n in _codes(mask)))
    }


def _copy_fault(
    into: frozenset[str], out_of: frozenset[str], has_vreg: bool, is_ssa: bool, is_old: bool
) -> CopyFault | None:
    if (_ACCESS in into | out_of or _CC in out_of) and has_vreg and (into | out_of) & {_LOW, _HIGH}:
        # systemz-copy-physregs is the last pass to see SSA form.
        message = "the copy from {} may get a high word, and EAR, SAR and IPM take only low words"
        return (
            CopyFault("unconstrained-copy", message, False) if _HIGH in into | out_of and not is_ssa else None
        )
    if _THROUGH_LOW_WORD.intersection(product(into, out_of)):
        message = "since LLVM 11 a copy from {} must be rewritten before allocation"
        return CopyFault("impossible-copy", message, not is_old)
    return CopyFault("impossible-copy", "SystemZ has no instruction that copies {}", True)


BACKEND = Backend(
    register_kinds={
        "GR32": "general",
        "GRH": "high-word",
        "GRX": "32-bit general",
        "FP": "floating-point",
        "VR": "vector",
    },
    titles={"SystemZ": "s390x"},
    address=("base", "displacement", "index"),
    conditions=_conditions,
    cpu_flag="-march",
    can_isolate=True,
    has_stable_classes=True,
    samples=_SAMPLES,
    copy_sources=_SOURCES,
    copy_fault=_copy_fault,
)
