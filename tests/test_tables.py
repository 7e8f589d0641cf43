import pytest

import mirlab
from mirlab import plots, tables


def test_passes(sample):
    history = sample["sum"]
    frame = tables.passes(history)
    assert list(frame.pass_name) == [step.name for step in history]
    assert list((frame.added - frame.removed).cumsum()) == list(frame.instructions)
    assert frame.vregs.iloc[-1] == 0
    assert list(tables.passes(sample).function.unique()) == list(sample)


def test_blocks_and_instructions():
    text = "bb.0:\n HINT 0\nbb.1:\n HINT 0\nbb.2:\n CBZW $w0, %bb.2\nbb.3:\n CBZW $w0, %bb.1\nbb.4:\n RET_ReallyLR"
    function = mirlab.parse_mir(text, target="aarch64")["f"]
    blocks = tables.blocks(function)
    assert list(blocks.loop_depth) == [0, 1, 2, 1, 0]
    assert list(blocks.successors) == [[1], [2], [2, 3], [1, 4], []]
    assert tables.instructions(function).iloc[2][["block", "opcode", "text"]].tolist() == [
        2,
        "CBZW",
        "CBZW $w0, %bb.2",
    ]


def test_vregs_tell_classes_from_banks():
    text = (
        "bb.0:\n %a:gpr(s32) = COPY $w0\n %b:gpr32(s32) = G_ADD %a, %a\n %c:_(s1) = G_TRUNC %b\n DBG_VALUE %c"
    )
    frame = tables.vregs(mirlab.parse_mir(text, target="aarch64")["f"]).fillna({"reg_class": "", "bank": ""})
    assert frame[["vreg", "reg_class", "bank", "type", "defs", "uses"]].values.tolist() == [
        ["%a", "", "gpr", "s32", 1, 2], ["%b", "gpr32", "", "s32", 1, 1], ["%c", "", "", "s1", 1, 0],
    ]  # fmt: skip
    assert frame.loc[1, ["size", "members"]].tolist() == [32, 32]


@pytest.mark.parametrize("table", [tables.instructions, tables.blocks, tables.vregs])
def test_empty_tables_keep_their_dtypes(sample, table):
    empty = table(mirlab.parse_mir("name: f")["f"])
    assert empty.empty
    assert empty.dtypes.equals(table(sample["sum"][0].after).dtypes)


def test_pipeline_plot(sample):
    changed = tables.passes(sample["sum"]).query("changed")
    instructions, vregs = plots.pipeline(sample["sum"]).axes[0].lines
    assert list(instructions.get_ydata()) == list(changed.instructions)
    assert list(vregs.get_ydata()) == list(changed.vregs)
