"""Instructions that Unicorn runs only as longer equivalents, and common ones that its lists must have."""

import array
import struct

import numpy as np
import pytest

import mirlab
from mirlab.running.emulator.machines import machine_for


@pytest.mark.parametrize(("kind", "signalling"), [("float", 0x7FA0_0000), ("double", 0x7FF4 << 48)])
def test_riscv_passes_over_a_signalling_nan(kind, signalling):
    suffix, size = ("f", 4) if kind == "float" else ("", 8)
    code = f"""void f({kind} *p) {{ {kind} a = p[0], b = p[1];
        p[0] = __builtin_fmax{suffix}(a, b); p[1] = __builtin_fmin{suffix}(a, b); }}"""
    history, executed = mirlab.trace(code=code, target="riscv64")["f"], set()
    for nan_at, expected in [(None, [2, -3]), (0, [2, 2]), (1, [-3, -3])]:
        values = np.array([-3, 2], f"f{size}")
        if nan_at is not None:
            values.view(f"u{size}")[nan_at] = signalling
        executed.add(history.call(values).executed)
        assert list(values) == expected
    assert executed == {len(list(history[-1].after.instructions))}


@pytest.mark.parametrize("flags", ["", "-masm=intel"])
def test_fisttp_truncates_and_leaves_the_rounding_as_it_was(flags):
    code = """void f(double d, int *out) { volatile long double x = d;
        out[0] = x; out[1] = (short)x; out[2] = __builtin_rintl(x); }"""
    run = mirlab.trace(code=code, target="x86_64", clang_args=f"-msse3 -ffast-math {flags}")
    assert "fisttp" in run.assembly
    for given, expected in [(-2.75, [-2, -2, -3]), (1e30, [-(2**31), -(2**15), -(2**31)])]:
        run["f"].call(given, out := array.array("i", bytes(12)))
        assert list(out) == expected


def test_s390x_compares_with_a_short_global():
    code = """static volatile short g[2] = {-5, 77};
        int f(long a) { int wide, narrow;
          asm("cghrl %2, %3\\n ipm %0\\n chrl %2, %3\\n ipm %1" : "=&r"(wide), "=&r"(narrow) : "r"(a), "i"(g) : "cc");
          return (wide >> 28 & 3) * 10 + (narrow >> 28 & 3); }"""
    history = mirlab.trace(code=code, target="s390x", clang_args="-fno-pic")["f"]
    assert [history.call(a).result for a in (-5, -6, -4, 2**32 - 5)] == [0, 11, 22, 20]


def test_neon_subtracts_words():
    code = "typedef int V __attribute__((vector_size(16))); void f(V *p) { p[0] -= p[1]; }"
    run = mirlab.trace(code=code, target="armv7-linux-gnueabihf", clang_args="-mfpu=neon")
    run["f"].call(data := bytearray(struct.pack("8i", 1, 2, 3, 4, 4, 3, 2, 1)))
    assert struct.unpack("4i", data[:16]) == (-3, -1, 1, 3)


def test_the_rounding_mode_of_aarch64_may_be_read_but_not_set():
    machine = machine_for("aarch64")
    assert [machine.runs(line) for line in ("mrs x9, FPCR", "msr FPCR, x9")] == [True, False]
