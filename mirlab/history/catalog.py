"""What mirlab knows about LLVM's passes: their names, their phases and what they are for."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Sequence
from functools import cache, lru_cache

from mirlab.runtime.files import shipped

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


@cache
def _explanations() -> dict[str, str]:
    groups = tomllib.loads((shipped("targets") / "explanations.toml").read_text("utf-8"))
    return {name: text for group in groups.values() for name, text in group.items()}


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
    return _explanations().get(name) or next((text for key, text in _BY_TITLE.items() if key in title), "")


def phases(names: Sequence[str]) -> list[str]:
    current, result = -1, []
    for name in names:
        current = next((i for i, (_, first) in enumerate(_PHASES) if i > current and name in first), current)
        result.append(_PHASES[current][0] if current >= 0 else "Instruction selection")
    return result


def known_names() -> list[str]:
    return sorted({*_names_by_title().values(), *_explanations()})
