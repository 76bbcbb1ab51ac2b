#!/bin/sh
# build-wheel.sh FOLDER: builds one manylinux wheel there, for every Python. It carries the
# libraries that it needs, and their notices. pip, auditwheel, patchelf and wheel must be on PATH.
set -eu

source="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
pip wheel --quiet --disable-pip-version-check --wheel-dir "$work/plain" \
  --config-settings cmake.define.TRUESTACK_MANYLINUX=ON --config-settings build-dir=build/manylinux \
  "$source"
auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl 2>"$work/log" ||
  { cat "$work/log" >&2; exit 1; }
wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl >/dev/null
if command -v dpkg-query >/dev/null; then
  python3 "$source/scripts/write_notices.py" "$source/build/manylinux" "$work"/unpacked/*
else
  echo "This is not Debian or Ubuntu, so the wheel lacks third-party notices. Don't pass it on." >&2
fi
mkdir -p "$1"
wheel pack --dest-dir "$1" "$work"/unpacked/*
