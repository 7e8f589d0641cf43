"""For `benchmarks.instructions`: each processor's random instructions, and the code that runs one from a state.

`unwanted` instructions branch, or use what is not in the state. The flags are not compared after a `flagless` one,
and nothing is after a `loose` one. `operands` gives the bits to keep and to set in the states of some.
`faulty` mnemonics were seen to be wrong or to crash Unicorn, perhaps only in rare states, and are never listed.
"""

import re

from benchmarks import sequences

X86 = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp")


def each(template, count, start=0, step=8):
    return [template.format(n=n, at=start + n * step, r=X86[n % 7]) for n in range(count)]


def x86_bytes(r):
    rest = [
        r.randrange(256),
        r.randrange(256) | r.choice([0, 192, 192]),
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
        [r.randrange(0x40, 0xC0), pair(), 0x10, small],
        [r.choice([0xE3, 0xEB, 0xED]), pair(), 0x10, small, r.choice([0, pair() & 0xF0]), last],
        [r.choice([0xC4, 0xC6, 0xE5, r.randrange(0xD0, 0x100)]), r.choice([pair(), last & 0x6F]), 0x10, small, 0x10, other],
        *[[0xE7, pair(), r.choice([0, pair() & 0xF0, pair()]), r.choice([0, 0x10, small]), r.randrange(5) << 4, last]] * 4,
    ])  # fmt: skip


def s390x_placed(line):
    """With its operands in the state's memory, unless it takes an address as a number."""
    if re.match(r"\w+rl .*0x", line):
        return re.sub(r"0x\w+", "constant", line)
    if re.match(r"(la|lay|s[lr]d?[al][gk]?|rllg?|tc[edx]b|(ves(l|r[al])|verll|vlgv|vlvg)[bhfg]?) ", line):
        return line.replace("%r8", "%r1")
    offsets = iter([192, 216])
    return re.sub(
        r"-?\d+\((?:(\d+),)?[^)]*\)",
        lambda found: f"{next(offsets)}({f'{int(found[1]) % 16 + 1},' if found[1] else ''}%r8)",
        line,
    )


