"""memory_workloads.py [tracemalloc]: reads the names of workloads, and prints a figure for each.

That is its seconds, or for `hold` the bytes that it keeps.
"""

from __future__ import annotations

import ast
import copy
import functools
import importlib
import inspect
import json
import sys
import time
import tracemalloc
from typing import Callable

kept: list[object] = []


class Point:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y = x, y


def make_small_objects() -> None:
    for _ in range(10):
        [(Point(i, i / 2), str(i), [i]) for i in range(10_000)]


def join_tables() -> None:
    numpy, pandas = map(importlib.import_module, ["numpy", "pandas"])
    random = numpy.random.default_rng(0)
    table = pandas.DataFrame(
        {"key": random.integers(0, 300, 15_000), "price": random.random(15_000)}
    )
    table["net"] = table.apply(lambda row: row["key"] * row["price"], axis=1)
    table.merge(table[["key", "price"]], on="key").groupby("key").price_y.mean()


@functools.lru_cache
def prepare(name: str) -> Callable[[], object]:
    rows = [{"id": i, "name": f"row {i}", "tags": [i / 3, str(i), None]} for i in range(1000)]
    source = inspect.getsource(inspect)
    work: dict[str, Callable[[], object]] = {
        "json": lambda: [len(json.loads(json.dumps(rows))) for _ in range(30)],
        "ast": lambda: ast.dump(ast.parse(source)),
        "objects": make_small_objects,
        "deepcopy": lambda: [len(copy.deepcopy(rows)) for _ in range(15)],
        "pandas": join_tables,
    }
    work[name]()
    return work[name]


def held() -> bytes:
    return bytes(167)


def hold() -> int:
    """Keeps 50 MB, from one step in a fixed cycle of allocations."""
    for _ in range(250_000):
        bytes(267), bytes(467)
        kept.append(held())
    return sum(map(sys.getsizeof, kept))


def seconds(work: Callable[[], object]) -> float:
    """With any waiting, but without the time that the machine gives to others."""
    with open("/proc/thread-self/schedstat", "rb", buffering=0) as counters:
        start = time.perf_counter() - int(counters.read().split()[1]) / 1e9
        work()
        counters.seek(0)
        return time.perf_counter() - int(counters.read().split()[1]) / 1e9 - start


if __name__ == "__main__":
    if "tracemalloc" in sys.argv:
        tracemalloc.start()
    for line in sys.stdin:
        print(hold() if line.strip() == "hold" else seconds(prepare(line.strip())), flush=True)
