"""What nbgrader needs for mirlab's labs. `python -m course.build` rewrites this file in a course."""

import re

from nbformat.v4 import new_code_cell
from nbgrader import preprocessors
from nbgrader.api import Gradebook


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
        with Gradebook(given["db_url"]) as book:
            lab = book.find_notebook(given["notebook"], given["assignment"])
            points = {cell.name: cell.max_score for cell in lab.grade_cells}
            sources = {cell.name: cell.source for cell in lab.source_cells}
            locked = {cell.name: cell.locked for cell in lab.source_cells}
        rename_answers(nb.cells)
        found, kept = {}, []
        for cell in nb.cells:
            name = cell.metadata.pop("nbgrader", {}).get("grade_id", "")
            if name.startswith(("given-", "support-")):
                # Its name changes from one release to the next. If its code has too, today's takes its place.
                same = (each for each in sources if locked[each] and sources[each] == cell.source)
                if not (name := next((each for each in same if each not in found), None)):
                    continue
            kept.append(cell)
            if name in locked:
                found[name] = cell
        nb.cells = kept
        place = 0
        for name, is_locked in locked.items():
            if name not in found:
                nb.cells.insert(place, found.setdefault(name, new_code_cell()))
            place = 1 + next(n for n, cell in enumerate(nb.cells) if cell is found[name])
            marks = {
                "grade_id": name,
                "grade": name in points,
                "locked": is_locked,
                "solution": not is_locked,
            }
            marks |= {"points": points[name]} if name in points else {}
            found[name].metadata["nbgrader"] = marks | {"schema_version": 3, "task": False}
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
