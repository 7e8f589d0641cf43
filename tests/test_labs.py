"""The labs as students get them."""

import json

import nbformat
import pytest

import mirlab
from course.build import ROOT, notebook
from course.source import LABS, Cell, read
from mirlab.toolchain import locate
from tests.labs import execute, of_sources, shipped, shown

each_lab = pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.stem)
DISCUSSED = {
    "03": ["WidenScalar, 0, s16"],
    "04": ["CSEInfo::Recording new MI G_MUL\nCSEInfo::Found Instr %3"],
    "10": ["'ADD32rm'", "ADD32rm\n", "ADD32rr\n<Diagram"],
}
"""What the prose of a lab says that its given cells show."""


def test_there_are_ten_labs():
    assert [lab.stem[:2] for lab in LABS] == [f"{number:02}" for number in range(1, 11)]


@each_lab
def test_the_committed_notebook_is_current(lab):
    text = shipped(lab).read_text(encoding="utf-8")
    assert text == notebook(read(lab), solved=False), "run python -m course.build"
    nbformat.validate(nbformat.reads(text, 4))
    assert "SOLUTION" not in text and "HIDDEN TESTS" not in text


@each_lab
def test_a_lab_has_goals_a_prediction_exercises_and_a_free_ending(lab):
    cells = read(lab)
    prose = "\n".join(cell.source for cell in cells if cell.role == "text")
    checks = [cell.exercise for cell in cells if cell.role == "check"]
    assert "**Goals.**" in cells[0].source and "**Before you look:**" in prose
    assert len(checks) >= 3
    assert checks == [f"exercise_{n + 1}" for n in range(prose.count("### Exercise"))]
    assert cells[-2].source.startswith("## Your own code") and cells[-1].role == "free"


@each_lab
def test_run_all_on_an_untouched_notebook(lab, tmp_path):
    cells = execute(nbformat.read(shipped(lab), 4), tmp_path).cells
    checks = [cell for cell in cells if cell.id.startswith("exercise_")]
    assert checks and all(shown(cell).startswith("○ Not answered yet.") for cell in checks)
    assert not list(tmp_path.iterdir())
    output = "\n".join(shown(cell) for cell in cells if cell.cell_type == "code")
    assert "Warning" not in output and "Too much output" not in output
    for words in DISCUSSED.get(lab.stem[:2], ()):
        assert words in output
    assert "...</td>" not in json.dumps(cells), "a table cuts a column short: use show()"


def test_a_new_cell_renames_no_answer_and_no_check():
    def graded(cells):
        ids = [cell["id"] for cell in json.loads(notebook(cells, solved=False))["cells"]]
        return [name for name in ids if name.startswith(("answer", "exercise"))]

    title, *rest = read(LABS[2])
    names = [f"{role}_{number}" for number in (1, 2, 3) for role in ("answer", "exercise")]
    assert graded([title, *rest]) == graded([title, Cell("given", "pass"), *rest]) == names


def test_endless_output_is_cut_and_stopped_in_a_check_and_in_any_other_cell(tmp_path):
    setup = """
import signal, sys, mirlab
from mirlab.exercises import check, limit_cells, limiting
mirlab.trace(code='void f() {}', target='x86_64')['f']  # Imports must not use up the short limit.
limiting.TIMERS[signal.SIGPROF] = (signal.ITIMER_PROF, 1)
limit_cells()
def endless(f):
    while True:
        print("again", flush=True)
        print("again", file=sys.stderr)
        display("again")
"""
    notebook = of_sources(
        [
            setup,
            "check(endless)(lambda answer: answer(1));",
            "endless(1)",
            "mirlab.trace(code='int f(int x) { return x; }', target='x86_64', replace={'machine-cse': endless})['f']",
            "check(1)(lambda _: print('chatter' * 10**6));",
            "limit_cells(False)",
            "print('x' * 200_000, signal.getitimer(signal.ITIMER_PROF))",
        ]
    )
    for cell in notebook.cells[2:4]:
        cell.metadata.tags = ["raises-exception"]
    _, checked, called, spliced, chatty, _, free = execute(notebook, tmp_path).cells
    for cell in (checked, called, spliced):
        assert len(cell.outputs) < 200 and shown(cell).count("Too much output") == 1
        assert "took too long" in json.dumps(cell.outputs[-1])
    assert "✗ Not yet." in shown(checked)
    assert len(shown(chatty)) < 101_000 and "✓ Right." in shown(chatty)
    assert shown(free) == "x" * 200_000 + " (0.0, 0.0)\n"


@each_lab
def test_a_folded_cell_gives_nothing_away(lab):
    folded = [cell.source for cell in nbformat.read(shipped(lab), 4).cells if "jupyter" in cell.metadata]
    assert len(folded) == sum(cell.role in ("check", "support") for cell in read(lab))
    assert not any("assert " in source or "def " in source for source in folded)


def the_tours_dag():
    [cell] = [c for c in nbformat.read(ROOT / "notebooks" / "00-tour.ipynb", 4).cells if c.id == "tour-dag"]
    displayed = []
    exec(cell.source, {"mirlab": mirlab, "display": displayed.append})
    return displayed


def test_the_tour_shows_a_multiply_being_replaced_and_the_whole_picture():
    [dag] = the_tours_dag()
    assert [(old.opcode, new.opcode) for old, new in dag.diff.replaced] == [("mul", "add")]
    assert "max-height:none" in mirlab.draw_dag(dag)._repr_html_()


def test_the_tour_goes_on_without_assertions(tmp_path, monkeypatch, capsys):
    (tmp_path / "llvm-22").symlink_to(locate.home() / "llvm-22")
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    assert the_tours_dag() == []
    assert "mirlab install assertions" in capsys.readouterr().out
