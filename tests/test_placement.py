"""The drawing of a graph, as geometry."""

import itertools
import random
import re

import pytest

import mirlab
from mirlab.analysis.graph import graph
from mirlab.view import layout
from tests.workloads import CASES


def function_of(successors):
    lines = (
        f"bb.{n}:\n  successors: {', '.join(f'%bb.{s}' for s in each)}\n  NOP\n"
        for n, each in enumerate(successors)
    )
    return mirlab.parse_mir("".join(lines))["f"]


def drawn(function):
    """Checks what holds of any drawing."""
    placed = layout.lay_out(
        function, {i: (16 + b.number * 7 % 40, b.number % 5) for i, b in enumerate(function.blocks)}
    )
    boxes = [(x, y, x + width, y + height) for x, y, width, height in placed.boxes.values()]

    def meet(a, b):
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    assert all(
        0 <= x < right <= placed.width and 0 <= y < bottom <= placed.height for x, y, right, bottom in boxes
    )
    assert not any(itertools.starmap(meet, itertools.combinations(boxes, 2)))
    assert len(placed.edges) == sum(len(set(block.successors)) for block in function.blocks)
    for edge in placed.edges:
        corners = [tuple(map(int, each)) for each in re.findall(r"Q(-?\d+) (-?\d+)", edge.path)]
        assert (edge.start[1], edge.end[1]) == (boxes[edge.source][3], boxes[edge.target][1])
        assert boxes[edge.source][0] < edge.start[0] < boxes[edge.source][2]
        assert edge.is_back or edge.start[1] < edge.end[1]
        for (x0, y0), (x1, y1) in itertools.pairwise([edge.start, *corners, edge.end]):
            assert x0 == x1 or y0 == y1
            assert not any(meet((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), box) for box in boxes)
    return placed


@pytest.mark.parametrize("seed", range(6))
def test_any_graph_is_drawn_with_no_edge_through_a_box(seed):
    """Many are irreducible, or have blocks that cannot be reached."""
    choose = random.Random(seed)
    for size in range(1, 40):
        drawn(
            function_of(
                [choose.sample(range(size), min(size, choose.choice([0, 1, 2, 2, 5]))) for _ in range(size)]
            )
        )


def test_the_likely_path_of_png_goes_straight_down(png):
    function = png["machine-sink"].after
    placed, depth = drawn(function), graph(function).loop_depth
    straight = {(edge.source, edge.target) for edge in placed.edges if "Q" not in edge.path}
    index = {block.number: i for i, block in enumerate(function.blocks)}
    likely = [
        (index[block.number], index[successor])
        for block in function.blocks
        for successor, chance in zip(block.successors, block.probabilities, strict=True)
        if chance > 0.6
        and len(graph(function).predecessors[successor]) == 1
        and depth[successor] >= depth[block.number]
    ]
    assert len(likely) > 30 and set(likely) <= straight


def test_what_follows_a_loop_is_below_it():
    placed = drawn(function_of([[1], [5, 2], [3], [4], [1], []]))
    assert placed.boxes[5][1] > placed.boxes[4][1]
    assert len({placed.boxes[n][0] for n in (1, 2, 3, 4)}) == 1


def test_a_chain_of_checks_is_no_staircase():
    checks = [each for n in range(0, 200, 2) for each in ([n + 1, n + 2], [200])]
    assert drawn(function_of([*checks, []])).width < 3 * 450


def test_only_pictures_in_other_formats_need_dot(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    diagram = mirlab.cfg(mirlab.read_mir(CASES / "pastes" / "no-block.txt"))
    assert "<path" in diagram.svg
    with pytest.raises(mirlab.ToolError, match="dot was not found"):
        diagram.save(tmp_path / "a.png")
