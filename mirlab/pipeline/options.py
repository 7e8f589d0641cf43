"""The options of a trace, checked against the llc that will get them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile

from mirlab import limits
from mirlab.errors import MirlabError, ToolError, suggest
from mirlab.files import decode
from mirlab.pipeline import catalog
from mirlab.toolchain import process
from mirlab.toolchain.locate import Llc
from mirlab.triples import normalize

Words = str | Iterable[str] | None
_EMPTY_FUNCTION = b"define void @f() {\n  ret void\n}\n"
# Before -opt-disable, a few passes had a switch each.
_SWITCHES = {
    "block-placement": "block-placement", "branch-folder": "branch-fold", "dead-mi-elimination": "machine-dce",
    "early-ifcvt": "early-ifcvt", "early-machinelicm": "machine-licm", "early-tailduplication": "early-taildup",
    "machine-cp": "copyprop", "machine-cse": "machine-cse", "machine-sink": "machine-sink",
    "machinelicm": "postra-machine-licm", "peephole-opt": "peephole", "post-RA-sched": "post-ra",
    "postra-machine-sink": "postra-machine-sink", "stack-slot-coloring": "ssc", "tailduplication": "tail-duplicate",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Options:
    target: str | None = None
    cpu: str | None = None
    features: tuple[str, ...] = ()
    opt: int = 2
    global_isel: bool = False
    passes: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    verify: bool = False
    llc_args: tuple[str, ...] = ()
    clang_args: tuple[str, ...] = ()
    timeout: float = limits.SECONDS

    @property
    def target_flags(self) -> list[str]:
        values = {"-mtriple": self.target, "-mcpu": self.cpu, "-mattr": ",".join(self.features)}
        return [f"{flag}={value}" for flag, value in values.items() if value]

    def has_flag(self, *names: str) -> bool:
        return any(argument.lstrip("-").partition("=")[0] in names for argument in self.llc_args)

    def flags(self, llc: Llc) -> list[str]:
        flags = [*self.target_flags, f"-O{self.opt}"]
        if self.global_isel and not self.has_flag("global-isel"):
            flags.append("-global-isel")
        if (self.global_isel or self.has_flag("global-isel")) and not self.has_flag("global-isel-abort"):
            flags.append("-global-isel-abort=2")
        if self.verify:
            flags.append("-verify-machineinstrs")
        if self.disable and llc.has_option("opt-disable"):
            flags.append(f"-opt-disable={','.join(self.disable)}")
        elif self.disable:
            flags += [f"-disable-{_SWITCHES[name]}" for name in self.disable]
        return [*flags, *(f"-run-pass={name}" for name in self.passes), *self.llc_args]


def _listed(value: Iterable[str] | None) -> Iterable[str]:
    if value and not isinstance(value, Iterable):
        raise MirlabError(f"expected a string or a list of strings, not {value!r}")
    return value or ()


def names(value: Words, *, repeats: bool = False) -> tuple[str, ...]:
    """`"a,b"` and `["a", "b"]` mean the same."""
    items = [value] if isinstance(value, str) else _listed(value)
    found = [name for item in items for name in str(item).replace(",", " ").split()]
    return tuple(found if repeats else dict.fromkeys(found))


def arguments(value: Words) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value) if isinstance(value, str) else map(str, _listed(value)))
    except ValueError as error:
        raise MirlabError(f"cannot split {value!r} into arguments: {error}") from None


def level(opt: object) -> int:
    found = re.fullmatch(r"-?O([0-3])|([0-3])", str(opt))
    if not found:
        raise MirlabError(f"opt must be 0, 1, 2 or 3, not {opt!r}. For size, pass clang_args=['-Os'].")
    return int(found[1] or found[2])


def check_target(llc: Llc, options: Options) -> None:
    """llc only warns of an unknown CPU or feature, and then compiles for another machine."""
    result = process.run([llc.path, *options.target_flags, "-o=-"], _EMPTY_FUNCTION)
    said = decode(result.stderr).strip()
    if unknown := re.search(r"'[+-]?(.*)' is not a recognized (processor|feature)", said):
        listing = process.run([llc.path, f"-mtriple={options.target or llc.default_triple}", "-mcpu=help"])
        cpus, _, features = decode(listing.stderr + listing.stdout).partition("Available features")
        valid = re.findall(r"^  (\S+) +- ", cpus if unknown[2] == "processor" else features, re.M)
        where = f"{options.target or llc.default_triple} in LLVM {llc.major}"
        raise ToolError(f"{unknown[1]!r} is not a {unknown[2]} of {where}. {suggest(unknown[1], valid)}")
    if re.search("unable to get target|No available targets|invalid target", said):
        wrong = (options.target or "").split("-")[0]
        valid = [normalize(name) for name in llc.architectures]
        raise ToolError(f"{said}\nllc {llc.release} has no target {wrong!r}. {suggest(wrong, valid)}")


def pipeline_titles(llc: Llc, flags: list[str]) -> list[str]:
    """The passes llc would run with these flags, from instruction selection on."""
    listing = process.run([llc.path, *flags, "-debug-pass=Structure", "-o=-"], _EMPTY_FUNCTION)
    titles = [line.strip() for line in decode(listing.stderr).splitlines()]
    start = next((i for i, title in enumerate(titles) if catalog.selects(title)), len(titles))
    machine = takewhile(lambda title: not title.startswith("Pass Arguments"), titles[start:])
    return [title for title in machine if catalog.transforms(title)]


def pipeline_names(llc: Llc, flags: list[str]) -> set[str]:
    listing = process.run([llc.path, *flags, "-debug-pass=Arguments", "-o=-"], _EMPTY_FUNCTION)
    return set(re.findall(r" -(\S+)", decode(listing.stderr))) if listing.ok else set()


def check_start_and_stop(llc: Llc, options: Options) -> None:
    """llc would fail on every function in turn, without saying which names it knows."""
    if options.has_flag("start-before", "start-after", "stop-before", "stop-after"):
        said = process.run([llc.path, *options.flags(llc), "-o=-"], _EMPTY_FUNCTION).complaint
        if unknown := re.search(r'"(.*)" pass is not registered', said):
            known = pipeline_names(llc, replace(options, llc_args=(), passes=()).flags(llc))
            raise ToolError(
                f"llc {llc.release} has no pass named {unknown[1]!r}. {suggest(unknown[1], sorted(known))}"
            )


def check_disable(llc: Llc, options: Options) -> None:
    """llc ignores a request to skip a pass that it needs, or has never heard of."""
    flags = replace(options, disable=(), passes=()).flags(llc)
    if llc.has_option("opt-disable"):
        probe = [*flags, f"-opt-disable={','.join(options.disable)}", "-opt-disable-enable-verbosity", "-o=-"]
        said = decode(process.run([llc.path, *probe], _EMPTY_FUNCTION).stderr)
        skippable = set(re.findall(r"NOT running pass (\S+) on", said))
    else:
        skippable = set(_SWITCHES) & {catalog.pass_name(title) for title in pipeline_titles(llc, flags)}
    for name in options.disable:
        if name in skippable:
            continue
        ran = [catalog.pass_name(title) for title in pipeline_titles(llc, flags)]
        if name not in ran:
            raise MirlabError(
                f"cannot disable {name!r}: no pass of that name is in this pipeline. {suggest(name, ran)}"
            )
        raise MirlabError(
            f"llc {llc.release} cannot skip {name}: it has no way to turn that pass off. "
            f"To cut it out by force, pass replace={{{name!r}: None}}."
        )
