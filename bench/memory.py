#!/usr/bin/env python3
"""Measures `record --memory` beside Memray and tracemalloc. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, mean, stdev

from count import ratio, seconds
from samplers import CACHE, HERE, TRUESTACK, interpreter

PACKAGES = ["memray==1.19.1", "pandas==2.3.3"]
WORKLOADS = ["json", "ast", "objects", "deepcopy", "pandas"]
PARTS = ["cost", "accuracy", "size"]


def install_packages(python: str, version: str) -> Path:
    folder = CACHE / "tools" / f"memory-{version}"
    if not folder.exists():
        pip = [str(CACHE / "venv/bin/pip"), "--python", python, "install", "--quiet"]
        subprocess.run([*pip, "--target", str(folder), *PACKAGES], check=True)
    return folder


class Bench:
    def __init__(self, options: argparse.Namespace, folder: str) -> None:
        self.options = options
        self.python = interpreter(options.version)
        self.script = str(HERE / "memory_workloads.py")
        self.output = Path(folder, "out.truestack")
        self.errors: int | None = None

    def start(self, *command: str) -> subprocess.Popen[str]:
        packages = install_packages(self.python, self.options.version)
        environment = {**os.environ, "PYTHONPATH": str(packages), "PYTHONHASHSEED": "0"}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=self.errors, text=True
        )

    def record(self, *flags: str) -> subprocess.Popen[str]:
        output = self.output if "--memory" in flags else os.devnull
        options = ["-q", "-f", "truestack", f"--output={output}", f"--engine={self.options.engine}"]
        return self.start(TRUESTACK, "record", *options, *flags, "--", self.python, self.script)

    def memray(self, *flags: str) -> subprocess.Popen[str]:
        command = [self.python, "-m", "memray", "run", "-q", "-f", "-o", os.devnull]
        return self.start(*command, *flags, self.script)

    def held_by(self, name: str) -> float:
        command = [TRUESTACK, "report", "--json", "--mode", "held", str(self.output)]
        functions = json.loads(subprocess.check_output(command, stderr=self.errors))["functions"]
        return float(sum(each["total"] for each in functions if each["name"] == name))

    def cost(self) -> None:
        """Ours is set against `record` without the flag, and the others against the plain run."""
        workers = {"record": self.record(), "--memory": self.record("--memory")}
        workers |= {f"--gap={gap}": self.record(f"--memory-gap={gap}") for gap in self.options.gaps}
        ours = len(workers)
        if not self.options.no_peers:
            workers["plain"] = self.start(self.python, self.script)
            workers["Memray"] = self.memray()
            workers["Memray-python"] = self.memray("--trace-python-allocators")
            workers["tracemalloc"] = self.start(self.python, self.script, "tracemalloc")
        columns: dict[str, list[float]] = {n: [] for n in workers if n not in ("record", "plain")}
        print(" " * 10, *(f"{name:>14}" for name in columns))
        for workload in self.options.workloads:
            times: dict[str, list[float]] = {name: [] for name in workers}
            for turn in range(self.options.rounds):
                # The peers take long, and need no such precision.
                for name in list(workers)[: None if turn < 3 else ours][:: -1 if turn % 2 else 1]:
                    times[name].append(seconds(workers[name], workload))
            for name, column in columns.items():
                column.append(ratio(times[name], times["record" if name[0] == "-" else "plain"]))
            print(f"{workload:10}", *(f"{each[-1]:14.3f}" for each in columns.values()), flush=True)
        print("mean      ", *(f"{geometric_mean(each):14.3f}" for each in columns.values()))
        for worker in workers.values():
            worker.communicate()

    def accuracy(self) -> None:
        """Each run ends by kill -9, as soon as it has its 50 MB."""
        self.errors = subprocess.DEVNULL  # each would tell of its death
        errors = []
        for _ in range(self.options.runs):
            worker = self.record("--memory")
            truth = seconds(worker, "hold")
            os.kill(target_of(worker), signal.SIGKILL)
            worker.communicate()
            errors.append(100 * (self.held_by("held") / truth - 1))
        print(
            f"50 MB in a fixed cycle, {len(errors)} runs: mean error {mean(errors):+.1f}%, "
            f"deviation {stdev(errors):.1f}%, worst {max(errors, key=abs):+.1f}%"
        )

    def size(self) -> None:
        plain, worker = self.record(), self.record("--memory")
        seconds(plain, "objects")
        start, profiler = time.monotonic(), []
        while time.monotonic() < start + self.options.seconds:
            seconds(worker, "objects")
            profiler.append(megabytes(worker.pid))
        added = megabytes(target_of(worker)) - megabytes(target_of(plain))
        for each in (plain, worker):
            each.communicate()
        print(
            f"{self.options.seconds} s of small objects: a file of "
            f"{self.output.stat().st_size / 1e6:.1f} MB; {added:.1f} MB added to the target; the "
            f"profiler has {profiler[len(profiler) // 4]:.1f} MB after a quarter, "
            f"{profiler[-1]:.1f} MB at the end"
        )


def target_of(recorder: subprocess.Popen[str]) -> int:
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    return next(int(pid) for pid in children if "python" in os.readlink(f"/proc/{pid}/exe"))


def megabytes(pid: int) -> float:
    """The most that it has had."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--version", default="3.13")
    parser.add_argument("--engine", default="timer")
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS)
    parser.add_argument("--gaps", nargs="+", default=[], help="others, beside the default")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            getattr(Bench(options, folder), part)()


if __name__ == "__main__":
    main()
