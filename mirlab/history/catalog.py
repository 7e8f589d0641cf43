"""What mirlab knows about LLVM's passes: their names, their phases and what they are for."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache, lru_cache

from mirlab.runtime.files import shipped

EXPLANATIONS = {
    "atomic-expand": "Turns atomics that the target lacks into loops or library calls.",
    "loop-simplify": "Gives each loop one preheader, one latch and exits of its own.",
    "canon-freeze": "Moves freezes of induction variables out of their loops, so that LSR can see through them.",
    "loop-reduce": "Rewrites induction variables and addresses to suit the target's addressing modes.",
    "mergeicmps": "Turns a chain of comparisons of neighbouring memory into one memcmp.",
    "expand-memcmp": "Turns a short memcmp into loads and comparisons.",
    "consthoist": "Keeps a costly constant in one value, so that it is not built again in each block.",
    "expand-reductions": "Turns vector reductions that the target lacks into shuffles.",
    "interleaved-access": "Turns loads and stores with shuffles into the target's interleaving ones.",
    "select-optimize": "Turns selects into branches where those are likely to be faster.",
    "codegenprepare": "Moves addresses, compares and casts next to their users, since selection sees one block at a time.",
    "stack-protector": "Adds the stack guard, and its check before each return.",
    "irtranslator": "Turns each IR instruction into generic G_ instructions on typed vregs.",
    "legalizer": "Widens, narrows or expands generic instructions until the target supports each at its type.",
    "regbankselect": "Puts each generic vreg in a register bank, copying where a value has to cross banks.",
    "localizer": "Moves constants next to their uses, so that they hold a register only briefly.",
    "instruction-select": "Replaces generic instructions with the target's own, and banks with classes.",
    "resetmachinefunction": "Throws away a function that GlobalISel gave up on, for SelectionDAG to redo.",
    "finalize-isel": "Expands the pseudos that selection could not finish, such as selects that need branches.",
    "early-tailduplication": "Copies small blocks into their predecessors while the code is still SSA.",
    "opt-phis": "Removes phi cycles that are unused or only ever carry one value.",
    "slotindexes": "Numbers the instructions for liveness queries. It changes no code.",
    "stack-coloring": "Lets local variables that are never alive together share a stack slot.",
    "localstackalloc": "Lays out locals early, adding base registers where frame offsets would not fit.",
    "dead-mi-elimination": "Erases instructions that have no side effect and whose results nobody reads.",
    "early-ifcvt": "Replaces a short branch with selects where running both sides looks cheaper.",
    "machine-combiner": "Regroups or fuses arithmetic when that shortens the critical path.",
    "early-machinelicm": "Hoists computations that never change out of loops, if registers allow.",
    "machine-cse": "Reuses an earlier result in place of computing the same value again.",
    "machine-sink": "Moves a computation down into the branch that needs it, so other paths skip it.",
    "peephole-opt": "Makes small local rewrites: folds loads and immediates, drops needless compares and copies.",
    "detect-dead-lanes": "Marks the parts of wide vregs that are never read or never written.",
    "init-undef": "Gives undefined inputs a real register where they must not overlap an early result.",
    "processimpdefs": "Replaces IMPLICIT_DEF values with undef flags on the operands that read them.",
    "unreachable-mbb-elimination": "Deletes the blocks that control can never reach.",
    "livevars": "Finds the last use of each value and marks it killed, or dead if there is none.",
    "phi-node-elimination": "Leaves SSA by turning each phi into copies in its predecessors.",
    "twoaddressinstruction": "Adds copies so that a result and the input tied to it are the same vreg.",
    "liveintervals": "Computes where each vreg is live. It only adjusts liveness flags.",
    "register-coalescer": "Erases copies by merging their two vregs when the live ranges do not clash.",
    "rename-independent-subregs": "Splits a vreg whose subregisters carry unrelated values.",
    "machine-scheduler": "Reorders each block to hide latency while keeping register pressure down.",
    "livedebugvars": "Sets debug values aside, to be put back after allocation.",
    "greedy": "Picks a register for each vreg, splitting and spilling as needed. The rewriter shows its picks.",
    "regallocbasic": "Picks registers in order of spill weight, and spills whatever does not fit.",
    "regallocfast": "Assigns registers one block at a time, keeping values on the stack between blocks.",
    "virtregrewriter": "Writes in the physical registers that were picked, and drops copies made pointless.",
    "stack-slot-coloring": "Lets spills that are never alive together share a stack slot.",
    "machine-cp": "Reads values from where a copy took them, and erases the copies left unused.",
    "machinelicm": "Hoists unchanging reloads and constants out of loops after allocation.",
    "postra-machine-sink": "Moves a copy into the successor that uses it, which helps shrink wrapping.",
    "shrink-wrap": "Finds a later place for the prologue, so that early exits need no stack frame.",
    "prologepilog": "Lays out the frame, saves and restores registers, and turns stack slots into offsets.",
    "machine-latecleanup": "Erases a constant or address load when the register already holds that value.",
    "branch-folder": "Merges identical block tails, and removes empty blocks and needless branches.",
    "tailduplication": "Copies a small block into its predecessors to save a jump.",
    "postrapseudos": "Turns each remaining COPY, and pseudos like it, into real instructions.",
    "if-converter": "Replaces short branches with predicated instructions.",
    "post-RA-sched": "Reorders instructions again, now that registers are fixed.",
    "postmisched": "Reorders instructions again, now that registers are fixed.",
    "block-placement": "Orders the blocks so that the likely path falls through, and aligns loops.",
    "branch-relaxation": "Rewrites branches whose target is too far for their encoding.",
    "livedebugvalues": "Carries variable locations from block to block for the debugger.",
    "machine-outliner": "Moves instruction sequences that repeat across the module into shared functions.",
    "cfi-instr-inserter": "Repairs unwind information where the block order broke it.",
    "cfi-fixup": "Repairs unwind information where the block order broke it.",
    "ppc-early-ret": "Replaces a branch to a lone return with a return, conditional if need be.",
    "x86-cmov-conversion": "Turns a cmov into a branch where waiting for its inputs looks dearer than a misprediction.",
    "systemz-copy-physregs": "Routes copies of access registers and CC through a low-word vreg.",
    "systemz-post-rewrite": "Expands the Mux selects, now that each operand is a high or a low word.",
    "systemz-shorten-inst": "Picks shorter encodings that the assigned registers allow.",
    "systemz-elim-compare": "Drops compares that repeat a condition code, and fuses others with their branch.",
    "systemz-long-branch": "Rewrites branches whose target is too far for their encoding.",
}
_BY_TITLE = {
    "Instruction Selection": "Picks target instructions for the IR, one block at a time, giving MIR in SSA form.",
    "Combiner": "Simplifies patterns of generic instructions.",
}
PYTHON = "A pass written in Python. It is an experiment of yours, not part of LLVM."
ALLOCATORS = ("greedy", "regallocbasic", "regallocpbqp", "regallocfast")
ANALYSES = frozenset({
    "machinedomtree", "machinepostdomtree", "machine-domfrontier", "machine-loops", "machine-cycles",
    "machine-block-freq", "lazy-machine-block-freq", "machine-opt-remark-emitter", "machine-trace-metrics",
    "edge-bundles", "spill-code-placement", "virtregmap", "liveregmatrix", "livestacks", "reaching-defs-analysis",
})  # fmt: skip
"""Passes that run often and never alter a function."""

_RENAMED = {
    "simple-register-coalescing": "register-coalescer", "expand-isel-pseudos": "finalize-isel",
    "prolog-epilog": "prologepilog", "ir-translator": "irtranslator", "reg-bank-select": "regbankselect",
    "aarch64-post-coalescer": "aarch64-post-coalescer-pass", "aarch64-simd-instr-opt": "aarch64-simdinstr-opt",
    "x86-argument-stack-slot": "x86argumentstackrebase",
}  # fmt: skip
"""What other versions of LLVM call a pass, and what LLVM 22 does."""
_NOT_TRANSFORMING = re.compile(
    r"(Printer|Construction|Frequency Analysis|Probability Analysis|Remark Emitter|Trace Metrics|Register Map"
    r"|Register Matrix|Stack Slot Analysis|Placement Analysis|CFG Edges|Info Analysis|CSE Info|KnownBits"
    r"|Reaching ?Def\w* ?Analysis|Printing Pass|Exception Information|Uniformity (Info )?Analysis|Frame Analyzer"
    r"|register usage analysis|Free MachineFunction|Pass Manager|Alias Analysis.*|Verifier|Loop Information"
    r"|Verify generated machine code|Print Function IR|Scalar Evolution Analysis|Divergence Analysis|Tracking Analysis)$"
)
_PHASES = (
    ("Machine SSA", {"early-tailduplication", "opt-phis", "localstackalloc", "machine-cse"}),
    ("Register allocation", {"detect-dead-lanes", "phi-node-elimination", "register-coalescer", *ALLOCATORS}),
    (
        "Frame and late optimization",
        {"machine-cp", "removeredundantdebugvalues", "prologepilog", "postrapseudos"},
    ),
    ("Layout and emission", {"block-placement", "fentry-insert", "funclet-layout"}),
)


@cache
def _names_by_title() -> dict[str, str]:
    names: dict[str, str] = json.loads((shipped("targets") / "passes.json").read_bytes())
    return names


@lru_cache(maxsize=1 << 12)
def pass_name(title: str, printed: str | None = None) -> str:
    """Old logs give only a title, and some passes have no name at all; those get one made from the title."""
    # Before LLVM 16 every target's selector was registered under AMDGPU's name.
    if printed == "amdgpu-isel" and "AMDGPU" not in title:
        printed = None
    name = printed or _names_by_title().get(title)
    if not name and re.fullmatch(r"\w+Pass", title):
        # The new pass manager gives the name of a class, such as MachineCSEPass.
        title = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])", " ", title.removesuffix("Pass"))
    return canonical(name or re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-"))


def titles(name: str) -> list[str]:
    return [title for title, each in _names_by_title().items() if each == name and "," not in title]


def of_backend(backend: str, ending: str) -> str | None:
    """The name of a backend's own pass whose title ends so, such as its `Assembly Printer`."""
    words = {backend.lower(), "ppc"} if backend == "PowerPC" else {backend.lower()}
    for title, name in _names_by_title().items():
        if title.endswith(ending) and words.intersection(title.lower().replace("risc-v", "riscv").split()):
            return name
    return None


def is_title(text: str) -> bool:
    return text in _names_by_title() or selects(text)


def canonical(name: str) -> str:
    return _RENAMED.get(name, name)


def spellings(name: str) -> list[str]:
    """A pass's name, and what other versions of LLVM call it."""
    return [name, *(old for old, new in _RENAMED.items() if new == name)]


@lru_cache(maxsize=1 << 12)
def transforms(title: str) -> bool:
    return not _NOT_TRANSFORMING.search(title)


def selects(title: str) -> bool:
    return "Instruction Selection" in title or title == "IRTranslator"


def explanation(name: str, title: str) -> str:
    return EXPLANATIONS.get(name) or next((text for key, text in _BY_TITLE.items() if key in title), "")


def phases(names: Sequence[str]) -> list[str]:
    current, result = -1, []
    for name in names:
        current = next((i for i, (_, first) in enumerate(_PHASES) if i > current and name in first), current)
        result.append(_PHASES[current][0] if current >= 0 else "Instruction selection")
    return result


def known_names() -> list[str]:
    return sorted({*_names_by_title().values(), *EXPLANATIONS})
