"""bisect accuses no correct code, and follows a fault into the optimizer, a process or one DAG combine."""

import array
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import mirlab
from mirlab import CallError, MirlabError
from mirlab.cli import main
from mirlab.view import listings
from tests import random_c
from tests.workloads import CASES

BISECTING = CASES / "bisecting"
LEEWAY, PRINTING = BISECTING / "leeway.c", BISECTING / "printing.c"
NSW = CASES / "miscompiles" / "s390x-tailmerge-nsw.ll"
TARGETS = ["x86_64", "aarch64", "s390x", "riscv64", "armv7-linux-gnueabihf"]
OVERFLOWS = "int f(int a) { return a + 1 > a; }"
SLOW = "unsigned f(unsigned n) { unsigned s = 1; while (n--) s = s * 31 + (s >> 7); return s; }"
CALLS = {
    "slice": [1],
    "point": [bytearray(49), 1],
    "padded": [bytearray(24), 5],
    "small": [3],
    "literal": [1],
    "nans": [np.zeros(2, "f4"), 0.0],
    "fused": [],
    "lanes": [np.ones(4, "f4"), 2.1],
}
IN_CI = ("point", "nans")


def sweep(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


def replacing(old, new):
    def breaks(function):
        for instruction in function.instructions:
            if instruction.opcode == old:
                instruction.opcode = new

    return {"machine-cse": breaks}


@pytest.mark.parametrize(
    ("call", "target"),
    [
        (call, target) if target == "x86_64" and call in IN_CI else sweep(call, target)
        for target in TARGETS
        for call in CALLS
    ],
)
def test_what_the_language_leaves_open_is_not_wrong(call, target):
    is_returned_in_memory = call in ("slice", "small") and target.startswith(("s390x", "arm"))
    args = [bytearray(16), *CALLS[call]] if is_returned_in_memory else CALLS[call]
    found = mirlab.bisect(LEEWAY, call=call, args=args, target=target)
    assert found.verdict == "right", str(found)
    assert re.match(rf"Nothing is wrong with LLVM 22 .* for {target[:3]}", found.headline)


def test_ir_may_store_undef_and_uninitialized_memory():
    lines = [
        "%x = alloca i64, align 8",
        "store i32 %a, ptr %x",
        "%v = load i64, ptr %x",
        "store i64 %v, ptr %p",
    ]
    lines += ["%q = getelementptr i8, ptr %p, i64 8", "store i32 undef, ptr %q", "ret void"]
    code = "\n  ".join(["define void @f(ptr %p, i32 %a) {", *lines]) + "\n}"
    found = mirlab.bisect(code=code, call="f", args=[bytearray(b"y" * 12), 2], target="x86_64")
    assert found.verdict == "right"
    assert "uninitialized bytes" in found.evidence


def test_another_offset_from_the_same_symbol_is_wrong():
    code = "char text[64]; char *f(long a, long b) { return text + a * b; }"
    broken = replacing("IMUL64rr", "SUB64rr")
    found = mirlab.bisect(code=code, call="f", args=[3, 3], target="x86_64", insert_after=broken)
    assert "returns &text + 0, and not &text + 9" in found.evidence


@pytest.mark.parametrize(
    ("seeds", "target"), [(range(2), "x86_64"), *(sweep(range(2, 40), target) for target in TARGETS)]
)
def test_random_correct_programs_are_right(seeds, target):
    for seed in seeds:
        function = random_c.Function(seed)
        found = mirlab.bisect(
            code=random_c.PRELUDE + function.text,
            call=function.name,
            args=function.arguments(),
            target=target,
            clang_args=random_c.FLAGS,
        )
        assert found.verdict == "right", f"seed {seed}: {found}"


@pytest.mark.parametrize(
    ("code", "options", "words"),
    [
        (SLOW, {"args": [10_000], "limit": 1000}, "limit of 1,000"),
        (SLOW, {"args": [10_000], "limit": 1000, "expect": 1}, "limit of 1,000"),
        ("int f(int *p) { return p[5000]; }", {"args": [bytes(4)]}, "argument 1"),
        ("int f(void) { int a; return a * 5 + 1; }", {}, "uninitialized"),
        ('int puts(const char *); int f(void) { return puts("a"); }', {}, "needs puts"),
    ],
)
def test_what_cannot_be_judged_is_refused_with_the_ways_out(code, options, words):
    with pytest.raises(CallError, match=f"cannot be judged.*{words}") as raised:
        mirlab.bisect(code=code, call="f", target="x86_64", **options)
    assert "process=True" in str(raised.value)
    assert "test=" in str(raised.value)


def test_a_static_function_is_not_held_to_arguments_that_it_never_gets():
    code = "__attribute__((noinline)) static int f(int a) { return a > 9 ? 1 : a * 3; } int g(int a) { return f(a & 7); }"
    found = mirlab.bisect(code=code, call="f", args=[12])
    assert found.verdict == "right"
    assert "optimizer was not judged" in found.evidence


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ("return a & (a + 1);", {"clang_args": "-mtbm"}, "blcfill"),
        sweep("return a & ((1u << (a >> 8)) - 1);", {"clang_args": "-mbmi2"}, "bzhi"),
        sweep("return a & ((1u << (a >> 8)) - 1);", {"clang_args": "-mbmi2", "expect": 0}, "bzhi"),
        ("return (__int128)a / (a - 23);", {"opt": 0}, "divides by zero"),
    ],
)
def test_what_only_stops_the_emulator_accuses_no_pass(body, options, words):
    with pytest.raises(CallError, match=f"cannot be judged.*{words}"):
        mirlab.bisect(code=f"int f(unsigned a) {{ {body} }}", call="f", args=[23], target="x86_64", **options)


