import pytest

import mirlab
from mirlab.analysis import pressure as analysis
from mirlab.analysis.liveness import live_in_vregs, live_ranges
from mirlab.analysis.registers import register_file
from tests import allocation_oracles as oracles


def pressure(function):
    return analysis.pressure(function, register_file(function))


def main_sets(function):
    return analysis.main_sets(function, register_file(function))


def function(body, target="x86_64"):
    text = "---\nname: f\ntracksRegLiveness: true\nbody: |\n" + "".join(f"  {x}\n" for x in body.split("\n"))
    return mirlab.parse_mir(text, target=target)["f"]


LOOP = """
bb.0:
  successors: %bb.2
  liveins: $edi
  %0:gr32 = COPY $edi
  %1:gr32 = MOV32ri 0
  JMP_1 %bb.2
bb.1:
  successors:
  $eax = COPY %3
  RET 0, $eax
bb.2:
  successors: %bb.2, %bb.1
  %2:gr32 = PHI %1, %bb.0, %3, %bb.2
  %3:gr32 = ADD32rr %2, %0, implicit-def $eflags
  JCC_1 %bb.2, 5, implicit $eflags
  JMP_1 %bb.1
"""


def test_a_range_has_holes_and_a_phi_reads_in_the_predecessor():
    assert live_ranges(function(LOOP)) == {
        "%0": [(0, 2), (5, 8)],
        "%1": [(1, 2)],
        "%3": [(3, 3), (6, 8)],
        "%2": [(5, 6)],
        "$eax": [(3, 4)],
        "$edi": [(0, 0)],
    }


def test_a_vreg_is_live_into_a_block_unless_only_a_phi_reads_it():
    assert live_in_vregs(function(LOOP)) == {0: set(), 1: {"%3"}, 2: {"%0"}}


def test_vregs_need_no_target_facts():
    unknown = function(LOOP, target="xtensa")
    assert live_ranges(unknown) == {r: each for r, each in live_ranges(function(LOOP)).items() if r[0] == "%"}
    assert pressure(unknown) == {}
    assert main_sets(unknown) == []


def test_pressure_counts_whole_registers():
    found = function(LOOP)
    assert main_sets(found) == ["GR16"]
    assert pressure(found)["GR16"].limit == 15
    assert pressure(found)["GR16"].values == [1, 2, 2, 1, 1, 2, 2, 2, 2]


def test_dead_undef_and_debug_operands_keep_nothing_alive():
    body = """
bb.0:
  %0:gr32 = MOV32ri 1
  %1:gr32 = MOV32ri 2
  DBG_VALUE %0, $noreg
  %2:gr32 = ADD32rr undef %0, %1, implicit-def $eflags
"""
    assert live_ranges(function(body)) == {"%0": [(0, 0)], "%1": [(1, 3)], "%2": [(3, 3)]}


HALVES = """
bb.0:
  %0:gr64bit = LGHI 1
  %1:gr32bit = LHI 2
  %0.subreg_l32:gr64bit = LHI 3
  %2:gr32bit = COPY %0.{read}
"""


@pytest.mark.parametrize(("read", "expected"), [("subreg_l32", [(0, 0), (2, 3)]), ("subreg_h32", [(0, 3)])])
def test_a_partial_write_ends_only_its_own_lanes(read, expected):
    assert live_ranges(function(HALVES.format(read=read), "s390x"))["%0"] == expected


def test_without_facts_a_partial_write_keeps_the_whole():
    assert live_ranges(function(HALVES.format(read="subreg_l32"), "xtensa"))["%0"] == [(0, 3)]


def test_an_undef_write_starts_the_range_though_other_lanes_are_read():
    body = """
bb.0:
  %1:gr32bit = LHI 2
  undef %0.subreg_l32:gr64bit = LHI 3
  %2:gr64bit = COPY %0
"""
    assert live_ranges(function(body, "s390x"))["%0"] == [(1, 2)]


def test_a_regmask_ends_what_it_does_not_preserve():
    body = """
bb.0:
  liveins: $rbx, $rcx
  NOOP
  CALL64pcrel32 &g, csr_64, implicit $rsp
  NOOP
  RET 0, implicit $rbx, implicit $rcx
"""
    assert live_ranges(function(body)) == {"$rbx": [(0, 3)]}


def test_an_early_clobber_result_cannot_share_with_an_input():
    body = "bb.0:\n  %0:gpr64 = MOVi64imm 1\n  {}%1:gpr64 = COPY %0"
    peaks = [pressure(function(body.format(f), "aarch64"))["GPR32"].peak for f in ("", "early-clobber ")]
    assert peaks == [1, 2]


@pytest.mark.parametrize(
    ("target", "reg_class", "pressure_set", "needed", "limit"),
    [
        ("x86_64", "gr8", "GR16", 4, 15),
        ("x86_64", "vr128", "FR16X", 4, 16),
        ("x86_64", "vr128x", "FR16X", 4, 32),
        ("i386", "gr32", "GR16", 4, 7),
        ("s390x", "gr64bit", "GR32Bit", 4, 15),
        ("s390x", "gr128bit", "GRX32Bit", 16, 30),
        ("aarch64", "qq", "FPR8", 8, 32),
        ("arm", "spr", "DPR", 2, 32),
    ],
)
def test_four_values_of_a_class(target, reg_class, pressure_set, needed, limit):
    defs = "".join(f"  %{n}:{reg_class} = IMPLICIT_DEF\n" for n in range(4))
    found = pressure(function(f"bb.0:\n{defs}  FAKE_USE %0, %1, %2, %3", target))[pressure_set]
    assert (found.peak, found.limit) == (needed, limit)


def test_live_ins_are_those_that_llc_computes(png):
    counts = oracles.against_live_ins(png)
    assert list(counts) == ["live-ins as llc lists them"]
    assert counts.total() > 500


def test_each_kill_flag_ends_a_range(png):
    flagged = png["livevars"].after
    ends = {(name, last) for name, each in live_ranges(flagged).items() for _, last in each}
    kills = {
        (r.name, position)
        for position, instruction in enumerate(flagged.instructions)
        for r in instruction.uses
        if r.is_virtual and "killed" in r.flags and not instruction.is_phi
    }
    assert len(kills) > 300
    assert kills <= ends


def test_what_the_allocator_leaves_fits(png):
    assert pressure(png["machine-scheduler"].after)["GR16"].peak > 15
    for side in (png["virtregrewriter"].before, png["virtregrewriter"].after):
        assert all(each.peak <= each.limit for each in pressure(side).values())
