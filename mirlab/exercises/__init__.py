"""Exercises that check themselves in a notebook. docs/how-to/teach-a-course.md shows how to write one."""

from mirlab.exercises.checking import Verdict, check, unseal
from mirlab.exercises.forms import read_as
from mirlab.exercises.limiting import limit_cells
from mirlab.exercises.showing import show, spelled, trying

__all__ = ["Verdict", "check", "limit_cells", "read_as", "show", "spelled", "trying", "unseal"]
