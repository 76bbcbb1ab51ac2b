#!/usr/bin/env python3
"""Times `python -c pass` alone and under each engine, in turns."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
from statistics import median

from samplers import TRUESTACK, interpreter


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", default=["timer", "peek", "pause", "bpf"])
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    plain = [interpreter("3.13"), "-c", "pass"]
    with tempfile.TemporaryDirectory() as folder:
        record = [TRUESTACK, "record", "-o", f"{folder}/out.truestack", "--engine"]
        commands = [plain, *([*record, engine, "--", *plain] for engine in options.engines)]
        rounds = [list(map(milliseconds, commands)) for _ in range(options.rounds)]
    alone, *recorded = map(median, zip(*rounds))
    print(f"alone  {alone:.1f} ms")
    for engine, taken in zip(options.engines, recorded):
        print(f"{engine:6} {taken - alone:+.1f} ms")


if __name__ == "__main__":
    main()
