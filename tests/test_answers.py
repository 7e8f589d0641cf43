"""Answers that are easy to get wrong, each held to what llc itself does."""

import itertools
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, cli, plots, tables
from mirlab.explain.allocation.shortages import Peaks
from tests.workloads import CASES, llc

ANSWERS = CASES / "answers"


def traced(name, **options):
    return mirlab.trace(ANSWERS / name, **options)


def place(failure):
    return failure.function, failure.pass_name


def test_failures_in_logs():
    run = mirlab.read_log(ANSWERS / "select.log")
    assert (run.failure.kind, place(run.failure), run["fine"].failure) == (
        "error",
        ("broken", "x86-isel"),
        None,
    )
    assert run.failure.message.startswith("LLVM ERROR: Cannot select")
    failure = mirlab.read_log(ANSWERS / "clang-error.log").failure
    assert (place(failure), failure.tool) == (("broken", "x86-isel"), "clang")
    run = mirlab.read_log(ANSWERS / "wrong-function.log")
    assert (place(run["broken"].failure), run["fine"].failure) == (("broken", "x86-isel"), None)


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize(
    ("name", "function", "pass_name"),
    [
        ("out-of-registers.ll", "too_many", "greedy"),
        ("wrong-function.ll", "broken", "x86-isel"),
        ("select.ll", "broken", "x86-isel"),
    ],
)
def test_a_failure_is_the_same_live_and_in_any_log(name, function, pass_name, version):
    flags = ["-print-after-all", "-print-before-all", *["-print-changed"] * (version == 22)]
    source = (ANSWERS / name).read_text()
    source = (
        source
        if version == 22
        else source.replace("ptr %p", "i1* %p")
        + ("declare <4 x float> @llvm.x86.sse3.hadd.ps(<4 x float>, <4 x float>)")
    )
    logs = [mirlab.parse_log(llc(flag, stdin=source, version=version).stderr) for flag in flags]
    for run in (mirlab.trace(code=source, llvm=version), *logs):
        assert place(run.failure) == (function, pass_name)
        assert [each for each, history in run.items() if history.failure] == [function]
        assert (run.failure.instruction or "").startswith("INLINEASM") == (pass_name == "greedy")


def test_clang_names_the_selector_and_report_says_so(tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        'int other(double) __asm__("llvm.aarch64.fjcvtzs");\nint bad(double d) { return other(d); }'
    )
    assert place(mirlab.trace(source, target="x86_64").failure) == ("bad", "x86-isel")
    result = CliRunner().invoke(
        cli.main, ["report", str(source), "--target=x86_64", "-o", str(tmp_path / "a.html")]
    )
    assert "clang stopped with an error in x86-isel on bad" in result.stderr


def test_the_assemblers_error_belongs_to_the_function_above():
    ir = 'define void @a() {\ncall void asm sideeffect "nonsense", ""()\nret void\n}\ndefine void @b() {\nret void\n}'
    log = llc("-mtriple=x86_64", "-print-after=x86-isel", stdin=ir).stderr
    assert mirlab.parse_log(log).failure.function == "a"


@pytest.mark.parametrize(("target", "limit"), [("aarch64", 10), ("s390x", 8), ("riscv64", 12), ("armv7", 7)])
def test_a_call_overwrites_the_link_register(target, limit):
    assert tables.spills(traced("across-call.c", target=target)["keep"]).limit[0] == limit


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"target": "powerpc64le", "clang_args": "-fno-omit-frame-pointer"}, 29),
        (
            {
                "target": "x86_64",
                "clang_args": "-fno-omit-frame-pointer",
                "llc_args": "-stop-after=virtregrewriter",
            },
            14,
        ),
        ({"target": "x86_64", "clang_args": "-fomit-frame-pointer"}, 15),
        ({"target": "x86_64", "clang_args": "-fno-omit-frame-pointer", "llvm": 14}, 14),
        ({"target": "arm64-apple-macos"}, 29),
        ({"target": "aarch64", "clang_args": "-fomit-frame-pointer -ffixed-x20 -ffixed-x21"}, 29),
        ({"target": "riscv32", "clang_args": "-march=rv32e -mabi=ilp32e"}, 12),
    ],
)
def test_the_limit_is_how_many_registers_llc_hands_out(options, limit):
    history = traced("spill-limit.c", **options)["crowd"]
    spills = tables.spills(history)
    rewriter = [step for step in history if step.name == "virtregrewriter"][-1]
    chosen = {r.name for i in rewriter.after.instructions for r in i.registers if "renamable" in r.flags}
    assert (set(spills.reason), set(spills.limit), len(chosen)) == ({"pressure"}, {limit}, limit)
    assert plots.pressure(history).axes[0].get_ylabel().endswith(f"of {limit}")


