"""Runs truestack and its peers on a process, and reads the stacks that they write."""

from __future__ import annotations

import os
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack"
TRUESTACK = os.environ.get("TRUESTACK", str(HERE.parent / "build/release/truestack"))

OURS = "record -q -p {pid} -d {seconds} -r {rate} -f collapsed -o {out} --engine"
TACHYON = "-m profiling.sampling attach {pid} -a -d {seconds} -r {rate} --collapsed -o {out}"
PY_SPY = "record -p {pid} -d {seconds} -r {rate} --idle -f raw -o {out}"
COMMANDS = {
    "bpf": [TRUESTACK, *OURS.split(), "bpf"],
    "pause": [TRUESTACK, *OURS.split(), "pause"],
    "peek": [TRUESTACK, *OURS.split(), "peek"],
    "tachyon": ["{python}", *TACHYON.split()],
    "tachyon-blocking": ["{python}", *TACHYON.split(), "--blocking"],
    "py-spy": ["py-spy", *PY_SPY.split()],
    "bpf-native": [TRUESTACK, *OURS.split(), "bpf", "--native"],
    "pause-native": [TRUESTACK, *OURS.split(), "pause", "--native"],
    "py-spy-native": [str(CACHE / "tools/native/bin/py-spy"), *PY_SPY.split(), "--native"],
}
SPELLINGS = [
    re.compile(r"(?P<name>\S+) \((?P<file>.+?)(?::(?P<line>\d+))?\)"),
    re.compile(r"(?P<file>.+):(?P<name>[^:]+):(?P<line>-?\d+)"),
]


@dataclass
class Stack:
    frames: list[tuple[str, str, int]]  # file name, function and line, outermost first
    unsure: bool
    count: int


@dataclass
class Run:
    stacks: list[Stack]
    start: float
    end: float
    cpu_seconds: float


def interpreter(version: str) -> str:
    return str(CACHE / "pythons" / version / "bin/python3")


def parse(row: str) -> Stack:
    text, _, count = row.rpartition(" ")
    matches = [SPELLINGS[0].fullmatch(f) or SPELLINGS[1].fullmatch(f) for f in text.split(";")]
    frames = [
        (os.path.basename(m["file"]), m["name"].split(".")[-1], max(int(m["line"] or 0), 0))
        for m in matches
        if m
    ]
    return Stack(frames, "[unsure]" in text, int(count))


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sample(sampler: str, python: str, pid: int, seconds: float, rate: int) -> Run:
    """The sampler gets the first CPU; targets take the last."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "stacks.txt"
        values = {"python": python, "pid": pid, "seconds": seconds, "rate": rate, "out": out}
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        command = [*pinned, *(word.format(**values) for word in COMMANDS[sampler])]
        cpu, start = children_cpu_seconds(), time.monotonic()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        end = time.monotonic()
        stacks = [parse(row) for row in out.read_text().splitlines()]
    return Run(stacks, start, end, children_cpu_seconds() - cpu)
