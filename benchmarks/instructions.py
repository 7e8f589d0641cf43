"""What the emulator does not refuse, instruction by instruction: `python -m benchmarks.instructions [TARGET ...]`.

Random bytes are disassembled, and each instruction is run from random states. x86-64 is held against this processor,
and the others against qemu 10 or later, since older ones share some of Unicorn's faults. A NaN may differ from another.
"""

import itertools
import mmap
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import mirlab
from benchmarks.processors import TARGETS
from mirlab.toolchain import locate
from tests.workloads import output_of

STATES, WORDS, FORMS = 48, 32, 10
"""A state is 7 general registers, the flags, 8 vector registers, and 64 bytes for operands in memory."""
REFUSED = 3
LOWEST = (0, 1 << 31, 1 << 63, 1 << 63 | 1 << 31)
NANS = (0x7FC << 52, 0x7FF8 << 48, 0x7FFF << 48, 0xFFFF8 << 44)
"""Of each format. The first states are made of these and of the lowest integers."""


def sample(name, target, r):
    """A few forms of each mnemonic, at each width and on memory."""
    mc = locate.companion(locate.find_llvm(22), "llvm-mc")
    text = "".join(
        f"[{' '.join(map(hex, target['bytes'](r)))}]\n" for _ in range(target.get("tries", 300_000))
    )
    command = [mc, "--disassemble", f"-triple={name}", f"-mcpu={target['cpu']}"]
    said = subprocess.run(
        command, input=text, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ).stdout
    forms = defaultdict(dict)
    for line in (
        target.get("placed", str)(" ".join(re.split(r" #|//| @", line)[0].split()))
        for line in said.split("\n")
    ):
        if re.match(r"[a-z]", line) and not re.search(target["unwanted"], line):
            forms[line.split()[0] + "".join(re.findall(r"\(|\.\w+|\b[wxbhsdq](?=\d)", line))][line] = None
    lines = [
        line
        for name, each in forms.items()
        for line in list(each)[: FORMS * (20 if "sb" in name[1:4] else 1)]
    ]
    refused = subprocess.run(
        [mc, *command[2:]], input="\n".join(lines), text=True, capture_output=True
    ).stderr
    unreadable = set(map(int, re.findall(r"<stdin>:(\d+):\d+: error", refused)))
    return [line for number, line in enumerate(lines, 1) if number not in unreadable]


def program(target, lines):
    code = [".text", ".type frame,%function", "frame:"]
    code += [f"\t{line}" for part in ("save", "load", "flags", "store", "restore") for line in target[part]]
    code += [".balign 8", "constant: .quad 0x80017ffe00ff8000"]
    code += [".balign 32", ".type cases,%function", "cases:"]
    code += [
        part
        for line in [*lines, target["return"]]
        for part in (f"\t{line}", f"\t{target['return']}", ".balign 32")
    ]
    text = "\\n".join(code)
    return f"""
        asm("{text}\\n");
        extern char cases[]; void frame(long long *, char *);
        void run(long long *states, long n) {{
            for (int i = 0; i < {STATES}; i++) frame(states + {WORDS} * i, cases + 32 * n);
        }}
        static long io(long writes, void *p, long n) {{ long done; {target["io"]} return done; }}
        _Alignas(16) long long given[2 + {STATES * WORDS}];
        void _start(void) {{
            io(0, given, sizeof given); run(given + 2, *given); io(1, given + 2, sizeof given - 16); __builtin_trap();
        }}
    """


def word(r):
    floats = struct.pack("2f", r.uniform(-300, 300), r.choice([0.5, 2.5, -0.0, 3e9, r.uniform(-9, 9)]))
    edge = r.choice([0, 1, 2, 31, 32, 33, 63, 64, 65, 255, 0x2010, 0x4000]) + r.choice(
        [0, 0, -1, 1 << 31, 1 << 32, 1 << 63]
    )
    double = struct.pack("d", r.choice([1.5, -2.5, 1e19, 3e9, r.uniform(-1e6, 1e6)]))
    return r.choice(
        [r.getrandbits(64), r.getrandbits(64), edge % (1 << 64), *struct.unpack("2Q", floats + double)]
    )


