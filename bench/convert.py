"""Measures `truestack convert` against Tachyon's `replay`, and its time and memory at scale.

Tachyon records a real program: four threads that parse, unparse and tokenize the standard library.
The larger inputs repeat that recording's records, so they have more samples and the same stacks.
It needs GNU time (the package `time`).
"""

from __future__ import annotations

import argparse
import os
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack"
MILLION = 1_000_000
FORMATS = "collapsed truestack tachyon pprof callgrind pstats speedscope firefox chrome vmprof"

PROGRAM = """
import ast, concurrent.futures, glob, os, sys, time, tokenize
end = time.monotonic() + float(sys.argv[1])
def rewrite(path):
    if time.monotonic() < end:
        with open(path, "rb") as file:
            ast.unparse(ast.parse(file.read()))
            file.seek(0)
            tokenize.untokenize(tokenize.tokenize(file.readline))
paths = sorted(glob.glob(os.path.join(os.path.dirname(os.__file__), "*.py")))
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    while time.monotonic() < end:
        list(pool.map(rewrite, paths))
"""


def sample_count(path: Path) -> int:
    with path.open("rb") as file:
        return int(struct.unpack_from("<Q", file.read(64), 28)[0])


def record(tachyon: list[str], path: Path) -> None:
    """For as long as a million samples take on this machine."""
    script = path.with_name("program.py")
    script.write_text(PROGRAM)
    attempt = path.with_name("attempt.bin")
    command = [*tachyon, "run", "-a", "-r", "20khz", "--binary", "-o", str(attempt), str(script)]
    seconds = 3.0
    while not path.exists():
        subprocess.run([*command, str(seconds)], check=True, stdout=subprocess.DEVNULL)
        seconds *= 1.1 * MILLION / sample_count(attempt)
        if sample_count(attempt) >= MILLION:
            attempt.rename(path)


def repeated(path: Path, times: int) -> Path:
    """Each thread's first record is a whole stack, so records can follow one another again."""
    data = path.read_bytes()
    samples, threads, strings_at, frames_at = struct.unpack_from("<QIQQ", data, 28)
    growth = (strings_at - 64) * (times - 1)
    result = bytearray(data[:64] + data[64:strings_at] * times + data[strings_at:])
    fields = (samples * times, threads, strings_at + growth, frames_at + growth)
    struct.pack_into("<QIQQ", result, 28, *fields)
    struct.pack_into("<Q", result, len(result) - 24, len(result))
    output = path.with_name(f"times-{times}.bin")
    output.write_bytes(result)
    return output


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and peak resident megabytes."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        # Through GNU time, because a child of ours would start from our own peak.
        timed = ["time", "-f", "%M", "-o", usage.name, *command]
        subprocess.run(timed, check=True, capture_output=True)
        return time.perf_counter() - start, int(usage.read()) * 1024 / MILLION


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truestack", default=str(ROOT / "build/release/truestack"))
    parser.add_argument("--python", default=str(CACHE / "pythons/3.15/bin/python3"))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench-convert")
    parser.add_argument("--runs", type=int, default=5, help="of the comparison with replay")
    options = parser.parse_args()
    tachyon = [options.python, "-m", "profiling.sampling"]
    options.folder.mkdir(parents=True, exist_ok=True)
    recording = options.folder / "million.bin"
    record(tachyon, recording)

    def convert(source: Path, name: str, output: str = os.devnull) -> list[str]:
        return [options.truestack, "convert", str(source), "-f", name, "-o", output]

    rows = str(options.folder / "rows.txt")

    def median_seconds(command: list[str]) -> float:
        times = []
        for _ in range(options.runs):
            times.append(measure(command)[0])
            os.remove(rows)  # or the next run would pay for freeing it
        return statistics.median(times)

    replay = [*tachyon, "replay", "--collapsed", "-o", rows, str(recording)]
    theirs = median_seconds(replay)
    ours = median_seconds(convert(recording, "collapsed", rows))
    print(f"{sample_count(recording):,} samples to collapsed, median of {options.runs} runs:")
    print(f"  replay {theirs:.2f} s, truestack {ours:.3f} s, {theirs / ours:.0f} times as fast")

    again = options.folder / "again.bin"
    measure(convert(recording, "tachyon", str(again)))
    print(f"  Tachyon's file {recording.stat().st_size:,} bytes, ours {again.stat().st_size:,}")

    sources = [recording, repeated(recording, 3), repeated(recording, 10)]
    print("\n| To | " + " | ".join(f"{sample_count(s):,} samples" for s in sources) + " |")
    print("|---" * (1 + len(sources)) + "|")
    for name in FORMATS.split():
        results = (measure(convert(source, name)) for source in sources)
        cells = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in results)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
