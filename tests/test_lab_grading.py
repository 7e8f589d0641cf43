"""nbgrader releases the course, and grades a solved and an unsolved copy."""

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


def nbgrader(course, *arguments):
    # nbgrader starts alembic by name, so the environment must look activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    env = os.environ | {"PATH": path, "JUPYTER_CONFIG_DIR": str(course / "config")}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    result = subprocess.run(command, cwd=course, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    write_course(folder)
    nbgrader(folder, "generate_assignment", "0*")
    return folder


def released(course, lab):
    return course / "release" / lab.stem / f"{lab.stem}.ipynb"


def submit(course, student, lab, notebook):
    folder = course / "submitted" / student / lab.stem
    folder.mkdir(parents=True)
    shutil.copy(notebook, folder)


def solved(course, lab):
    """The released notebook, with the solutions typed into its answer cells."""
    source = nbformat.read(course / "source" / lab.stem / f"{lab.stem}.ipynb", 4)
    notebook = nbformat.read(released(course, lab), 4)
    for cell, original in zip(notebook.cells, source.cells, strict=True):
        if cell.id.startswith("answer"):
            cell.source = original.source
    nbformat.write(notebook, path := course / f"{lab.stem}.ipynb")
    return path


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.stem)
def test_nbgrader_releases_what_mirlab_ships(course, lab):
    def sources(path):
        return [c.source.removesuffix("\n# YOUR CODE HERE").rstrip() for c in nbformat.read(path, 4).cells]

    assert sources(released(course, lab)) == sources(shipped(lab))


def test_a_solved_copy_gets_every_point_and_an_unsolved_one_none(course):
    for lab in LABS:
        submit(course, "solved", lab, solved(course, lab))
    submit(course, "unsolved", LABS[0], released(course, LABS[0]))
    submit(course, "unsolved", LABS[4], shipped(LABS[4]))
    nbgrader(course, "autograde", "0*")
    nbgrader(course, "export")

    with (course / "grades.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = {(r["student_id"], r["assignment"]): (float(r["score"]), float(r["max_score"])) for r in rows}
    for lab in LABS:
        points = sum(cell.role == "check" for cell in read(lab))
        assert scores["solved", lab.stem] == (points, points)
        assert scores["unsolved", lab.stem] == (0, points)
    # An absent submission scores 0 as well, so see that these two were really run.
    for lab in (LABS[0], LABS[4]):
        graded = nbformat.read(course / "autograded" / "unsolved" / lab.stem / f"{lab.stem}.ipynb", 4)
        failed = [c.id for c in graded.cells if any(o.output_type == "error" for o in c.get("outputs", ()))]
        assert failed == [cell.exercise for cell in read(lab) if cell.role == "check"]
