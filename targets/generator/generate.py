"""Build facts.cpp against an LLVM and write what it reports. `make targets` runs this."""

import argparse
import json
import lzma
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from forms import templates

from mirlab.mir import triples

HERE = Path(__file__).parent
# TRIPLE:CPU:FEATURES. The CPU decides only reserved registers, pressure limits and mode-dependent classes.
SHIPPED = (
    "s390x-linux-gnu:z13",
    "aarch64-linux-gnu",
    "x86_64-linux-gnu:x86-64",
    "i386-linux-gnu:pentium4",
    "powerpc64le-linux-gnu:pwr8",
    "powerpc-linux-gnu",
    "riscv64-linux-gnu::+m,+a,+d,+v",
    "riscv32-linux-gnu::+m,+a,+d,+v",
    "armv7-linux-gnueabihf",
    "thumbv7-linux-gnueabihf",
    "amdgcn-amd-amdhsa:gfx900",
    "r600:redwood",
    "avr:atmega328p",
    "bpfel",
    "hexagon:hexagonv68:+hvxv68,+hvx-length128b",
    "lanai",
    "loongarch32-linux-gnu::+d",
    "loongarch64-linux-gnu::+d,+lasx",
    "m68k-linux-gnu",
    "mips-linux-gnu:mips32r2",
    "mips64-linux-gnuabi64:mips64r2",
    "msp430",
    "nvptx64-nvidia-cuda",
    "sparc-linux-gnu",
    "sparcv9-linux-gnu",
    "spirv64",
    "ve-linux-gnu",
    "wasm32",
    "xcore",
    "xtensa",
)


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(llvm_config: str, program: Path) -> None:
    flags = shlex.split(output(llvm_config, "--cxxflags", "--ldflags", "--libs", "--system-libs"))
    libraries = output(llvm_config, "--libdir").strip()
    output(os.environ.get("CXX", "c++"), HERE / "facts.cpp", "-o", program, *flags, f"-Wl,-rpath,{libraries}")


def packed(facts: dict) -> bytes:
    """Most opcodes share a description with others, so store each description once."""
    forms = templates(facts["opcodes"])
    for shape in facts["opcodes"].values():
        del shape["probes"]
    # As one string they cost nothing to load until they are wanted.
    facts["forms"] = "\n".join(f"{name} {form}" for name, form in sorted(forms.items()))
    shapes: dict[str, int] = {}
    facts["opcodes"] = {
        name: shapes.setdefault(json.dumps(shape, sort_keys=True), len(shapes))
        for name, shape in sorted(facts["opcodes"].items())
    }
    facts["shapes"] = [json.loads(shape) for shape in shapes]
    return lzma.compress(json.dumps({"format": 1, **facts}, sort_keys=True, separators=(",", ":")).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TRIPLE[:CPU[:FEATURES]]")
    parser.add_argument("--llvm-config", default="llvm-config-22")
    parser.add_argument("--output", type=Path, default=HERE.parent)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "facts"
        build(options.llvm_config, program)
        for target in options.targets or SHIPPED:
            triple, *rest = target.split(":")
            path = options.output / f"{triples.architecture(triple)}.json.xz"
            path.write_bytes(packed(json.loads(output(program, triple, *rest))))
            print(path)
        if not options.targets:
            barriers = json.loads(output(program, "--barriers"))
            (options.output / "barriers.json").write_text(json.dumps(barriers, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
