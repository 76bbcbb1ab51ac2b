#!/usr/bin/env python3
"""Times `dump` beside py-spy and PyStack, which must be on PATH. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import subprocess
import time
from statistics import median

from samplers import TRUESTACK, interpreter

TARGET = """
import sys, threading
def nest(lock, depth=30):
    return nest(lock, depth - 1) if depth else lock.acquire()
with (lock := threading.Lock()):
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=nest, args=(lock,), daemon=True).start()
    print(flush=True)
    sys.stdin.read()
"""

TOOLS = {
    "truestack": [TRUESTACK, "dump", "-p"],
    "py-spy": ["py-spy", "dump", "-p"],
    "pystack": ["pystack", "remote"],
}
CASES = [(3, []), (3, ["--locals"]), (3, ["--native"]), (1000, [])]


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="3.13")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for threads, flags in CASES:
        command = [interpreter(options.version), "-c", TARGET, str(threads)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            assert target.stdout
            target.stdout.readline()
            time.sleep(0.2)
            rounds = [
                [milliseconds([*TOOLS[tool], str(target.pid), *flags]) for tool in options.tools]
                for _ in range(options.rounds)
            ]
        medians = [median(times) for times in zip(*rounds)]
        cells = (
            f"{tool} {ms:.1f} ms ({ms / medians[0]:.1f}x)"
            for tool, ms in zip(options.tools, medians)
        )
        print(f"{threads:5} threads {' '.join(flags):9}", *cells, sep="  ")


if __name__ == "__main__":
    main()
