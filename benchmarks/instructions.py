"""Writes the lists of instructions that the emulator may run: `python -m benchmarks.instructions [LIST ...]`.

Random bytes are disassembled, and each instruction is run from random states. x86-64 is held against this processor,
and the others against qemu 10 or later, since older ones share some of Unicorn's faults. A NaN may differ from another.
A mnemonic is listed if some form of it agrees and none differs.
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
import textwrap
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np

import mirlab
from benchmarks.processors import TARGETS
from benchmarks.sequences import expanded
from mirlab.running.emulator import instructions
from mirlab.toolchain import locate
from tests.workloads import output_of

STATES, WORDS, FORMS = 48, 32, 10
"""A state is 7 general registers, the flags, 8 vector registers, and 64 bytes for operands in memory."""
FAULTED, REFUSED = 3, 4
BATCH, CASE_BYTES = 32, 64
LOWEST = (0, 1 << 31, 1 << 63, 1 << 63 | 1 << 31)
NANS = (0x7FC << 52, 0x7FF8 << 48, 0x7FFF << 48, 0xFFFF8 << 44)
"""Of each format. The first states are made of these and of the lowest integers."""


def form(line):
    return line if ";" in line else line.split()[0] + "".join(re.findall(r"\(|\.\w+|\b[wxbhsdq](?=\d)", line))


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
        target.get("placed", str)(" ".join(re.split(r" # |//| @", line)[0].split()))
        for line in said.split("\n")
    ):
        if re.match(r"[a-z]", line) and not re.search(target["unwanted"], line):
            forms[form(line)][line] = None
    return [
        line
        for name, each in forms.items()
        for line in list(each)[: target.get("forms", FORMS) * (20 if "sb" in name[1:4] else 1)]
    ]


def assembled(name, target, lines, *options):
    command = [locate.companion(locate.find_llvm(22), "llvm-mc"), f"-triple={name}", f"-mcpu={target['cpu']}"]
    return subprocess.run([*command, *options], input="\n".join(lines), text=True, capture_output=True)


def readable(name, target, lines):
    refused = set(map(int, re.findall(r"<stdin>:(\d+):\d+: error", assembled(name, target, lines).stderr)))
    return [line for number, line in enumerate(lines, 1) if number not in refused]


def mnemonics(line):
    return {each for each in instructions.mnemonics(re.sub(r"\b\w+: |\b\d:", "", line)) if each[0] != "."}


def spellings(name, target, lines):
    """The mnemonics as they were written and as LLVM prints them, in Intel's syntax too."""
    variants = ["0", "1"] if name == "x86_64" else ["0"]
    printed = "".join(assembled(name, target, lines, f"--output-asm-variant={n}").stdout for n in variants)
    lines = [*lines, *(" ".join(line.split()) for line in re.findall(r"^\t([a-z].*)", printed, re.M))]
    return set().union(*map(mnemonics, lines))


