#!/bin/sh
# Installs the other projects' tools that the format tests take as their truth.
# It needs these Debian or Ubuntu packages: python3-venv npm golang-go valgrind
# The checks of Firefox and Chrome traces also need Node.js 20 or later.
set -eu

tools="${XDG_CACHE_HOME:-$HOME/.cache}/truestack/tools"
python_packages="vmprof==0.6.0 austin-python==2.4.0 jsonschema==4.23.0"
server_packages="aiohttp==3.12.15 uvloop==0.21.0"
framework_packages="django==5.2.7 fastapi==0.170.4 flask==3.1.3"
loop_packages="gevent==26.9.0 greenlet==3.5.6 eventlet==0.41.4 trio==0.35.0 sqlalchemy==2.1.10
  aiosqlite==0.22.1 gunicorn==27.0.1 packaging==26.4 attrs==26.1.0 setproctitle==1.3.8 cython==3.3.2"
# PYTHON:RELEASE, for each layout of greenlet's, and one that is too old.
greenlet_releases="3.8:3.0.0 3.10:3.1.1 3.11:2.0.2 3.11:3.0.3 3.12:3.0.0 3.12:3.2.4 3.13:3.1.1
  3.14:3.3.2 3.14t:3.5.6 3.15:3.5.6"
count_packages="coverage==7.10.7 greenlet==3.2.4 pytest-randomly==5.1.0"
# What --native is tried on, and its peer in the benchmark.
native_packages="numpy==2.5.5 numba==0.68.1 orjson==3.13.0 py-spy==0.4.4"
# Compilers and workers, with --hosts.
host_packages="nuitka==4.4.2 pyinstaller==6.22.3 celery==5.7.0 setproctitle==1.3.8"
node_packages="speedscope@1.25.0 @paulirish/trace_engine@0.0.71 @firefox-devtools/profiler-cli@0.10.0"

# is_current NAME PACKAGES: whether the folder NAME was finished with exactly these packages.
is_current() { [ "$(cat "$tools/$1/installed" 2>/dev/null)" = "$2" ]; }

# A tool that is missing makes its tests skip, or fail in CI, so it need not stop the others.
has() {
  command -v "$1" >/dev/null && return
  echo "$1 is missing, so some format tests cannot run. Install it with: sudo apt-get install $2" >&2
  return 1
}

mkdir -p "$tools"

if ! is_current python "$python_packages"; then
  python3 -m venv --clear "$tools/python"
  # shellcheck disable=SC2086
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check $python_packages
  echo "$python_packages" >"$tools/python/installed"
fi

# Programs to profile, for the Python 3.13 that install-interpreters.sh provides.
if ! is_current servers "$server_packages"; then
  rm -rf "$tools/servers"
  # shellcheck disable=SC2086
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --target "$tools/servers" \
    --python-version 3.13 --only-binary :all: $server_packages
  echo "$server_packages" >"$tools/servers/installed"
fi

if ! is_current frameworks "$framework_packages"; then
  rm -rf "$tools/frameworks"
  # shellcheck disable=SC2086
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    --target "$tools/frameworks/site-packages" --python-version 3.13 --only-binary :all: \
    $framework_packages
  echo "$framework_packages" >"$tools/frameworks/installed"
fi

if ! is_current loops "$loop_packages"; then
  rm -rf "$tools/loops"
  # shellcheck disable=SC2086
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check \
    --target "$tools/loops/site-packages" --no-compile --python-version 3.13 --only-binary :all: \
    $loop_packages
  echo "$loop_packages" >"$tools/loops/installed"
fi

if ! is_current greenlets "$greenlet_releases"; then
  rm -rf "$tools/greenlets"
  for pair in $greenlet_releases; do
    python=${pair%:*}
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check \
      --target "$tools/greenlets/$python-${pair#*:}" --no-compile --python-version "${python%t}" \
      --abi "cp$(echo "$python" | tr -d .)" --only-binary :all: "greenlet==${pair#*:}"
  done
  echo "$greenlet_releases" >"$tools/greenlets/installed"
fi

# What the counter must run beside, for Python 3.12.
if ! is_current count "$count_packages"; then
  rm -rf "$tools/count"
  # shellcheck disable=SC2086
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --target "$tools/count" \
    --python-version 3.12 --only-binary :all: --no-deps $count_packages
  echo "$count_packages" >"$tools/count/installed"
fi

python313="$tools/../pythons/3.13/bin/python3"
if ! is_current native "$native_packages" && [ -x "$python313" ]; then
  "$python313" -m venv --clear "$tools/native"
  # shellcheck disable=SC2086
  "$tools/native/bin/pip" install --quiet --disable-pip-version-check $native_packages
  echo "$native_packages" >"$tools/native/installed"
fi

if [ "${1:-}" = --hosts ] && ! is_current hosts "$host_packages"; then
  "$tools/../pythons/3.12/bin/python3" -m venv --clear "$tools/hosts"
  # shellcheck disable=SC2086
  "$tools/hosts/bin/pip" install --quiet --disable-pip-version-check $host_packages
  echo "$host_packages" >"$tools/hosts/installed"
fi

if ! is_current node "$node_packages" && has npm npm; then
  rm -rf "$tools/node"
  mkdir "$tools/node"
  # shellcheck disable=SC2086
  npm install --prefix "$tools/node" --loglevel=error --no-audit --no-fund $node_packages
  echo "$node_packages" >"$tools/node/installed"
fi

# Newer releases of Go compile pprof on its first use.
if has go golang-go; then go tool -n pprof >/dev/null; fi

has callgrind_annotate valgrind || true
