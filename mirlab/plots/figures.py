"""Figures that show themselves in a notebook, once, without pyplot's global state."""

from __future__ import annotations

import io

from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, GREY = "#2f6fd0", "#d9730d", "#1a8a4a", "#cf2f3a", "#6b7280"


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


def figure(width: float, height: float) -> Figure:
    return _Figure(figsize=(width, height), layout="constrained")


def literal(text: str) -> str:
    """matplotlib reads `$...$` as mathematics, and register names are full of dollars."""
    return text.replace("$", r"\$")
