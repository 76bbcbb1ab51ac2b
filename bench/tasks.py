#!/usr/bin/env python3
"""Measures samplers on a busy loop with many tasks. docs/benchmarks.md explains the figures."""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from samplers import TRUESTACK, children_cpu_seconds, interpreter

SECONDS = 2
RATE = 1000
OURS = f"record -q -p {{pid}} -d {SECONDS} -r {RATE} -o {{out}} --engine"
TACHYON = f"-m profiling.sampling attach {{pid}} -d {SECONDS} -r {RATE} --collapsed -o {{out}}"
COMMANDS = {
    "bpf --tasks": [TRUESTACK, *OURS.split(), "bpf", "--tasks"],
    "pause": [TRUESTACK, *OURS.split(), "pause"],
    "pause --tasks": [TRUESTACK, *OURS.split(), "pause", "--tasks"],
    "peek --tasks": [TRUESTACK, *OURS.split(), "peek", "--tasks"],
    "tachyon --async-mode all": ["{python}", *TACHYON.split(), "--async-aware", "--async-mode=all"],
}


async def connection(pause: float) -> None:
    while True:
        await asyncio.sleep(pause)


async def marker() -> None:
    await asyncio.Event().wait()


async def target(count: int) -> None:
    """Keeps the loop busy, and prints the rounds of work done so far for each line of input."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    coroutines = [marker(), *(connection(1 + i / count) for i in range(count))]
    tasks = [asyncio.create_task(each) for each in coroutines]
    rounds = 0

    def tell() -> None:
        sys.stdin.readline()
        print(rounds, flush=True)

    asyncio.get_running_loop().add_reader(0, tell)
    while tasks:
        sum(range(20_000))
        rounds += 1
        await asyncio.sleep(0)


def measure(sampler: str, python: str, count: int) -> tuple[float, float, float, float]:
    """Samples a second; and in percent the task time found, the slowdown and the sampler's CPU."""
    command = [python, __file__, "--be-target", "--tasks", str(count)]
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )

        def progress() -> tuple[float, int]:
            assert process.stdin
            assert process.stdout
            process.stdin.write(b"\n")
            rounds = int(process.stdout.readline())
            return time.monotonic(), rounds

        try:
            progress()
            time.sleep(1.2)
            first = progress()
            time.sleep(0.6)
            start, cpu = progress(), children_cpu_seconds()
            out = Path(folder) / "profile"
            words = [w.format(python=python, pid=process.pid, out=out) for w in COMMANDS[sampler]]
            pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
            subprocess.run([*pinned, *words], check=True, stdout=subprocess.DEVNULL)
            end, cpu = progress(), children_cpu_seconds() - cpu
        finally:
            process.kill()
            process.wait()
        samples, task_seconds = read(out, is_ours="tachyon" not in sampler)
    before, during = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in ((first, start), (start, end)))
    return (
        samples / SECONDS,
        100 * task_seconds / (count * SECONDS),
        100 * (1 - during / before),
        100 * cpu / (end[0] - start[0]),
    )


def read(out: Path, is_ours: bool) -> tuple[float, float]:
    """The samples of the loop, and the task-seconds of the connections at the asked rate."""
    if is_ours:
        report = json.loads(subprocess.check_output([TRUESTACK, "report", "--json", out]))
        groups = report["tasks"]["groups"] if report["tasks"] else []
        return report["samples"], sum(
            g["total"] for g in groups if g["name"] == "connection"
        ) / RATE
    rows = [row.rpartition(" ") for row in out.read_text().splitlines()]
    passes, connections = (
        sum(int(count) for stack, _, count in rows if f":{name}:" in stack)
        for name in ("marker", "connection")
    )
    return passes, connections / RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="3.15")
    usual = ["bpf --tasks", "pause --tasks", "tachyon --async-mode all"]
    parser.add_argument("--samplers", nargs="+", choices=COMMANDS, default=usual)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--be-target", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_target:
        asyncio.run(target(options.tasks))
    python = interpreter(options.version)
    rounds = [
        [measure(sampler, python, options.tasks) for sampler in options.samplers]
        for _ in range(options.rounds)
    ]
    for sampler, results in zip(options.samplers, zip(*rounds)):
        rate, found, slowdown, cpu = map(median, zip(*results))
        print(
            f"{sampler:25} {rate:5.0f} Hz  task time {found:5.1f}%  slowdown {slowdown:4.1f}%  "
            f"sampler's CPU {cpu:3.0f}%"
        )


if __name__ == "__main__":
    main()
