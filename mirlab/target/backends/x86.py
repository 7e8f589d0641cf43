import re

from mirlab.mir import MachineFunction, triples
from mirlab.target.backends.base import Backend
from mirlab.target.conditions import by_opcode, table

_AVX512_CLASS = re.compile(r"fr\d+x|vr\d+x|vr512.*|vk\d+.*")
_AVX512_REGISTERS = frozenset(f"${kind}mm{number}" for kind in "xyz" for number in range(16, 32))
_CODES = table(
    "o overflow; no no overflow; b unsigned <; ae unsigned ≥; e equal; ne not equal; be unsigned ≤; a unsigned >;"
    "s negative; ns not negative; p even parity, or unordered; np odd parity, or ordered;"
    "l signed <; ge signed ≥; le signed ≤; g signed >"
)


def _upper_vectors(function: MachineFunction, chosen: set[str]) -> frozenset[str]:
    classes = {vreg.constraint or "" for vreg in function.vregs.values()}
    has_avx512 = chosen & _AVX512_REGISTERS or any(map(_AVX512_CLASS.fullmatch, classes))
    return (
        _AVX512_REGISTERS if has_avx512 and triples.architecture(function.target) == "x86_64" else frozenset()
    )


BACKEND = Backend(
    register_kinds={"GR": "general", "FR": "xmm", "VK": "mask", "RFP": "x87", "VR64": "MMX", "TILE": "tile"},
    titles={"X86": "x86_64"},
    address=("base", "scale", "index", "displacement", "segment"),
    conditions=by_opcode(
        r"JCC_|SET(ZU)?CC[rm]|(CF)?CMOV(\d|_)|CCMP\d|CTEST\d|TCRETURNdi(64)?cc|TAILJMPd(64)?_CC", _CODES
    ),
    cpu_flag="-march",
    can_isolate=True,
    also_allocates=_upper_vectors,
)
