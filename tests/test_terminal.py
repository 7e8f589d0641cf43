"""`mirlab table` and `mirlab compare`, and what all commands print."""

import csv
import io
import json
import sys

import pytest
from click.testing import CliRunner
from IPython.core.interactiveshell import InteractiveShell

import mirlab
from mirlab import cli, tables
from mirlab.runtime.progress import progress
from tests.workloads import CASES

LOOPS = CASES / "loops.c"
CPP = "namespace shapes { int area(int); int twice(int side) { int a = area(side); return a + area(a); } }"


def printed(*words, status=0):
    result = CliRunner().invoke(cli.main, list(map(str, words)))
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize(
    "name", sorted(set(tables.__all__) - {"changes", "copy_matrix", "options", "register_classes"})
)
def test_each_table_fits(name):
    text = printed(
        "table", name, LOOPS, "-f", "busy", "--target", "x86_64", *["--of", "%6"] * (name == "lineage")
    )
    assert max(map(len, text.splitlines())) <= 100
    assert (text == "No rows.\n") == (
        name in ("mux_expansions", "implicit_operands", "class_changes", "hoisting")
    )


def test_csv_and_json_hold_the_whole_frame():
    frame = tables.frame(mirlab.trace(LOOPS, target="x86_64"))
    words = "table", "frame", LOOPS, "--target", "x86_64"
    assert [row["offset"] for row in json.loads(printed(*words, "--json"))] == list(frame.offset)
    rows = list(csv.DictReader(io.StringIO(printed(*words, "--csv"))))
    assert (list(rows[0]), [int(row["offset"]) for row in rows]) == (list(frame.columns), list(frame.offset))
    assert "gr32bit" in printed("table", "register_classes", "s390x")
    assert "Nearest: spills" in printed("table", "spils", LOOPS, status=1)


def test_users_text_is_no_formula_and_no_escape(tmp_path):
    (path := tmp_path / "a.ll").write_text(
        'define void @"=1+1"() { ret void }\ndefine void @"a\\1B[2J"() { ret void }'
    )
    assert next(csv.DictReader(io.StringIO(printed("table", "blocks", path, "--csv"))))["function"] == "'=1+1"
    assert "a\ufffd[2J" in printed("table", "blocks", path)


def test_passes_and_diffs_are_readable_and_blind_to_debug_information(tmp_path):
    (path := tmp_path / "a.cpp").write_text(CPP)
    plain, debug = (
        printed("diff", path, "--pass", "x86-isel", "--target=x86_64", f"--clang-args={g}")
        for g in ("", "-g")
    )
    assert plain == debug
    assert all(part in plain for part in ("shapes::twice(int), x86-isel", "@shapes::area(int)", "<regmask>"))
    listed = printed("passes", path, "--changed", "--clang-args=-g")
    assert listed.splitlines()[1] == printed("passes", path, "--changed").splitlines()[1]
    assert max(map(len, (plain + listed).splitlines())) <= 100


def test_compare():
    words = "compare", LOOPS, "--target=x86_64", "-O1", "-b", "--disable early-machinelicm"
    ranking = printed(*words).splitlines()
    assert ranking[5].startswith("The cause is early-machinelicm, in the backend")
    assert (ranking[0], ranking[2].split()[0], ranking[3:5]) == (
        "The code differs in 1 of 3 functions.",
        "fill",
        ["", "fill:"],
    )
    one = printed(*words, "-f", "fill")
    assert "first differs after early-machinelicm" in one
    assert "cycles (estimate)" in one
    assert max(map(len, one.splitlines())) <= 100
    assert "how the sides differ" in printed("compare", LOOPS, status=2)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_stays_out_of_a_pipe(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("mirlab.runtime.progress.PATIENCE", 0)
    for _ in progress(range(3), 3, "function"):
        assert list(progress(range(7), 7, "pass")) == list(range(7))
    shown = capsys.readouterr().err
    assert ("0/3" in shown, "3/3" in shown, "/7" in shown) == (is_terminal, is_terminal, False)


def test_a_notebook_shows_useful_columns_first():
    mirlab.load_ipython_extension(shell := InteractiveShell.instance())
    spills = tables.spills(mirlab.trace(LOOPS, target="x86_64")["busy"])
    html = shell.display_formatter.formatters["text/html"]
    html.enabled = True
    assert html(spills).index(">reason<") < html(spills).index(">folded<")
    chosen = html(spills[["folded", "reason"]])
    assert chosen.index(">folded<") < chosen.index(">reason<")
