#!/usr/bin/env python3
"""Measures what samplers cost a program that does little but wait and wake."""

from __future__ import annotations

import argparse
import os
import select
import socket
import subprocess
import sys
import time
from statistics import median

from samplers import interpreter, python_for, sample

SECONDS = 1.5
WINDOW = 0.05


def bounce() -> None:
    """Sends a byte to a child and back. Prints the end and the round trips of each window."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    near, far = socket.socketpair()
    if os.fork() == 0:
        near.close()
        while far.recv(1):
            far.send(b"x")
        os._exit(0)
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        trips, end = 0, time.monotonic() + WINDOW
        while time.monotonic() < end:
            near.send(b"x")
            near.recv(1)
            trips += 1
        print(end, trips)


def measure(sampler: str, python: str) -> tuple[float, float]:
    """Round trips a second before the sampler starts, and the share of them that it costs."""
    with subprocess.Popen(
        [*python_for(sampler, python), __file__, "--bounce"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as target:
        assert target.stdout
        target.stdout.readline()
        time.sleep(0.5)
        run = sample(sampler, python, target.pid, SECONDS, 1000)
        rows = [tuple(map(float, row.split())) for row in target.communicate("\n")[0].splitlines()]
    before = median(trips for at, trips in rows if at < run.start)
    during = median(trips for at, trips in rows if run.start + 0.5 < at < run.start + SECONDS)
    return before / WINDOW, 1 - during / before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bounce", action="store_true", help="be the target")
    if parser.parse_args().bounce:
        bounce()
        return
    samplers = ["bpf", "timer", "peek", "pause"]
    rounds = [[measure(sampler, interpreter("3.15")) for sampler in samplers] for _ in range(5)]
    for sampler, results in zip(samplers, zip(*rounds)):
        rates, costs = zip(*results)
        print(f"{sampler:6} {median(rates):8.0f} round trips a second, {median(costs):.1%} fewer")


if __name__ == "__main__":
    main()
