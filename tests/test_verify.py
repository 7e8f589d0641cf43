import re
from itertools import product

import pytest

import mirlab
from mirlab.analysis.verify import verify
from tests.workloads import CASES, llc


def mir(body, header="tracksRegLiveness: true"):
    lines = "\n".join(f"  {line.strip()}" for line in body.strip().split("\n"))
    return f"---\nname: f\n{header}\nbody: |\n{lines}\n...\n"


def found(text, target):
    return [(f.rule, f.severity) for f in verify(mirlab.parse_mir(text, target=target))]


def errors(subject):
    return [finding for finding in verify(subject) if finding.severity == "error"]


def llc_refuses(text, target):
    return llc(f"-mtriple={target}", "-run-pass=none", "-x=mir", stdin=text).returncode != 0


@pytest.mark.parametrize("path", sorted((CASES / "named-vregs").glob("*.mir")), ids=lambda p: p.stem)
def test_named_vregs_are_refused_exactly_when_llc_refuses_them(path):
    try:
        refused = bool(errors(mirlab.read_mir(path, target="x86_64")))
    except mirlab.ParseError:
        refused = True
    assert refused == llc_refuses(path.read_text(), "x86_64")


DIAMOND = """
    bb.0:
    %a:gr32 = IMPLICIT_DEF
    JCC_1 %bb.2, 4, implicit undef $eflags
    bb.1:
    %b:gr32 = IMPLICIT_DEF
    bb.2:
"""
BODIES = [
    (None, DIAMOND + "%m:gr32 = PHI %a, %bb.0, %b, %bb.1"),
    (None, DIAMOND + "%m:gr32 = PHI undef %b, %bb.0, %b, %bb.1"),
    ("phi-predecessors", DIAMOND + "%m:gr32 = PHI %a, %bb.0"),
    ("phi-predecessors", DIAMOND + "%m:gr32 = PHI %a, %bb.0, %b, %bb.1, %a, %bb.2"),
    ("phi-type", DIAMOND + "%m:_(s32) = G_PHI %a, %bb.0, %b, %bb.1"),
    ("ssa", DIAMOND + "%m:gr32 = PHI %b, %bb.0, %b, %bb.1"),
    ("ssa", DIAMOND + "$eax = COPY %b"),
    ("ssa", "bb.0:\n$eax = COPY %ghost:gr32"),
    ("operand-class", "bb.0:\n%a:gr64 = IMPLICIT_DEF\n%b:gr32 = BSWAP32r %a"),
    ("operand-class", "bb.0:\n%a:gr32 = IMPLICIT_DEF\n%b:gr32 = MOVZX32rr8 %a.sub_16bit"),
    ("operand-class", "bb.0:\n$rax = MOV32ri 1"),
    (None, "bb.0:\n%a:gr32_abcd = IMPLICIT_DEF\n%b:gr32 = MOVZX32rr8 %a.sub_8bit_hi"),
    ("missing-class", "bb.0:\n%a = IMPLICIT_DEF"),
    ("missing-type", "bb.0:\n%a:gpr = G_IMPLICIT_DEF"),
    ("unknown-class", "bb.0:\n%a:gr33 = IMPLICIT_DEF"),
    ("unknown-register", "bb.0:\n$eaxx = IMPLICIT_DEF"),
    ("unknown-subregister", "bb.0:\n%a:gr64 = IMPLICIT_DEF\n$eax = COPY %a.sub_33bit"),
]


@pytest.mark.parametrize(("rule", "body"), BODIES)
def test_each_error_is_one_that_llc_reports(rule, body):
    assert found(mir(body), "x86_64") == ([(rule, "error")] if rule else [])
    assert llc_refuses(mir(body), "x86_64") == bool(rule)


def test_a_second_definition_is_an_error_only_in_a_function_said_to_be_ssa():
    body = "bb.0:\n%a:gr32 = MOV32ri 1\n%a:gr32 = MOV32ri 2"
    assert found(mir(body), "x86_64") == []
    assert found(mir(body, "isSSA: true"), "x86_64") == [("ssa", "error")]
    assert llc_refuses(mir(body, "isSSA: true"), "x86_64")
    assert found(mir("bb.0:\n" + "%a:_(s8) = G_IMPLICIT_DEF\n" * 2), "x86_64") == [("ssa", "warning")]


def test_a_use_before_the_definition():
    assert found(mir("bb.0:\n$eax = COPY %a\n%a:gr32 = MOV32ri 1"), "x86_64") == [("ssa", "error")]


def test_phi_type_needs_no_target_and_names_the_operand():
    function = mirlab.read_mir(CASES / "phi" / "type-mismatch.mir")["f"]
    [finding] = verify(function)
    assert (finding.rule, finding.severity, finding.message) == (
        "phi-type",
        "error",
        "%m is s32, but %r is s16",
    )
    assert function.instructions[finding.position] is finding.instruction
    assert repr(finding) == "<Finding error phi-type: %m is s32, but %r is s16>"


