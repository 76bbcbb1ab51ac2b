#!/bin/sh
# build-wheel.sh FOLDER: builds one manylinux wheel there, for every Python. It carries the
# libraries that it needs. pip, auditwheel and patchelf must be on PATH.
set -eu

plain="$(mktemp -d)"
trap 'rm -rf "$plain"' EXIT
pip wheel --quiet --disable-pip-version-check --wheel-dir "$plain" \
  --config-settings cmake.define.TRUESTACK_LAUNCHER=ON --config-settings build-dir=build/manylinux \
  "$(dirname "$0")/.."
auditwheel repair --wheel-dir "$1" "$plain"/*.whl
