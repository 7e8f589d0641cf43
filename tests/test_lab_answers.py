"""Every check rejects the wrong answers kept in its lab's source, and accepts the right ones."""

import re
import signal
import sys
import warnings
from unittest.mock import patch

import pytest

from course.source import LABS
from course.working import exercises
from mirlab.exercises import limiting
from mirlab.toolchain import locate
from tests.workloads import in_sweep


def judge_other_answers(exercise):
    answers = [cell for cell in exercise.others if cell.role != "equivalent"]
    assert exercise.solution.role == "answer" and answers, f"{exercise.check.exercise} needs a wrong answer"
    for answer in answers:
        sooner = {signal.SIGPROF: (signal.ITIMER_PROF, 0.5)} if "too long" in answer.hint else {}
        with patch.dict(limiting.TIMERS, sooner):
            verdict = exercise.judge(answer.source)
        assert verdict.outcome == answer.role, (answer.source, verdict)
        if answer.role == "wrong":
            assert answer.hint and answer.hint in verdict.message, (answer.source, verdict)


@pytest.fixture
def work_through(capsys, tmp_path, monkeypatch):
    """Returns all that the lab showed. `exercises` raises if a solution is refused."""

    def work(lab, other_answers=True):
        with warnings.catch_warnings(action="default"):
            for hidden_from_students in (DeprecationWarning, ResourceWarning):
                warnings.simplefilter("ignore", hidden_from_students)
            warnings.showwarning = lambda *about: sys.stderr.write(warnings.formatwarning(*about[:4]))
            for exercise in exercises(lab):
                if other_answers:
                    judge_other_answers(exercise)
        output = "".join(capsys.readouterr())
        assert "Warning" not in output
        return output

    monkeypatch.chdir(tmp_path)
    return work


@pytest.mark.parametrize("lab", LABS[:4] + LABS[5:], ids=lambda lab: lab.stem)
def test_wrong_answers_get_their_hints_and_solutions_pass(lab, work_through):
    assert "✓ Right." in work_through(lab)


def test_the_miscompile_on_llvm_10(work_through):
    output = work_through(LABS[4])
    assert "This is LLVM 10" in output and "ear\t%r0, %a0" in output and "$r0h = EAR $a0" in output
    assert "Today's code returns" in output and re.search("The bad code fails: .* not mapped", output)


@pytest.mark.parametrize("other_answers", [False, *in_sweep(True)])
def test_the_miscompile_from_a_read_only_toolchain_without_llvm_10(
    other_answers, work_through, tmp_path, monkeypatch
):
    home = tmp_path / "home"
    home.mkdir()
    (home / "llvm-22").symlink_to(locate.home() / "llvm-22")
    (home / "lld").symlink_to(locate.home() / "lld")
    home.chmod(0o555)
    monkeypatch.setenv("MIRLAB_HOME", str(home))
    output = work_through(LABS[4], other_answers)
    assert "with the fix skipped" in output and "ldgr\t%r1, %a0" in output
    assert re.search("The bad code fails: .* no valid instruction", output)
    assert sorted(path.name for path in home.iterdir()) == ["lld", "llvm-22"]
