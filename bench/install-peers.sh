#!/bin/sh
# Installs the profilers that the benchmarks compare with. Tachyon comes with Python 3.15.
set -eu

root="$(dirname "$0")/.."
tools="${XDG_CACHE_HOME:-$HOME/.cache}/truestack/tools"
"$root/tests/tools.sh" # py-spy, and the reader of Austin's files

# Its build for glibc needs a newer one than Debian 12 has.
"$root/scripts/install-packages.sh" musl
[ -x "$tools/austin/bin/austin" ] || "$tools/python/bin/pip" install --quiet \
  --disable-pip-version-check --target "$tools/austin" --only-binary :all: \
  --platform "musllinux_1_1_$(uname -m)" austin-dist==4.0.0

# The busy server, and its load. These are pure Python, so they serve every version.
"$root/scripts/install-packages.sh" wrk
[ -d "$tools/web" ] || "$tools/python/bin/pip" install --quiet --disable-pip-version-check \
  --target "$tools/web" flask==3.1.2 gunicorn==23.0.0
