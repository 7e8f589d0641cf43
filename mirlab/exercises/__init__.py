"""Exercises that check themselves in a notebook. docs/teaching.md shows how to write one."""

from mirlab.exercises.checking import Verdict, check, unseal
from mirlab.exercises.forms import read_as

__all__ = ["Verdict", "check", "read_as", "unseal"]
