#!/usr/bin/env python3
"""Compares --native with perf on an asyncio server that uses orjson, and times its naming.

It needs the packages that tests/tools.sh installs. docs/benchmarks.md explains the figures.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from samplers import CACHE, HERE, TRUESTACK

PYTHON = str(CACHE / "tools/native/bin/python3")
COPY_ENDING = re.compile(r"\.(cold|part|isra|constprop|lto_priv|localalias|llvm)\b.*|@@?GLIBC.*")
# Reports give its time to the Python functions that it runs.
EVALUATOR = "_PyEval_EvalFrameDefault (python3.13)"
MATRICES = """
import numpy, time
matrix = numpy.random.default_rng(0).random((900, 900))
for _ in range(10):
    numpy.sort(matrix @ matrix, kind="stable")
print(time.monotonic())
"""


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout.decode()


def in_percent(counts: Counter[str]) -> dict[str, float]:
    total = sum(counts.values())
    return {name: 100 * count / total for name, count in counts.items()}


def key(name: str, library: str) -> str:
    """perf has an address for each instruction of stripped code, so that counts by library."""
    is_nameless = name.startswith(("0x", "[unknown]"))
    return f"{'[stripped]' if is_nameless else COPY_ENDING.sub('', name)} ({Path(library).name})"


def perf_shares(path: Path) -> dict[str, float]:
    """By the symbol that each sample fell into, in user mode."""
    rows = output("perf", "script", "-i", path, "-F", "ip,sym,dso").splitlines()
    matches = (re.fullmatch(r"\s*\w+ (.*) \((.*)\)", row) for row in rows)
    return in_percent(Counter(key(match[1], match[2]) for match in matches if match))


def our_shares(path: Path) -> dict[str, float]:
    """As the report has them. With the GIL, this program makes no system calls."""
    counts: Counter[str] = Counter()
    report = output(TRUESTACK, "report", "--json", path, "--mode", "gil", "--hide", "[kernel]")
    for row in json.loads(report)["functions"]:
        name = key(row["name"], row["file"]) if row["kind"] == "native" else EVALUATOR
        counts[name] += row["self"] if row["kind"] != "marker" else 0
    return in_percent(counts)


def rooted_share(path: Path) -> float:
    rooted = total = 0
    for row in output(TRUESTACK, "convert", path, "-f", "collapsed").splitlines():
        text, _, count = row.rpartition(" ")
        python_frames = [frame for frame in text.split(";") if re.search(r":\d+\)$", frame)]
        rooted += int(count) * bool(python_frames and python_frames[0].startswith("<module> "))
        total += int(count)
    return 100 * rooted / total


def compare_with_perf(engine: str, seconds: float, folder: Path) -> dict[str, object]:
    with subprocess.Popen([PYTHON, HERE / "json_server.py"], stdout=subprocess.PIPE) as target:
        try:
            assert target.stdout
            target.stdout.readline()
            perf = ["perf", "record", "-N", "-e", "cpu-clock:u", "-F", 1000, "-p", target.pid]
            output(*perf, "-o", folder / "perf.data", "--", "sleep", seconds)
            ours = ["record", "--native", "--engine", engine, "-p", target.pid, "-d", seconds]
            output(TRUESTACK, *ours, "-o", folder / "ours.truestack")
        finally:
            target.kill()
    theirs = perf_shares(folder / "perf.data")
    mine, rooted = our_shares(folder / "ours.truestack"), rooted_share(folder / "ours.truestack")
    top = sorted({*theirs, *mine}, key=lambda n: -max(theirs.get(n, 0), mine.get(n, 0)))[:10]
    rows = {name: (round(theirs.get(name, 0), 1), round(mine.get(name, 0), 1)) for name in top}
    worst = max(abs(a - b) for a, b in rows.values())
    return {"rooted": round(rooted, 2), "worst": round(worst, 1), "perf and ours": rows}


def seconds_after_the_end(engine: str, folder: Path) -> float:
    options = ["--native", "--engine", engine, "-o", folder / "ours.truestack"]
    ended = float(output(TRUESTACK, "record", *options, "--", PYTHON, "-c", MATRICES))
    return round(time.monotonic() - ended, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="pause")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = compare_with_perf(options.engine, options.seconds, Path(folder))
        figures["seconds after the end"] = seconds_after_the_end(options.engine, Path(folder))
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