def differ(ours, theirs):
    """Which states do, NaNs aside."""
    wrong = ours != theirs
    for kind in ("f8", "f4"):
        a, b = (np.ascontiguousarray(x[:, 8:]).view(kind) for x in (ours, theirs))
        alike = (a.view(f"u{kind[1]}") == b.view(f"u{kind[1]}")) | (np.isnan(a) & np.isnan(b))
        wrong[:, 8:] &= ~alike.reshape(STATES, WORDS - 8, -1).all(axis=2)
    return wrong


def emulated(history, states, number):
    """In a child process, since Unicorn may crash."""
    shared = np.frombuffer(mmap.mmap(-1, states.nbytes), states.dtype).reshape(states.shape)
    shared[...] = states
    if not (child := os.fork()):
        try:
            history.call(shared, number)
        except mirlab.CallError:
            os._exit(REFUSED)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), shared


def check(name, folder):
    target, r, order = TARGETS[name], random.Random(1), ">u8" if name == "s390x" else "<u8"
    lines = sample(name, target, r)
    run = mirlab.trace(code=program(target, lines), target=name, cpu=target["cpu"], opt=1)
    output_of([locate.find_linker(), run.save_object(folder / "a.o"), "-o", folder / name])
    run["run"].call(np.zeros((STATES, WORDS), "u8"), len(lines))  # The children then find it linked.
    agreed, refused, wrong = set(), set(), defaultdict(list)
    for number, line in enumerate(lines):
        states = np.array([[word(r) for _ in range(WORDS)] for _ in range(STATES)], "u8")
        for state, (a, b) in zip(states, itertools.permutations(LOWEST, 2), strict=False):
            state[:7] = [r.choice([a, b]) for _ in range(7)]
            state[8:] = [r.choice([a, b, *NANS]) for _ in range(WORDS - 8)]
        for pattern, (kept, added) in target.get("operands", {}).items():
            if re.match(pattern, line):
                states[:, 8:] = states[:, 8:] & np.uint64(kept % (1 << 64)) | np.uint64(added)
        mnemonic, (status, ours) = line.split()[0], emulated(run["run"], states, number)
        if status:
            refused.add(mnemonic)
            if status != REFUSED:
                wrong[mnemonic].append(f"{line}: crashes the emulator")
            continue
        # One read of a pipe may be short.
        (folder / "given").write_bytes(
            np.array([number, 0], order).tobytes() + states.astype(order).tobytes()
        )
        with (folder / "given").open() as given, (folder / "said").open("w") as out:
            subprocess.run(
                [*target["runner"], folder / name],
                stdin=given,
                stdout=out,
                stderr=subprocess.DEVNULL,
                cwd=folder,
            )
        said = (folder / "said").read_bytes()
        if said and not re.match(target["loose"], line):
            theirs = np.frombuffer(said, order).astype("u8").reshape(ours.shape)
            if re.match(target.get("narrow", "(?!)"), line):
                ours[:, 8:], theirs[:, 8:] = (each[:, 8:] & np.uint64(0xFFFFFFFF) for each in (ours, theirs))
            bad = differ(ours, theirs)
            bad[:, 7] &= not re.match(target["flagless"], line)
            agreed.add(mnemonic)
            for state, at in np.argwhere(bad)[:1]:
                said = f"word {at}: {states[state, at]:#x} became {ours[state, at]:#x}, not {theirs[state, at]:#x}"
                wrong[mnemonic].append(f"{line}: in {bad.any(axis=1).sum()} states; {said}")
    print(
        f"{name}: {len(lines):,} instructions; {len(agreed - wrong.keys())} mnemonics agree,",
        f"{len(refused - agreed)} are refused",
    )
    for mnemonic, found in sorted(wrong.items()):
        print(f"  WRONG {mnemonic} ({len(found)} forms), as in {found[0]}")
    return not wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not all([check(name, Path(temporary)) for name in sys.argv[1:] or TARGETS]))  # noqa: C419
