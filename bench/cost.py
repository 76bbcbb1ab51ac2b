#!/usr/bin/env python3
"""Measures what samplers cost, in turns. docs/benchmarks.md explains the figures."""

from __future__ import annotations

import argparse
import subprocess
import time
from statistics import median

from samplers import COMMANDS, COMPARED, HERE, interpreter_for, python_for, sample

SECONDS = 2


def measure(sampler: str, version: str, rate: int, idle_threads: int) -> tuple[float, float, float]:
    """The rate reached, and the slowdown and the sampler's CPU in percent."""
    python = interpreter_for(sampler, version)
    command = [*python_for(sampler, python), str(HERE / "stopwatch.py"), str(idle_threads)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as target:
        assert target.stdout
        target.stdout.readline()
        time.sleep(0.5)
        run = sample(sampler, python, target.pid, SECONDS, rate)
        windows = [
            tuple(map(float, row.split())) for row in target.communicate("\n")[0].splitlines()
        ]
    before = median(share for at, share in windows if at < run.start)
    during = median(share for at, share in windows if run.start + 0.5 < at < run.start + SECONDS)
    samples = sum(s.count for s in run.stacks if any(name == "watch" for _, name, _ in s.frames))
    return samples / SECONDS, 100 * (during - before), 100 * run.cpu_seconds / (run.end - run.start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="3.15")
    parser.add_argument(
        "--samplers",
        nargs="+",
        choices=COMMANDS,
        default=COMPARED,
    )
    parser.add_argument("--rate", type=int, default=5000)
    parser.add_argument("--idle-threads", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rounds = [
        [
            measure(sampler, options.version, options.rate, options.idle_threads)
            for sampler in options.samplers
        ]
        for _ in range(options.rounds)
    ]
    for sampler, results in zip(options.samplers, zip(*rounds)):
        rates, slowdowns, cpu = zip(*results)
        print(
            f"{sampler:19} {median(rates):7.0f} Hz  slowdown {median(slowdowns):5.1f}% "
            f"({min(slowdowns):.1f} to {max(slowdowns):.1f})  sampler's CPU {median(cpu):3.0f}%"
        )


if __name__ == "__main__":
    main()
