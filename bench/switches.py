#!/usr/bin/env python3
"""Measures what samplers cost a program that does little but wait and wake."""

from __future__ import annotations

import argparse
import os
import socket
import subprocess
import tempfile
import time
from statistics import median, quantiles

from busy import LAUNCHERS, OURS
from samplers import interpreter

WINDOW = 0.05
WINDOWS = 9


def bounce() -> None:
    """Sends a byte to a child and back. Prints the round trips a second of its median window."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    near, far = socket.socketpair()
    if os.fork() == 0:
        near.close()
        while far.recv(1):
            far.send(b"x")
        os._exit(0)
    windows = []
    for _ in range(WINDOWS):
        trips, end = 0, time.monotonic() + WINDOW
        while time.monotonic() < end:
            near.send(b"x")
            near.recv(1)
            trips += 1
        windows.append(trips / WINDOW)
    print(median(windows))


def round_trips(launcher: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = launcher.format(python=interpreter("3.15"), out=f"{folder}/out.truestack").split()
        done = subprocess.run([*start, __file__, "--bounce"], capture_output=True, check=True)
    return float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bounce", action="store_true", help="be the target")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.bounce:
        bounce()
        return
    for sampler in [*OURS, "perf"]:
        plain, costs = [round_trips("{python}")], []
        for _ in range(options.rounds):
            sampled = round_trips(LAUNCHERS[sampler])
            plain.append(round_trips("{python}"))
            costs.append(100 - 200 * sampled / sum(plain[-2:]))
        low, middle, high = quantiles(costs)
        print(f"{sampler:6} {middle:5.1f}% ({low:.1f} to {high:.1f}) fewer of {median(plain):.0f}")


if __name__ == "__main__":
    main()
