"""The backend's work as matplotlib figures."""

from mirlab.plots.sizes import pipeline

__all__ = [
    "pipeline",
]
