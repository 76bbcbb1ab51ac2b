#!/usr/bin/env python3
"""Times truestack.record in fresh processes: from the import to the first sample, and to stop."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import sys, time
times = [time.perf_counter()]
import truestack
recording = truestack.record("out.truestack", engine=sys.argv[1], native=sys.argv[2] == "True")
recording.start()
times.append(time.perf_counter())
recording.stop()
times.append(time.perf_counter())
print(times[1] - times[0], times[2] - times[1])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", default=["timer", "peek", "bpf"])
    parser.add_argument("--native", action="store_true")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "python")}
    print("| Engine | First sample, median | Slowest | Stop, median |\n|---|---|---|---|")
    for engine in options.engines:
        command = [sys.executable, "-c", PROGRAM, engine, str(options.native)]
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                subprocess.check_output(command, cwd=folder, env=environment).split()
                for _ in range(options.rounds + 1)
            ][1:]  # the first one compiles the package
        starts, stops = ([1000 * float(run[column]) for run in runs] for column in (0, 1))
        cells = (statistics.median(starts), max(starts), statistics.median(stops))
        print(f"| `{engine}` |", " | ".join(f"{cell:.0f} ms" for cell in cells), "|")


if __name__ == "__main__":
    main()
