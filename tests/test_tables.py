from dataclasses import make_dataclass
from enum import Enum
from typing import Literal

import pytest

import mirlab
from mirlab import plots, tables
from mirlab.explain.table import Table
from mirlab.history import Place
from mirlab.tables.frames import frame_of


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


Named, Numbered = Enum("Named", {"TAIL": "tail"}), Enum("Numbered", ["EARLY"])


def column_of(annotation, values):
    row = make_dataclass("Row", [("kind", annotation)])

    def rows(target: str) -> list[row]:
        return [row(each) for each in values]

    return frame_of(Table(rows, None, (), True), "x86_64").kind


@pytest.mark.parametrize(
    ("annotation", "value", "dtype", "cell"),
    [
        (Literal["a", "b"], "a", "string", "a"),
        (Literal["a"] | Literal["b"] | None, "b", "string", "b"),
        (Literal[1, 2], 2, "int64", 2),
        (Literal[1, None], 1, "Int64", 1),
        (Literal[True] | None, True, "boolean", True),
        (Named, Named.TAIL, "string", "tail"),
        (Numbered | None, Numbered.EARLY, "string", "EARLY"),
        (Literal[Named.TAIL], Named.TAIL, "string", "tail"),
        (list[int], [1], "object", [1]),
        (tuple[int, ...] | None, (1,), "object", [1]),
    ],
)
def test_a_fields_type_gives_its_column(annotation, value, dtype, cell):
    column = column_of(annotation, [value])
    assert (str(column.dtype), list(column)) == (dtype, [cell])
    assert column_of(annotation, []).dtype == column.dtype


def test_a_missing_enum_is_missing_in_its_column():
    assert list(column_of(Named | None, [Named.TAIL, None]).isna()) == [False, True]


@pytest.mark.parametrize("annotation", [dict[str, int], int | str, Literal["a", 1], Place | None, object])
def test_a_field_that_fits_no_column_is_named(annotation):
    with pytest.raises(mirlab.MirlabError, match=r"Row\.kind is of type .*no column can hold"):
        column_of(annotation, [])
