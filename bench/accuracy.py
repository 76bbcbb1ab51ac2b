#!/usr/bin/env python3
"""Measures whether samplers tell the truth. docs/benchmarks.md explains the figures."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from dataclasses import astuple, dataclass
from statistics import median
from typing import Any

from samplers import COMMANDS, COMPARED, HERE, interpreter_for, python_for, sample
from stacks import Stack

CASES = ["calls", "generators", "callbacks", "recursion", "exceptions", "tasks", "young_code"]
WORKLOADS = ["ast", "difflib", "re", "email", "logging", "asyncio"]
ROOT = ["<module>", "main", "alternate"]
RATE = 1000


@dataclass
class Verdict:
    samples: float
    impossible: float  # percent
    unsure: float
    lost: float
    bias: float  # points
    depth: float


def known_facts(greeting: str) -> set[tuple[Any, ...]]:
    """The calls and lines that cases.py has listed."""
    return {
        tuple(os.path.basename(item) if isinstance(item, str) else item or 0 for item in fact)
        for fact in json.loads(greeting)
    }


def is_possible(stack: Stack, known: set[tuple[Any, ...]]) -> bool:
    names = [name for _, name, _ in stack.frames]
    has_root = names[:3] == ROOT[: len(names)] and bool(names or stack.unsure)
    if not has_root and not stack.is_truncated:
        return False
    inner = stack.frames[2:]
    calls = [(*caller, *callee[:2]) for caller, callee in zip(inner, inner[1:])]
    return all(fact in known for fact in [*calls, *inner[-1:]])


def weigh(stacks: list[Stack]) -> int:
    return sum(stack.weight or stack.count for stack in stacks)


def percent(part: list[Stack], whole: list[Stack]) -> float:
    return 100 * weigh(part) / max(weigh(whole), 1)


def measure(sampler: str, python: str, case: str, seconds: float) -> Verdict:
    command = [*python_for(sampler, python), str(HERE / "cases.py"), case]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as target:
        assert target.stdout
        known = known_facts(target.stdout.readline())
        run = sample(sampler, python, target.pid, seconds, RATE)
        true_share = 100 * float(target.communicate(f"{run.start} {run.end}\n")[0])
    stacks = run.stacks
    if not all(stack.has_lines for stack in stacks):
        known = {(*fact[:2], 0, *fact[3:]) for fact in known}
    samples = sum(stack.count for stack in stacks)
    busy = [stack for stack in stacks if any(name == "busy" for _, name, _ in stack.frames)]
    return Verdict(
        samples=samples,
        impossible=percent([stack for stack in stacks if not is_possible(stack, known)], stacks),
        unsure=percent([stack for stack in stacks if stack.unsure or stack.is_truncated], stacks),
        lost=max(100 - 100 * samples / (seconds * RATE), 0),
        bias=percent(busy, stacks) - true_share,
        depth=sum(len(stack.frames) * stack.count for stack in stacks) / max(samples, 1),
    )


def unsure_on(sampler: str, python: str, workload: str, seconds: float) -> float:
    with subprocess.Popen(
        [python, HERE / "workloads.py", workload], stdout=subprocess.PIPE
    ) as target:
        try:
            assert target.stdout
            target.stdout.readline()
            stacks = sample(sampler, python, target.pid, seconds, RATE).stacks
        finally:
            target.kill()
    return percent([stack for stack in stacks if stack.unsure], stacks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", nargs="+", default=["3.15"])
    parser.add_argument("--samplers", nargs="+", choices=COMMANDS, default=COMPARED)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", action="store_true", help="[unsure] on real work instead")
    options = parser.parse_args()
    for version in options.versions:
        for sampler in options.samplers:
            python = interpreter_for(sampler, version)
            if options.workloads:
                shares = [
                    f"{w} {unsure_on(sampler, python, w, options.seconds):.0f}%" for w in WORKLOADS
                ]
                print(f"{version:6}{sampler:19}", *shares, flush=True)
                continue
            for case in CASES:
                runs = [
                    measure(sampler, python, case, options.seconds) for _ in range(options.rounds)
                ]
                v = Verdict(*map(median, zip(*map(astuple, runs))))
                print(
                    f"{version:6}{sampler:19}{case:11} impossible {v.impossible:5.2f}%  unsure "
                    f"{v.unsure:4.1f}%  lost {v.lost:4.1f}%  bias {v.bias:+5.1f}  "
                    f"depth {v.depth:.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
