import re
import shlex
import shutil
import subprocess
from itertools import pairwise

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.history import catalog
from mirlab.mir.symbols import brief, demangled
from mirlab.toolchain.locate import find_clang, find_llc
from tests import workloads
from tests.workloads import CASES, llc

SAMPLE = CASES / "sample.c"
PIPELINES = [
    ("s390x", 22, 2, False), ("s390x", 22, 0, False), ("aarch64", 22, 2, False), ("aarch64", 22, 2, True),
    ("aarch64", 22, 0, True), ("x86_64", 22, 3, False), ("powerpc64le", 22, 2, False), ("riscv64", 22, 1, False),
    ("x86_64", 19, 2, False), ("x86_64", 14, 2, False), ("aarch64", 14, 2, True), ("s390x", 10, 2, False),
    ("mips", 14, 2, False), ("hexagon", 22, 2, False), ("x86_64", 23, 2, False), ("aarch64", 23, 2, True),
    ("s390x", 23, 0, False),
]  # fmt: skip
NOT_PASSES = re.compile(
    r"Printer|Construction|Manager|Free Machine|Emitter|Frequency|Probability Analysis|Metrics|Register Ma[pt]"
    r"|Stack Slot Analysis|Placement Analysis|CFG Edges|Info Analysis|CSE Info|KnownBits|Reaching|Alias Analysis"
    r"|Loop Information|Tracking Analysis"
)


def clang(path, *flags, version=22):
    command = [find_clang(find_llc(version)).path, "-S", "-emit-llvm", *flags, path, "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("target", "version", "opt", "global_isel"), PIPELINES)
def test_steps_and_assembly_are_clangs(target, version, opt, global_isel):
    history = mirlab.trace(SAMPLE, target=target, llvm=version, opt=opt, global_isel=global_isel)["dispatch"]
    flags = ["-debug-pass=Executions", *["-global-isel", "-global-isel-abort=2"] * global_isel]
    command = [workloads.clang(version), f"-O{opt}", f"--target={history.target}", "-S", "-o", "-", SAMPLE]
    command += [word for flag in flags for word in ("-mllvm", flag)]
    plain = subprocess.run(command, capture_output=True, text=True, check=True)

    ran = re.findall(r"Executing Pass '(.*)' on (?:Function 'dispatch'|Module)", plain.stderr)
    ran = ran[next(i for i, title in enumerate(ran) if catalog.selects(title)) :]
    assert [step.title for step in history] == [title for title in ran if not NOT_PASSES.search(title)]
    assert history.assembly in plain.stdout
    assert "\ndispatch:" in history.assembly
    assert history.assembly.count("End function") == 1
    assert all(step.before is earlier.after for earlier, step in pairwise(history))
    assert "define" in history.ir
    assert history.failure is None


@pytest.mark.slow
def test_old_llc_does_not_hide_an_unregistered_pass():
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", cpu="z196", opt=0, llvm=14)["f"]
    assert [i.opcode for i in history["systemz-copy-physregs"].diff.added] == ["EAR", "EAR"]
    assert not history["phi-node-elimination"].changed


def test_indexing(sample):
    history = sample["sum"]
    first, second = [step for step in history if step.name == "machine-cp"]
    assert (history["machine-cp"], history["machine-cp", 2]) == (first, second)
    assert "machine-cp" in history
    assert ("machine-cp", 3) not in history
    for key, words in [("machine-sce", "machine-cse"), (("machine-cp", 3), "ran 2 times"), (999, "no step")]:
        with pytest.raises(MirlabError, match=words):
            history[key]
    with pytest.raises(MirlabError, match="Nearest: sum"):
        sample["summ"]
    assert sample.get("summ") is None


def test_functions_are_captured_on_demand():
    run = mirlab.trace(SAMPLE)
    assert list(run) == ["sum", "dispatch", "scale"]
    assert "sum" in run
    assert run["scale"] is run["scale"]
    assert list(run._histories) == ["scale"]


def test_command_prints_the_dumps(sample):
    printed = subprocess.run(
        sample["sum"].command, shell=True, capture_output=True, text=True, check=True
    ).stderr
    assert "(machine-cse) on sum" in printed
    assert shlex.split(sample["sum"].command)[-1] == "-"


def test_cpp_ir_text_and_bitcode(tmp_path):
    run = mirlab.trace(code="namespace a { int f(int x) { return x + 1; } }")
    assert run["a::f"] is run["a::f(int)"] is run["_ZN1a1fEi"]
    assert [demangled(name) for name in ("f", "i", "_Z1fv")] == ["f", "i", "f()"]
    assert brief("_ZNK8nlohmann6detail10serializerIiE4dumpERKib") == "serializer::dump"
    ir = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 7\n  ret i32 %y\n}"
    subprocess.run(
        [find_llc().path.parent / "llvm-as", "-o", tmp_path / "f.bc"], input=ir.encode(), check=True
    )
    assert mirlab.trace(tmp_path / "f.bc")["f"].assembly == mirlab.trace(code=ir)["f"].assembly


