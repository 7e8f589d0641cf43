"""The explorer as a Jupyter widget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets
from IPython.display import publish_display_data

from mirlab.errors import MirlabError, suggest
from mirlab.history import History, Step
from mirlab.view import bundle, listings
from mirlab.view.answers import Answers, Subject

PANES = ("diff", "cfg", "tables", "registers", "assembly")


class Explorer(anywidget.AnyWidget):
    """Python can read and set `function`, `step`, `pane` and `selection`.

    `step` reads as an index into `history`, and can be set to an index, a pass name, a name and a run, or a Step.
    `selection` is a register such as `"%3"`, an index into `history[step].after.instructions`, or None.
    """

    _esm = bundle.script("widget.js")
    _css = bundle.style()
    function = traitlets.Unicode().tag(sync=True)
    step = traitlets.Any(0).tag(sync=True)
    pane = traitlets.Unicode("diff").tag(sync=True)
    selection = traitlets.Any(None).tag(sync=True)
    _held = traitlets.Dict().tag(sync=True)
    """The first answers, so that the diffs show while the kernel is busy with later cells, or gone."""

    def __init__(self, subject: Subject, function: str | None = None) -> None:
        self._answers = Answers(subject)
        name = self._answers.resolve(function or self._answers.opening_function())
        held = self._answers.hold([["functions"], ["history", name]], {})
        super().__init__(function=name, step=self._answers.opening_step(name), _held=held)
        self.on_msg(self._reply)

    @property
    def history(self) -> History:
        """That of the function on screen."""
        return self._answers.history(self.function)

    @traitlets.validate("function")
    def _known_function(self, proposal: Any) -> str:
        return self._answers.resolve(proposal.value)

    @traitlets.observe("function")
    def _start_over(self, change: Any) -> None:
        if change.old:
            self._answers.first_step = None
            self.step, self.selection = self._answers.opening_step(self.function), None

    @traitlets.validate("step")
    def _known_step(self, proposal: Any) -> int:
        key = proposal.value.index if isinstance(proposal.value, Step) else proposal.value
        step: Step | None = self.history[key] if self.history else None
        return step.index if step else 0

    @traitlets.validate("pane")
    def _known_pane(self, proposal: Any) -> str:
        if (pane := str(proposal.value).lower()) not in PANES:
            raise MirlabError(f"there is no pane {proposal.value!r}. {suggest(pane, PANES)}")
        return pane

    @traitlets.validate("selection")
    def _known_selection(self, proposal: Any) -> str | int | None:
        value = proposal.value
        if value is None or (isinstance(value, str) and value.startswith(("%", "$"))):
            return value
        instructions = self.history[self.step].after.instructions
        position = next((p for p, i in enumerate(instructions) if i is value or value == p), None)
        if position is None:
            raise MirlabError(
                f"cannot select {value!r}: give a register such as '%3', or an instruction of this step or its index"
            )
        return position

    def _reply(self, _: object, message: dict[str, Any], buffers: object) -> None:
        try:
            self.send({"id": message["id"]}, [self._answers.answer(message["request"])])
        except BaseException as error:
            self.send({"id": message["id"], "error": f"{type(error).__name__}: {error}"})
            raise

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return {**data, "text/html": listings.overview(self.history, self.step)}, metadata

    def _ipython_display_(self, text: str = "") -> None:
        data, metadata = self._repr_mimebundle_()
        publish_display_data({**data, "text/plain": text or repr(self)}, metadata)
        publish_display_data({"text/html": listings.stand_in(data["text/html"])})

    def __repr__(self) -> str:
        return f"<Explorer of {self.function[:80]} at step {self.step}>"
