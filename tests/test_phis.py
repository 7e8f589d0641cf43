import pytest

import mirlab
from mirlab.tables import copies, phis
from tests.workloads import CASES

NARROW = CASES / "phi/narrow.ll"


@pytest.mark.parametrize(("llvm", "evidence"), [(22, "observed"), (14, "inferred")])
def test_a_narrow_phi_through_global_isel(llvm, evidence):
    (row,) = phis(mirlab.trace(NARROW, target="aarch64", global_isel=True, llvm=llvm)["f"]).itertuples()
    assert (row.opcode, row.created_by, len(row.incoming)) == ("G_PHI", "irtranslator", 2)
    assert (row.type, row.legal_type, row.retyped_by) == ("s8", "s16", "legalizer")
    assert row.conversions == "G_ANYEXT G_ANYEXT"
    assert (row.bank, row.reg_class, row.selected_by) == ("gpr", "gpr32", "instruction-select")
    assert (row.outcome, row.pass_name, row.copies) == ("eliminated", "phi-node-elimination", 3)
    assert row.became.split(" ; ")[-1].startswith(f"{row.final_vreg}:gpr32 = COPY")
    assert row.evidence == evidence


def test_selection_dag_has_no_types_or_banks():
    table = phis(mirlab.trace(NARROW, target="s390x")["f"])
    assert list(table.opcode) == ["PHI"]
    assert table[["type", "legal_type", "bank", "selected_by"]].isna().all(axis=None)
    assert table.reg_class.notna().all()


def test_a_history_that_ends_early_leaves_it_pending():
    run = mirlab.trace(NARROW, target="aarch64", global_isel=True, llc_args="-stop-after=legalizer")
    (row,) = phis(run["f"]).itertuples()
    assert (row.outcome, row.legal_type, row.copies) == ("pending", "s16", 0)


def test_a_wide_phi_is_split():
    code = NARROW.read_text().replace("i8", "i256").replace("udiv", "xor")
    table = phis(mirlab.trace(code=code, target="aarch64", global_isel=True)["f"])
    assert table.type[0] == "s256"
    assert (table.outcome == "eliminated").sum() == 4
    assert "legalizer" in set(table.created_by)


def test_phis_account_for_every_copy_that_elimination_makes(png):
    table, step = phis(png), png["phi-node-elimination"]
    eliminated = table[table.outcome == "eliminated"]
    assert len(eliminated) == sum(i.is_phi for i in step.before.instructions)
    made = copies(png).query("created_by == 'phi-node-elimination'")
    assert {text for texts in eliminated.became for text in texts.split(" ; ")} == set(made["copy"])
    assert 0 < eliminated.copies_left.sum() < eliminated.copies.sum()


def test_a_trace_and_a_function_with_none(sample):
    assert phis(sample["scale"]).empty
    assert phis(sample["scale"]).dtypes.equals(phis(sample).dtypes.drop("function"))