def test_a_repeated_implicit_operand_is_a_warning():
    assert found(mir("bb.0:\nBLR implicit $lr, implicit $rm, implicit $lr"), None) == [
        ("duplicate-implicit", "warning")
    ]
    assert found(mir("bb.0:\nNOP implicit $lr, implicit-def $lr"), None) == []


DESTINATIONS = "r2l r2h r2d r2q f0h f16h f0s f16s f0d f16d f0q v16 a2 cc"
SOURCES = "r4l r4h r4d r4q f4h f20h f4s f20s f4d f20d f4q v20 a4 cc"


def test_a_copy_is_impossible_exactly_when_llc_expands_it_to_nonsense():
    pairs = enumerate(product(DESTINATIONS.split(), SOURCES.split()))
    text = mir(
        "".join(f"bb.{n}:\nliveins: ${b}\n${a} = COPY ${b}\nReturn implicit ${a}\n" for n, (a, b) in pairs),
        "",
    )
    flags = "-mtriple=s390x", "-mcpu=z13", "-run-pass=postrapseudos", "-verify-machineinstrs", "-x=mir"
    blamed = set(map(int, re.findall(r"- basic block: %bb\.(\d+)", llc(*flags, stdin=text).stderr)))
    function = mirlab.parse_mir(text, target="s390x")["f"]
    assert {function.block_at(f.position).number for f in errors(function)} == blamed
    assert {f.rule for f in verify(function)} == {"impossible-copy"}


@pytest.mark.parametrize(
    ("copy", "warned"),
    [
        ("%a:grx32bit = COPY $a0", True),
        ("%a:grx32bit = COPY $cc", True),
        ("$a0 = COPY %x", True),
        ("%a:gr32bit = COPY $a0", False),
        ("$cc = COPY %x", False),
    ],
)
def test_an_unconstrained_copy_matters_only_after_ssa(copy, warned):
    body = f"bb.0:\n%x:grx32bit = IMPLICIT_DEF\n{copy}"
    assert found(mir(body), "s390x") == []
    assert found(mir(body, "isSSA: false"), "s390x") == [("unconstrained-copy", "warning")] * warned


@pytest.mark.slow
def test_the_ear_bug_of_llvm_10_is_found_in_its_log(tmp_path):
    flags = "-mtriple=s390x", "-mcpu=z196", "-O0", "-print-after-all", CASES / "systemz" / "ear-bug.ll"
    (tmp_path / "old.log").write_text(llc(*flags, version=10).stderr)
    history = mirlab.read_log(tmp_path / "old.log")["f"]
    assert {f.rule for f in verify(history["phi-node-elimination"])} == {"unconstrained-copy"}
    assert {f.rule for f in errors(history["postrapseudos"].before)} == {"impossible-copy"}
    assert ("operand-class", "$r0h = EAR $a0") in [(f.rule, str(f.instruction)) for f in errors(history[-1])]
    (tmp_path / "new.log").write_text(llc(*flags, version=11).stderr)
    assert [f for step in mirlab.read_log(tmp_path / "new.log")["f"] for f in verify(step)] == []


@pytest.mark.parametrize(("llvm", "target"), [(10, "aarch64"), (14, "x86_64"), (19, "s390x")])
def test_no_error_on_what_llc_printed(llvm, target):
    run = mirlab.trace(CASES / "sample.c", target=target, llvm=llvm)
    assert [f for history in run.values() for step in history for f in errors(step)] == []


def test_no_error_on_real_code(png):
    assert [f for step in png for f in errors(step)] == []


def test_a_dump_from_another_llvm_is_not_blamed_for_its_classes():
    dump = "# Machine code for function f: IsSSA\nbb.0:\n  %0:retired = MOV32ri 1\n  %1:gr64 = MOV32ri 1\n"
    assert found(dump, "x86_64") == [("operand-class", "warning")]


def test_anything_else_is_refused():
    with pytest.raises(mirlab.MirlabError, match="a function, a step or a module, not str"):
        verify("f.mir")


def test_a_second_definition_in_a_dump_is_an_error_only_while_liveness_is_tracked():
    body = "bb.0:\n  %0:gr32 = IMPLICIT_DEF\n  %0:gr32 = IMPLICIT_DEF\n"
    for properties, severity in (("IsSSA, TracksLiveness", "error"), ("IsSSA", "warning")):
        module = mirlab.parse_mir(f"# Machine code for function f: {properties}\n{body}")
        assert [finding.severity for finding in mirlab.verify(module)] == [severity]