def word_bytes(r, fields, fixed=0, width=32):
    """An instruction whose register fields, at these bits, mostly name low registers."""
    word = r.getrandbits(width) | fixed
    for at, high in fields.items():
        word &= ~(high << at) if r.random() < 0.8 else -1
    return word.to_bytes(width // 8, "little")


def thumb_bytes(r):
    if r.random() < 0.05:
        return r.randrange(0xE000).to_bytes(2, "little")
    return word_bytes(r, {0: 8, 16: 8, 24: 8, 28: r.choice([0, 8])}, r.choice([0xE800, 0xF000, 0xF000FA00]))


def riscv_bytes(r):
    a, b, c, d = (r.randrange(10, 17) for _ in range(4))
    top = r.choice([0, 1, 32, r.randrange(128), d << 2 | r.randrange(2)])
    word = top << 25 | r.choice([c, r.randrange(4)]) << 20 | b << 15 | r.randrange(8) << 12 | a << 7
    return (word | r.randrange(32) << 2 | 3).to_bytes(4, "little")


def system_call(number, *registers, instruction):
    """`read` and `write` have neighbouring numbers."""
    values = [f"{number} + writes", "writes", "(long)p", "n"]
    given = ", ".join(
        f'{name} asm("{at}") = {value}' for name, at, value in zip("abcd", registers, values, strict=True)
    )
    return f'register long {given}; asm volatile("{instruction}" : "+r"(b) : "r"(a), "r"(c), "r"(d) : "memory"); done = b;'


TARGETS = {
    "x86_64": {
        "bytes": x86_bytes,
        "placed": lambda line: re.sub(r"-?\d*\([^)]*\)", "192(%r8)", line),
        "cpu": "x86-64",
        "list": "x86_64",
        "sequences": sequences.X86,
        "faulty": r"v(?!zeroupper)|k|sys|bextr|bzhi|pdep|extrq|insertq|pcmp[ei]str|dpp[sd]|(ld|st)mxcsr",
        "runner": [],
        "unwanted": r"%(r\d(?!\))|[re]?sp|[cd]r|[c-gs]s\b|st|mm|[xyz]mm(\d\d|[89])|k\d)|\*|\s-?\d+(,|$)|^\w+$"
        r"|^(j|loop|ret|lret|push|pop[qwl]|in[btl w]\b|out|rd|wr|s[gilmt]\w+|l[almst]\w+|ver|ud|enter|rep|lock|f"
        r"|x(ab|be)|mon|umo|umw|tpa|send)",
        # Their flags are partly undefined or unused by LLVM, or their results are estimates or vary with the maker.
        "flagless": r"i?mul[bwlq]|i?div[bwlq]|s[ah][lr]|r[oc][lr]|bs[fr]|bt|[lt]zcnt|blsi",
        "loose": r"lea|bt\w+ %\w+, 192|rcp|rsqrt|sh[lr]dw|bswapw|bs[fr]l|cmpxchgl",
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
        "placed": s390x_placed,
        "cpu": "z13",
        "list": "s390x",
        "sequences": sequences.S390X,
        "faulty": r"sqxbr|locfhr|lcbb|vistr[fh]|vcksm|vstl|icmh|sck$|lder",
        "runner": ["qemu-s390x"],
        "unwanted": r"%[rfv](\d\d|[79]|8(?!\)))|%[ac]\d|0x|\.\+|^\w+$|^(b|j|cl?g?[ri][jb]|svc|[cm]\w*cl|cu|tr|srst|mvst"
        r"|clst|k[a-z]+|pc|pp|pr|cksm|cmpsc|[es]fpc|sfasr|epsw|etnd|ecag|srnm|ms?ta|spm|cl?g?f?[ri]?t|nop|sortl|dfltcc"
        r"|ex|(l|st)m|v(l|st)m|st(ck|f|[ais][dp]|rl|[gh]rl|r[av]?a|[np]t|[no]sm)|lfpc|lfas|ectg|mc\s)",
        # LLVM does not read a conversion's CC. The loose ones give an address, leave the state, or are partly undefined.
        "flagless": r"cl?[fg][dex]br",
        # These get no NaN: the first refuse it, and the others' NaNs differ in a second register.
        "operands": {r"[vw]cl?gd|mx[bd]|dxb": (~(1 << 55), 0)},
        "loose": r"larl|lae|(ds?l?g?f?r?|m(l?g?r?|fy)|s[lr]d[al]) %r6|(cds|stpq).*%r6|vs(l|ra|rl)\s",
        "save": ["stmg %r6, %r15, 48(%r15)", "lgr %r8, %r2", "lgr %r9, %r3"],
        "load": ["vlm %v0, %v7, 64(%r8)", "lmg %r0, %r6, 0(%r8)"],
        "flags": ["lg %r10, 56(%r8)", "nilf %r10, 0x30000000", "spm %r10", "basr %r14, %r9", "lghi %r10, 0"],
        "store": ["ipm %r10", "stg %r10, 56(%r8)", "vstm %v0, %v7, 64(%r8)", "stmg %r0, %r6, 0(%r8)"],
        "restore": ["lmg %r6, %r15, 48(%r15)", "br %r14"],
        "return": "bor %r14; br %r14",
        "io": system_call(3, "r1", "r2", "r3", "r4", instruction="svc 0"),
    },
    "aarch64": {
        "bytes": lambda r: word_bytes(r, {0: 24, 5: 24, 16: 24, 10: r.choice([0, 0, 24])}, r.choice([0, 7 << 25])),
        "placed": lambda line: re.sub(r"\[(x\d+|sp)[^]]*\]", "[x10]", line).replace("]!", ", #16]!"),
        "tries": 2_000_000,
        "cpu": "neoverse-v1",
        "list": "aarch64",
        "sequences": sequences.AARCH64,
        "runner": ["qemu-aarch64"],
        "unwanted": r"\b([xw]([7-9]|(?!10[],])\d\d)|[vbhsdq]([89]|\d\d)|[zp]n?\d+|w?sp)\b|(?<!\[)[xw]10|^\w+$"
        r"|^(b|bl|b\.\w+|bl?r\w*|[ct]bn?z|ret\w*|svc|hvc|smc|brk|hlt|udf|m[rs][rs]|sysl?|adrp?|pac\w+|aut\w+|prf\w+) "
        r"|^ldr(sw)? \w+, #",
        "flagless": "(?!)",
        "loose": r"stl?x",
        "save": ["str x30, [sp, #-16]!", "mov x8, x0", "mov x9, x1", "add x10, x0, #192"],
        "load": [*each("ldr q{n}, [x8, #{at}]", 8, 64, 16), *each("ldr x{n}, [x8, #{at}]", 7)],
        "flags": ["ldr x11, [x8, #56]", "and x11, x11, #0xf0000000", "msr nzcv, x11", "blr x9", "mrs x11, nzcv"],
        "store": ["str x11, [x8, #56]", *each("str q{n}, [x8, #{at}]", 8, 64, 16), *each("str x{n}, [x8, #{at}]", 7)],
        "restore": ["ldr x30, [sp], #16", "ret"],
        "return": "ret",
        "io": system_call(63, "x8", "x0", "x1", "x2", instruction="svc 0"),
    },
    "riscv64": {
        "bytes": riscv_bytes,
        "placed": lambda line: re.sub(r"-?\d*\(\w+\)", "(t2)", line),
        "cpu": "sifive-u54",
        "list": "riscv64",
        "sequences": sequences.RISCV,
        "runner": ["qemu-riscv64"],
        "unwanted": r"\b(f?[st]\d+(?!\))|ra|[sgt]p)\b|^\w+$|^(b|j|csr|auipc|fence|sfence|f[rs](csr|rm|flags)|rd)",
        "flagless": "(?!)",
        "loose": r"sc\.",
        # A float in a register has ones above it. Unicorn neither writes nor reads them.
        "narrow": r"f(?!cvt\.d)\S*\.s\b",
        "operands": {r"f(?!cvt\.s\.)\S*\.s |fmv\.x\.w": (-1, 0xFFFFFFFF << 32)},
        "save": ["mv t3, ra", "mv t0, a0", "mv t1, a1", "addi t2, a0, 192"],
        "load": [*each("fld fa{n}, {at}(t0)", 8, 64, 16), *each("ld a{n}, {at}(t0)", 7)],
        "flags": ["jalr t1"],
        "store": [*each("fsd fa{n}, {at}(t0)", 8, 64, 16), *each("sd a{n}, {at}(t0)", 7)],
        "restore": ["jr t3"],
        "return": "ret",
        "io": system_call(63, "a7", "a0", "a1", "a2", instruction="ecall"),
    },
    "armv8a-linux-gnueabihf": {
        "bytes": lambda r: word_bytes(r, {0: 8, 8: r.choice([0, 8]), 12: 8, 16: 8}, r.choice([14, 14, 15]) << 28),
        "placed": lambda line: re.sub(r"\[[a-z][^]]*\]", "[r10]", line),
        "tries": 300_000,
        "forms": 3,
        "clang_args": "-mcpu=cortex-a53",
        "cpu": "cortex-a53",
        "list": "arm",
        "sequences": sequences.ARM + sequences.ARM_ONLY,
        "runner": ["qemu-arm"],
        "unwanted": r"\b(r([7-9]|(?!10\])\d\d)|sp|lr|pc|q([89]|\d\d)|d(1[6-9]|[23]\d)|[cp]\d+)\b|^\w+$"
        r"|^(aes|sha\d|vmull.p64|crc|hlt|m[cr]r?[cr])"
        r"|^(b|bl|blx|bxj?|bkpt|svc|smc|hvc|udf|adr|v?m[rs][rs]|cps\w*|setend|[fv]?(ld|st)m\w*|rfe\w*|srs\w*) ",
        "flagless": "(?!)",
        "loose": r"strex",
        "save": ["push {r4-r11, lr}", "vpush {d8-d15}", "mov r8, r0", "mov r9, r1", "add r10, r0, #192", "add r7, r0, #64"],
        "load": ["vldm r7, {d0-d15}", *each("ldr r{n}, [r8, #{at}]", 7)],
        "flags": ["ldr r11, [r8, #56]", "msr APSR_nzcvqg, r11", "blx r9", "mrs r11, APSR"],
        "store": ["bfc r11, #0, #16", "bfc r11, #20, #7", "str r11, [r8, #56]",
                  "vstm r7, {d0-d15}", *each("str r{n}, [r8, #{at}]", 7)],
        "restore": ["vpop {d8-d15}", "pop {r4-r11, pc}"],
        "return": "bx lr",
        "io": system_call(3, "r7", "r0", "r1", "r2", instruction="svc 0"),
    },
}  # fmt: skip
TARGETS["thumbv8a-linux-gnueabihf"] = TARGETS["armv8a-linux-gnueabihf"] | {
    "bytes": thumb_bytes,
    "tries": 60_000,
    "clang_args": "-mcpu=cortex-a53 -mthumb",
    "unwanted": TARGETS["armv8a-linux-gnueabihf"]["unwanted"]
    + r"|^(b\w*(\.w)? #|cbn?z|it|tb[bh]|push|pop|v|adr|ldm|stm)",
    "sequences": sequences.ARM + sequences.THUMB_ONLY,
}
