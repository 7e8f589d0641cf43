"""Branch probabilities and block frequencies, held against llc's own."""

import random
import re

import pytest

import mirlab
from mirlab import tables
from tests.workloads import llc


def random_function(seed):
    """Any CFG: nested, irreducible and endless cycles, and unreachable blocks."""
    chosen = random.Random(seed)
    size = chosen.randint(2, 14)
    lines = ["---", f"name: f{seed}", "body: |"]
    for number in range(size):
        near = range(max(1, number - chosen.choice([0, 1, 9])), size)
        targets = chosen.sample(near, min(len(near), chosen.choice([0, 1, 2, 2, 2, 3, 3])))
        weights = [chosen.choice([1, 1, 2, 3, 7, 31]) for _ in targets]
        successors = ", ".join(f"%bb.{to}({weight})" for to, weight in zip(targets, weights, strict=True))
        lines += [f"  bb.{number}:", f"    successors: {successors}", "    JMP64r undef $rax"]
    return "\n".join([*lines, "...", ""])


def test_frequencies_are_llcs_on_any_cfg():
    text = "".join(map(random_function, range(300)))
    flags = "-x=mir", "-mtriple=x86_64", "-run-pass=machine-block-freq", "-print-machine-bfi"
    said = llc(*flags, stdin=text).stderr.split("block-frequency-info: ")[1:]
    module = mirlab.parse_mir(text, target="x86_64")
    for function, part in zip(module.values(), said, strict=True):
        expected = [float(value) for value in re.findall(r"^ - BB\d+\S*: float = ([\d.e+-]+)", part, re.M)]
        found = list(tables.blocks(function).frequency)
        assert found == pytest.approx(expected, rel=0.001, abs=1e-6), function.name


def test_probabilities_follow_the_successors():
    text = "bb.0:\n successors: %bb.2(0x20000000), %bb.1(0x60000000)\n NOOP\nbb.1:\n successors: %bb.2\n NOOP\nbb.2:\n RET64"
    blocks = tables.blocks(mirlab.parse_mir(text, target="x86_64")["f"])
    assert list(blocks.probabilities) == [[0.25, 0.75], [None], []]
    assert list(blocks.frequency) == [1, 0.75, 1]
