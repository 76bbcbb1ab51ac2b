"""Runs truestack and its peers on a process. install-peers.sh installs those."""

from __future__ import annotations

import json
import math
import os
import resource
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from stacks import Stack, read_austin, read_collapsed, read_perf_script

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack"
TRUESTACK = os.environ.get("TRUESTACK", str(HERE.parent / "build/release/truestack"))

RECORD = "record -q -p {pid} -d {seconds} -r {rate} -f collapsed -o {out}"
OURS = [TRUESTACK, *RECORD.split()]
TACHYON = "-m profiling.sampling attach {pid} -a -d {seconds} -r {rate} --collapsed -o {out}"
# py-spy counts its duration in samples, so where it lags it has to be interrupted.
INTERRUPT = "timeout -s INT {overtime}"
SPY = "record -p {pid} -d {seconds} -r {rate} --idle -f raw -o {out}"
PY_SPY = [*INTERRUPT.split(), str(CACHE / "tools/native/bin/py-spy"), *SPY.split()]
AUSTIN = "-p {pid} -x {seconds} -i {period_us} -o {out}"
PERF = "perf record -q -B --no-bpf-event -m 16M -e task-clock -F {rate} -g -p {pid} -o {out}"
COMMANDS = {
    "bpf": [*OURS, "--engine", "bpf"],
    "timer": [],  # the target records itself
    "peek": [*OURS, "--engine", "peek"],
    "pause": [*OURS, "--engine", "pause"],
    "tachyon": ["{python}", *TACHYON.split()],
    "tachyon-blocking": ["{python}", *TACHYON.split(), "--blocking"],
    "py-spy": PY_SPY,
    "py-spy-nonblocking": [*PY_SPY, "--nonblocking"],
    "austin": [str(CACHE / "tools/austin/bin/austin"), *AUSTIN.split()],
    "perf": [*PERF.split(), "sleep", "{seconds}"],
    "bpf-native": [*OURS, "--engine", "bpf", "--native"],
    "timer-native": [],
    "pause-native": [*OURS, "--engine", "pause", "--native"],
    "py-spy-native": [*PY_SPY, "--native"],
}
COMPARED = [name for name in COMMANDS if not name.endswith("-native")]
AUSTINS_NEWEST = "3.14"


@dataclass
class Run:
    stacks: list[Stack]
    start: float
    end: float
    cpu_seconds: float


def interpreter(version: str) -> str:
    return str(CACHE / "pythons" / version / "bin/python3")


def interpreter_for(sampler: str, version: str) -> str:
    return interpreter(AUSTINS_NEWEST if sampler == "austin" and version == "3.15" else version)


def python_for(sampler: str, python: str) -> list[str]:
    """What the target must be started with."""
    if sampler.startswith("timer"):
        return ["env", f"PYTHONPATH={HERE / 'hosted'}:{HERE.parent / 'python'}", python]
    return [python, "-X", "perf"] if sampler == "perf" else [python]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_output(sampler: str, out: Path) -> list[Stack]:
    if sampler == "perf":
        command = ["perf", "script", "-i", str(out), "-F", "ip,sym"]
        return read_perf_script(subprocess.check_output(command, text=True))
    if sampler == "austin":
        text = out.with_suffix(".austin")
        subprocess.run([CACHE / "tools/python/bin/mojo2austin", out, text], check=True)
        return read_austin(text.read_text())
    return read_collapsed(out.read_text())


def order(pid: int, options: dict[str, object]) -> float:
    """Returns the time at which hosted/sitecustomize.py has obeyed."""
    orders = Path(f"/tmp/truestack-bench-{pid}")
    orders.write_text(json.dumps(options))
    os.kill(pid, signal.SIGUSR2)
    while not (answer := orders.read_text()).endswith("\n"):
        time.sleep(0.01)
    orders.unlink()
    return float(answer)


def sample_from_inside(pid: int, seconds: float, rate: int, native: bool) -> Run:
    """The recorder is no child of ours, so its CPU time is not known."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "stacks.txt"
        options = {"path": str(out), "duration": seconds, "rate": rate, "native": native}
        start = order(pid, {**options, "cpu": min(os.sched_getaffinity(0))})
        time.sleep(seconds + 0.05)
        order(pid, {})
        # The handler that starts the recording is no part of the program.
        rows = [row for row in out.read_text().splitlines() if "sitecustomize.py" not in row]
        return Run(read_collapsed("\n".join(rows)), start, start + seconds, math.nan)


def sample(sampler: str, python: str, pid: int, seconds: float, rate: int) -> Run:
    """The sampler gets the first CPU; targets take the last."""
    if sampler.startswith("timer"):
        return sample_from_inside(pid, seconds, rate, sampler.endswith("-native"))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "stacks.txt"
        values = {"python": python, "pid": pid, "seconds": seconds, "rate": rate, "out": out}
        values.update(period_us=1_000_000 // rate, overtime=seconds + 0.1)
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        command = [*pinned, *(word.format(**values) for word in COMMANDS[sampler])]
        cpu, start = children_cpu_seconds(), time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        end, cpu = time.monotonic(), children_cpu_seconds() - cpu
        if not out.exists():  # some peers' status is not 0 after a whole recording
            raise RuntimeError(f"{sampler} failed: {done.stderr}")
        stacks = read_output(sampler, out)
    if sampler == "perf":
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return Run(stacks, start, end, cpu)
