"""nbgrader releases the course, and grades a solved and an unsolved copy."""

import copy
import csv
import os
import shutil
import subprocess
import sys
import sysconfig

import nbformat
import pytest

from course.build import write_course
from course.source import LABS, read
from tests.labs import shipped
from tests.workloads import in_sweep


def nbgrader(course, *arguments):
    # nbgrader starts alembic by name, so the environment must look activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    env = os.environ | {"PATH": path, "JUPYTER_CONFIG_DIR": str(course / "config")}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    result = subprocess.run(command, cwd=course, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    write_course(folder)
    nbgrader(folder, "generate_assignment", "*")
    return folder


def released(course, lab):
    return course / "release" / lab.stem / f"{lab.stem}.ipynb"


def submit(course, student, lab, notebook):
    folder = course / "submitted" / student / lab.stem
    folder.mkdir(parents=True)
    shutil.copy(notebook, folder / f"{lab.stem}.ipynb")


def solved(course, lab):
    """The released notebook, with the solutions typed into its answer cells."""
    source = nbformat.read(course / "source" / lab.stem / f"{lab.stem}.ipynb", 4)
    notebook = nbformat.read(released(course, lab), 4)
    for cell, original in zip(notebook.cells, source.cells, strict=True):
        if cell.id.startswith("answer"):
            cell.source = original.source
    nbformat.write(notebook, path := course / f"{lab.stem}.ipynb")
    return path


def mangled(course, lab):
    """Solved, with cells duplicated, deleted, and pasted from another lab."""
    notebook = nbformat.read(solved(course, lab), 4)
    cells = notebook.cells
    cells.remove(next(cell for cell in cells if cell.id == "exercise_2"))
    cells.remove(next(cell for cell in cells if "import mirlab" in cell.source))
    cells.append(
        next(
            cell for cell in nbformat.read(released(course, LABS[6]), 4).cells if cell.id.startswith("answer")
        )
    )
    cells[-1].id = cells[-1].metadata.nbgrader.grade_id = "foreign"
    for start in ("answer", "exercise"):
        index = next(n for n, cell in enumerate(cells) if cell.id.startswith(start))
        cells.insert(index + 1, nbformat.from_dict(copy.deepcopy(cells[index]) | {"id": f"copied-{start}"}))
    nbformat.write(notebook, path := course / "mangled.ipynb")
    return path


def test_validate_passes_only_a_solved_lab(course):
    assert "passes all the tests" in nbgrader(course, "validate", solved(course, LABS[1]))
    assert "VALIDATION FAILED ON 4 CELL(S)" in nbgrader(course, "validate", released(course, LABS[1]))


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.stem)
def test_nbgrader_releases_what_mirlab_ships(course, lab):
    def sources(path):
        return [c.source.removesuffix("\n# YOUR CODE HERE").rstrip() for c in nbformat.read(path, 4).cells]

    assert sources(released(course, lab)) == sources(shipped(lab))


@pytest.mark.parametrize("labs", [[LABS[0], LABS[4]], *in_sweep(LABS)], ids=len)
def test_a_solved_copy_gets_every_point_and_an_unsolved_one_none(course, labs):
    shutil.rmtree(course / "submitted", ignore_errors=True)
    for lab in labs:
        submit(course, "solved", lab, solved(course, lab))
    submit(course, "careless", LABS[0], mangled(course, LABS[0]))
    submit(course, "unsolved", LABS[0], released(course, LABS[0]))
    submit(course, "unsolved", LABS[4], shipped(LABS[4]))
    nbgrader(course, "autograde", "*")
    nbgrader(course, "export")

    with (course / "grades.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = {(r["student_id"], r["assignment"]): (float(r["score"]), float(r["max_score"])) for r in rows}
    for lab in labs:
        points = sum(cell.role == "check" for cell in read(lab))
        assert scores["solved", lab.stem] == (points, points)
        assert scores["unsolved", lab.stem] == (0, points)
    assert scores["careless", LABS[0].stem] == (5, 5)
    # An absent submission scores 0 as well, so see that these two were really run.
    for lab in (LABS[0], LABS[4]):
        graded = nbformat.read(course / "autograded" / "unsolved" / lab.stem / f"{lab.stem}.ipynb", 4)
        failed = [c.id for c in graded.cells if any(o.output_type == "error" for o in c.get("outputs", ()))]
        assert failed == [cell.exercise for cell in read(lab) if cell.role == "check"]
