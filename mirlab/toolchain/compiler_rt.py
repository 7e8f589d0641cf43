"""The helpers that LLVM adds calls to, built once for each ABI that the emulator takes.

They are Zig's port of compiler-rt, since conda-forge has LLVM's own for only two of those targets.
"""

from __future__ import annotations

import re
import shutil
import zlib
from pathlib import Path

from mirlab.errors import ToolError
from mirlab.runtime import parallel, process
from mirlab.runtime.progress import progress
from mirlab.toolchain.libraries import find_zig
from mirlab.toolchain.locate import home

ABIS = {
    "x86_64": ("x86_64-linux-musl", "x86_64"),
    "x86_64-soft": ("x86_64-linux-musl", "x86_64+soft_float-sse-sse2-x87-mmx"),
    "aarch64": ("aarch64-linux-musl", "generic"),
    "aarch64-soft": ("aarch64-linux-musl", "generic-neon-fp_armv8"),
    "s390x": ("s390x-linux-musl", "z10"),
    "s390x-soft": ("s390x-linux-musl", "z10+soft_float"),
    "riscv64": ("riscv64-linux-musl", "generic_rv64+m+f+d"),
    "riscv64-single": ("riscv64-linux-musl", "generic_rv64+m+f"),
    "riscv64-soft": ("riscv64-linux-musl", "generic_rv64+m"),
    "arm-eabi": ("arm-linux-musleabihf", "generic+v7a+vfp3d16"),
    "arm-eabi-soft": ("arm-linux-musleabi", "generic+v7a+soft_float"),
    "arm-soft": ("arm-linux-none", "generic+v7a+soft_float"),
}
"""Zig's target and CPU for each. The CPUs are old, so that the emulator has all their instructions."""
THREAD_VARIABLES = "__mirlab_thread_variables"
"""The emulator stores here what the offsets given to `__tls_get_addr` are counted from."""
ZERO_DIVISOR = "__mirlab_zero_divisor"
"""The emulator stops at this function, which a helper calls in place of dividing by zero."""

_PARTS = re.compile(
    r"count0bits|parity|popcount|bswap|shift|int|mulXi3|mulo|u?(div|mod)ti3|udivmodti4|arm"
    r"|mem(cpy|set|move|cmp)|bcmp|(add|sub|mul)[sdt]f3|(cmp|ge|unord|neg)[sdt]f2|(extend|trunc)[sdtx]f[sdtx]f2"
    r"|fix(uns)?[sdtx]f[sdt]i|float(un)?[sdt]i[sdtx]f|aarch64_outline_atomics"
)
"""Left out are libm and complex arithmetic, whose rounding varies, and halves, whose ABI changed between LLVMs."""
_FROM_LIBC = f"""
pub const panic = @import("compiler_rt/common.zig").panic;
export var {THREAD_VARIABLES}: usize = 0;
fn threadLocal(index: *const [2]usize) callconv(.c) usize {{ return {THREAD_VARIABLES} +% index[1]; }}
fn length(text: [*]const volatile u8) callconv(.c) usize {{
    var n: usize = 0;
    while (text[n] != 0) n += 1;
    return n;
}}
pub noinline fn zeroDivisor() callconv(.c) noreturn {{ @trap(); }}
fn nothing() callconv(.c) c_int {{ return 0; }}
comptime {{
    @export(&threadLocal, .{{ .name = "__tls_get_addr", .linkage = .weak }});
    @export(&zeroDivisor, .{{ .name = "{ZERO_DIVISOR}", .linkage = .weak }});
    @export(&length, .{{ .name = "strlen", .linkage = .weak }});
    // A call ends before any destructor would run, and the streams that <iostream> sets up are undefined anyway.
    for (.{{ "__cxa_atexit", "__aeabi_atexit", "_ZNSt8ios_base4InitC1Ev" }}) |name|
        @export(&nothing, .{{ .name = name, .linkage = .weak }});
}}
"""
_DIVISION = """
fn Division(comptime F: type) type {
    return struct {
        const std = @import("std");
        const Bits = std.meta.Int(.unsigned, @bitSizeOf(F));
        const fraction = std.math.floatFractionalBits(F);
        const one: Bits = 1 << fraction;
        const sign: Bits = 1 << (@bitSizeOf(F) - 1);
        const infinity: Bits = sign - one;

        fn normalized(bits: Bits) struct { Bits, i32 } {
            if (bits >= one) return .{ bits % one + one, @intCast(bits >> fraction) };
            const shift = @clz(bits) - @clz(one);
            return .{ bits << @intCast(shift), 1 - @as(i32, shift) };
        }

        fn magnitude(a: Bits, b: Bits) Bits {
            if (a == infinity or b == 0) return infinity;
            if (a == 0 or b == infinity) return 0;
            var rest, const top = normalized(a);
            const divisor, const bottom = normalized(b);
            var exponent = top - bottom + std.math.floatExponentMax(F);
            if (rest < divisor) { rest *= 2; exponent -= 1; }
            if (exponent >= infinity >> fraction) return infinity;
            // One bit more than the result has room for, which is fewer if it is subnormal.
            var digits = fraction + 1 + @as(i32, @min(exponent, 1));
            var quotient: Bits = 0;
            while (digits > 0) : (digits -= 1) {
                quotient = quotient * 2 + @intFromBool(rest >= divisor);
                rest = 2 * (if (rest >= divisor) rest - divisor else rest);
            }
            const rounds_up = quotient & 1 == 1 and (rest != 0 or quotient & 2 == 2);
            return @as(Bits, @intCast(@max(exponent - 1, 0))) * one + quotient / 2 + @intFromBool(rounds_up);
        }

        fn divide(x: F, y: F) callconv(.c) F {
            const a: Bits, const b: Bits = .{ @bitCast(x), @bitCast(y) };
            if (a % sign > infinity) return @bitCast(a | one / 2);
            if (b % sign > infinity) return @bitCast(b | one / 2);
            if (a % sign == b % sign and (a % sign == 0 or a % sign == infinity)) return std.math.nan(F);
            return @bitCast((a ^ b) & sign | magnitude(a % sign, b % sign));
        }

        fn aeabi(x: F, y: F) callconv(.{ .arm_aapcs = .{} }) F { return divide(x, y); }
    };
}
comptime {
    for (.{ f32, f64, f128 }, .{ "__divsf3", "__divdf3", "__divtf3" }) |F, name|
        @export(if (F == f32) &Extended(Division(F).divide, u32).function else &Division(F).divide,
            .{ .name = name, .linkage = .weak });
    if (@import("compiler_rt/common.zig").want_aeabi) for (.{ f32, f64 }, .{ "__aeabi_fdiv", "__aeabi_ddiv" }) |F, name|
        @export(&Division(F).aeabi, .{ .name = name, .linkage = .weak });
}
"""
"""Zig's own gives zero for a subnormal quotient, which LLVM's and libgcc's do not."""
_EXTENSION = """
pub fn Extended(comptime helper: anytype, comptime Bits: type) type {
    const parameters = @typeInfo(@TypeOf(helper)).@"fn".params;
    const A = parameters[0].type.?;
    return struct {
        const is_needed = @import("builtin").cpu.has(.s390x, .soft_float);
        pub const function = if (!is_needed) helper else if (parameters.len == 1) one else two;
        fn one(a: A) callconv(.c) i64 { return @as(Bits, @bitCast(helper(a))); }
        fn two(a: A, b: A) callconv(.c) i64 { return @as(Bits, @bitCast(helper(a, b))); }
    };
}
"""
"""With soft floats on s390x, LLVM takes a helper's 32-bit result to be extended: by its sign if it is made from a
signed integer, and otherwise by zeros."""
_EDITS = (
    (r"pub fn udivmod\(.* b_: T.*\{", r'\g<0> if (b_ == 0) @import("root").zeroDivisor();'),
    (r"if \(d == 0\) return 0;", 'if (d == 0) @import("root").zeroDivisor();'),
    (r"@export\(&(__float[sdt]isf),", r'@export(&@import("root").Extended(\1, i32).function,'),
    (
        r"@export\(&(__(?:(?:add|sub|mul)sf3|(?:neg|truncdf)sf2|floatun[sdt]isf|fix(?:uns)?[sd]fsi)),",
        r'@export(&@import("root").Extended(\1, u32).function,',
    ),
)
"""Made in a copy of Zig's sources. Every integer division goes through one of the first two places."""


