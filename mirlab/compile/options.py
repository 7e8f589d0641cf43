"""What the user asked of a compile, beyond naming it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mirlab.compile import flags
from mirlab.diffing.edited import Edited
from mirlab.errors import MirlabError
from mirlab.history import Words, catalog
from mirlab.mir import MachineFunction
from mirlab.runtime import limits
from mirlab.runtime.serving import Callback
from mirlab.toolchain.tools import Tool

DEFAULT_LEVEL = 2
UNGATED = {
    "complex-deinterleaving": "-enable-complex-deinterleaving=false",
    "interleaved-load-combine": "-disable-interleaved-load-combine",
}
"""The switches of passes that heed neither -opt-disable nor -opt-bisect-limit."""
SWITCHES = {
    name: f"-disable-{switch}"
    for name, switch in {
        "block-placement": "block-placement", "branch-folder": "branch-fold", "dead-mi-elimination": "machine-dce",
        "early-ifcvt": "early-ifcvt", "early-machinelicm": "machine-licm", "early-tailduplication": "early-taildup",
        "machine-cp": "copyprop", "machine-cse": "machine-cse", "machine-sink": "machine-sink",
        "machinelicm": "postra-machine-licm", "peephole-opt": "peephole", "post-RA-sched": "post-ra",
        "postra-machine-sink": "postra-machine-sink", "stack-slot-coloring": "ssc", "tailduplication": "tail-duplicate",
        "loop-reduce": "lsr", "codegenprepare": "cgp", "consthoist": "constant-hoisting", "mergeicmps": "mergeicmps",
        "partially-inline-libcalls": "partial-libcall-inlining",
    }.items()
} | {
    "machine-scheduler": "-enable-misched=false", "postmisched": "-enable-post-misched=false",
    "shrink-wrap": "-enable-shrink-wrap=false",
} | UNGATED  # fmt: skip
"""Before -opt-disable, a few passes had a switch each."""


@dataclass(frozen=True, slots=True, eq=False)
class Splice:
    """A request to run `transform` in place of a pass, or after it. Without one, nothing is run there."""

    pass_name: str
    run: int | None
    """None for every run."""
    replaces: bool
    name: str
    transform: Callback[MachineFunction, Edited] | None
    """A function may be captured again, on several threads and in workers. A user's pass notices none of that."""

    @property
    def place(self) -> str:
        run = f" (run {self.run})" if self.run else ""
        return f"{'in place of' if self.replaces else 'after'} {self.pass_name}{run}"

    @property
    def title(self) -> str:
        return f"{'Python pass' if self.transform else 'Nothing'} {self.place}"

    def edited(self, function: MachineFunction) -> Edited:
        # GlobalISel's own passes also leave alone a function that it has given up on.
        if self.transform and "FailedISel" not in function.properties:
            return self.transform(function)
        return Edited(function, function)


@dataclass(frozen=True, slots=True)
class Options:
    """`trace`'s arguments. Those left empty leave the choice to the command line, the RUN line or the tool."""

    target: str | None = None
    cpu: str | None = None
    features: tuple[str, ...] = ()
    opt: int | None = None
    global_isel: bool | None = None
    passes: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    verify: bool | None = None
    llc_args: tuple[str, ...] = ()
    clang_args: tuple[str, ...] = ()
    timeout: float = limits.SECONDS
    splices: tuple[Splice, ...] = ()

    @property
    def target_flags(self) -> list[str]:
        values = {"-mtriple": self.target, "-mcpu": self.cpu, "-mattr": ",".join(self.features)}
        return [f"{flag}={value}" for flag, value in values.items() if value]

    def flags(self, tool: Tool) -> list[str]:
        """Those that any tool with LLVM in it takes. The target and the level are for its engine to set."""
        given = {flags.name_of(flag) for flag in self.llc_args}
        found = ["-global-isel"] if self.global_isel else []
        found += ["-global-isel-abort=2"] if self.global_isel or "global-isel" in given else []
        found += ["-verify-machineinstrs"] if self.verify else []
        if self.disable and "opt-disable" in tool.options:
            spelled = [each for name in self.disable for each in catalog.spellings(name)]
            # LLVM knows a loop pass by its title, which rustc would split into words.
            if tool.name != "rustc":
                spelled += [title for name in self.disable for title in catalog.titles(name)]
            found.append(f"-opt-disable={','.join(spelled)}")
            found += [UNGATED[name] for name in self.disable if name in UNGATED]
        else:
            found += [SWITCHES[name] for name in self.disable if name in SWITCHES]
        return [*flags.without(found, given), *(f"-run-pass={name}" for name in self.passes), *self.llc_args]

    def overriding(self, settings: Iterable[str]) -> list[str]:
        """A command line's or a RUN line's llc flags, less those that these options speak of."""
        given = {flags.name_of(flag) for flag in self.llc_args}
        lists = bool(self.passes or given.intersection(flags.LISTS_PASSES))
        overrides = {
            ("mtriple", "march"): self.target or given & {"mtriple", "march"},
            ("mcpu",): self.cpu,
            ("mattr",): self.features,
            ("O",): self.opt is not None,
            ("global-isel", "global-isel-abort"): self.global_isel is not None,
            ("verify-machineinstrs",): self.verify is not None,
            flags.STARTS: lists or given.intersection(flags.STARTS),
            flags.STOPS: lists or given.intersection(flags.STOPS),
            flags.LISTS_PASSES: lists or given.intersection(flags.BOUNDS),
        }
        spoken = [name for names, wins in overrides.items() if wins for name in names]
        return flags.without(settings, {*spoken, *given} - {*flags.LOADS})

    def llc_settings(self, settings: Iterable[str] = ()) -> tuple[str, ...]:
        """The flags that give llc its target and its level."""
        kept = self.overriding(settings)
        level = [] if flags.only(kept, ["O"]) else [f"-O{self.level}"]
        return (*self.target_flags, *level, *kept)

    @property
    def for_reference(self) -> Options:
        """Without the changes that the user's own compile does not have."""
        return replace(self, llc_args=(), splices=(), passes=())

    @property
    def level(self) -> int:
        return DEFAULT_LEVEL if self.opt is None else self.opt


def _listed(value: Iterable[object] | None) -> Iterable[object]:
    if value and not isinstance(value, Iterable):
        raise MirlabError(f"expected a string or a list of strings, not {value!r}")
    return value or ()


def names(value: Words, *, repeats: bool = False) -> tuple[str, ...]:
    """`"a,b"` and `["a", "b"]` mean the same."""
    items = [value] if isinstance(value, str) else _listed(value)
    found = [name for item in items for name in str(item).replace(",", " ").split()]
    return tuple(found if repeats else dict.fromkeys(found))


def features(value: Words) -> tuple[str, ...]:
    return tuple(name if name[0] in "+-" else f"+{name}" for name in names(value))


def arguments(value: str | Iterable[object] | None) -> tuple[str, ...]:
    try:
        words = shlex.split(value) if isinstance(value, str) else _listed(value)
        return tuple(os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in words)
    except ValueError as error:
        raise MirlabError(f"cannot split {value!r} into arguments: {error}") from None


def level(opt: object) -> int:
    found = re.fullmatch(r"-?O([0-3])|([0-3])", str(opt))
    if not found:
        raise MirlabError(f"opt must be 0, 1, 2 or 3, not {opt!r}. For size, pass clang_args=['-Os'].")
    return int(found[1] or found[2])
