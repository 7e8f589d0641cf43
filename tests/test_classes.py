from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import mirlab
from mirlab.plots.classes import class_hierarchy
from mirlab.tables import class_changes, register_classes
from tests.workloads import CASES


def changes(body, target, passes):
    lines = "\n".join(f"  {line.strip()}" for line in body.strip().split("\n"))
    text = f"---\nname: f\ntracksRegLiveness: true\nbody: |\n{lines}\n...\n"
    return class_changes(mirlab.trace(code=text, lang="mir", target=target, passes=passes)["f"])


def test_the_operand_that_narrowed_a_class_is_named():
    body = """bb.0:
        liveins: $r2d
        %a:gr64bit = COPY $r2d
        %p:addr64bit = COPY %a
        %v:gr64bit = LA %p, 8, $noreg
        Return implicit %v, implicit %a"""
    [row] = changes(body, "s390x", "machine-cse").itertuples()
    assert (row.vreg, row.before, row.after, row.kind) == ("%a", "gr64bit", "addr64bit", "narrowed")
    assert (row.members_before, row.members_after, row.evidence) == (16, 15, "inferred")
    assert "= LA %a" in row.constrained_by
    assert row.detail == "operand 1 of LA must be in addr64bit"


def test_a_class_can_be_inherited_from_a_replaced_vreg():
    body = """bb.0:
        liveins: $edi
        %a:gr32 = COPY $edi
        %x:gr32 = BSWAP32r %a
        %y:gr32_abcd = BSWAP32r %a
        $eax = COPY %y"""
    [row] = changes(body, "x86_64", "machine-cse").itertuples()
    assert row.detail == "it takes the place of %y (gr32_abcd) in COPY"


def test_without_facts_the_change_is_seen_and_its_cause_is_not_guessed(without_facts):
    body = """bb.0:
        liveins: $a0
        %a:gpr32 = COPY $a0
        %b:gpr32nonzero = COPY %a
        %c:gpr32 = ADDu %b, %b
        $v0 = COPY %c"""
    table = changes(body, "mips", "machine-cse")
    assert table[["before", "after", "kind"]].values.tolist() == [["gpr32", "gpr32nonzero", "class"]]
    assert table.constrained_by.isna().all()
    assert "no facts about mips" in table.detail[0]


def test_a_generic_vreg_gets_a_bank_and_then_a_class():
    table = class_changes(mirlab.trace(CASES / "phi" / "narrow.ll", target="aarch64", global_isel=True))
    banks, selected = (table[table.pass_name == name] for name in ("regbankselect", "instruction-select"))
    assert set(banks.kind) == {"bank"}
    assert "selected" in set(selected.kind)
    after_banks = dict(zip(banks.vreg, banks.after, strict=True))
    assert {after_banks[r.vreg] == r.before for r in selected.itertuples() if r.vreg in after_banks} == {True}


def test_every_change_in_real_code_is_listed_and_points_at_its_culprit(png):
    table = class_changes(png)
    expected = [
        (step.index, name)
        for step in png
        for name, v in step.after.vregs.items()
        if step.before.vregs.get(name, v).constraint != v.constraint
    ]
    assert list(zip(table.step, table.vreg, strict=True)) == expected != []
    for row in table.dropna(subset="constrained_by").itertuples():
        culprit = getattr(png[row.step], row.side).instructions[row.position]
        assert culprit.text == row.constrained_by
        assert row.vreg in [r.name for r in culprit.registers]


def test_register_classes_give_members_and_direct_relatives():
    table = register_classes("s390x-linux-gnu").set_index("reg_class")
    assert table.loc["grx32bit", ["size", "members", "subclasses"]].tolist() == [32, 32, "gr32bit grh32bit"]
    assert table.superclasses["addr32bit"] == "gr32bit"
    assert set(table.registers["gr32bit"].split()) - set(table.registers["addr32bit"].split()) == {"$r0l"}


def test_an_unknown_target_has_no_classes_and_says_so():
    with pytest.warns(mirlab.MirlabWarning, match="no facts about the target 's390'.*s390x"):
        table = register_classes("s390")
    assert table.empty
    assert table.dtypes.equals(register_classes("s390x").dtypes)


def boxes(figure):
    return [text for text in figure.axes[0].texts if text.get_bbox_patch()]


@pytest.mark.parametrize("target", ["s390x", "x86_64", "aarch64", "riscv64", "amdgcn"])
@pytest.mark.slow
def test_the_diagram_is_readable(target):
    figure = class_hierarchy(target)
    FigureCanvasAgg(figure).draw()
    extents = [text.get_bbox_patch().get_window_extent() for text in boxes(figure)]
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    assert all(figure.bbox.contains(*e.min) and figure.bbox.contains(*e.max) for e in extents)
    assert max(figure.get_size_inches()) < 20


def test_the_diagram_can_be_narrowed():
    drawn = {
        t.get_text().split()[0]: t.get_position()[0]
        for t in boxes(class_hierarchy("s390x", around="gr32bit"))
    }
    assert sorted(drawn, key=drawn.get) == ["grx32bit", "gr32bit", "addr32bit"]
    assert {t.get_text().split("×")[1] for t in boxes(class_hierarchy("amdgcn", size=512))} == {"512"}


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("vax", {}, "no facts"),
        ("s390x", {"around": "gr32"}, "gr32bit"),
        ("s390x", {"size": 7}, "16, 32, 64, 128"),
    ],
)
def test_the_diagram_refuses_what_it_cannot_draw(target, options, message):
    with pytest.raises(mirlab.MirlabError, match=message):
        class_hierarchy(target, **options)
