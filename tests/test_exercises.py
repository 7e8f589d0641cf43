import contextlib
import signal
import sys
import time

import pandas as pd
import pytest

from mirlab import MirlabError, parse_mir
from mirlab.exercises import check, limiting, read_as, show, trying


def documented_only(x):
    """Nothing here yet."""


def dots_only(x): ...


def is_two(answer):
    assert answer + 0 == 2, "Count again."
    return "Two it is."


def doubles(answer):
    assert len(answer("ab")) == 4, "Twice."


@pytest.mark.parametrize("answer", [..., {"a": 1, "b": ...}, [...], documented_only, dots_only])
def test_a_blank_answer_is_not_judged(answer, capsys):
    verdict = check(answer)(lambda _: "accepts anything")
    assert verdict.outcome == "unanswered" and not verdict
    assert "Not answered yet" in capsys.readouterr().out


@pytest.mark.parametrize("answer", [0, False, [], "", lambda x: 0, lambda x: x])
def test_an_empty_or_tiny_answer_is_judged(answer):
    assert check(answer)(lambda _: None)


def test_right_and_wrong():
    assert repr(check(2)(is_two)) == "✓ Right. Two it is."
    assert not check(3)(is_two) and check(3)(is_two).message.startswith("Count again.")


def test_an_answer_of_the_wrong_form():
    assert "cannot use `'2'`" in check("2")(is_two).message


def test_an_exception_points_at_the_students_line():
    def double(text):
        return text * undefined  # noqa: F821

    message = check(double)(doubles).message
    assert "return text * undefined" in message and "NameError" in message


def test_a_cell_that_was_skipped():
    assert check(1)(lambda _: from_an_earlier_cell).message.startswith("Run every cell")  # noqa: F821


def test_a_mirlab_error_is_the_hint_and_is_escaped():
    def judge(_):
        raise MirlabError("no pass named `<b>`")

    assert "<code>&lt;b&gt;</code>" in check(1)(judge)._repr_html_()


@pytest.mark.parametrize("mistake", [lambda _: 0, lambda _: 1 / 0, lambda _: sys.exit()])
def test_any_hint_about_an_unseen_function_shows_it(mistake):
    def judge(answer):
        with trying(parse_mir("bb.7:\n  %0:_(<2 x s32>) = COPY $d0")["f"]):
            assert answer(1), "No."

    assert (
        "<pre>bb.7:\n  %0:_(&lt;2 x s32&gt;) = COPY <span>$</span>d0</pre>"
        in check(mistake)(judge)._repr_html_()
    )


@pytest.mark.parametrize("mistake", [lambda o: {}[o], lambda o: [].index(o), lambda o: read_as(o, "truth")])
def test_a_hint_writes_operands_as_mir_does(mistake):
    operands = parse_mir("bb.0:\n  OP killed %3.sub_32, 7, %bb.0, @g")["f"].instructions[0].operands
    assert "(killed %3.sub_32, 7, %bb.0, @g)" in check(mistake)(lambda answer: answer(operands)).message


def test_show_cuts_nothing_and_keeps_text_as_text():
    html = show(pd.DataFrame({"a": ["<b>" + "x" * 300], "other": [1]}), "a").to_html()
    assert "&lt;b&gt;" + "x" * 300 in html and "other" not in html


def test_nothing_reaches_stderr_where_nbgrader_would_count_it_as_failure(capsys):
    assert check(1)(lambda _: print("progress", file=sys.stderr))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("stuck", ["pass", "time.sleep(5)"])
def test_an_answer_that_never_ends_is_stopped(stuck, monkeypatch):
    monkeypatch.setattr(limiting, "TIMERS", {n: (timer, 0.3) for n, (timer, _) in limiting.TIMERS.items()})

    def endless(text):
        while True:
            with contextlib.suppress(Exception):
                exec(stuck, {"time": time})

    assert "took too long" in check(endless)(doubles).message
    assert signal.getitimer(signal.ITIMER_REAL) == signal.getitimer(signal.ITIMER_PROF) == (0, 0)


@pytest.mark.parametrize(
    ("form", "value", "spellings", "refused"),
    [
        ("number", 3, ["3", 3.0, [3], "bb.3"], [True, 3.5, "three", None]),
        ("truth", False, ["no", "False"], [0, "maybe"]),
        ("vreg", "%3", [3, "killed %3:gr64", " %3 "], [None, ["%3", "%4"], "%3 %4"]),
        ("register", "$r0d", ["r0d", "%r0d", {"$R0D"}], [None, ""]),
        (["vreg"], ["%0", "%3"], ["%0, %3", ("%0", 3), "['%0', '%3']"], [None, {"%0": 1}]),
        ({"a": "number"}, {"a": 1}, [{"a": "1"}], [{"b": 1}, [1]]),
    ],
)
def test_an_answer_is_read_however_it_is_spelled(form, value, spellings, refused):
    assert [read_as(each, form) for each in spellings] == [value] * len(spellings)
    for each in refused:
        with pytest.raises(AssertionError):
            read_as(each, form)
