"""History.call on random C, held against native execution: `python -m benchmarks.emulation [FUNCTIONS [FIRST SEED]]`."""

import sys
from collections import Counter

import mirlab
from tests.random_c import FLAGS, cases, disagreements

PROCESSORS = [
    ("x86_64", {}), ("x86_64", {"cpu": "haswell", "features": "-avx"}), ("aarch64", {}), ("aarch64", {"cpu": "neoverse-n1"}),
    ("s390x", {}), ("s390x", {"cpu": "z196"}), ("s390x", {"cpu": "z13"}), ("riscv64", {}), ("arm", {}),
    ("armv7-linux-gnueabihf", {"cpu": "cortex-a15"}), ("thumbv7m-none-eabi", {}),
]  # fmt: skip


def main(count=60, first=1000):
    groups, failed = [cases(range(n, n + 10)) for n in range(first, first + count, 10)], False
    for target, options in PROCESSORS:
        counts, wrong = Counter(), []
        for (source, found), opt in ((group, opt) for group in groups for opt in (0, 2)):
            run = mirlab.trace(code=source, target=target, opt=opt, clang_args=FLAGS, **options)
            for case in found:
                try:
                    wrong += [f"-O{opt} {each}" for each in disagreements(run, [case])]
                    counts["calls"] += 1
                except mirlab.CallError as error:
                    counts[f"{error.kind}: {(error.instruction or '').partition(' ')[0]}"] += 1
        print(target, *options.values(), dict(counts), f"{len(wrong)} wrong", flush=True)
        print(*(f"  {line[:200]}\n" for line in wrong[:5]), end="")
        failed |= bool(wrong) or any(not kind.startswith(("calls", "unsupported")) for kind in counts)
    sys.exit(failed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
