"""The operands for which Unicorn alone is wrong on s390x, held against arithmetic in Python."""

import array
import itertools
import math
import operator
import re
from fractions import Fraction

import pytest

import mirlab
from mirlab import CallError
from mirlab.running.emulator import s390x
from mirlab.running.emulator.listing import Listing
from mirlab.target.facts import facts_for

SUMS = """
#define BOTH(T, op) \\
  int op##_##T(T a, T b, T *r) { return __builtin_##op##_overflow(a, b, r); } \\
  int op##_##T##_loaded(T a, T unused, T *r) { return __builtin_##op##_overflow(a, *r, r) ? 1 : 0; }
BOTH(int, add) BOTH(int, sub) BOTH(long, add) BOTH(long, sub)
int lowest(int a, int *r) { return __builtin_add_overflow(a, -2147483647 - 1, r); }
int in_memory(int a, int *p) { asm("s %0, 0(%1)\\n ipm %0" : "+r"(a) : "a"(p) : "cc"); return a; }
int doublings(int a) { int n = 0; _Pragma("nounroll") do n++; while (!__builtin_add_overflow(a, a, &a)); return n; }
void endless(volatile int *p) { int r; while (!__builtin_add_overflow(*p, *p, &r)); }
"""


@pytest.fixture(scope="module", params=[("z10", 0), ("z13", 2)])
def sums(request):
    return mirlab.trace(code=SUMS, target="s390x", cpu=request.param[0], opt=request.param[1])


@pytest.mark.parametrize(("kind", "code", "bits"), [("int", "i", 32), ("long", "q", 64)])
@pytest.mark.parametrize("op", ["add", "sub"])
def test_overflow_is_seen_at_the_lowest_number(sums, kind, code, bits, op):
    lowest = -(1 << bits - 1)
    for suffix, a, b in itertools.product(["", "_loaded"], [0, -1, lowest], [0, lowest]):
        exact, result = getattr(operator, op)(a, b), array.array(code, [b])
        wrapped = (exact - lowest) % (1 << bits) + lowest
        overflows = sums[f"{op}_{kind}{suffix}"].call(a, b, result).result
        assert (overflows, result[0]) == (exact != wrapped, wrapped), (suffix, a, b)


def test_a_correction_changes_no_count(sums):
    usual, mended = (sums["lowest"].call(a, bytearray(4)) for a in (-1, -(1 << 31)))
    listed = [line for line in sums["lowest"].assembly.split("\n") if re.match(r"\t[a-z]", line)]
    assert (mended.result, mended.executed, usual.executed) == (1, len(listed), len(listed))


def test_blocks_are_counted_around_a_correction(sums):
    call = sums["doublings"].call(-1 << 20)
    assert (call.result, max(call.blocks.values())) == (12, 12)


def test_a_loop_of_corrections_is_endless_and_a_bad_operand_faults(sums):
    with pytest.raises(CallError, match="endless"):
        sums["endless"].call(bytearray(4), limit=1_000_000)
    with pytest.raises(CallError, match=r"`s %r.* of in_memory, reads at 0x0"):
        sums["in_memory"].call(0, None)


def test_a_nan_converts_to_the_lowest_integer():
    lowest = {"int": -(1 << 31), "long": -(1 << 63), "unsigned": 0}
    pairs = list(itertools.product(lowest, ["float", "double", "long double"]))
    code = "".join(
        f"{to} f{n}(double d) {{ volatile {kind} x = d; return x; }}\n" for n, (to, kind) in enumerate(pairs)
    )
    code += """typedef double D __attribute__((vector_size(16))); typedef long L __attribute__((vector_size(16)));
        void both(double a, double b, L *out) { volatile D x = {a, b}; *out = __builtin_convertvector(x, L); }"""
    run = mirlab.trace(code=code, target="s390x", cpu="z13")
    for n, (to, kind) in enumerate(pairs):
        highest = (1 << 32) - 1 if to == "unsigned" else ~lowest[to]
        results = [run[f"f{n}"].call(x).result for x in (math.nan, 2.5, math.inf)]
        assert results == [lowest[to], 2, highest], (to, kind)
    out = array.array("q", [0, 0])
    run["both"].call(2.5, -3.5, out)
    assert list(out) == [2, -3]
    for given in [(math.nan, 1), (1, math.nan)]:
        with pytest.raises(CallError, match=r"vcgdb.*compute wrongly"):
            run["both"].call(*given, out)


def test_a_widening_product_is_exact():
    code = """
        double of_floats(float a, float b) { return (double)a * b; }
        double square(float a) { return (double)a * a; }
        double loaded(float a, float *b) { return (double)a * b[1]; }
        void of_doubles(double a, double *b, double *out) {
          volatile long double wide = (long double)a * *b;
          out[0] = wide; out[1] = wide - out[0];
        }
    """
    run = mirlab.trace(code=code, target="s390x", clang_args="-ffp-contract=off")
    assert {"mdebr", "mdeb", "mxdb"} <= set(run.assembly.split())
    a, b = floats = array.array("f", [0.1, -3e30])
    results = [run["of_floats"].call(a, b), run["square"].call(b), run["loaded"].call(a, floats)]
    assert [each.result for each in results] == [a * b, b * b, a * b]
    out = array.array("d", [0, 0])
    for x, y in [(3.0, 5.0), (0.1, -0.7), (1e300, 5e-324), (-0.0, 2.0), (math.inf, -2.0), (math.inf, 0.0)]:
        run["of_doubles"].call(x, array.array("d", [y]), out)
        assert repr(out[0]) == repr(x * y)
        assert not math.isfinite(x) or out[1] == Fraction(x) * Fraction(y) - Fraction(x * y)


@pytest.mark.parametrize(
    ("after", "is_watched"),
    [
        ("la %r3, 4(%r3); brctg %r4, .LBB0_1; br %r14", False),
        ("chi %r2, 5; jl .LBB0_1", False),
        ("j .LBB0_2; ltr %r2, %r2; .LBB0_2:; jl .LBB0_1", True),
        ("cije %r4, 0, .LBB0_2; br %r14; .LBB0_2:; locro %r2, %r3", True),
        ("br %r1", True),
    ],
)
def test_only_a_sum_whose_condition_code_is_read_runs_in_python(after, is_watched):
    lines = [".type f,@function", ".LBB0_1:", "ar %r2, %r3", *after.split("; "), ".Lfunc_end0:"]
    listing = Listing("\n".join(line if line.endswith(":") else f"\t{line}" for line in lines), "f")
    assert bool(list(s390x.corrections(listing))) == is_watched


def test_what_reads_and_sets_the_condition_code_is_as_llvm_says():
    facts, judged = facts_for("s390x"), 0
    for name, form in facts._forms.items():
        opcode, text = facts.opcode(name), " ".join(form.split()[:1]).replace("{1}", "e") + " "
        if not form or opcode.flags & {"call", "return"}:
            continue
        if "$cc" in opcode.implicit_uses:
            assert s390x._READS_CC.match(text) and not s390x._ENDS_CC.match(text), name
            judged += 1
        elif s390x._ENDS_CC.match(text):
            assert "$cc" in opcode.implicit_defs, name
    assert judged > 300