def test_a_gpus_register_budget():
    spills = tables.spills(traced("gpu-register-budget.ll", cpu="gfx900")["crowd"])
    assert set(zip(spills.reason, spills.pressure, spills.limit, strict=True)) == {("pressure", 31, 24)}


def test_registers_are_named_as_people_name_them():
    details = [tables.spills(h).detail[0] for h in traced("spill-wording.c", target="x86_64").values()]
    assert [detail.partition(" need ")[2] for detail in details] == [
        "16 general registers and there are 15.",
        "17 xmm registers and there are 16.",
        "9 general registers and it preserves 6.",
    ]


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_shrink_wrapping_is_a_change(target):
    step = traced("shrink-wrap-no-change.c", target=target)["guard"]["shrink-wrap"]
    assert (step.changed, step.summary) == (True, "prologue goes in bb.2, epilogue goes in bb.2")


@pytest.mark.parametrize("options", [{"clang_args": "-g"}, {"llc_args": "-misched-prera-direction=topdown"}])
def test_the_instruction_that_moved(options, tmp_path):
    run = traced("diff-moves-bystander.c", target="aarch64", **options)
    run.save(tmp_path / "log")
    for each in (run, mirlab.read_log(tmp_path / "log")):
        (step,) = [step for step in each["square"] if step.name == "machine-scheduler"]
        assert [m.before.opcode for m in step.diff.moved if not m.before.is_debug] == ["MADDWrrr"]


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_debug_instructions_change_nothing_that_is_said_of_real_ones(target):
    def said(history):
        kinds = [(s.name, s.diff.added, s.diff.removed, [c.after for c in s.diff.moved]) for s in history]
        real = [
            (name, *([i.opcode for i in kind if not i.is_debug] for kind in rest)) for name, *rest in kinds
        ]
        return [each for each in real if any(each[1:])]

    plain, debug = (mirlab.trace(CASES / "sample.c", target=target, clang_args=flag) for flag in ([], "-g"))
    assert [said(history) for history in debug.values()] == [said(history) for history in plain.values()]


def test_bundling_adds_no_instruction():
    history = traced("bundle.c", target="hexagon")["pick"]
    step = history["hexagon-packetizer"]
    assert (step.summary, step.diff.added, len(step.diff.unchanged)) == ("2 bundles formed", (), 5)
    assert tables.passes(history).instructions[step.index] == 5
    assert step.name not in set(tables.lineage(history, "%3").pass_name)
    assert traced("bundle.c", target="thumbv7m")["pick"]["unpack-mi-bundles"].summary == "1 bundle undone"


def test_compare_says_that_the_ir_differs():
    one, two = (traced("compare-ir-differs.c", target="x86_64", opt=level)["bump"] for level in (1, 2))
    assert "The IR already differs before instruction selection." in mirlab.compare(one, two).verdict()
    for other in (
        two.rerun(disable="machine-sink"),
        traced("compare-ir-differs.c", target="x86_64", clang_args="-g"),
    ):
        assert not mirlab.compare(two, other).ir_differs


