"""count_workloads.py [cprofile]: reads names of workloads, and prints the seconds that each takes.

pyperformance must be on the path.
"""

from __future__ import annotations

import ast
import cProfile
import difflib
import functools
import inspect
import runpy
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Callable


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def sieve(limit: int) -> int:
    is_prime = [True] * limit
    primes = 0
    for n in range(2, limit):
        if is_prime[n]:
            primes += 1
            for multiple in range(n * n, limit, n):
                is_prime[multiple] = False
    return primes


def pyperformance(name: str) -> dict[str, Any]:
    spec = find_spec("pyperformance")
    assert spec is not None
    folder = Path(str(spec.origin)).parent / "data-files/benchmarks"
    return runpy.run_path(str(folder / f"bm_{name}/run_benchmark.py"))


@functools.lru_cache
def prepare(name: str) -> Callable[[], object]:
    if name == "unparse":
        tree = ast.parse(inspect.getsource(inspect))
        return lambda: ast.unparse(tree)
    if name == "ndiff":
        old = inspect.getsource(difflib).splitlines()[:600]
        new = [line.replace("e", "a", 1) if n % 9 < 4 else line for n, line in enumerate(old)]
        return lambda: list(difflib.ndiff(old, new))
    if name == "fibonacci":
        return lambda: fibonacci(26)
    if name == "sieve":
        return lambda: sieve(300_000)
    module = pyperformance(name)
    return {
        "richards": lambda: module["Richards"]().run(1),
        "deltablue": lambda: module["delta_blue"](500),
        "raytrace": lambda: module["bench_raytrace"](1, 24, 24, None),
        "nbody": lambda: module["bench_nbody"](1, "sun", 3000),
        "fannkuch": lambda: module["fannkuch"](8),
    }[name]


def seconds(work: Callable[[], object], with_cprofile: bool) -> float:
    profiler = cProfile.Profile()
    start = time.thread_time()
    profiler.runcall(work) if with_cprofile else work()
    return time.thread_time() - start


if __name__ == "__main__":
    for line in sys.stdin:
        print(seconds(prepare(line.strip()), "cprofile" in sys.argv), flush=True)
