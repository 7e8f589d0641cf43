"""The copies in `tables.trail`, and GlobalISel's failures in `tables.combines`."""

import pytest

import mirlab
from mirlab import MirlabWarning, tables

CALL = """declare i32 @g(i32, i32)
define i32 @f(i32 %x, i32 %y) {
  %q = udiv i32 %x, 7
  %a = call i32 @g(i32 %y, i32 %q)
  call void asm sideeffect "", ""()
  %b = call i32 @g(i32 %a, i32 %x)
  ret i32 %b
}"""
BYTE = """define void @f(i8 %y, ptr %p) {
  %q = udiv i8 %y, 7
  store i8 %q, ptr %p
  ret void
}"""


def linked(history):
    return tables.trail(history).dropna(subset="instruction").sort_values("position")


def test_copies_are_linked_and_a_saved_log_keeps_the_links(tmp_path):
    run = mirlab.trace(code=CALL, target="x86_64", llvm=22)
    rows, code = linked(run["f"]), run["f"][0].after.instructions
    # Only the copies of the two arguments come from no node.
    assert list(rows.position) == list(range(2, len(code)))
    copies = rows[rows.instruction.str.contains("COPY")]
    assert set(copies.evidence) == {"inferred"}
    assert [ir.split()[0] for ir in copies.ir] == ["%q", *["%a"] * 3, *["%b"] * 3, "ret"]
    run.save(tmp_path / "saved.log")
    with pytest.warns(MirlabWarning, match="has no `ir`"):
        saved = linked(mirlab.read_log(tmp_path / "saved.log")["f"])
    assert saved.ir.isna().all()
    assert saved[["node", "position", "evidence"]].equals(rows[["node", "position", "evidence"]])


@pytest.mark.parametrize(
    ("target", "abort", "action", "opcode"),
    [
        ("riscv64", 0, "unable to legalize", "G_UMULH"),
        pytest.param("riscv64", 1, "unable to legalize", "G_UMULH", marks=pytest.mark.sweep),
        ("amdgcn", 0, "cannot select", "G_STORE"),
    ],
)
def test_global_isel_says_where_it_gave_up(target, abort, action, opcode):
    flags = [f"-global-isel-abort={abort}"]
    history = mirlab.trace(code=BYTE, target=target, llvm=22, global_isel=True, llc_args=flags)["f"]
    rows = tables.combines(history).query("stage == pass_name")
    [failure] = rows[rows.action == action].itertuples()
    assert opcode in failure.before
    assert (failure.Index, failure.evidence) == (rows.index[-1], "observed")
    # LLVM prints the division once more as it erases it, with the vreg of its replacement.
    assert "\n".join(rows.before).count("G_UDIV") == 1
    assert rows.block.notna().all()
