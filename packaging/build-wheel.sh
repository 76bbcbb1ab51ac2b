#!/bin/sh
# build-wheel.sh FOLDER PLATFORM: builds that platform's wheel there, for every Python, and puts the
# source of the libraries inside it in FOLDER/sources. It needs cmake, ninja and clang, and first on
# PATH a Python that has requirements.txt.
set -eu

folder=$1 platform=$2
case $platform in
  manylinux_2_17_x86_64) target=x86_64-linux-gnu.2.17 tags=$platform.manylinux2014_x86_64 ;;
  manylinux_2_17_aarch64) target=aarch64-linux-gnu.2.17 tags=$platform.manylinux2014_aarch64 ;;
  musllinux_1_2_x86_64) target=x86_64-linux-musl tags=$platform ;;
  *) echo "There is no wheel for $platform. docs/release.md lists the platforms." >&2; exit 2 ;;
esac

source="$(cd "$(dirname "$0")/.." && pwd)"
mirror=$("$source/packaging/debian-mirror.sh")
build=$source/build/$platform
zig="$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/zig"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; exit 1; }; }

quietly cmake -G Ninja -S "$source/packaging/libraries" -B "$build/libraries" \
  --toolchain "$source/packaging/toolchain.cmake" -DTRUESTACK_ZIG="$zig" -DTRUESTACK_TARGET=$target \
  --install-prefix "$build/root/usr" -DMIRROR="$mirror" \
  -DSOURCES="${XDG_CACHE_HOME:-$HOME/.cache}/truestack/sources"
quietly cmake --build "$build/libraries" -j "$(nproc)" --target install

CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) quietly pip wheel --no-build-isolation --wheel-dir "$work" "$source" \
  -C build-dir="$build/truestack" -C install.strip=false \
  -C cmake.define.CMAKE_TOOLCHAIN_FILE="$source/packaging/toolchain.cmake" \
  -C cmake.define.TRUESTACK_ZIG="$zig" -C cmake.define.TRUESTACK_TARGET=$target \
  -C cmake.define.CMAKE_FIND_ROOT_PATH="$build/root" -C cmake.define.TRUESTACK_PRECOMPILE=OFF \
  -C cmake.define.TRUESTACK_NOTICES="$build/root/usr/NOTICES.txt"
name=$(wheel tags --remove --platform-tag "$tags" "$work"/*.whl)

mkdir -p "$folder"
cp -r "$build/root/usr/sources" "$work/$name" "$folder"
echo "Made $folder/$name"
