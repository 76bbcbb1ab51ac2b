#!/bin/sh
# build-release.sh FOLDER PLATFORM...: builds the sdist there, and each wheel from that sdist alone.
# It needs pyproject-build on PATH, and what build-wheel.sh needs.
set -eu

folder=$1
shift
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
pyproject-build -qq --sdist --outdir "$work" "$(dirname "$0")/.."
tar -xf "$work"/*.tar.gz -C "$work"
for platform in "$@"; do
  "$work"/truestack-*/packaging/build-wheel.sh "$folder" "$platform"
done
cp "$work"/*.tar.gz "$folder"
echo "Made $folder/$(basename "$work"/*.tar.gz)"
