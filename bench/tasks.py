#!/usr/bin/env python3
"""Measures samplers on a busy loop with many tasks. docs/benchmarks.md explains the figures."""

from __future__ import annotations

import argparse
import asyncio
import importlib
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Awaitable, Callable

from samplers import CACHE, TRUESTACK, children_cpu_seconds, interpreter

LOOP_PACKAGES = CACHE / "tools/loops/site-packages"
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


class Work:
    """Keeps a loop busy, and prints the rounds done so far for each line of input."""

    def __init__(self) -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        self.rounds = 0

    def step(self) -> None:
        sum(range(20_000))
        self.rounds += 1
        if select.select([0], [], [], 0)[0]:
            os.read(0, 1)
            print(self.rounds, flush=True)


Sleep = Callable[[float], Awaitable[None]]


async def connection(sleep: Sleep, pause: float) -> None:
    while True:
        await sleep(pause)


async def marker(sleep: Sleep) -> None:
    await sleep(1000)


async def keep_busy(sleep: Sleep) -> None:
    work = Work()
    while True:
        work.step()
        await sleep(0)


async def under_asyncio(pauses: list[float]) -> None:
    waiting = [marker(asyncio.sleep), *(connection(asyncio.sleep, pause) for pause in pauses)]
    await asyncio.gather(*waiting, keep_busy(asyncio.sleep))


def under_trio(pauses: list[float]) -> None:
    trio = importlib.import_module("trio")

    async def start_all() -> None:
        async with trio.open_nursery() as nursery:
            for pause in pauses:
                nursery.start_soon(connection, trio.sleep, pause)
            await keep_busy(trio.sleep)

    trio.run(start_all)


def under_gevent(pauses: list[float]) -> None:
    gevent = importlib.import_module("gevent")

    def connection(pause: float) -> None:
        while True:
            gevent.sleep(pause)

    greenlets = [gevent.spawn(connection, pause) for pause in pauses]
    work = Work()
    while greenlets:
        work.step()
        gevent.sleep(0)


TARGETS: dict[str, Callable[[list[float]], None]] = {
    "asyncio": lambda pauses: asyncio.run(under_asyncio(pauses)),
    "trio": under_trio,
    "gevent": under_gevent,
}


def measure(
    sampler: str, python: str, library: str, count: int
) -> tuple[float, float, float, float]:
    """Samples a second; and in percent the task time found, the slowdown and the sampler's CPU."""
    command = [python, __file__, "--be-target", "--library", library, "--tasks", str(count)]
    packages = {} if library == "asyncio" else {"PYTHONPATH": str(LOOP_PACKAGES)}
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **packages},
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
            g["total"] for g in groups if g["name"].endswith("connection")
        ) / RATE
    rows = [row.rpartition(" ") for row in out.read_text().splitlines()]
    passes, connections = (
        sum(int(count) for stack, _, count in rows if f":{name}:" in stack)
        for name in ("marker", "connection")
    )
    return passes, connections / RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=TARGETS, default="asyncio")
    parser.add_argument("--version", help="default: 3.15 for asyncio, else 3.13")
    usual = ["bpf --tasks", "pause --tasks", "tachyon --async-mode all"]
    parser.add_argument("--samplers", nargs="+", choices=COMMANDS)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--be-target", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_target:
        TARGETS[options.library]([1 + i / options.tasks for i in range(options.tasks)])
    is_asyncio = options.library == "asyncio"  # Tachyon knows no other
    python = interpreter(options.version or ("3.15" if is_asyncio else "3.13"))
    options.samplers = options.samplers or (usual if is_asyncio else usual[:-1])
    rounds = [
        [measure(sampler, python, options.library, options.tasks) for sampler in options.samplers]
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
