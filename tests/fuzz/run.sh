#!/bin/sh
# Fuzzes readers under ASan and UBSan. See docs/fuzzing.md.
#
#   tests/fuzz/run.sh SECONDS FORMAT|all [FOLDER_OF_PROFILES...]
#
# What it finds is kept in build/fuzz/corpus, so that each run goes on from the last. An input that
# fails is saved as build/fuzz/FORMAT-crash-*; build/fuzz/fuzz-FORMAT FILE runs it again.
set -eu

seconds=$1
formats=$2
shift 2
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build/fuzz

"$root/tests/fuzz/build.sh" fuzz_reader
[ "$formats" != all ] || formats=$(cd "$build" && printf '%s\n' fuzz-* | sed 's/^fuzz-//')

# Other profilers' files are mostly too long to be taken whole, so our writers add short ones.
add_seeds() {
  for fixture in "$root"/tests/fixtures/*.truestack; do
    "$root/build/release/truestack" convert "$fixture" -f "$1" -o - 2>/dev/null |
      gzip -dcf >"$build/corpus/$1/$(basename "$fixture" .truestack)"
  done
}

for format in $formats; do
  mkdir -p "$build/corpus/$format"
  add_seeds "$format"
  "$build/fuzz-$format" -max_total_time="$seconds" -max_len=4096 -timeout=10 -rss_limit_mb=1500 \
    -malloc_limit_mb=300 -artifact_prefix="$build/$format-" "$build/corpus/$format" "$@"
done
