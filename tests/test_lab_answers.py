"""Every check rejects the wrong answers kept in its lab's source, and accepts the right ones."""

import re

import pytest

from course.build import PRELUDE
from course.source import LABS, read
from mirlab.toolchain import locate
from tests.labs import execute, of_sources, shown

DISCUSSED = {
    "03": ["WidenScalar, 0, s16"],
    "04": ["CSEInfo::Recording new MI G_MUL\nCSEInfo::Found Instr %3"],
    "10": ["'ADD32rm'", "ADD32rm\n", "ADD32rr\n<Diagram"],
}
"""What the prose of a lab says that its given cells show."""


def attempts(lab):
    """Each cell to run, with the answer that it judges if it is a check."""
    answers = []
    for cell in read(lab):
        if cell.role in ("answer", "wrong", "right"):
            answers.append(cell)
        elif cell.role == "check":
            solution, *wrong = answers
            assert solution.role == "answer" and wrong, f"{cell.exercise} needs a solution and a wrong answer"
            for answer in (*wrong, solution):
                yield f"{solution.source}\n{answer.source}", None
                yield PRELUDE + cell.source, answer
            answers = []
        elif cell.role != "text":
            yield PRELUDE * (cell.role == "support") + cell.source, None


def work_through(lab, folder):
    """Returns all that the lab showed."""
    sources, judged = zip(*attempts(lab), strict=True)
    cells = execute(of_sources(sources), folder).cells
    for cell, answer in zip(cells, judged, strict=True):
        if answer and answer.role == "wrong":
            assert shown(cell).startswith("✗ Not yet."), answer.source
            assert answer.hint and answer.hint in shown(cell), (answer.source, shown(cell))
        elif answer:
            assert shown(cell).startswith("✓ Right."), shown(cell)
        assert "Warning" not in shown(cell)
    return "\n".join(map(shown, cells))


@pytest.mark.parametrize("lab", LABS[:4] + LABS[5:], ids=lambda lab: lab.stem)
def test_wrong_answers_get_their_hints_and_solutions_pass(lab, tmp_path):
    output = work_through(lab, tmp_path)
    assert "✓ Right." in output
    for words in DISCUSSED.get(lab.stem[:2], ()):
        assert words in output


def test_the_miscompile_on_llvm_10(tmp_path):
    output = work_through(LABS[4], tmp_path)
    assert "This is LLVM 10" in output and "ear\t%r0, %a0" in output and "$r0h = EAR $a0" in output
    assert "Today's code returns" in output and re.search("The bad code fails: .* not mapped", output)


def test_the_miscompile_from_a_read_only_toolchain_without_llvm_10(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    (home / "llvm-22").symlink_to(locate.home() / "llvm-22")
    (home / "lld").symlink_to(locate.home() / "lld")
    home.chmod(0o555)
    monkeypatch.setenv("MIRLAB_HOME", str(home))
    output = work_through(LABS[4], tmp_path)
    assert "with the fix skipped" in output and "ldgr\t%r1, %a0" in output
    assert re.search("The bad code fails: .* no valid instruction", output)
    assert sorted(path.name for path in home.iterdir()) == ["lld", "llvm-22"]