def folder() -> Path:
    """Named for the recipe, so that a build by another version of mirlab is not taken for this one's."""
    recipe = repr((ABIS, _PARTS.pattern, _FROM_LIBC, _DIVISION, _EXTENSION, _EDITS))
    return home() / f"compiler-rt-{zlib.crc32(recipe.encode()):08x}"


def library(abi: str) -> Path:
    return folder() / f"{abi}.o"


def build(prefix: Path) -> None:
    """Make that folder, with an object file for each ABI."""
    zig, work = find_zig(), prefix / "work"
    shutil.copytree(zig.parent.parent / "lib" / "zig" / "compiler_rt", work / "compiler_rt")
    sources, root = sorted(work.glob("compiler_rt/*.zig")), work / "mirlab.zig"
    _edit(sources)

    def compile_for(abi: str) -> None:
        target, cpu = ABIS[abi]
        options = ["-OReleaseFast", "-fstrip", "-fno-builtin", "-fno-compiler-rt", "-fno-unwind-tables"]
        caches: list[str | Path] = ["--cache-dir", work / abi, "--global-cache-dir", work / abi]
        output = f"-femit-bin={prefix / library(abi).name}"
        result = process.run(
            [zig, "build-obj", root, "-target", target, "-mcpu", cpu, *options, *caches, output]
        )
        if not result.ok:
            raise ToolError(f"Zig cannot build compiler-rt for {abi}: {result.complaint[:2000]}")

    parts = (path.name for path in sources if _PARTS.fullmatch(path.stem))
    imports = [f'comptime {{ {_condition(name)} _ = @import("compiler_rt/{name}"); }}\n' for name in parts]
    root.write_text("".join([*imports, _FROM_LIBC, _DIVISION, _EXTENSION]))
    list(progress(parallel.map(compile_for, ABIS), len(ABIS), "ABIs"))
    shutil.rmtree(work)


def _edit(sources: list[Path]) -> None:
    for pattern, replacement in _EDITS:
        matching = [path for path in sources if re.search(pattern, path.read_text("utf-8"))]
        if not matching:
            raise ToolError(f"this Zig's compiler-rt is not as mirlab expects: nothing matches {pattern}")
        for path in matching:
            path.write_text(re.sub(pattern, replacement, path.read_text("utf-8")), "utf-8")


def _condition(part: str) -> str:
    """Only x86 has 80-bit floats, and only AArch64 outlines its atomics."""
    for arch, pattern in (("x86_64", r"(?<!fi)xf"), ("aarch64", "^aarch64")):
        if re.search(pattern, part):
            return f'if (@import("builtin").cpu.arch == .{arch})'
    return ""
