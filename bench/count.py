#!/usr/bin/env python3
"""Times `truestack count` beside cProfile and the plain run. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import os
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterable

from samplers import CACHE, HERE, TRUESTACK, interpreter

PACKAGES = ["pyperformance==1.11.0", "pyperf==2.8.1"]
WITH_CALLS = ["unparse", "ndiff", "fibonacci", "richards", "deltablue", "raytrace"]
LOOPS = ["sieve", "nbody", "fannkuch"]


def install_pyperformance() -> Path:
    folder = CACHE / "tools/pyperformance"
    if not folder.exists():
        pip = [str(CACHE / "venv/bin/pip"), "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", str(folder), *PACKAGES], check=True)
    return folder


def start(command: list[str]) -> subprocess.Popen[str]:
    environment = {**os.environ, "PYTHONPATH": str(install_pyperformance()), "PYTHONHASHSEED": "0"}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)


def seconds(worker: subprocess.Popen[str], name: str) -> float:
    assert worker.stdout
    print(name, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def ratio(times: Iterable[float], others: Iterable[float]) -> float:
    """Within each round, because the machine's speed drifts between rounds."""
    return median(time / other for time, other in zip(times, others))


def measure(version: str, names: list[str], rounds: int) -> None:
    command = [interpreter(version), str(HERE / "count_workloads.py")]
    counter = [TRUESTACK, "count", "-q", "-o", os.devnull, "--"]
    workers = [start(command), start([*command, "cprofile"]), start([*counter, *command])]
    for name in names:
        turns = [[seconds(worker, name) for worker in workers] for _ in range(rounds)]
        plain, cprofile, count = zip(*turns)
        print(
            f"{version:7} {name:10} {1000 * median(plain):8.1f} {ratio(cprofile, plain):15.2f} "
            f"{ratio(count, plain):12.2f} {ratio(count, cprofile):15.2f}",
            flush=True,
        )
    for worker in workers:
        worker.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", nargs="+", default=["3.12", "3.13", "3.14", "3.14t", "3.15"])
    parser.add_argument("--workloads", nargs="+", default=WITH_CALLS + LOOPS)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("Python  workload   plain ms  cProfile/plain  count/plain  count/cProfile")
    for version in options.versions:
        measure(version, options.workloads, options.rounds)


if __name__ == "__main__":
    main()
