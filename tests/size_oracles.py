"""Sizes by llvm-objdump and llvm-nm, and how many of mirlab's agree with them."""

import re
from collections import Counter
from itertools import accumulate

from mirlab import tables
from mirlab.explain.costs.sizes import line_sizes
from mirlab.toolchain.locate import find_llc
from tests.workloads import output_of


def _tool(name, *arguments):
    return output_of([find_llc(22).path.with_name(name), *arguments]).stdout


def symbols(path):
    """The address and size of each symbol in the code, and with -save-temp-labels of each block's label."""
    rows = re.findall(r"^(\w+) (\w+) [TtWw] (.+)", _tool("llvm-nm", "-S", "--special-syms", path), re.M)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in rows}


def instruction_addresses(path, *flags):
    """Of an object with one section of code. AMDGPU has them in a comment."""
    rows = re.findall(
        r"^ *([0-9a-f]+): |// ([0-9A-F]{12}):", _tool("llvm-objdump", "-dz", *flags, path), re.M
    )
    return {int(first or second, 16) for first, second in rows}


def against_object(history, known, addresses, labelled):
    """Counts of (what, whether it agrees), with None for a size that is missing."""
    counts, (start, size) = Counter(), known[history.name]
    start &= ~1 if history.target.startswith("thumb") else -1
    counts["function", history.origin.ask("size") == size] += 1
    lines = line_sizes(history)
    counts["lines", sum(size for _, size in lines) == size if lines else None] += 1
    ends = accumulate((size for _, size in lines), initial=start)
    for (piece, length), at in zip(lines, ends, strict=False):
        if not piece.text.strip().startswith("."):
            counts["instruction", at in addresses and length > 0] += 1
    at = start
    labels = {int(n): label for label, n in re.findall(r"^(\.LBB\d+_(\d+)):", history.assembly, re.M)}
    for row in tables.blocks(history).dropna(subset="bytes").itertuples():
        if labels.get(row.block) in labelled:
            counts["block", labelled[labels[row.block]][0] == at + row.padding] += 1
        at += row.padding + row.bytes
    counts["blocks", at == start + size if lines else None] += 1
    return counts
