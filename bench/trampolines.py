#!/usr/bin/env python3
"""Measures what `python -X perf`, which perf needs, costs a program that nobody samples."""

from __future__ import annotations

import subprocess
from pathlib import Path

from accuracy import WORKLOADS
from samplers import HERE, interpreter

TIMED = """
import os, sys, time, timeit
from workloads import WORKLOADS
job = WORKLOADS[sys.argv[1]]
start = time.monotonic()
job()
rounds = int(0.3 / (time.monotonic() - start)) + 2
print(os.getpid(), min(timeit.repeat(job, number=1, repeat=rounds, timer=time.process_time)))
"""


def seconds(workload: str, *options: str) -> float:
    command = [interpreter("3.15"), *options, "-c", TIMED, workload]
    pid, time = subprocess.check_output(command, cwd=HERE, text=True).split()
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return float(time)


if __name__ == "__main__":
    for name in WORKLOADS:
        # The machine's speed changes from one process to the next, so only the best runs compare.
        turns = [(seconds(name, "-X", "perf"), seconds(name)) for _ in range(15)]
        with_perf, plain = map(min, zip(*turns))
        ratio = with_perf / plain
        print(f"{name:9}{100 * (ratio - 1):4.0f}% slower", flush=True)
