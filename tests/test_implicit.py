import pytest

import mirlab
from mirlab.tables import implicit_operands
from tests.workloads import CASES


def early_return(llvm):
    path = CASES / "implicit/early-return.mir"
    history = mirlab.trace(path, target="powerpc", passes="ppc-early-ret", llvm=llvm)["f"]
    assert history["ppc-early-ret"].changed
    return implicit_operands(history)


@pytest.mark.parametrize("llvm", [10, 11])
def test_early_return_repeated_them(llvm):
    (row,) = early_return(llvm).itertuples()
    assert (row.opcode, row.duplicates, row.surplus) == ("BCCLR", "$lr $rm", 2)
    assert (row.introduced_by, row.evidence) == ("ppc-early-ret", "inferred")


@pytest.mark.parametrize("llvm", [14, 22])
@pytest.mark.slow
def test_and_no_longer_does(llvm):
    table = early_return(llvm)
    assert table.empty
    assert table.dtypes.equals(early_return(10).dtypes)


def test_an_x86_tail_call():
    history = mirlab.trace(code="int g(int); int f(int x) { return g(x); }", lang="c", target="x86_64")["f"]
    (row,) = implicit_operands(history).itertuples()
    assert (row.opcode, row.introduced_by, row.evidence) == ("TAILJMPd64", "x86-expand-pseudo", "observed")
    assert row.operands == "implicit $rsp, implicit $ssp"
    assert history[row.step].after.instructions[row.position].text == row.instruction


def test_only_the_same_role_counts_and_a_rename_is_no_new_repeat():
    code = """
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $edi
    %a:gr32 = COPY $edi
    %unused:gr32 = MOV32r0 implicit-def dead $eflags, implicit-def dead $eflags
    $eax = COPY %a
    NOOP implicit $eax, implicit-def $eax
    RET 0, $eax, implicit $eax, implicit %a, implicit %a, implicit %a
"""
    table = implicit_operands(mirlab.trace(code=code, target="x86_64")["f"])
    given = table[table.introduced_by == "input"]
    assert list(given.operands) == ["implicit-def $eflags", "implicit %a"]
    assert list(given.surplus) == [1, 2]
    assert given.removed_by[0] == "dead-mi-elimination"
    assert "NOOP" not in set(table.opcode)
