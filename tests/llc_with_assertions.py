"""A stand-in for an llc with assertions: the real llc, with llvmlite doing the runs that ask for -debug on IR.

llvmlite reads no MIR. There, the real llc runs, and each pass is made to say its title.
"""

import os
import re
import subprocess
import sys

llc, script, library, *arguments = sys.argv[1:]
if "--help-hidden" in arguments:
    print("  --debug-only=<debug string> - Enable a specific type of debug output", flush=True)
if "-debug" not in arguments:
    os.execv(llc, [llc, *arguments])
if "-x=mir" not in arguments and not any(word.startswith("-stop-") for word in arguments):
    options = [word for word in arguments if re.match("-(debug|print|filter)", word)]
    machine = ["x86_64-unknown-linux-gnu", "", "", "2", "", "small", ""]
    os.execv(sys.executable, [sys.executable, "-IS", script, library, *machine, *options])
result = subprocess.run(
    [llc, *(word for word in arguments if word != "-debug")], stderr=subprocess.PIPE, check=False
)
sys.stderr.buffer.write(re.sub(rb"Executing Pass '(.*)' on .*\n", rb"\g<0>I am \1\n", result.stderr))
sys.exit(result.returncode)
