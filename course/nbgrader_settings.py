"""What nbgrader needs for mirlab's labs. `python -m course.build` rewrites this file in a course."""

from nbgrader import preprocessors


class DropEmptyMarks(preprocessors.NbGraderPreprocessor):
    """nbgrader empties the marks of a copied cell, takes that for an old format, and stops grading everyone."""

    def preprocess_cell(self, cell, resources, index):
        if "schema_version" not in cell.metadata.get("nbgrader", {}):
            cell.metadata.pop("nbgrader", None)
        return cell, resources


c = get_config()  # noqa: F821

c.Autograde.sanitize_preprocessors = [
    preprocessors.ClearOutput,
    preprocessors.DeduplicateIds,
    preprocessors.OverwriteKernelspec,
    preprocessors.OverwriteCells,
    DropEmptyMarks,
    preprocessors.CheckCellMetadata,
]
c.OverwriteCells.add_missing_cells = True
# nbgrader's own stub raises an exception, which would stop Run All at the first exercise.
c.ClearSolutions.code_stub = {"python": "# YOUR CODE HERE"}
c.Execute.timeout = 300