def test_a_pass_that_ignores_the_limit():
    path, args = CASES / "running" / "bisect-ir-pass.ll", [array.array("f", [1] * 8), 1]
    found = mirlab.bisect(path, call="twice", args=args)
    assert (found.pass_name, found.function) == ("complex-deinterleaving", "twice")
    assert found.step is found.history.ir_steps["complex-deinterleaving"]
    assert mirlab.trace(path, disable=found.pass_name)["twice"].call(*args).result == 16
    assert mirlab.bisect(path, call="twice", args=args, disable=found.pass_name).verdict == "right"


def test_a_pass_of_clangs_optimizer():
    found = mirlab.bisect(code=OVERFLOWS, call="f", args=[2**31 - 1])
    assert found.pass_name in ("early-cse", "instcombine")
    assert any(found.step is each for each in found.history.optimizer_steps)
    assert "f returns 1, and not 0 as at -O0" in found.evidence
    assert "Wrong, after it" in listings.bisection(found)


@pytest.mark.sweep
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_a_pass_of_rustcs_optimizer():
    code = '#[no_mangle] pub extern "C" fn f(a: i32) -> bool { unsafe { a.unchecked_add(1) > a } }'
    assert mirlab.bisect(code=code, lang="rust", call="f", args=[5]).verdict == "right"
    found = mirlab.bisect(code=code, lang="rust", call="f", args=[2**31 - 1])
    assert (found.function, found.step.changed) == ("f", True)
    assert "optimizer" in found.evidence


@pytest.mark.sweep
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_the_payload_of_rusts_none_is_not_compared():
    code = "#[no_mangle] pub fn f(o: &mut Option<u32>, a: u32) { *o = if a > 5 { Some(a) } else { None }; }"
    assert mirlab.bisect(code=code, lang="rust", call="f", args=[bytearray(8), 2]).verdict == "right"


def test_selection_is_narrowed_to_one_combine():
    """The test objects to the constant by which a division becomes a multiplication."""
    code = "int g(int a) { return a * 9; }\nint f(int a, int b) { return b ? a / 7 : b - a; }"
    found = mirlab.bisect(
        code=code, target="x86_64", test=lambda path: b"\x93\x24\x49\x92" not in path.read_bytes()
    )
    assert (found.pass_name, found.function) == ("x86-isel", "f")
    assert " = sdiv " in found.combine.before
    rows = mirlab.tables.combines(found.history)
    assert (found.combine.before, found.combine.after) in zip(rows.before, rows.after, strict=True)
    nodes, instructions = map(str, found.contrasts)
    assert re.search(r"\n- t\d+: i32 = sdiv", nodes)
    assert re.search(r"(?s)\n- +idivl", instructions)
    assert re.search(r"\n\+ +imul", instructions)
    assert "idivl" in listings.bisection(found)


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", sweep("s390x-linux-gnu")])
def test_a_process_may_print_addresses_times_and_nans(target):
    found = mirlab.bisect(PRINTING, process=True, target=target)
    assert found.verdict == "right", str(found)


@pytest.mark.sweep
def test_a_process_takes_arguments_input_and_other_files(tmp_path):
    other, given = tmp_path / "main.c", tmp_path / "input"
    other.write_text(
        "int f(int, int), atoi(const char *), getchar(void), printf(const char *, ...);\n"
        'int main(int n, char **v) { printf("product %d\\n", f(atoi(v[1]), getchar() - 48)); }'
    )
    given.write_text("3")
    source = tmp_path / "f.c"
    source.write_text("int f(int a, int b) { return a * b; }")
    options = {"process": True, "args": [5], "stdin": "3", "link": [other], "target": "x86_64-linux-gnu"}
    found = mirlab.bisect(source, insert_after=replacing("IMUL32rr", "ADD32rr"), **options)
    assert found.pass_name == "breaks"
    assert "line 1 of stdout is 'product 8', and not 'product 15' as at -O0" in found.evidence
    words = ["--process", "--arg", "5", "--stdin", given, "--link", other, "--expect", "product 15"]
    assert CliRunner().invoke(main, ["bisect", *map(str, [source, *words])]).exit_code == 0


def test_an_input_with_no_main_is_told_how_to_name_another_function():
    with pytest.raises(mirlab.NotFoundError, match=r"no main to run.*call=.*Choose from: f\."):
        mirlab.bisect(code="int f(int a) { return a / 7; }", target="x86_64")


def test_a_main_with_arguments_is_pointed_to_a_process():
    with pytest.raises(mirlab.MirlabError, match="process=True"):
        mirlab.bisect(code="int main(int n, char **v) { return n; }", target="x86_64")


@pytest.mark.sweep
def test_a_real_miscompile_in_a_process():
    found = mirlab.bisect(NSW, target="s390x-linux-gnu", process=True)
    assert (found.pass_name, found.function) == ("systemz-elim-compare", "advance")


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("body", "words"), [("for (;;) sleep(1);", "time limit"), ('printf("%d", getpid());', "also differs")]
)
def test_a_process_that_hangs_or_varies_cannot_be_judged(body, words):
    code = f"int sleep(int), getpid(void), printf(const char *, ...); int main(void) {{ {body} }}"
    with pytest.raises(CallError, match=f"cannot be judged.*{words}"):
        mirlab.bisect(code=code, process=True, limit=0.3 if "sleep" in body else None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stdin": "a"}, "need process=True"),
        ({"process": True, "call": "f"}, "starts at main"),
        ({"process": True, "test": "true"}, "does not go with"),
        ({"process": True, "expect": 1.5}, "output as text"),
        ({"limit": 0}, "positive"),
    ],
)
def test_arguments_that_do_not_go_together(options, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.bisect(code=OVERFLOWS, **options)
