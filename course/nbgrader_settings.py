"""What nbgrader needs for mirlab's labs. `python -m course.build` rewrites this file in a course."""

import re
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell
from nbgrader import preprocessors
from nbgrader.coursedir import CourseDirectory

_GIVEN = ("given-", "support-")


def rename_answers(cells):
    """An older copy of a lab names an answer by its position, as `answer-7`, and not by its exercise."""
    names, reached = {}, 0
    for marks in (cell.metadata.get("nbgrader", {}) for cell in cells):
        name = marks.get("grade_id", "")
        if check := re.fullmatch(r"exercise_(\d+)", name):
            reached = int(check[1])
        elif re.fullmatch(r"answer-\d+", name):
            reached += name not in names
            marks["grade_id"] = names.setdefault(name, f"answer_{reached}")


class MendCells(preprocessors.NbGraderPreprocessor):
    """Gives a submission each marked cell of today's lab, and no other, for OverwriteCells to fill in.

    nbgrader empties the marks of a copied cell, takes that for an old format, and stops grading everyone.
    Its own `add_missing_cells` fails on a cell from another notebook, and on two deleted cells in a row.
    """

    def preprocess(self, nb, resources):
        given = resources["nbgrader"]
        course = CourseDirectory(config=self.config)
        folder = Path(course.format_path(course.source_directory, ".", given["assignment"]))
        cells = nbformat.read(folder / f"{given['notebook']}.ipynb", 4).cells
        lab = {cell.metadata.nbgrader.grade_id: cell for cell in cells if "nbgrader" in cell.metadata}
        rename_answers(nb.cells)
        found, kept = {}, []
        for cell in nb.cells:
            name = cell.metadata.pop("nbgrader", {}).get("grade_id", "")
            if name.startswith(_GIVEN):
                # Its name changes from one release to the next. If its code has too, today's takes its place.
                same = (each for each in lab if each.startswith(_GIVEN) and lab[each].source == cell.source)
                if not (name := next((each for each in same if each not in found), None)):
                    continue
            kept.append(cell)
            if name in lab:
                found[name] = cell
        nb.cells = kept
        place = 0
        for name, original in lab.items():
            if name not in found:
                nb.cells.insert(place, found.setdefault(name, new_code_cell()))
            place = 1 + next(n for n, cell in enumerate(nb.cells) if cell is found[name])
            found[name].metadata["nbgrader"] = dict(original.metadata.nbgrader)
        return nb, resources


c = get_config()  # noqa: F821

c.Autograde.sanitize_preprocessors = [
    preprocessors.ClearOutput,
    MendCells,
    preprocessors.OverwriteKernelspec,
    preprocessors.OverwriteCells,
    preprocessors.CheckCellMetadata,
]
# nbgrader's own stub raises an exception, which would stop Run All at the first exercise.
c.ClearSolutions.code_stub = {"python": "# YOUR CODE HERE"}
c.Execute.timeout = 300
