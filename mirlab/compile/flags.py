"""LLVM's command-line options, each as one word: `-name` or `-name=value`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from mirlab.toolchain.tools import Tool

STARTS = ("start-before", "start-after")
STOPS = ("stop-before", "stop-after")
LISTS_PASSES = ("run-pass", "passes")
BOUNDS = (*STARTS, *STOPS, *LISTS_PASSES)
LOADS = ("load", "load-pass-plugin")

_REPORTS = frozenset({
    "print-after", "print-after-all", "print-after-isel", "print-after-pass-number", "print-before",
    "print-before-all", "print-before-changed", "print-before-pass-number", "print-changed", "print-isel-input",
    "print-machineinstrs", "print-module-scope", "print-loop-func-scope", "print-on-crash", "print-pass-numbers",
    "print-pipeline-passes", "print-slotindexes", "print-mi-addrs", "print-inst-addrs", "print-inst-debug-locs",
    "print-regmask-num-regs", "print-options", "print-all-options", "print-machine-bfi", "print-regusage",
    "filter-print-funcs", "filter-passes", "debug", "debug-only", "debug-pass", "debug-pass-manager", "stats",
    "stats-json", "time-passes", "time-passes-per-run", "track-memory", "o", "x", "filetype", "asm-verbose",
    "asm-show-inst", "show-mc-encoding", "show-mc-inst", "compile-twice", "help", "help-hidden", "version",
})  # fmt: skip
"""These choose what is printed and where, which is mirlab's to choose."""
_WRITERS = frozenset({
    "pass-remarks-output", "lto-pass-remarks-output", "lto-stats-file", "info-output-file", "ir-dump-directory",
    "exec-on-ir-change", "split-dwarf-output", "stack-usage-file", "time-trace", "time-trace-file", "save-stats",
    "print-on-crash-path", "opt-bisect-print-ir-path", "crash-diagnostics-dir", "as-secure-log-file", "dot-cfg-dir",
    "dot-cfg-mssa", "module-summary-dot-file", "memprof-export-to-dot", "attributor-dump-dep-graph",
    "attributor-view-dep-graph", "amdgpu-module-splitting-log-dir", "amdgpu-module-splitting-print-module-dotcfg",
    "amdgpu-module-splitting-print-partition-summaries", "amdgpu-next-use-analysis-dump-distance-as-json",
    "instrumentor-write-config-file", "lowertypetests-write-summary", "wholeprogramdevirt-write-summary",
    "orderfile-write-mapping", "x86-lvi-load-dot", "x86-lvi-load-dot-only", "dfa-jump-view-cfg-before",
    "fs-viewbfi-after", "fs-viewbfi-before", "pgo-view-block-coverage-graph", "pgo-view-counts",
    "pgo-view-raw-counts", "view-block-freq-propagation-dags", "view-block-layout-with-bfi", "view-edge-bundles",
    "view-machine-block-freq-propagation-dags", "view-slp-tree", "view-dag-combine1-dags", "view-dag-combine2-dags",
    "view-dag-combine-lt-dags", "view-legalize-types-dags", "view-legalize-dags", "view-isel-dags",
    "view-sched-dags", "view-sunit-dags", "view-misched-dags",
})  # fmt: skip
"""These write a file or start a program, and leave the code as it is."""
_LLCS_OWN = (
    "o", "O", "x", "mtriple", "march", "mcpu", "mattr", "target-abi", "float-abi", "relocation-model", "code-model",
    "filetype", "frame-pointer",
)  # fmt: skip
"""These take a value, and are in no other tool's help."""
_OF_FILES = re.compile(
    r"\b(file(name)?|path|dir(ectory)?|output|log|plugin|channel|dump|exec?|view|dot)\b", re.I
)
_ONLY_READS = re.compile(
    r"basic-block-sections|split-dwarf-file|(fs|sample)-\S*file|pass-remarks(-missed|-analysis)?"
)


def name_of(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0] if not re.fullmatch(r"-O\d", flag) else "O"


def values(flags: Iterable[str], *names: str) -> list[str]:
    return [flag.partition("=")[2] for flag in flags if name_of(flag) in names]


def last(flags: Iterable[str], name: str) -> str:
    return ["", *values(flags, name)][-1]


def only(flags: Iterable[str], names: Collection[str]) -> list[str]:
    return [flag for flag in flags if name_of(flag) in names]


def without(flags: Iterable[str], names: Collection[str]) -> list[str]:
    return [flag for flag in flags if name_of(flag) not in names]


def early_ends(flags: Iterable[str]) -> list[str]:
    """Those that end the compile before it prints assembly."""
    return only(flags, (*STOPS, *LISTS_PASSES))


def joined(words: Iterable[str], tool: Tool) -> list[str]:
    """With `--name value` as `-name=value`. Words that are no option, such as the input, stay as they are."""
    found, rest = [], iter(words)
    for word in rest:
        flag = re.sub(r"^--(?=\w)", "-", word)
        # Only the help says which options take a value.
        takes_value = re.match(r"=?<| <", tool.options.get(flag[1:], "")) or flag[1:] in _LLCS_OWN
        if re.fullmatch(r"-[\w-]+", flag) and takes_value:
            flag += f"={next(rest, '')}"
        found.append(re.sub(r"^-O=", "-O", flag))
    return found


def only_reports(flag: str) -> bool:
    return name_of(flag) in _REPORTS


def writes(flag: str) -> bool:
    """Whether it is one of LLVM's flags that write a file or start a program."""
    return name_of(flag) in _WRITERS or (name_of(flag) == "print-changed" and "dot-cfg" in flag)


def may_reach_outside(flag: str, tool: Tool) -> bool:
    """For a stranger's flags: whether one could load code or write a file, as far as its name and its help tell."""
    name, described = name_of(flag), tool.options.get(name_of(flag), "")
    if flag.startswith("@") or name in LOADS or writes(flag):
        return True
    takes_text = "=" in flag and not re.match(r"=<(u?int|u?long|number|value|N)>| ", described)
    return takes_text and bool(_OF_FILES.search(f"{name} {described}")) and not _ONLY_READS.fullmatch(name)
