from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest
from distributed import Client

import mirlab
from mirlab import MirlabError, tables
from tests.workloads import CASES

SAMPLE = CASES / "sample.c"


def test_survey_turns_failures_into_rows_on_any_executor(tmp_path):
    (tmp_path / "bad.c").write_text("int f( {")
    paths = [CASES / "phi/narrow.ll", tmp_path / "bad.c", tmp_path / "missing.ll", CASES / "sample.c"]
    frame = mirlab.survey(paths, tables.passes, target="s390x")
    assert list(frame.function.dropna().unique()) == ["f", "sum", "dispatch", "scale"]
    assert list(frame.dropna(subset="error").path) == [str(paths[1]), str(paths[2])]
    assert frame.instructions.dtype == "Int64"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(mirlab.survey(paths, "passes", pool, target="s390x"), frame)
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        pd.testing.assert_frame_equal(
            mirlab.survey(paths, "passes", client.get_executor(), target="s390x"), frame
        )
    assert list(mirlab.survey(paths[1:2], "passes").columns) == list(frame.columns)


def test_a_grouped_table_keeps_its_labels(sample):
    def by_phase(history):
        return tables.passes(history).groupby("phase").agg({"added": ["sum", "max"]})

    frame = mirlab.survey(SAMPLE, by_phase, target="s390x", cpu="z13")
    assert list(frame.columns) == ["path", "function", "phase", "added_sum", "added_max", "error"]
    assert set(frame.path) == {str(SAMPLE)}
    sums = frame[frame.function == "sum"].set_index("phase").added_sum
    assert sums.to_dict() == by_phase(sample["sum"])["added", "sum"].to_dict()


def test_a_fault_in_the_table_costs_one_function():
    results = {"sum": lambda: 1 / 0, "dispatch": lambda: None, "scale": lambda: pd.Series([7], name="n")}
    frame = mirlab.survey(SAMPLE, lambda history: results[history.name]()).set_index("function")
    assert frame.error["sum"].startswith("ZeroDivisionError")
    assert "must be a DataFrame" in frame.error["dispatch"]
    assert frame.n["scale"] == 7


def test_a_dead_pool_gives_rows_and_a_home_path_is_found(monkeypatch):
    monkeypatch.setenv("MIRLAB_HOME", str(mirlab.toolchain.locate.home()))
    monkeypatch.setenv("HOME", str(CASES))
    with ThreadPoolExecutor(1) as pool:
        assert mirlab.survey(["~/phi/narrow.ll"], "passes", pool).error.isna().all()
        assert pool.submit(lambda: len(mirlab.trace(SAMPLE)["sum"])).result() > 0
    assert "shutdown" in mirlab.survey(SAMPLE, "passes", pool).error[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((SAMPLE, "pases"), "Nearest: passes"),
        ((SAMPLE, tables.lineage), "of one history"),
        ((SAMPLE, None), "of one history"),
        (([None], "passes"), "not a path"),
        ((SAMPLE, "passes", 2), "executor"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(MirlabError, match=words):
        mirlab.survey(*arguments)
