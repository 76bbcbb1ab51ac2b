#!/usr/bin/env python3
"""What samplers cost a web server on a machine with no idle core. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

from samplers import CACHE, HERE, TRUESTACK, interpreter

OURS = ["bpf", "timer", "peek", "pause"]
SPY = f"{CACHE}/tools/native/bin/py-spy record --subprocesses -f raw -o {{out}}"
TACHYON = "{python} -m profiling.sampling run --subprocesses -a --collapsed -o {out}"
# What comes before the interpreter's arguments. Each has its own default rate but Austin and perf.
LAUNCHERS = {
    **{name: f"{TRUESTACK} record --engine {name} -o {{out}} -- {{python}}" for name in OURS},
    "tachyon": TACHYON,
    "py-spy": SPY + " -- {python}",
    "py-spy-nonblocking": SPY + " --nonblocking -- {python}",
    "austin": f"{CACHE}/tools/austin/bin/austin -C -i 1ms -o {{out}} {{python}}",
    "perf": "perf record -B --no-bpf-event -e task-clock -F 1000 -g -o {out} -- {python}",
}


@contextlib.contextmanager
def serving(launcher: list[str]) -> Iterator[str]:
    """Gives the address, once the server answers."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        place = f"127.0.0.1:{unused.getsockname()[1]}"
    workers = ["--workers", str(os.cpu_count()), "--threads", "4"]
    server = subprocess.Popen(
        [*launcher, "-m", "gunicorn", *workers, "--bind", place, "shop:app"],
        env={**os.environ, "PYTHONPATH": f"{HERE}:{CACHE}/tools/web"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        address = f"http://{place}/stock"
        while server.poll() is None:
            with contextlib.suppress(OSError), urllib.request.urlopen(address):
                break
            time.sleep(0.05)
        time.sleep(0.3)  # for the other workers
        yield address
    finally:
        os.killpg(server.pid, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(3)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def requests_a_second(launcher: str, python: str, out: Path, seconds: int) -> float:
    out.unlink(missing_ok=True)
    with serving(launcher.format(python=python, out=out).split()) as address:
        # A kept connection stays with the worker that took it, and one worker may take them all.
        load = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-H", "Connection: close", address]
        said = subprocess.check_output(load, text=True)
    return float(re.findall(r"Requests/sec: *(\S+)", said)[0])


def compare_speed(samplers: list[str], rounds: int, seconds: int, out: Path) -> None:
    """Each run is held against the mean of the plain runs before and after it."""
    for sampler in samplers:
        python = interpreter("3.15" if sampler == "tachyon" else "3.14")
        plain = [requests_a_second("{python}", python, out, seconds)]
        slowdowns = []
        for _ in range(rounds):
            sampled = requests_a_second(LAUNCHERS[sampler], python, out, seconds)
            plain.append(requests_a_second("{python}", python, out, seconds))
            slowdowns.append(100 - 200 * sampled / sum(plain[-2:]))
        low, middle, high = quantiles(slowdowns)
        print(f"{sampler:19} slowdown {middle:5.1f}% ({low:.1f} to {high:.1f})", flush=True)


def self_shares(engine: str, seconds: int, out: Path) -> Counter[str]:
    """In tenths of a point."""
    requests_a_second(LAUNCHERS[engine], interpreter("3.14"), out, seconds)
    command = [TRUESTACK, "report", "--json", "--mode", "cpu", "--from", "2s", "-n", "0", str(out)]
    report = json.loads(subprocess.check_output(command))
    shares: Counter[str] = Counter()
    for function in report["functions"]:
        shares[function["name"]] += round(1000 * function["self"] / report["total"])
    return shares


def compare_shares(seconds: int, out: Path) -> None:
    bpf, timer = (self_shares(engine, seconds, out) for engine in ("bpf", "timer"))
    for name, _ in (bpf | timer).most_common(10):
        print(f"bpf {bpf[name] / 10:4.1f}%  timer {timer[name] / 10:4.1f}%  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samplers", nargs="+", choices=LAUNCHERS, default=list(LAUNCHERS))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=int, default=1)
    parser.add_argument("--shares", action="store_true", help="the hottest functions instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        out = Path(folder) / "out.truestack"
        if options.shares:
            compare_shares(options.seconds, out)
        else:
            compare_speed(options.samplers, options.rounds, options.seconds, out)


if __name__ == "__main__":
    main()
