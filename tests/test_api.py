"""The public API keeps its promise, and teaches itself in a notebook."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import mirlab
from mirlab import tables
from mirlab.explain import contents
from mirlab.history import History, Place
from mirlab.tables import frames
from mirlab.view.answers import Answers
from tests import surface
from tests.test_allocation import crowd
from tests.workloads import CASES

RELEASED = json.loads((CASES / "released.json").read_text())


def test_what_was_released_is_still_there():
    now = surface.surface()
    for name, arguments in RELEASED["names"].items():
        (by_position, _, by_name), current = arguments.partition("*"), now["names"][name]
        assert current.split()[: len(by_position.split())] == by_position.split(), name
        assert set(by_name.split()) <= set(current.split()), name
    for command, flags in RELEASED["flags"].items():
        assert set(flags.split()) <= set(now["flags"][command].split()), command
    for table, columns in RELEASED["columns"].items():
        assert now["columns"][table].startswith(columns), table


def test_everything_public_has_a_docstring():
    def is_undocumented(item):
        needs_one = inspect.isroutine(item) or isinstance(item, type | property | cached_property)
        # A dataclass is given its signature for one.
        return needs_one and (
            not item.__doc__ or item.__doc__.startswith(f"{getattr(item, '__name__', '?')}(")
        )

    assert [name for name, item in surface.public() if is_undocumented(item)] == []
    assert {"Explorer", "ToolError", "NotFoundError"} <= {*mirlab.__all__} & {*dir(mirlab)}


def test_keys_complete(sample):
    shell = InteractiveShell.instance()
    shell.push(
        {"run": mirlab.trace(code="namespace a { int sum(int x) { return x; } }"), "history": sample["sum"]}
    )
    with provisionalcompleter():
        for typed, expected in [('run["a:', "a::sum"), ('history["register-c', "register-coalescer")]:
            assert any(
                expected.endswith(each.text) for each in shell.Completer.completions(typed, len(typed))
            )


def test_a_question_mark_lists_the_columns_of_a_table(sample):
    shell = InteractiveShell.instance()
    shell.push({"tables": tables})
    shown = shell.object_inspect_text("tables.spills")
    columns = [f"    {name}: {dtype}\n" for name, dtype in tables.spills(sample["sum"]).dtypes.items()]
    assert "One row for each spill" in shown
    assert f"Columns:\n{''.join(columns)}" in shown


def test_in_agrees_with_indexing(sample):
    run = mirlab.trace(
        code="namespace a { int f(int x) { return x; } int g(int) { return 1; } int g() { return 2; } }"
    )
    history = sample["sum"]
    for mapping, present, absent in [
        (run, ["a::f", "f", "a::f(int)", "_ZN1a1fEi", "a::g()"], ["a::g", "h", 3, None]),
        (
            history,
            [0, -1, "machine-cp", ("machine-cp", 2), "prolog-epilog", history[3]],
            [len(history), "nope", ("machine-cp", 3), sample["scale"][3], None],
        ),
    ]:
        assert all(key in mapping and mapping[key] is not None for key in present)
        for key in absent:
            assert key not in mapping
            with pytest.raises(mirlab.MirlabError):
                mapping[key]


def test_threads_get_one_history():
    run = mirlab.trace(CASES / "sample.c")
    with ThreadPoolExecutor(4) as pool:
        assert len(set(map(id, list(pool.map(run.__getitem__, ["sum"] * 4))))) == 1


@pytest.mark.parametrize("values", [2, 40])
def test_an_idle_first_run_points_to_the_one_that_worked(values):
    history = mirlab.trace(code=crowd(values), target="x86_64")["f"]
    assert f'history["greedy", 2], step {history["greedy", 2].index}' in history["greedy"].note
    assert "see run 2" in repr(history["greedy"])
    assert not history["greedy", 2].note
    assert not mirlab.trace(code=crowd(values), target="s390x")["f"]["greedy"].note


def test_allocation_tables_say_how_sure_they_are():
    history = mirlab.trace(code=crowd(40), target="x86_64")["f"]
    assigned = tables.assignments(history).query("origin.isna()")
    assert assigned.groupby("outcome").evidence.agg(set).to_dict() == {
        "assigned": {"observed"},
        "spilled": {"inferred"},
    }
    assert set(tables.spills(history).evidence) == {"inferred"}


def test_the_frame_is_typed():
    history = mirlab.trace(code="void g(char *); void f(void) { char b[40]; g(b); }", target="x86_64")["f"]
    (early,), (late,) = history[0].after.frame, history[-1].after.frame
    assert (early.index, early.size, early.align, late.offset) == (0, 40, 16, -40)
    assert [str(late)] == [line.strip() for line in history[-1].after.preamble if "fi#" in line]
    text = (
        "name: f\nfixedStack:\n- { id: 0, offset: 8, size: 4 }\nstack:\n- { id: 0, size: 40, alignment: 16 }"
    )
    assert [(o.index, o.size, o.offset) for o in mirlab.parse_mir(text)["f"].frame] == [
        (-1, 4, 8),
        (0, 40, None),
    ]


@dataclass
class Return:
    opcode: str
    operands: tuple[str, ...]
    size: int | None
    place: Place


def returns(history: History) -> list[Return]:
    """One row for the last instruction."""
    place = Place(len(history) - 1, len(history[-1].after.instructions) - 1) if history else None
    return [Return(place.instruction(history).opcode, ("a",), None, place)] if place else []


def test_one_declaration_serves_the_frame_survey_and_the_explorer(sample, monkeypatch):
    monkeypatch.setattr(contents, "returns", returns, raising=False)
    monkeypatch.setitem(frames.DECLARED, "returns", None)
    monkeypatch.setattr(tables, "returns", frames.table("contents.returns"), raising=False)
    assert tables.returns(sample).dtypes.astype(str).to_dict() == {
        **{"function": "string", "opcode": "string", "operands": "object", "size": "Int64"},
        **{"step": "Int64", "position": "Int64", "side": "string"},
    }
    assert len(mirlab.survey([CASES / "sample.c"], "returns").dropna(subset="opcode")) == 3
    assert ["table", "sum", "returns"] in list(Answers(sample).every_request("sum"))
