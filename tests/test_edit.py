import copy
import random
from contextlib import suppress

import pytest

import mirlab
from mirlab import MirlabError, edit, tables
from mirlab.edit import Editor, passes
from tests.workloads import CASES, llc

NUMBERED = """
---
name: f
tracksRegLiveness: true
registers:
  - { id: 0, class: gr32 }
  - { id: 1, class: gr32, preferred-register: '%0' }
  - { id: 2, class: gr32 }
  - { id: 3, class: gr32 }
liveins:
  - { reg: '$edi', virtual-reg: '%0' }
body: |
  bb.0:
    liveins: $edi
    %0 = COPY $edi
    %1 = ADD32ri %0, 1, implicit-def dead $eflags
    %2 = ADD32ri %0, 1, implicit-def dead $eflags
    %3 = IMUL32rr killed %1, %0, implicit-def dead $eflags
    $eax = COPY %2
    RET 0, $eax
...
"""


def parse(text=NUMBERED, target="x86_64"):
    return mirlab.parse_mir(text, target=target)["f"]


def accepted(function):
    """The function as llc prints it back, having verified it."""
    result = llc(
        f"-mtriple={function.target}", "-x=mir", "-run-pass=machineverifier", stdin=function.to_mir()
    )
    assert result.returncode == 0, result.stderr
    return parse(result.stdout, function.target)


def test_each_kind_of_edit_shows_in_the_step():
    def rework(f):
        f.definition("%3").erase()
        f.definition("%1").opcode = "SUB32ri"
        one = f.definition("%2").insert_before(f"{f.create_vreg('gr32', 'one')} = MOV32ri 1")
        f.definition("%2").replace(f"%2 = ADD32rr %0, {one.result}, implicit-def dead $eflags")

    step = edit.run_pass(parse(), rework)
    assert step.name == "rework" and step.is_python
    assert [str(i) for i in step.diff.added] == ["%one:gr32 = MOV32ri 1"]
    assert [i.opcode for i in step.diff.removed] == ["IMUL32rr"]
    assert [change.after.opcode for change in step.diff.modified] == ["SUB32ri", "ADD32rr"]
    assert len(tables.instructions(step)) == len(accepted(step.after).instructions) == 6


def test_the_diff_knows_which_of_two_twins_was_edited():
    function = parse("bb.0:\n NOOP\n NOOP\n $eax = MOV32ri 1\nbb.1:\n RET 0")

    def rework(f):
        f.instructions[0].erase()
        f.definition("$eax").move_before(f.block(1))

    diff = edit.run_pass(function, rework).diff
    assert diff.removed[0] is function.instructions[0] and diff.summary == "1 removed, 1 moved"


def test_a_pass_may_return_a_function_or_do_nothing():
    function = parse()
    assert "%x" in edit.run_pass(function, lambda f: edit.rename_vreg(f.original, "%0", "x")).after.vregs
    idle = edit.run_pass(function, lambda f: False)
    assert idle.after is function and not idle.changed


def test_a_misuse_of_the_editor_ends_on_the_users_line():
    def twice(f):
        for i in f.instructions[:1] * 2:
            i.erase()

    with pytest.raises(edit.PassError, match=r"(?s)in twice\n +i\.erase\(\).*has been erased") as caught:
        edit.run_pass(parse(), twice)
    assert "handles.py" not in str(caught.value)


@pytest.mark.parametrize(
    ("misuse", "said"),
    [
        (lambda f: f.create_vreg("gr33"), "Nearest: gr32"),
        (lambda f: f.blocks[0].append("%9 = MOV32ri 1"), "create_vreg"),
        (lambda f: f.blocks[0].append("%0:gr64 = MOV64ri 1"), "already gr32"),
        (lambda f: f.blocks[0].append("%0 = COPY %1 %2"), "expected ','"),
        (lambda f: f.replace_all_uses("%0", "%nothing"), "no vreg %nothing"),
        (lambda f: f.instructions[0].set_operand(5, 1), "has 2 operands"),
        (lambda f: f.block(4), "no block"),
    ],
)
def test_a_refused_edit_changes_nothing(misuse, said):
    f = Editor(parse())
    with pytest.raises(MirlabError, match=said):
        misuse(f)
    assert f.finish() is f.original


