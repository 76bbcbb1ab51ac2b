#!/usr/bin/env python3
"""Times our perf map writer beside CPython's, both called from C. Run it with Python 3.12+."""

from __future__ import annotations

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    if not hasattr(ctypes.pythonapi, "PyUnstable_WritePerfMapEntry"):
        sys.exit("This Python has no perf map writer. Use 3.12 or later.")
    with tempfile.TemporaryDirectory() as folder:
        source, built = ROOT / "bench/perfmap.c", f"{folder}/timer.so"
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-pthread", source, "-o", built], check=True
        )
        time_writer = ctypes.CDLL(built).time_writer
    time_writer.restype = ctypes.c_double
    time_writer.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_long]
    ours = ctypes.CDLL(str(ROOT / "build/release/lib/libtruestack_perfmap.so"))
    writers = [ours.truestack_perfmap_write, ctypes.pythonapi.PyUnstable_WritePerfMapEntry]
    ctypes.pythonapi.PyUnstable_PerfMapState_Init()  # its first write isn't safe among threads
    path = f"/tmp/perf-{os.getpid()}.map"

    print("| Threads | truestack | CPython | Ratio |\n|---|---|---|---|")
    try:
        for threads in (1, 8):
            times: list[list[float]] = [[], []]
            for turn in range(2 * options.rounds):
                which = (turn + turn // 2) % 2  # each goes first in every other round
                os.truncate(path, 0)
                times[which].append(time_writer(writers[which], threads, options.entries))
                if times[which][-1] < 0:
                    sys.exit(f"A write to {path} failed.")
            mine, theirs = map(statistics.median, times)
            print(f"| {threads} | {mine:.0f} ns | {theirs:.0f} ns | {mine / theirs:.2f} |")
    finally:
        os.unlink(path)


if __name__ == "__main__":
    main()
