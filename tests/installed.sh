#!/bin/sh
# Installs mirlab from a wheel, or from the pip requirement given, into a clean environment outside the
# checkout, and uses it there with a toolchain of its own.
set -eu
checkout=$(pwd)
work=$(mktemp -d)
trap 'kill ${server:-} 2>/dev/null || true; rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/env"
cd "$work"
if [ $# = 0 ]; then
  env/bin/pip wheel --quiet --no-deps --wheel-dir . "$checkout"
  set -- mirlab-*.whl
fi
env/bin/pip install --quiet "$1"

export MIRLAB_HOME="$work/toolchains" JUPYTER_RUNTIME_DIR="$work/runtime"
unset MIRLAB_LLVM
env/bin/mirlab install
env/bin/mirlab doctor | grep "$MIRLAB_HOME/llvm-22/bin/llc"  # It is listed even where the machine has a newer one.
env/bin/mirlab report "$checkout/tests/cases/sample.c" --target s390x -o report.html
grep -q "class Explorer" report.html
env/bin/python -c "import mirlab; assert 'gr32bit' in mirlab.tables.register_classes('s390x').values"

touch lab.log
env/bin/mirlab lab course --no-browser --ip=127.0.0.1 >lab.log 2>&1 &
server=$!
until grep -q "token=" lab.log; do kill -0 $server; sleep 1; done
PATH="$work/env/bin:$PATH" jupyter execute course/00-tour.ipynb
echo "The installed package works."
