from mirlab.mir import Instruction, Register
from mirlab.target.backends.base import Backend


def _is_lane_mask(register: Register, user: Instruction) -> bool:
    per_lane = user.opcode.startswith("V_") and not user.opcode.startswith(("V_CMP", "V_READFIRSTLANE"))
    return register.name == "$exec" and register.is_implicit and per_lane


BACKEND = Backend(
    placeholders=frozenset({"$private_rsrc_reg", "$sp_reg", "$fp_reg"}),
    register_kinds={"SReg": "scalar", "VGPR": "vector", "AGPR": "accumulator"},
    titles={"AMDGPU": "amdgcn"},
    clang_flags=("-nogpulib",),
    can_isolate=True,
    reads_call_graph=True,
    shared_by_kernels="addrspace(3) ",
    cse_ignores=_is_lane_mask,
)
