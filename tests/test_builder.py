import re

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.edit import Builder, CSEBuilder, Editor
from tests.workloads import CASES, llc

GENERIC = """
bb.0:
  liveins: $w0, $w1
  %a:_(s32) = COPY $w0
  %b:_(s32) = COPY $w1
  %early:_(s32) = G_SUB %a, %b
  %late:_(s32) = G_ADD %a, %b
  $w0 = COPY %late
bb.1:
  RET_ReallyLR
"""


def editor(text=GENERIC, target="aarch64"):
    return Editor(mirlab.parse_mir(text, target=target)["f"])


def translated(*flags):
    path = CASES / "gisel-cse" / "on-off.ll"
    result = llc("-mtriple=aarch64", "-O2", "-global-isel", "-stop-after=irtranslator", *flags, path)
    return mirlab.parse_mir(result.stdout)["f"]


def test_full_agrees_with_irtranslator():
    """Replay what irtranslator builds with CSE off, and compare with what it builds with CSE on."""
    off, on = translated("-enable-cse-in-irtranslator=0"), translated()
    f = Editor(off)
    requests = [(i.block, i.value) for i in f.instructions if i.opcode in ("G_MUL", "G_ADD", "G_XOR")]
    for _, request in requests:
        f.definition(request.defs[0]).erase()
    builder = CSEBuilder(f)
    for block, i in requests:
        builder.move_to(next((c for c in block if c.result == "$w0"), block))
        builder.build(i.opcode, i.defs[0].name, *i.uses, flags=i.flags)

    # llc repeats a type on some inputs, which means nothing.
    assert re.sub(r"(%\d+)\(\w+\)", r"\1", str(f.finish())) == re.sub(r"(%\d+)\(\w+\)", r"\1", str(on))
    decisions = builder.decisions()
    assert list(decisions.decision[:5]) == ["miss", "hit", "miss", "miss", "folded"]
    assert decisions.hit.sum() == 1


@pytest.mark.parametrize(
    ("config", "hits"),
    [("full", ["G_CONSTANT", "G_MUL"]), ("constant-only", ["G_CONSTANT"]), ("copy-only", ["COPY"])],
)
def test_each_configuration_covers_its_opcodes(config, hits):
    builder = CSEBuilder(editor(), config)
    for _ in range(2):
        builder.constant("s32", 7)
        builder.build("G_MUL", "s32", "%a", "%b")
        builder.copy("s32", "%a")
        builder.copy("s32", "$w0")
        builder.build("G_ICMP", "s1", "intpred(eq)", "%a", "%b")
    assert list(builder.decisions().query("hit").opcode) == hits


@pytest.mark.parametrize(
    ("operation", "opcode"),
    [
        *[(f"{name} float %a, %b", f"G_{name.upper()}") for name in ("fadd", "fsub", "fmul", "fdiv", "frem")],
        ("call float @llvm.minnum(float %a, float %b)", "G_FMINNUM"),
        ("call float @llvm.fabs(float %a)", "G_FABS"),
        ("call float @llvm.sqrt(float %a)", "G_FSQRT"),
        ("fneg float %a", "G_FNEG"),
        ("fcmp oeq float %a, %b", "G_FCMP"),
        ("select i1 %c, float %a, float %b", "G_SELECT"),
        ("sext i1 %c to i32", "G_SEXT"),
    ],
)
def test_full_covers_what_irtranslator_covers(operation, opcode):
    code = (
        f"define void @f(float %a, float %b, i1 %c) {{\n %x = {operation}\n %y = {operation}\n ret void\n}}"
    )
    flags = (
        "-mtriple=aarch64",
        "-global-isel",
        "-disable-cgp",
        "-start-before=irtranslator",
        "-stop-after=irtranslator",
    )
    f = Editor(mirlab.parse_mir(llc(*flags, stdin=code).stdout)["f"])
    built = [i for i in f.instructions if i.opcode == opcode]
    again = CSEBuilder(f).build(opcode, f.kind_of(built[0]), *built[0].operands[1:], flags=built[0].flags)
    assert (again is built[0]) == (len(built) == 1)


def test_the_result_type_and_the_block_are_in_the_key():
    f = editor()
    builder = CSEBuilder(f)
    built = [builder.build("G_TRUNC", kind, "%a") for kind in ("s8", "s16")]
    builder.move_to(f.block(1))
    built.append(builder.build("G_TRUNC", "s8", "%a"))
    assert len(set(built)) == 3 and f.block(1).instructions[0] is built[2]


