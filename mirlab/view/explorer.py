"""The explorer as a Jupyter widget."""

from __future__ import annotations

import signal
import threading
import traceback
from collections.abc import Iterable
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from numbers import Integral
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython
from IPython.display import publish_display_data

from mirlab.dag import Dag, Node
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.history import History, Step
from mirlab.history.debug import is_dag_selector
from mirlab.history.ir_steps import IrStep
from mirlab.runtime import cancel, collector
from mirlab.runtime.parallel import Task
from mirlab.view import bundle, ir_passes, listings, parts
from mirlab.view.answers import PANES, Answers, Request, Subject

_CARRIED = {
    "function": ("function", "step", "part", "selection"),
    "step": ("function", "step"),
    "part": ("function", "step", "part"),
    "selection": ("function", "step", "part", "selection"),
    "pane": ("pane",),
}
"""What the page is told when Python sets each attribute. A step means nothing without its function."""


_replies: dict[str, Task[None]] = {}
"""The requests that any explorer is answering."""
_starting = threading.Lock()


def _stop(keys: Iterable[str]) -> None:
    for reply in filter(None, map(_replies.get, list(keys))):
        reply.cancel()


def _stop_on_interrupt() -> None:
    """An idle kernel ignores an interrupt, and a busy one gives it to the running cell alone."""

    def after_cell(cell: Any) -> None:
        if cell and isinstance(cell.error_in_exec, KeyboardInterrupt):
            _stop(_replies)

    shell: Any = get_ipython()
    if getattr(getattr(shell, "kernel", None), "saved_sigint_handler", None) == signal.SIG_IGN:
        shell.kernel.saved_sigint_handler = lambda *_: _stop(_replies)
        shell.events.register("post_run_cell", after_cell)


def _whole_view(given: object) -> dict[str, Any]:
    """With the defaults filled in. The fields that are attributes too are left for those to check."""
    view = bundle.default_view()
    if not isinstance(given, dict):
        raise MirlabError(f"a view is a dict, such as explorer.view, and not {given!r}")
    for name, value in given.items():
        if name not in view:
            raise MirlabError(f"a view has no field {name!r}. {suggest(str(name), list(view))}")
        if name not in _CARRIED and not isinstance(value, type(view[name])):
            raise MirlabError(f"a view's {name} is a {type(view[name]).__name__}, and not {value!r}")
    return view | given


class _Shared(traitlets.Any):
    """An attribute that both Python and the page set.

    Each assignment is sent as an order and starts a turn, even if Python had that value already: the page may not.
    The page reports what it shows, and a report from an earlier turn is dropped, since another will follow.
    """

    def set(self, obj: Any, value: Any) -> None:
        super().set(obj, value)
        if obj.comm is not None:
            if self.name in ("step", "pane"):
                obj._note({"part": ()})  # noqa: SLF001
            if self.name == "view":
                order = obj.view
            else:
                order = {name: getattr(obj, name) for name in _CARRIED[str(self.name)]}
                obj._note({"view": obj.view | order | {"part": list(obj.part), "scroll": ""}})  # noqa: SLF001
            obj._turn += 1  # noqa: SLF001
            obj.send({"turn": obj._turn, "order": order})  # noqa: SLF001


