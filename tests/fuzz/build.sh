#!/bin/sh
# Builds one of the fuzz_* programs in build/fuzz. It needs the packages clang and libclang-rt-dev.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build/fuzz

[ -f "$build/build.ninja" ] ||
  cmake -S "$root/tests/fuzz" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
cmake --build "$build" --target "$1"
