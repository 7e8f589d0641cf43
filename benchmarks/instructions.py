"""What the emulator does not refuse, instruction by instruction: `python -m benchmarks.instructions [x86_64] [s390x]`.

Random bytes are disassembled, and each instruction on registers is run from random states. x86-64 is held against
this processor, and s390x against qemu-s390x. A NaN may differ from another NaN.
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
from mirlab.toolchain import locate
from tests.workloads import output_of

STATES, WORDS, FORMS = 48, 24, 10
"""A state is 7 general registers, the flags, and 8 vector registers."""
REFUSED = 3
LOWEST = (0, 1 << 31, 1 << 63, 1 << 63 | 1 << 31)
NANS = (0x7FC << 52, 0x7FF8 << 48, 0x7FFF << 48, 0xFFFF8 << 44)
"""Of each format. The first states are made of these and of the lowest integers."""
X86 = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp")


def each(template, count, start=0, step=8):
    return [template.format(n=n, at=start + n * step, r=X86[n % 7]) for n in range(count)]


def x86_bytes(r):
    rest = [
        r.randrange(256),
        r.randrange(192, 256),
        r.choice([0, 1, 5, 17, 33, 64, r.randrange(256)]),
        *r.randbytes(7),
    ]
    if r.random() < 0.1:
        return [
            0xC4,
            0xE2 + (r.random() < 0.1),
            r.randrange(256) & 0xBB | 0x40,
            r.randrange(0xF0, 0xF8),
            *rest[1:],
        ]
    prefix = r.choice([[], [0x66], [0x66], [0xF2], [0xF3]]) + r.choice([[], [0x48]])
    return prefix + r.choice([[], [15], [15], [15, 0x38], [15, 0x3A]]) + rest


def s390x_bytes(r):
    def pair():
        return r.randrange(7) << 4 | r.randrange(7)

    other, last = r.randbytes(2)
    small = r.choice([0, 0, 1, 31, 32, 63, 159, r.randrange(256)])
    return r.choice([
        [r.randrange(0x40), pair()],
        [r.choice([0xB2, 0xB3, 0xB9, 0xB9]), r.randrange(256), r.choice([0, pair() & 0xF0, 0x80, pair()]), pair()],
        [r.choice([0xA5, 0xA7, 0x88, 0x89, 0x8A]), pair() | r.choice([0, 8]), r.choice([0, 0x80]), small],
        [r.choice([0xC0, 0xC2, 0xCC]), pair() | r.choice([0, 8]), *r.randbytes(4)],
        [r.choice([0xEB, 0xEC]), pair(), r.choice([0, small]), r.choice([small, other]), r.choice([0, 32]), last],
        [0xEC, pair(), r.choice([0, last % 32]), r.choice([159, other]), r.choice([0, 32, small]), r.choice([0x51, 0x5D])],
        *[[0xE7, pair(), r.choice([0, pair() & 0xF0, pair()]), r.choice([0, 0x10, small]), r.randrange(5) << 4, last]] * 4,
    ])  # fmt: skip


TARGETS = {
    "x86_64": {
        "bytes": x86_bytes,
        "cpu": "x86-64",
        "runner": [],
        "unwanted": r"\(|%(r\d|[re]?sp|[cd]r|[c-gs]s\b|st|mm|[xyz]mm(\d\d|[89])|k\d)|\*|\s-?\d+(,|$)|^\w+$"
        r"|^(j|loop|ret|lret|push|pop[qwl]|in[btl w]\b|out|rd|wr|s[gilmt]\w+|l[almst]\w+|ver|ud|enter|rep|lock|f"
        r"|x(ab|be)|mon|umo|umw|tpa|send)",
        # Their flags are partly undefined or unused by LLVM, or their results are estimates or vary with the maker.
        "flagless": r"i?mul[bwlq]|i?div[bwlq]|s[ah][lr]|r[oc][lr]|bs[fr]|bt|[lt]zcnt|blsi",
        "loose": r"rcp|rsqrt|sh[lr]dw|bswapw|bs[fr]l|cmpxchgl",
        "converts": "(?!)",
        "save": ["push %rbx", "push %rbp", "mov %rdi, %r8", "mov %rsi, %r9"],
        "load": [*each("movups {at}(%r8), %xmm{n}", 8, 64, 16), *each("mov {at}(%r8), %{r}", 7)],
        "flags": ["andq $0x8c1, 56(%r8)", "push 56(%r8)", "popf", "call *%r9", "pushf", "pop 56(%r8)"],
        "store": ["andq $0x8c1, 56(%r8)", *each("movups %xmm{n}, {at}(%r8)", 8, 64, 16), *each("mov %{r}, {at}(%r8)", 7)],
        "restore": ["pop %rbp", "pop %rbx", "ret"],
        "return": "ret",
        "io": 'asm volatile("syscall" : "=a"(done) : "a"((long)writes), "D"(writes), "S"(p), "d"(n)'
        ': "rcx", "r11", "memory");',
    },
    "s390x": {
        "bytes": s390x_bytes,
        "cpu": "z13",
        "runner": ["qemu-s390x"],
        "unwanted": r"\(|%[rfv](\d\d|[7-9])|%[ac]\d|0x|\.\+|^\w+$|^(b|j|cl?g?[ri]j|svc|[cm]\w*cl|cu|tr|srst|mvst"
        r"|clst|k[a-z]+|pc|pp|pr|cksm|cmpsc|[es]fpc|sfasr|epsw|etnd|ecag|srnm|st|ms?ta|spm|cl?g?f?[ri]?t|nop|sortl"
        r"|dfltcc|vl\s|vll|vst)",
        # LLVM does not read a conversion's CC. The loose ones give an address, leave the state, or are partly undefined.
        "flagless": r"cl?[fg][dex]br",
        # These refuse a NaN, so they get none.
        "converts": r"[vw]cl?gd",
        "loose": r"larl|(ds?l?gf?r|ml?g?r|dl?r) %r6|lder|vs(l|ra|rl)\s",
        "save": ["stmg %r6, %r15, 48(%r15)", "lgr %r8, %r2", "lgr %r9, %r3"],
        "load": ["vlm %v0, %v7, 64(%r8)", "lmg %r0, %r6, 0(%r8)"],
        "flags": ["lg %r10, 56(%r8)", "nilf %r10, 0x30000000", "spm %r10", "basr %r14, %r9", "lghi %r10, 0"],
        "store": ["ipm %r10", "stg %r10, 56(%r8)", "vstm %v0, %v7, 64(%r8)", "stmg %r0, %r6, 0(%r8)"],
        "restore": ["lmg %r6, %r15, 48(%r15)", "br %r14"],
        "return": "bor %r14; br %r14",
        "io": 'register long a asm("r1") = 3 + writes, b asm("r2") = writes, c asm("r3") = (long)p, d asm("r4") = n;'
        'asm volatile("svc 0" : "+r"(b) : "r"(a), "r"(c), "r"(d) : "memory"); done = b;',
    },
}  # fmt: skip


def sample(name, target, r):
    """A few forms of each mnemonic."""
    mc = locate.companion(locate.find_llvm(22), "llvm-mc")
    text = "".join(f"[{' '.join(map(hex, target['bytes'](r)))}]\n" for _ in range(200_000))
    command = [mc, "--disassemble", f"-triple={name}", f"-mcpu={target['cpu']}"]
    said = subprocess.run(
        command, input=text, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ).stdout
    forms = defaultdict(dict)
    for line in (" ".join(line.partition(" #")[0].split()) for line in said.split("\n")):
        if re.match(r"[a-z]", line) and not re.search(target["unwanted"], line):
            forms[line.split()[0]][line] = None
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
    code = [".text", ".type frame,@function", "frame:"]
    code += [f"\t{line}" for part in ("save", "load", "flags", "store", "restore") for line in target[part]]
    code += [".balign 32", ".type cases,@function", "cases:"]
    code += [
        part
        for line in [*lines, target["return"]]
        for part in (f"\t{line}", f"\t{target['return']}", ".balign 32")
    ]
    text = "\\n".join(code)
    return f"""
        asm("{text}\\n");
        extern char cases[]; void frame(long *, char *);
        void run(long *states, long n) {{ for (int i = 0; i < {STATES}; i++) frame(states + {WORDS} * i, cases + 32 * n); }}
        static long io(long writes, void *p, long n) {{ long done; {target["io"]} return done; }}
        long given[1 + {STATES * WORDS}];
        void _start(void) {{
            io(0, given, sizeof given); run(given + 1, *given); io(1, given + 1, sizeof given - 8); __builtin_trap();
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
        if re.match(target["converts"], line):
            states[:, 8:] &= ~np.uint64(1 << 55)
        mnemonic, (status, ours) = line.split()[0], emulated(run["run"], states, number)
        if status:
            refused.add(mnemonic)
            if status != REFUSED:
                wrong[mnemonic].append(f"{line}: crashes the emulator")
            continue
        # One read of a pipe may be short.
        (folder / "given").write_bytes(np.array([number], order).tobytes() + states.astype(order).tobytes())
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
