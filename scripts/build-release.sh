#!/bin/sh
# build-release.sh FOLDER: builds the sdist there, and the wheel from that sdist alone.
# It needs pyproject-build on PATH, and what build-wheel.sh needs.
set -eu

command -v dpkg-query >/dev/null ||
  { echo "A release takes its third-party notices from dpkg. Use Debian or Ubuntu." >&2; exit 1; }

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
pyproject-build -qq --sdist --outdir "$work/made" "$(dirname "$0")/.."
tar -xf "$work"/made/*.tar.gz -C "$work"
"$work"/truestack-*/scripts/build-wheel.sh "$work/made" >/dev/null
mkdir -p "$1"
for file in "$work"/made/*; do
  mv "$file" "$1"
  echo "Made $1/$(basename "$file")"
done