def test_replacing_uses_drops_a_kill_that_comes_too_early():
    step = edit.run_pass(parse(), passes.local_cse)
    assert [i.defs[0].name for i in step.diff.removed] == ["%2"]
    assert "killed" not in str(accepted(step.after)) and "$eax = COPY %1" in str(step.after)


def test_constraining_narrows_or_refuses():
    f = Editor(parse())
    assert f.constrain("%0", "gr32_abcd") and f.constrain("%0", "gr32") and not f.constrain("%0", "gr64")
    assert accepted(f.finish()).vregs["%0"].constraint == "gr32_abcd"


def test_a_class_survives_the_only_operand_that_stated_it():
    f = Editor(parse("bb.0:\n %x:gr32 = IMPLICIT_DEF\n $eax = COPY undef %x"))
    f.definition("%x").erase()
    assert accepted(f.finish()).vregs["%x"].constraint == "gr32"


def test_successors_follow_new_branches():
    f = Editor(parse("bb.0:\n NOOP\nbb.1:\n RET 0"))
    detour = f.create_block()
    detour.append("JMP_1 %bb.1")
    f.block(0).append(f"JMP_1 %bb.{detour.number}")
    assert [b.successors for b in f.finish().blocks] == [(2,), (), (1,)]
    assert [b.successors for b in accepted(f.finish()).blocks] == [(2,), (), (1,)]


def test_erasing_the_head_of_a_bundle_does_not_join_it_to_the_one_before():
    f = Editor(parse("bb.0:\n NOOP\n $eax = MOV32ri 1 {\n $ebx = MOV32ri 2\n $ecx = MOV32ri 3\n }"))
    f.definition("$eax").erase()
    assert [i.in_bundle for i in f.finish().instructions] == [False, False, True]


@pytest.mark.parametrize("case", ["same-subreg", "other-subreg", "load", "side-effects", "fp-exception"])
def test_local_cse_removes_as_much_as_machine_cse(case):
    step = mirlab.trace(CASES / "cse" / f"{case}.mir", passes="machine-cse")
    step = next(iter(step.values()))["machine-cse"]
    assert edit.run_pass(step.before, passes.local_cse).diff.removed == step.diff.removed


def test_dead_instructions_go_as_in_llvm():
    text = NUMBERED.replace(
        "RET 0", "%4:gr32 = MOV32rm $rsp, 1, $noreg, 0, $noreg :: (volatile load (s32))\n    RET 0"
    )
    step = mirlab.trace(code=text, target="x86_64", passes="dead-mi-elimination")["f"][0]
    assert len(step.diff.removed) == 2
    assert edit.run_pass(step.before, passes.eliminate_dead_instructions).diff.removed == step.diff.removed


def random_edit(f, chance):
    i, other = chance.choice(f.instructions), chance.choice(f.instructions)
    a, b = (chance.choice(sorted(f.vregs)) for _ in range(2))
    edits = [
        i.erase,
        lambda: i.move_before(other),
        lambda: i.insert_after(other),
        lambda: i.replace(f"{f.create_vreg('gr32bit')} = COPY {a}"),
        lambda: setattr(i, "opcode", other.opcode),
        lambda: i.set_operand(0, a),
        lambda: f.replace_all_uses(a, b),
        lambda: f.constrain(a, "addr32bit"),
        lambda: f.rename_vreg(a, f"v{chance.randrange(50)}"),
        lambda: i.block.live_ins.append("$r5d"),
        lambda: f.properties.discard("IsSSA"),
        lambda: edit.CSEBuilder(i, "copy-only").copy("gr32bit", a),
        lambda: edit.union_implicit_ops(i, other),
    ]
    with suppress(MirlabError):
        chance.choice(edits)()


