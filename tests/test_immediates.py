"""Packed immediates, decoded as the assembly has them."""

import re

import pytest

import mirlab
from mirlab.explain.immediates import Immediates
from mirlab.explain.meanings import meaning
from mirlab.view.payload import Payload
from tests.workloads import CASES, in_sweep


def decoded(history, opcode, step=-1):
    immediates = Immediates(history[-1].after, history.assembly)
    return [immediates.of(each) for each in history[step].after.instructions if each.opcode == opcode]


@pytest.mark.parametrize(
    "cpu", ["gfx1100", *in_sweep("gfx900", "gfx600", "gfx803", "gfx942", "gfx1030", "gfx1200")]
)
def test_every_packed_operand_of_a_kernel(cpu):
    history = mirlab.trace(CASES / "kernel.cl", target="amdgcn-amd-amdhsa", cpu=cpu)["blur"]
    mnemonics = {
        "S_WAITCNT": "s_waitcnt",
        "S_DELAY_ALU": "s_delay_alu",
        "S_WAITCNT_DEPCTR": "s_waitcnt_depctr|s_wait_alu",
        "S_SENDMSG": "s_sendmsg",
        "S_GETREG_B32": r"s_getreg_b32 s\d+,",
    }
    for opcode, start in mnemonics.items():
        expected = re.findall(rf"^\t(?:{start}) (.*\(.*)", history.assembly, re.M)
        assert [text for each in decoded(history, opcode) for text in each.operands.values()] == expected
    assert "hwreg(HW_REG_" in decoded(history, "S_GETREG_B32", step=0)[0].line
    assert "swizzle(SWAP,1)" in decoded(history, "DS_SWIZZLE_B32", step=0)[0].line


@pytest.mark.parametrize(
    ("target", "body", "opcode", "line", "operands"),
    [
        ("aarch64", "a & 0xff0", "ANDWri", "and w0, w0, #0xff0", {2: "#0xff0"}),
        ("aarch64", "a + (b >> 3)", "ADDWrs", "add w0, w0, w1, asr #3", {3: "asr #3"}),
        ("aarch64", "a << 3", "UBFMWri", "lsl w0, w0, #3", {}),
        ("armv7", "a + (b >> 3)", "ADDrsi", "add r0, r0, r1, asr #3", {3: "asr #3"}),
        ("powerpc64le", "(a << 3) / b", "RLWINM", "slwi 3, 3, 3", {}),
    ],
)
def test_right_after_selection(target, body, opcode, line, operands):
    history = mirlab.trace(code=f"int f(int a, int b) {{ return {body}; }}", target=target)["f"]
    assert decoded(history, opcode, "finalize-isel") == [(line, operands)]


def test_a_vtype_reaches_the_explorer():
    code = "define <4 x i32> @f(<4 x i32> %a) {\n %b = add <4 x i32> %a, %a\n ret <4 x i32> %b\n}"
    payload = Payload(mirlab.trace(code=code, target="riscv64", features="v")["f"], in_parts=True)
    printed = payload.meanings()["printed"]
    part = payload.part(range(len(payload._history)))
    lines = [n for n, words in part["lines"].items() if "oPseudoVSETIVLI" in map(part["words"].get, words)]
    assert lines and all(printed[n]["operands"] == {2: "e32, m1, ta, ma"} for n in lines)


def test_plain_numbers_get_nothing():
    history = mirlab.trace(code="long f(long *a) { return a[3] + 5; }", target="powerpc64le")["f"]
    assert decoded(history, "LD") + decoded(history, "ADDI8") == [None, None]


def test_neither_a_register_list_nor_a_neighbours_line_is_taken_for_a_number():
    code = "typedef int v __attribute__((vector_size(16), aligned(4))); v f(v *p) { return *p + *p; }"
    history = mirlab.trace(code=code, target="armv7a-linux-gnueabihf", cpu="cortex-a9")["f"]
    assert decoded(history, "VLD1q32") == [None]
    code = "long f(long (**p)(long, long), long *q) { return p[24](q[1], q[2]) + q[3]; }"
    history = mirlab.trace(code=code, target="powerpc64le")["f"]
    assert "ld 2, 24(1)" in history.assembly and set(decoded(history, "LD")) == {None}


def test_a_form_does_not_show_the_fields_of_a_sample_value():
    assert meaning("S_WAITCNT", "amdgcn").form == "s_waitcnt ‹input 1›"
    assert meaning("S_GETREG_B32", "amdgcn").form == "s_getreg_b32 ‹result›, ‹input 1›"
