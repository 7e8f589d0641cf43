"""What nbgrader needs for mirlab's labs. `python -m course.build` rewrites this file in a course."""

from nbformat.v4 import new_code_cell
from nbgrader import preprocessors
from nbgrader.api import Gradebook


class MendCells(preprocessors.NbGraderPreprocessor):
    """Gives a submission each marked cell of its lab, and no other, for OverwriteCells to fill in.

    nbgrader empties the marks of a copied cell, takes that for an old format, and stops grading everyone.
    Its own `add_missing_cells` fails on a cell from another notebook, and on two deleted cells in a row.
    """

    def preprocess(self, nb, resources):
        given = resources["nbgrader"]
        with Gradebook(given["db_url"]) as book:
            lab = book.find_notebook(given["notebook"], given["assignment"])
            points = {cell.name: cell.max_score for cell in lab.grade_cells}
            locked = {cell.name: cell.locked for cell in lab.source_cells}
        found = {}
        for cell in nb.cells:
            if (name := cell.metadata.pop("nbgrader", {}).get("grade_id")) in locked:
                found[name] = cell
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