@pytest.mark.parametrize("seed", range(25))
def test_edits_never_alter_the_snapshot(sample, seed):
    chance = random.Random(seed)
    snapshot = sample["sum"][chance.choice(["machine-cse", "phi-node-elimination"])].after
    twin, text, vregs = copy.deepcopy(snapshot.blocks), snapshot.to_mir(), dict(snapshot.vregs)
    f, results = Editor(snapshot), []
    for _ in range(30):
        random_edit(f, chance)
        results.append((f.finish(), f.finish().to_mir()))
    assert results[-1][1] != text
    assert (snapshot.blocks, snapshot.to_mir(), dict(snapshot.vregs)) == (twin, text, vregs)
    assert all(result.to_mir() == printed for result, printed in results)


def test_names_are_case_sensitive_unique_and_apart_from_physregs():
    function = edit.rename_vreg(edit.rename_vreg(parse(), "%0", "eax"), "%2", "%EAX")
    assert "$eax = COPY %EAX" in str(accepted(function)) and "%eax:gr32 = COPY $edi" in str(function)
    with pytest.raises(MirlabError, match="already a vreg named %eax"):
        edit.rename_vreg(function, "%1", "eax")


@pytest.mark.parametrize("name", ["a-b", "_x", "a$b", "-1", "%$x", "implicit", "stacks"])
def test_odd_names_that_llc_reads_are_allowed(name):
    assert f"%{name.removeprefix('%')}" in accepted(edit.rename_vreg(parse(), "%0", name)).vregs


@pytest.mark.parametrize("name", ["", "1st", "7", "a.b", "a b", "é", '"q"', "subreg", "stack", "$eax", 3])
def test_names_that_llc_rejects_or_misreads_are_refused(name):
    with pytest.raises(MirlabError, match=r"name"):
        edit.rename_vreg(parse(), "%0", name)


def test_round_trips_leave_the_registers_table_the_same_size():
    function = edit.rename_vreg(parse(), "%1", "sum")
    for _ in range(4):
        function = parse(function.to_mir())
        assert [row.name for row in function.declared] == ["%0", "%2", "%3"]


def test_names_come_from_arguments_ir_values_and_opcodes():
    path = CASES / "phi" / "narrow.ll"
    module = mirlab.parse_mir(llc("-mtriple=aarch64", "-O0", "-stop-after=irtranslator", path).stdout)
    named = edit.name_vregs(module["f"])
    assert {"%arg_x0", "%p_val", "%q_val", "%phi", "%udiv", "%trunc", "%trunc_2"} <= set(named.vregs)
    text = mirlab.Module({"f": named}, module.ir).to_mir()
    assert llc("-x=mir", "-run-pass=machineverifier", stdin=text).returncode == 0


def test_copy_repeats_implicit_operands_and_union_does_not():
    dst, src = (
        "BCLR $cr5lt, implicit $lr, implicit $rm",
        "BLR implicit $lr, implicit $rm, implicit killed $r3",
    )
    assert sum(r.is_implicit for r in edit.copy_implicit_ops(dst, src).registers) == 5
    assert str(edit.union_implicit_ops(dst, src)) == f"{dst}, implicit killed $r3"


@pytest.mark.parametrize(
    ("dst", "src", "union"),
    [
        ("A implicit $cc", "B implicit-def $cc", "A implicit $cc, implicit-def $cc"),
        ("A $r3", "B implicit $r3, implicit $r3", "A $r3, implicit $r3"),
        ("A implicit-def dead $cc", "B implicit-def $cc", "A implicit-def $cc"),
    ],
)
def test_union_keeps_roles_apart(dst, src, union):
    assert str(edit.union_implicit_ops(dst, src)) == union


def test_only_copy_takes_a_regmask():
    assert str(edit.copy_implicit_ops("A", "CALL @f, csr_64, implicit $rsp")) == "A csr_64, implicit $rsp"
    with pytest.raises(MirlabError, match="regmask"):
        edit.union_implicit_ops("A", "CALL @f, csr_64, implicit $rsp")
