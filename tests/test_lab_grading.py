"""nbgrader releases the course, and grades a solved and an unsolved copy."""

import copy
import os
import shutil
import subprocess
import sys
import sysconfig

import nbformat
import pytest
from nbgrader.api import Gradebook

from course.build import write_course
from course.source import LABS, read
from tests.labs import shipped
from tests.workloads import CASES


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


def test_validate_fails_an_unsolved_lab(course):
    assert "VALIDATION FAILED ON 4 CELL(S)" in nbgrader(course, "validate", released(course, LABS[1]))


@pytest.mark.sweep
def test_validate_passes_a_solved_lab(course):
    assert "passes all the tests" in nbgrader(course, "validate", solved(course, LABS[1]))


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.stem)
def test_nbgrader_releases_what_mirlab_ships(course, lab):
    def sources(path):
        return [c.source.removesuffix("\n# YOUR CODE HERE").rstrip() for c in nbformat.read(path, 4).cells]

    assert sources(released(course, lab)) == sources(shipped(lab))


def grade(course, submissions):
    """The points and the failed cells of each notebook, by student and lab."""
    shutil.rmtree(course / "submitted", ignore_errors=True)
    for (student, lab), notebook in submissions.items():
        submit(course, student, lab, notebook)
    nbgrader(course, "autograde", "*")
    results = {}
    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        for student, lab in submissions:
            graded = nbformat.read(course / "autograded" / student / lab.stem / f"{lab.stem}.ipynb", 4)
            failed = [
                c.id for c in graded.cells if any(o.output_type == "error" for o in c.get("outputs", ()))
            ]
            results[student, lab] = (book.find_submission(lab.stem, student).score, failed)
    return results


def checks(lab):
    return [cell.exercise for cell in read(lab) if cell.role == "check"]


def test_a_mangled_copy_and_an_older_one_get_every_point_and_an_unsolved_one_none(course):
    submissions = {
        ("careless", LABS[0]): mangled(course, LABS[0]),
        ("early", LABS[2]): CASES / "lab-3-as-first-released.ipynb",
        ("idle", LABS[1]): shipped(LABS[1]),
    }
    assert list(grade(course, submissions).values()) == [(5, []), (3, []), (0, checks(LABS[1]))]


@pytest.mark.sweep
def test_every_lab_gets_every_point_solved_and_none_unsolved(course):
    results = grade(
        course,
        {("solved", lab): solved(course, lab) for lab in LABS}
        | {("unsolved", lab): released(course, lab) for lab in LABS},
    )
    for lab in LABS:
        assert results["solved", lab] == (len(checks(lab)), [])
        assert results["unsolved", lab] == (0, checks(lab))
