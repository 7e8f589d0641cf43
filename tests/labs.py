"""Running the labs in a real kernel."""

import nbformat
from nbclient import NotebookClient

from course.build import ROOT


def shipped(lab):
    return ROOT / "notebooks" / f"{lab.stem}.ipynb"


def execute(notebook, folder):
    """Run All, in an empty folder. Any exception fails the test."""
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}}).execute()
    return notebook


def of_sources(sources):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])


def shown(cell):
    """A cell's output as plain text."""
    return "".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in cell.outputs)
