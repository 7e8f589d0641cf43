"""Every pass on the main targets says what it is for."""

import pytest

import mirlab
from mirlab.history import catalog
from tests.workloads import CASES, in_sweep, llc

TRIPLES = [
    "x86_64-linux", "i686-pc-windows-msvc", "x86_64-pc-windows-msvc", "aarch64-linux", "arm64-apple-macos",
    "s390x-linux", "riscv64", "riscv32", "powerpc64le-linux", "powerpc64-ibm-aix", "armv7-apple-ios",
    "thumbv8.1m.main-none-eabi", "amdgcn-amd-amdhsa",
]  # fmt: skip


@pytest.mark.parametrize("triple", TRIPLES)
def test_every_pass_in_the_pipeline(triple):
    titles = set()
    for flags in (["-O0"], ["-O3"], ["-O0", "-global-isel"], ["-O3", "-global-isel"]):
        listing = llc(f"-mtriple={triple}", "-debug-pass=Structure", *flags, stdin="").stderr
        titles |= {line.strip() for line in listing.splitlines() if line.startswith("  ")}
    assert len(titles) > 80
    passes = {catalog.pass_name(title): title for title in titles if catalog.transforms(title)}
    assert [name for name, title in passes.items() if not catalog.explanation(name, title)] == []


@pytest.mark.parametrize("options", [{"global_isel": True}, *in_sweep({"opt": 0}, {"opt": 2})], ids=str)
def test_every_step_that_changes_a_kernel(options):
    history = mirlab.trace(CASES / "kernel.cl", target="amdgcn-amd-amdhsa", cpu="gfx1100", **options)["blur"]
    changing = [step for step in [*history.ir_steps, *history] if step.changed]
    assert len(changing) > 15
    assert [step.name for step in changing if not step.explanation] == []
