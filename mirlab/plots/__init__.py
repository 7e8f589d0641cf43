"""The backend's work as matplotlib figures."""

from mirlab.plots.classes import class_hierarchy
from mirlab.plots.copies import copy_matrix
from mirlab.plots.registers import live_ranges, pressure
from mirlab.plots.scheduling import dependences
from mirlab.plots.sizes import pipeline
from mirlab.plots.stack import frame

__all__ = [
    "class_hierarchy",
    "copy_matrix",
    "dependences",
    "frame",
    "live_ranges",
    "pipeline",
    "pressure",
]