@pytest.mark.parametrize("version", [14, 22])
def test_mir_input(version):
    (step,) = mirlab.trace(CASES / "cse/in-block.mir", passes=["machine-cse"], llvm=version)["f"]
    assert [i.defs[0].name for i in step.diff.removed] == ["%y"]
    path = CASES / "named-vregs/pipeline.mir"
    history = mirlab.trace(path, target="x86_64", llvm=version)["f"]
    assert "%sum" in history[0].before.vregs
    assert history.assembly in llc("-mtriple=x86_64", path, version=version).stdout


def test_generic_and_allocated_mir_join_the_pipeline_where_they_belong():
    generic = mirlab.trace(CASES / "gisel-cse/legalizer.mir", target="aarch64")["f"]
    assert generic["legalizer"].changed
    assert "udiv" in generic.assembly
    allocated = mirlab.trace(
        code="bb.0:\n  liveins: $r3l\n  $r2l = COPY $r3l\n  Return implicit $r2l", target="s390x"
    )
    assert "greedy" not in allocated["f"]
    assert "lr\t%r2, %r3" in allocated["f"].assembly


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"code": "int f( {"}, "expected parameter declarator"),
        ({"code": "define void @f() {\n  ret i32 0\n}"}, r":2:7: error: value doesn't match"),
        ({"code": "bb.0:\n  NOPE", "target": "s390x"}, "unknown machine instruction name 'NOPE'"),
        ({"code": "#include <stdio.h>", "target": "msp430"}, "stdio.h is not among.*--sysroot"),
        ({"path": SAMPLE, "target": "s390"}, "Nearest: s390x"),
        ({"path": SAMPLE, "target": "s390x", "cpu": "z133"}, "Nearest: z13"),
        ({"path": CASES / "phi/narrow.ll", "target": "s390x", "features": "vectr"}, "Nearest: vector"),
        ({"path": CASES / "cse/load.mir", "passes": ["machine-sce"]}, "Nearest: machine-cse"),
        ({"path": SAMPLE, "passes": ["machine-cse"]}, "only on .mir"),
        ({"path": SAMPLE, "llc_args": ["-no-such-flag"]}, "Unknown command line argument"),
        ({"path": SAMPLE, "opt": 7}, "opt must be"),
        ({"path": SAMPLE, "llvm": 3}, "mirlab install 3"),
        ({"path": "missing.c"}, "cannot read missing.c"),
        ({"path": "clang -O2 -c a.c"}, "Pass a command line as command="),
        ({"path": CASES / "systemz/copy-matrix.tsv"}, "lang="),
        ({}, "either a path or code"),
    ],
)
def test_bad_input_names_the_cause(options, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.trace(**options)


def test_a_cpu_that_the_ir_overrides_is_pointed_out():
    with pytest.warns(mirlab.MirlabWarning, match="target-cpu='z10'"):
        mirlab.trace(code='define void @f() "target-cpu"="z10" {\n ret void\n}', target="s390x", cpu="z15")


@pytest.mark.parametrize("name", ["sample.c", "phi/narrow.ll"])
def test_untidy_source_gives_the_same_assembly(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = f"-é x{(CASES / name).suffix.upper()}"
    text = "\ufeff" + (CASES / name).read_text().rstrip().replace("  ", "\t").replace("\n", " \r\n")
    (tmp_path / path).write_bytes(text.encode())
    untidy, clean = mirlab.trace(path), mirlab.trace(CASES / name)
    assert [h.assembly for h in untidy.values()] == [h.assembly for h in clean.values()]


def test_nothing_goes_stale(tmp_path):
    source, program = tmp_path / "f.c", tmp_path / "llc"
    source.write_text("int f(void) { return 111; } int g(void) { return 0; }")
    program.write_text(f'#!/bin/sh\nexec {find_llc().path} "$@"\n')
    program.chmod(0o755)
    first = mirlab.trace(source, llvm=program)
    source.write_text("int f(void) { return 222; }")
    assert "111" in first["f"].assembly
    assert "222" in mirlab.trace(source, llvm=program)["f"].assembly
    shutil.copy("/bin/true", program)
    with pytest.raises(MirlabError, match="has changed"):
        first["g"]


@pytest.mark.parametrize("passes", [None, ["machine-cse"]])
def test_mir_with_ir_and_several_functions(passes):
    ir = clang(SAMPLE, "-O2", "--target=aarch64-linux-gnu")
    run = mirlab.trace(code=llc("-stop-before=finalize-isel", stdin=ir).stdout, passes=passes)
    assert run.failure is None
    assert all(history["machine-cse"].after.instructions for history in run.values())


@pytest.mark.parametrize("start", ["-run-pass=register-coalescer", "-start-before=register-coalescer"])
def test_an_analysis_that_the_first_pass_asks_for_starts_from_the_input(start):
    ir = clang(SAMPLE, "-O2", "--target=x86_64")
    mir = llc("-stop-before=register-coalescer", stdin=ir).stdout
    first = mirlab.trace(code=mir, llc_args=start)["sum"][0]
    assert first.name == "liveintervals" and first.diff.modified and not first.diff.added
    assert first.before.size == mirlab.parse_mir(mir)["sum"].size


@pytest.mark.parametrize("edited", ["f.c", "k.h"])
def test_assembly_is_of_the_source_that_was_traced(tmp_path, edited):
    (tmp_path / "k.h").write_text("#define K 1.5")
    (tmp_path / "f.c").write_text('#include "k.h"\ndouble f(double x) { return x * K + 1.5; }')
    history = mirlab.trace(tmp_path / "f.c", target="x86_64")["f"]
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("1.5", "9.25"))
    assert "double 1.5" in history.assembly
    assert "9.25" not in history.assembly


@pytest.mark.parametrize("spaces", [2, 4, 8])
def test_mir_indented_with_tabs(spaces):
    clean = llc("-mtriple=s390x", "-stop-before=finalize-isel", CASES / "phi/narrow.ll").stdout
    tabbed = re.sub(rf"(?m)^( {{{spaces}}})+", lambda found: "\t" * (len(found[0]) // spaces), clean)
    expected, history = (mirlab.trace(code=text, target="s390x")["f"] for text in (clean, tabbed))
    assert (history.assembly, history.ir.split()) == (expected.assembly, expected.ir.split())


def test_a_name_that_is_not_utf8():
    (history,) = mirlab.trace(code='define void @"\\E9t\\E9"() {\n ret void\n}', target="s390x").values()
    assert (history.failure, history[-1].after.instructions[-1].opcode) == (None, "Return")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"llc_args": "-stop-after=machine-cs"}, "Nearest: machine-cse"),
        ({"llc_args": "-start-before=gredy"}, "Nearest: greedy"),
        ({"code": "#include <nosuch.h>"}, "-IDIR"),
        ({"target": 5}, "target must be a string"),
        ({"llc_args": 5}, "a list of strings"),
        ({"features": True}, "a list of strings"),
    ],
)
def test_bad_arguments_name_the_cause(options, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.trace(**{"code": "int f(void) { return 1; }", **options})