def test_what_compare_can_ignore():
    plain = traced("compare-flag.c", target="x86_64")
    pairs = {
        "flags": (plain["total"], traced("compare-flag.c", target="x86_64", clang_args="-fwrapv")["total"]),
        "alignment": (
            plain["drain"],
            plain["drain"].rerun("-x86-experimental-pref-innermost-loop-alignment=6"),
        ),
        "registers": [
            traced("spill-wording.c", target="aarch64", clang_args=flag)["integers"]
            for flag in ([], "-ffixed-x9")
        ],
    }
    for (ignored, pair), first in zip(
        pairs.items(), ("x86-isel", "block-placement", "virtregrewriter"), strict=True
    ):
        assert mirlab.compare(*pair).first_divergence.name == first
        assert mirlab.compare(*pair, ignore=[ignored]).verdict() == ["The code is the same after every pass."]
    assert re.search(r"- bb.*align 16.*\n\+ bb.*align 64", str(mirlab.compare(*pairs["alignment"])))
    with pytest.raises(MirlabError, match="Nearest: flags"):
        mirlab.compare(*pairs["flags"], ignore="flag")


@pytest.mark.parametrize(
    "name",
    [
        "box::Pair",
        "n=1",
        "left, right",
        "new::Array{Float64, 1}",
        "a(b",
        "x > y",
        "a;b",
        "it's",
        "a\\22b",
        "sp ace",
    ],
)
def test_any_name_of_a_stack_object_is_read_whole(name):
    ir = f'declare void @use(ptr)\ndefine void @f() {{\n%"{name}" = alloca i64\ncall void @use(ptr %"{name}")\nret void\n}}'
    history = mirlab.trace(code=ir, target="x86_64")["f"]
    log = llc("-mtriple=x86_64", "-print-after-all", stdin=ir).stderr
    for each in (history, mirlab.parse_log(log)["f"]):
        (lea,) = [i for i in each[0].after.instructions if i.opcode == "LEA64r"]
        assert list(map(str, lea.operands[1:3])) == ["%stack.0." + name.replace("\\22", '"'), "1"]
        assert all(step.after.instructions for step in each)


def test_an_error_never_offers_the_name_asked_for():
    with pytest.raises(MirlabError, match=r"Nearest: (?!.*latecleanup)"):
        traced("nearest-is-itself.mir", target="x86_64", passes="machine-latecleanup", llvm=14)
    with pytest.raises(MirlabError, match=r"nothing defines %0 in f\.(?!.*%0)"):
        tables.lineage(traced("nearest-is-itself.mir", target="x86_64")["f"], "%0")


def test_verify_accepts_a_placeholder_register():
    assert (
        traced("amdgpu-scratch.ll", target="amdgcn", cpu="gfx900", verify=True)["f"].first_finding() is None
    )


def test_no_input_and_no_read_only_file_is_overwritten(tmp_path):
    source, log, locked = (tmp_path / name for name in ("a.ll", "a.log", "locked"))
    source.write_text("define void @f() {\n  ret void\n}\n")
    run = mirlab.trace(source)
    run.save(log)
    locked.write_text("keep")
    locked.chmod(0o444)
    os.link(source, tmp_path / "twin")
    before, saved = {path: path.read_bytes() for path in tmp_path.iterdir()}, mirlab.read_log(log)
    for trace, path in ((run, source), (run, tmp_path / "twin"), (run, locked), (saved, log)):
        for write in (
            trace.save,
            *(lambda to, of=of: mirlab.report(of, to) for of in (trace, trace["f"], trace["f"][0])),
        ):
            with pytest.raises(MirlabError, match=r"own input|read-only"):
                write(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_bad_temporary_folder_is_named(tmp_path, monkeypatch):
    mirlab.trace(ANSWERS / "bundle.c").save(tmp_path / "a.log.gz")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    for work in (
        lambda: mirlab.read_log(tmp_path / "a.log.gz"),
        lambda: mirlab.survey([ANSWERS / "bundle.c"], "passes", ThreadPoolExecutor(1)),
    ):
        with pytest.raises(MirlabError, match=r"temporary folder .*gone"):
            work()


def test_peaks_are_the_first_highest_of_every_stretch():
    values = [3, 1, 4, 4, 0, 9, 2, 9, 5, 3, 5]
    peaks = Peaks(values)
    for start, stop in itertools.combinations(range(len(values) + 1), 2):
        assert peaks.within(start, stop) == values.index(max(values[start:stop]), start)