def program(target, lines):
    code = [".text", ".type frame,%function", "frame:"]
    code += [f"\t{line}" for part in ("save", "load", "flags", "store", "restore") for line in target[part]]
    code += [".balign 8", "constant: .quad 0x80017ffe00ff8000"]
    code += [f".balign {CASE_BYTES}", ".type cases,%function", "cases:"]
    code += [
        part
        for line in [*lines, target["return"]]
        for part in (f"\t{line}", f"\t{target['return']}", f".balign {CASE_BYTES}")
    ]
    text = "\\n".join(code)
    return f"""
        asm("{text}\\n");
        extern char cases[]; void frame(long long *, char *);
        __attribute__((used, visibility("hidden"))) long long scratch;
        void run(long long *states, long first, long count) {{
            for (int i = 0; i < {STATES} * count; i++)
                frame(states + {WORDS} * i, cases + {CASE_BYTES} * (first + i / {STATES}));
        }}
        static long io(long writes, void *p, long n) {{ long done; {target["io"]} return done; }}
        _Alignas(16) long long given[2 + {BATCH * STATES * WORDS}];
        void _start(void) {{
            long size = io(0, given, sizeof given);
            run(given + 2, given[0], given[1]); io(1, given + 2, size - 16); __builtin_trap();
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


def random_states(target, line, pool, r):
    states = r.choice(pool, (STATES, WORDS))
    for state, (a, b) in zip(states, itertools.permutations(LOWEST, 2), strict=False):
        state[:7] = r.choice(np.array([a, b], "u8"), 7)
        state[8:] = r.choice(np.array([a, b, *NANS], "u8"), WORDS - 8)
    for pattern, (kept, added) in target.get("operands", {}).items():
        if re.match(pattern, line):
            states[:, 8:] = states[:, 8:] & np.uint64(kept % (1 << 64)) | np.uint64(added)
    return states


def emulated(history, states, first):
    """In a child process, since Unicorn may crash."""
    shared = np.frombuffer(mmap.mmap(-1, states.nbytes), states.dtype).reshape(states.shape)
    shared[...] = states
    if not (child := os.fork()):
        try:
            history.call(shared, first, len(states))
        except mirlab.CallError as error:
            os._exit(REFUSED if error.kind == "unsupported" else FAULTED)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), shared


def executed(command, states, first, order, folder):
    """None if the processor refuses. Files are used because one read of a pipe may be short."""
    given = folder / "given"
    given.write_bytes(np.array([first, len(states)], order).tobytes() + states.astype(order).tobytes())
    with given.open() as stdin, (folder / "said").open("w") as out:
        subprocess.run(command, stdin=stdin, stdout=out, stderr=subprocess.DEVNULL, cwd=folder)
    said = (folder / "said").read_bytes()
    return np.frombuffer(said, order).astype("u8").reshape(states.shape) if said else None


def difference(target, line, before, ours, theirs):
    if re.match(target.get("narrow", "(?!)"), line):
        ours[:, 8:], theirs[:, 8:] = (each[:, 8:] & np.uint64(0xFFFFFFFF) for each in (ours, theirs))
    bad = differ(ours, theirs)
    bad[:, 7] &= not re.match(target["flagless"], line)
    for state, at in np.argwhere(bad)[:1]:
        return f"word {at}: {before[state, at]:#x} became {ours[state, at]:#x}, not {theirs[state, at]:#x}"
    return None


def check(name, lines, folder):
    """The lines that agree, and how each wrong one differs. A batch that cannot finish is run in halves."""
    target, order = TARGETS[name], ">u8" if name == "s390x" else "<u8"
    faulty, r = re.compile(target.get("faulty", "(?!)")), random.Random(1)
    lines = readable(name, target, [line for line in lines if not any(map(faulty.match, mnemonics(line)))])
    pool, generator = np.array([word(r) for _ in range(50_000)], "u8"), np.random.default_rng(1)
    run = mirlab.trace(
        code=program(target, lines),
        target=name,
        cpu=target["cpu"],
        opt=1,
        clang_args=target.get("clang_args", ""),
    )
    output_of([locate.find_linker(), run.save_object(folder / "a.o"), "-o", folder / name])
    with mock.patch.object(instructions, "is_checked", lambda *_: True):
        run["run"].call(bytearray(8), 0, 0)  # The children then find it linked.
    agreed, wrong, lacking = [], {}, set()

    def compare(first, states):
        batch = lines[first : first + len(states)]
        if lacking.issuperset(map(form, batch)):
            return
        status, ours = emulated(run["run"], states, first)
        theirs = (
            None if status else executed([*target["runner"], folder / name], states, first, order, folder)
        )
        if theirs is not None:
            for line, *each in zip(batch, states, ours, theirs, strict=True):
                if ";" in line or not re.match(target["loose"], line):
                    if how := difference(target, line, *each):
                        wrong[line] = how
                    else:
                        agreed.append(line)
        elif half := len(states) // 2:
            compare(first, states[:half])
            compare(first + half, states[half:])
        elif status == REFUSED:
            lacking.add(form(batch[0]))
        elif status not in (0, FAULTED):
            wrong[batch[0]] = "crashes the emulator"

    for first in range(0, len(lines), BATCH):
        compare(
            first,
            np.array([random_states(target, line, pool, generator) for line in lines[first : first + BATCH]]),
        )
    return agreed, wrong


def listed(results):
    """From each target's `check`. A wrong sequence is blamed on those of its mnemonics that agree in no other."""
    right, barred = set(), set()
    for name, (agreed, wrong) in results.items():
        right |= (own := spellings(name, TARGETS[name], agreed))
        barred |= spellings(name, TARGETS[name], [line for line in wrong if ";" not in line])
        print(f"{name}: {len(agreed):,} cases of {len(own):,} mnemonics agree, and {len(wrong)} differ")
        for line in {frozenset(mnemonics(line)): line for line in wrong}.values():
            print(f"  WRONG {line}: {wrong[line]}")
    return right - barred


def main(names, folder):
    for name in names or sorted({target["list"] for target in TARGETS.values()}):
        results = {}
        for triple, target in TARGETS.items():
            if target["list"] == name:
                lines = [*sample(triple, target, random.Random(1)), *expanded(target["sequences"])]
                results[triple] = check(triple, lines, folder)
        write(name, listed(results))


def write(name, right):
    (instructions.LISTS / f"{name}.txt").write_text(textwrap.fill(" ".join(sorted(right)), 110) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1:], Path(temporary))
