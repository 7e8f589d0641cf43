"""Small random C functions with no undefined behaviour, and what this machine makes of them."""

import ctypes
import random
import tempfile
from pathlib import Path

import numpy as np

from tests.workloads import output_of

INTEGERS = {
    "signed char": "i1", "unsigned char": "u1", "short": "i2", "unsigned short": "u2",
    "int": "i4", "unsigned": "u4", "long long": "i8", "unsigned long long": "u8",
}  # fmt: skip
FLOATS = {"float": "f4", "double": "f8"}
TYPES = INTEGERS | FLOATS
FLAGS = ["-fwrapv", "-ffp-contract=off", "-w"]
LENGTH = 40
PRELUDE = """
static const int table[8] = {3, -1, 4, 1, -5, 9, 2, 6};
long long total = 11;
_Thread_local unsigned local = 0x80000007u;
struct record { long long words[24]; };
__attribute__((noinline)) static long long other(int a, long long b, double c) { total += a; return a * b + (c > 0); }
"""


class Function:
    def __init__(self, seed):
        self.name, self.random = f"f{seed}", (r := random.Random(seed))
        self.types = r.choices(list(TYPES), k=r.choice([2, 3, 5, 12]))
        self.item, self.result = r.choice(list(TYPES)), r.choice(list(TYPES))
        self.names = [f"a{n}" for n in range(len(self.types))]
        parameters = ", ".join(f"{kind} {name}" for kind, name in zip(self.types, self.names, strict=True))
        body = "\n  ".join(self.statement(2) for _ in range(r.randint(2, 5)))
        folded = " + ".join(self.integer(name) for name in self.names)
        self.text = (
            f"{self.result} {self.name}({self.item} *p, int n, {parameters}) {{\n"
            f"  int i = 0;\n  {body}\n  return {folded} + total + local;\n}}\n"
        )

    def integer(self, name):
        kind = self.item if name[0] == "p" else self.types[int(name[1:])]
        return f"({name} > -1e9 && {name} < 1e9 ? (long long){name} : 1)" if kind in FLOATS else name

    def value(self, depth):
        r = self.random
        if not depth:
            constant = r.choice([1, 7, 255, -3, 1 << 20, 0x7FFFFFFF, r.getrandbits(63)])
            leaves = [
                *map(self.integer, [*self.names, "p[i]", "p[i]"]),
                "i",
                "local",
                "table[i & 7]",
                f"({constant})",
            ]
            return r.choice(leaves)
        a, b, c = (self.value(r.randrange(depth)) for _ in range(3))
        cast = f"({r.choice(list(INTEGERS))})"
        return r.choice([
            *(f"({a} {sign} {b})" for sign in ("+", "-", "*", "&", "|", "^", "<", "==", "& ~")),
            f"({cast}{a} {r.choice('/%')} (({b} & 1023) + 1))", f"({cast}{a} {r.choice('/%')} {r.choice([3, 10, 64])})",
            f"((unsigned long long){a} << ({b} & 63))", f"({cast}{a} >> ({b} & 31))", f"({a} > {b} ? {c} : {a})",
            f"({cast}{a})", f"((unsigned){a} << 9 | (unsigned){a} >> 23)", f"({a} & (1u << ({b} & 31)) - 1)",
            f"__builtin_popcountll({a})", f"__builtin_clz({a} | 1)", f"__builtin_ctzll({a} | 1ll << 62)",
            f"__builtin_bswap32({a})", f"({a} & -{a})",
        ])  # fmt: skip

    def assignment(self, name, kind):
        r = self.random
        if kind in FLOATS:
            return f"{name} = {name} {r.choice('+-')} ({kind}){self.value(2)} {r.choice('*/')} {r.choice(['3.25f', '0.7'])};"
        return f"{name} {r.choice(['=', '+=', '^='])} {self.value(3)};"

    def statement(self, depth):
        r = self.random
        at = r.randrange(len(self.names))
        plain, stored = self.assignment(self.names[at], self.types[at]), self.assignment("p[i]", self.item)
        if not depth:
            return plain
        a, b = self.statement(depth - 1), self.statement(0)
        return r.choice([
            plain, f"for (int i = 0; i < n; i++) {{ {stored} }}", f"for (int i = 0; i < n; i++) {{ {b} }}",
            f"for (int i = 0; i < n; i++) {{ {a} {stored} }}", f"if ({self.value(2)} & 4) {{ {a} }} else {{ {b} }}",
            f"switch ({self.value(1)} & 7) {{ case 0: {a} case 1: local *= 3; break; case 2: {b} break;"
            " case 4: total++; case 5: total ^= 9; break; case 6: local--; }",
            f"local += other({self.value(1)}, {self.value(1)}, {r.choice(self.names)});",
            f"{{ struct record x = {{{{1}}}}, y; x.words[{self.value(1)} & 15] = 5; y = x; total += y.words[n & 15]; }}",
        ])  # fmt: skip

    def number(self, kind):
        if kind in FLOATS:
            return float(np.float32(self.random.uniform(-1000, 1000)))
        limits = np.iinfo(TYPES[kind])
        return self.random.choice(
            [0, 1, 100, limits.min, limits.max, *[self.random.randint(limits.min, limits.max)] * 4]
        )

    def arguments(self):
        buffer = np.array([self.number(self.item) for _ in range(LENGTH)], TYPES[self.item])
        return [buffer, self.random.choice([0, 3, 37, LENGTH]), *map(self.number, self.types)]


def cases(seeds, calls=3):
    """The source, and for each call the function, its arguments, and the result and the buffer from the host's cc."""
    functions, found = list(map(Function, seeds)), []
    source = PRELUDE + "".join(function.text for function in functions)
    with tempfile.TemporaryDirectory() as folder:
        resetting = source + "void reset(void) { total = 11; local = 0x80000007u; }"
        output_of(
            ["cc", *FLAGS, "-shared", "-fPIC", "-xc", "-", "-o", path := Path(folder, "native.so")], resetting
        )
        library = ctypes.CDLL(path)
    for function in functions:
        native = library[function.name]
        kinds = [
            np.ctypeslib.as_ctypes_type(TYPES[kind]) for kind in (function.result, "int", *function.types)
        ]
        native.restype, native.argtypes = kinds[0], [ctypes.c_void_p, *kinds[1:]]
        for _ in range(calls):
            given = function.arguments()
            library.reset()
            buffer = given[0].copy()
            found.append((function.name, given, native(buffer.ctypes.data, *given[1:]), buffer))
    return source, found


def disagreements(run, found):
    for name, (given, *rest), expected, written in found:
        buffer = given.copy()
        result = run[name].call(buffer, *rest).result
        if result != expected or buffer.tobytes() != written.tobytes():
            yield f"{name}{tuple(rest)} gives {result}, and natively {expected}"
