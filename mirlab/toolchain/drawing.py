"""Showing and saving a picture that Graphviz can draw."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

from mirlab.errors import MirlabError, ToolError
from mirlab.runtime import files, process
from mirlab.toolchain.locate import find_dot

_TALLEST_WHOLE = 1000
"""In the SVG's own units. A taller picture scrolls within a notebook's cell."""


class Drawing(ABC):
    """What a picture can do, given its `svg` and its `dot`."""

    @property
    @abstractmethod
    def svg(self) -> str: ...

    @property
    @abstractmethod
    def dot(self) -> str: ...

    def _rendered(self, kind: str) -> bytes:
        result = process.run([find_dot(), f"-T{kind}"], self.dot.encode())
        if not result.ok:
            raise ToolError(f"dot failed: {result.complaint}")
        return result.stdout

    def save(self, path: files.PathLike) -> None:
        """Write .svg, .dot, .png or .pdf, by the extension."""
        kind = Path(path).suffix.lower()
        if kind in (".svg", ".dot", ".gv"):
            data = (self.svg if kind == ".svg" else self.dot).encode()
        elif kind in (".png", ".pdf"):
            data = self._rendered(kind[1:])
        else:
            raise MirlabError(f"cannot save a diagram as {Path(path).name}: use .svg, .dot, .png or .pdf")
        with files.replacing(path) as file:
            file.write(data)

    def _repr_html_(self) -> str:
        # A bare SVG output would be shrunk to the cell's width, which leaves a large graph unreadable.
        drawing = f'<div style="width:max-content">{self.svg}</div>'
        height = re.search(r'height="(\d+)', self.svg)
        limit = "none" if height and int(height[1]) <= _TALLEST_WHOLE else "80vh"
        return f'<div class="mathjax_ignore" style="overflow:auto;max-height:{limit}">{drawing}</div>'
