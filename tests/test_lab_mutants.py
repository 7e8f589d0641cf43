"""No check passes a mechanical mistake in its solution."""

import pytest

from course.mutate import faults, mutants
from course.source import LABS
from course.working import exercises
from tests.workloads import in_sweep

LAB = """
```python answer
def is_small(n):
    return n < 10
```

```python equivalent It only says so.
# return n < 10  ->  return n < 9
# return n < 10  ->  return False
```

```python check
@check(is_small)
def exercise_1(answer):
    assert answer(0) and not answer(11)
```
"""


def test_a_weak_check_and_an_untrue_declaration_are_reported(tmp_path):
    (lab := tmp_path / "lab.md").write_text(LAB)
    assert [faults(exercise) for exercise in exercises(lab)] == [
        [
            "passes: return n < 10  ->  return n < 11",
            "passes: return n < 10  ->  return n <= 10",
            "is declared equivalent, but is no survivor: return n < 10  ->  return False",
        ]
    ]


def test_each_kind_of_mistake_is_made():
    source = "def f(xs):\n    for x in xs[1:]:\n        if x and not g(x):\n            h(x + 1)"
    made = {label.partition("  ->  ")[2] for label, _ in mutants(source)}
    assert made >= {
        "for x in xs[2:]:",
        "for x in list(xs[1:])[:-1]:",
        "if x or not g(x):",
        "if x:",
        "if True:",
        "h(x - 1)",
        "pass",
        "then return, at depth 2",
    }


@pytest.mark.parametrize("lab", [LABS[0], *in_sweep(*LABS[1:])], ids=lambda lab: lab.stem)
def test_no_mutant_survives(lab):
    found = {exercise.check.exercise: faults(exercise) for exercise in exercises(lab)}
    assert found and not any(found.values()), found