def test_a_later_hit_moves_up_to_dominate():
    f = editor()
    builder = CSEBuilder(f.definition("%early"))
    builder.build("G_MUL", "s32", builder.build("G_ADD", "s32", "%a", "%b"), "%a")
    assert [i.opcode for i in f.block(0)][2:5] == ["G_ADD", "G_MUL", "G_SUB"]
    assert list(builder.decisions().moved) == [True, False]


def test_a_hit_on_the_insertion_point_steps_past_it():
    f = editor()
    builder = CSEBuilder(f.definition("%early"))
    builder.build("G_MUL", "s32", builder.build("G_SUB", "s32", "%a", "%b"), "%a")
    assert [i.opcode for i in f.block(0)][2:5] == ["G_SUB", "G_MUL", "G_ADD"]


def test_an_edited_instruction_is_no_longer_a_hit():
    f = editor()
    builder = CSEBuilder(f)
    f.definition("%late").opcode = "G_OR"
    f.definition("%early").erase()
    for opcode in ("G_ADD", "G_SUB", "G_OR"):
        builder.build(opcode, "s32", "%a", "%b")
    assert list(builder.decisions().hit) == [False, False, True]


@pytest.mark.parametrize(("in_key", "hits"), [(True, [False, True, False]), (False, [False, True, True])])
def test_subregister_copies_merge_wrongly_without_the_subregister(in_key, hits):
    builder = CSEBuilder(
        editor("bb.0:\n %x:gr64bit = COPY $r2d", "s390x"), "copy-only", subregister_in_key=in_key
    )
    for source in ("%x.subreg_l32", ("%x", "subreg_l32"), "%x.subreg_h32"):
        builder.copy("grx32bit", source)
    assert list(builder.decisions().hit) == hits


@pytest.mark.parametrize(
    "opcode", ["add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "shl", "lshr", "ashr"]
)
def test_folding_agrees_with_irtranslator(opcode):
    code = f"define i8 @f() {{\n %r = {opcode} i8 -101, 3\n ret i8 %r\n}}"
    flags = ("-mtriple=aarch64", "-O0", "-global-isel", "-stop-after=irtranslator")
    theirs = Editor(mirlab.parse_mir(llc(*flags, stdin=code).stdout)["f"])
    extension = next(i for i in theirs.instructions if i.opcode == "G_ANYEXT")
    builder = CSEBuilder(editor())
    ours = builder.build(f"G_{opcode.upper()}", "s8", builder.constant("s8", -101), builder.constant("s8", 3))
    assert ours.operands[1] == theirs.definition(extension.uses[0]).operands[1]


def test_division_by_zero_is_not_folded():
    builder = CSEBuilder(editor())
    assert (
        builder.build("G_UDIV", "s8", builder.constant("s8", 1), builder.constant("s8", 0)).opcode == "G_UDIV"
    )


def test_a_function_built_from_nothing_passes_llcs_verifier():
    builder = Builder(mirlab.parse_mir("bb.0:\n liveins: $edi", target="x86_64")["f"])
    builder.build("RET", None, 0, "$eax")
    x = builder.copy("gr32", "$edi")
    total = builder.build("ADD32rr", "gr32", x, x)
    builder.copy("$eax", total)
    assert str(total) == "%1:gr32 = ADD32rr %0, %0, implicit-def $eflags"
    result = llc("-mtriple=x86_64", "-x=mir", "-run-pass=machineverifier", stdin=builder.finish().to_mir())
    assert result.returncode == 0, result.stderr


def test_decisions_have_their_dtypes_when_empty():
    builder = CSEBuilder(editor())
    empty = builder.decisions()
    builder.constant("s32", 1)
    assert empty.empty and empty.dtypes.equals(builder.decisions().dtypes)


def test_bad_requests_are_refused():
    with pytest.raises(MirlabError, match="Nearest: copy-only"):
        CSEBuilder(editor(), "copy_only")
    with pytest.raises(MirlabError, match="no vreg %c"):
        Builder(editor()).build("G_ADD", "s32", "%a", "%c")
    with pytest.raises(MirlabError, match="integer of a type"):
        Builder(editor()).constant("gpr32", 1)
