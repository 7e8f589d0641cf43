"""What a bisection found, and how to say it."""

from __future__ import annotations

from dataclasses import dataclass, field

from mirlab.history import History, Step
from mirlab.history.ir_steps import IrStep
from mirlab.mir.symbols import brief

_UNDEFINED = (
    "Undefined behaviour in the program looks just the same, and so does floating point that may be rearranged. "
    "Rule those out before you blame the compiler."
)


@dataclass(frozen=True, repr=False)
class Bisection:
    """The first optional pass whose running makes a program go wrong. In a notebook it shows that pass's diff.

    Attributes:
        verdict: `found`; `right` if nothing is wrong; `mandatory` if it is wrong without any optional pass; `flaky`.
        evidence: What the program did, in words.
        pass_name, function: The pass and what it ran on. None unless one was found.
        step: That run of the pass, in `history` or its `ir_steps`.
        history: The function's, from the compile that goes wrong.
        suspects: The other passes whose removal alone also cures it, in the order that they run.
        untried: Passes that changed the function, and that could not be left out alone.
    """

    verdict: str
    evidence: str
    pass_name: str | None = None
    function: str | None = None
    step: Step | IrStep | None = None
    history: History | None = None
    suspects: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        """The answer in one line."""
        label = self.step.label if self.step else self.pass_name
        return {
            "found": f"It goes wrong once {label} runs on {brief(self.function or 'the module')}.",
            "right": "Nothing is wrong.",
            "mandatory": "No optional pass is at fault.",
            "flaky": "The test is flaky, so no pass can be blamed.",
        }[self.verdict]

    @property
    def paragraphs(self) -> list[str]:
        """The evidence, the suspects, and what to beware of."""
        said = [self.evidence]
        if self.suspects:
            said.append(
                f"Leaving out any one of these also cures it: {', '.join(self.suspects)}. "
                f"{self.pass_name} may only be trusting what an earlier pass left, or exposing a later one's fault."
            )
        elif self.verdict == "found":
            said.append("No other pass that was left out cured it.")
        if self.untried:
            said.append(f"These could not be left out alone: {', '.join(self.untried)}.")
        return said + ([_UNDEFINED] if self.verdict in ("found", "mandatory") else [])

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.paragraphs])

    def __repr__(self) -> str:
        return f"<Bisection: {self.headline}>"