class _View(_Shared):
    """Reads as a copy, so that `explorer.view |= ...` changes no view that was kept, and is checked first."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return deepcopy(super().get(obj, cls))


class Explorer(anywidget.AnyWidget):
    """The interactive explorer, as `explore` returns it.

    Python can read and set `function`, `step`, `part`, `pane`, `selection` and `view`. The page follows what you
    assign, and the attributes follow what you click.

    Args:
        subject, function: As for `explore`.
    """

    _esm = bundle.script("widget.js")
    _css = bundle.style()
    function = _Shared("").tag(sync=True)
    """The name of the function on screen."""
    step = _Shared(0).tag(sync=True)
    """The step on screen, as an index into `history`. You can set it to an index, a pass name, a name and a run, or a
    `Step`. On an IR pass it reads as the name and the run, which index `history.ir_steps`."""
    part = _Shared(()).tag(sync=True)
    """A place inside the step, such as `("bb.0", "legalized")` for a stage of selection, or `("bb.0", "legalized", 2)`
    for its second rewrite. It is `()` for the whole step. You can also set it to a `Dag`."""
    pane = _Shared("diff").tag(sync=True)
    """The pane on screen: `diff`, `cfg`, `tables`, `registers`, `assembly` or `why`."""
    selection = _Shared(None).tag(sync=True)
    """What is selected: a register such as `"%3"`, an index into `history[step].after.instructions`, a node such as
    `"t7"` of the DAG on screen, or None. On an IR pass an index counts the statements of the IR after it, and the name
    of an IR value selects its statement."""
    view = _View().tag(sync=True)
    """A dict of all that the user has chosen, which includes the other five attributes. Assign it to go back there. A
    field that the assigned dict leaves out returns to its default."""
    _turn = traitlets.Int().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)
    """With this the page asks its widget manager whether the kernel is still there."""
    _held = traitlets.Dict().tag(sync=True)
    """The first answers, so that the diffs show while the kernel is busy with later cells, or gone."""

    def __init__(self, subject: Subject, function: str | None = None) -> None:
        self._answers = Answers(subject, is_live=True)
        name = self._answers.resolve(function or self._answers.opening_function())
        held = self._answers.hold(self._answers.first_requests(name), {})
        opening = {"function": name, "step": self._answers.opening_step(name)}
        super().__init__(**opening, _held=held)
        self._note({"view": bundle.default_view() | opening})
        self._id = self.model_id
        self._answering = threading.Lock()
        _stop_on_interrupt()
        self.on_msg(self._receive)

    @property
    def history(self) -> History:
        """The history of the function on screen."""
        return self._answers.history(self.function)

    @traitlets.validate("function")
    def _known_function(self, proposal: Any) -> str:
        return self._answers.resolve(proposal.value)

    @traitlets.observe("function")
    def _start_over(self, change: Any) -> None:
        if change.old:
            self._answers.first_step = None
            self._note({"step": self._answers.opening_step(self.function), "part": (), "selection": None})

    def _note(self, shown: dict[str, Any]) -> None:
        """Set attributes without giving the page an order."""
        for name in (
            name for name in ("view", "function", "step", "part", "pane", "selection") if name in shown
        ):
            with self.cross_validation_lock if name == "view" else nullcontext():
                traitlets.Any.set(getattr(Explorer, name), self, shown[name])

    @traitlets.validate("view")
    def _known_view(self, proposal: Any) -> dict[str, Any]:
        """The other attributes follow it. If one of them refuses its field, all stay as they were."""
        view = _whole_view(proposal.value)
        view["function"] = self._answers.resolve(view["function"] or self.function)
        step, selection = view["step"], view["selection"]
        is_followed = isinstance(selection, list | tuple)
        if is_followed and (len(selection) != 2 or not isinstance(selection[1], int)):
            raise MirlabError(f"cannot select {selection!r}: give a register such as '%3', or a position")
        before = {name: getattr(self, name) for name in _CARRIED}
        try:
            self._note({"function": view["function"], "step": step})
            self._note({"part": view["part"], "pane": view["pane"]})
            self._note({"selection": None if is_followed else selection})
        except Exception:
            with self.cross_validation_lock:
                self._note(before)
            raise
        shown = self._ir_step or (self.history[self.step] if self.history else None)
        view["step"] = [shown.name, shown.run] if shown else 0
        view["selection"] = list(selection) if is_followed else self.selection
        return view | {"part": list(self.part), "pane": self.pane}

    @traitlets.validate("step")
    def _known_step(self, proposal: Any) -> int | tuple[str, int]:
        """The IR passes cost a compile, so they are asked only for a name that no machine pass has."""
        key, history = proposal.value, self.history
        if isinstance(key, Step):
            key = key.index
        elif isinstance(key, IrStep):
            key = key.name, key.run
        elif isinstance(key, list):
            key = tuple(key)
        name = key[0] if isinstance(key, tuple) and key else key
        if isinstance(key, Integral) or name in history:
            found: Step | None = history[key] if history else None
            return found.index if found else 0
        if history.unfinished_step and name == history.unfinished_step.name:
            return history.failed_at
        if name not in history.ir_steps:
            names = [step.name for step in (*history.ir_steps, *history)]
            raise NotFoundError(f"no pass named {name!r} ran on {history.name}. {suggest(str(name), names)}")
        step = history.ir_steps[key]
        return step.name, step.run

    @property
    def _ir_step(self) -> IrStep | None:
        return self.history.ir_steps[self.step] if isinstance(self.step, tuple) else None

    @traitlets.validate("part")
    def _known_part(self, proposal: Any) -> parts.PartPath:
        """A block is in the step that has DAGs, whichever step is on screen."""
        value, history = proposal.value, self.history
        if isinstance(value, Dag):
            value = parts.path_of(history, value)
        path = value if isinstance(value, tuple | list) else [value]
        if value is None or not path:
            return ()
        selectors = [index for index, step in parts.unfolding(history).items() if is_dag_selector(step)]
        step = selectors[0] if selectors and isinstance(path[0], str) else self.step
        if isinstance(step, tuple):
            raise MirlabError(f"{step[0]} is an IR pass, which has no parts")
        found = parts.checked(self._answers.parts(self.function, step), path)
        self._note({"step": step})
        return found

    @traitlets.validate("pane")
    def _known_pane(self, proposal: Any) -> str:
        names = [each.name for each in PANES]
        if (pane := str(proposal.value).lower()) not in names:
            raise MirlabError(f"there is no pane {proposal.value!r}. {suggest(pane, names)}")
        return pane

    @traitlets.validate("selection")
    def _known_selection(self, proposal: Any) -> str | int | None:
        value = proposal.value
        if value is None:
            return None
        if early := self._ir_step:
            if (statement := ir_passes.position_of(early.after, value)) is not None:
                return statement
            if not isinstance(value, str) or value not in self._answers.selectable(self.function):
                raise MirlabError(
                    f"cannot select {value!r}: give the name of a value in the IR after {early.label}, "
                    "the index of a statement there, or a register"
                )
        if isinstance(value, str) and value.startswith(("%", "$")):
            if value not in (known := self._answers.selectable(self.function)):
                raise MirlabError(
                    f"no pass of {self.function} has a {value}. {suggest(value, sorted(known))}"
                )
            return value
        if self.part and isinstance(value, str | Node):
            name = value.name if isinstance(value, Node) else value
            known = parts.node_names(self._answers.parts(self.function, self.step), self.part)
            if name not in known:
                raise MirlabError(f"the DAG on screen has no node {name!r}. {suggest(name, sorted(known))}")
            return name
        instructions = self.history[self.step].after.instructions if self.history else ()
        index = value if isinstance(value, Integral) and not isinstance(value, bool) else None
        position = next((p for p, i in enumerate(instructions) if i is value or index == p), None)
        if position is None:
            raise MirlabError(
                f"cannot select {value!r}: give a register such as '%3', or an instruction of this step or its index"
            )
        return position

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if "request" in message:
            key = message["id"]
            with _starting:
                _replies[key] = Task(
                    partial(self._reply, key, message["request"]),
                    on_progress=lambda words: self.send({"id": key, "progress": words}),
                )
        elif "stop" in message:
            _stop(message["stop"])
        elif message["turn"] == self._turn:
            self._note(message["shown"])

    def _reply(self, key: str, request: Request) -> None:
        """On a thread of its own, so that the page's Stop can arrive meanwhile."""
        try:
            # Requests that wait keep the pause open, so that a series of them ends in a single collection.
            with collector.paused(), self._answering:
                cancel.check()
                self.send({"id": key}, [self._answers.answer(request)])
        except cancel.CancelledError:
            self.send({"id": key, "error": "Stopped. Choose it again to go on."})
        except Exception as error:
            self.send({"id": key, "error": f"{type(error).__name__}: {error}"})
            traceback.print_exc()
        finally:
            with _starting:
                del _replies[key]

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return {**data, "text/html": listings.overview(self.history, self._ir_step or self.step)}, metadata

    def _ipython_display_(self, text: str = "") -> None:
        data, metadata = self._repr_mimebundle_()
        publish_display_data({**data, "text/plain": text or repr(self)}, metadata)
        publish_display_data({"text/html": listings.fallback(data["text/html"])})

    def __repr__(self) -> str:
        return f"<Explorer of {self.function[:80]} at step {self.step}>"
