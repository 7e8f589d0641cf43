"""Coverage-guided fuzzing of the .mir and log readers: `make fuzz`. Anything but a MirlabError is a fault."""

import contextlib
import shutil
import sys

import atheris

with atheris.instrument_imports(include=["mirlab"]):
    import mirlab

from tests.workloads import BUILD, CASES, llc

SEEDS, LOG = BUILD / "fuzz-corpus", BUILD / "fuzz.log"


def read(data):
    with contextlib.suppress(mirlab.MirlabError):
        if b"IR Dump" in data:
            LOG.write_bytes(data)
            run = mirlab.read_log(LOG)
            repr(run.failure), [str(step.diff) for history in run.values() for step in history]
        else:
            module = mirlab.parse_mir(data.decode(errors="replace"))
            module.to_mir(), [mirlab.verify(function) for function in module.values()]


if __name__ == "__main__":
    SEEDS.mkdir(parents=True, exist_ok=True)
    for case in CASES.glob("*/*.mir"):
        shutil.copy(case, SEEDS)
    for flag in ("-print-changed=quiet", "-print-after=finalize-isel,regallocfast", "-print-before-all"):
        log = llc("-mtriple=s390x", "-O0", "-print-mi-addrs", flag, CASES / "phi/narrow.ll").stderr
        (SEEDS / f"log{flag}").write_text(log[-6000:])
    atheris.Setup([*sys.argv, str(SEEDS)], read)
    atheris.Fuzz()
