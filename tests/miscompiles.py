"""LLVM's real miscompiles, each with the way to see it and the LLVM or flag that does not have it."""

import array
import re
from typing import NamedTuple

import mirlab
from tests.workloads import CASES


class Miscompile(NamedTuple):
    path: str
    options: dict
    good: dict

    @property
    def name(self):
        return self.path.rpartition("/")[2].removesuffix(".ll")

    @property
    def code(self):
        return (CASES / self.path).read_text()

    def bisect(self, code=None, **changes):
        return mirlab.bisect(code=code or self.code, run_line=False, **self.options | changes)


MISCOMPILES = {
    case.name: case
    for case in (
        Miscompile(
            "miscompiles/s390x-tailmerge-nsw.ll",
            {"target": "s390x-linux-gnu"},
            {"llc_args": "-enable-tail-merge=false"},
        ),
        Miscompile(
            "miscompiles/x86-isel-store-merge.ll", {"target": "x86_64-linux-gnu", "llvm": 14}, {"llvm": 22}
        ),
        Miscompile(
            "miscompiles/rv64-optw-orcb.ll",
            {
                "target": "riscv64-linux-gnu",
                "features": "+zbb,+d",
                "llc_args": "-target-abi=lp64d",
                "llvm": 19,
                "process": True,
            },
            {"llvm": 22},
        ),
        Miscompile(
            "running/bisect-ir-pass.ll",
            {"target": "aarch64-linux-gnu", "call": "twice", "args": [array.array("f", [1] * 8), 1]},
            {"llc_args": "-enable-complex-deinterleaving=false"},
        ),
    )
}


def size(ir):
    """Its functions and instructions."""
    return len(re.findall(r"(?m)^define ", ir)), len(re.findall(r"(?m)^  [%a-z]", ir))
