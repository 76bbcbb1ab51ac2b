#!/bin/sh
# Builds one of the fuzz_* programs in build/fuzz. It needs the packages clang-19 and
# libclang-rt-19-dev: Debian 12's default clang lacks parts of C++20.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build/fuzz

[ -f "$build/build.ninja" ] ||
  cmake -S "$root/tests/fuzz" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19
cmake --build "$build" --target "$1"
