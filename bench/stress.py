#!/usr/bin/env python3
"""Mistreats the profiler and its target, and checks that the target never notices.

    stress.py [TRIAL...]

docs/benchmarks.md has the results. The exit status is 1 if any trial fails.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from samplers import HERE, TRUESTACK, interpreter


class Harm(Exception):
    pass


def expect(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Harm(otherwise)


def status_of(pid: int) -> dict[str, str]:
    rows = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (row.partition(":") for row in rows)}


def expect_free(pid: int) -> None:
    status = status_of(pid)
    expect(status["State"][0] not in "TtZ", f"the target is left as {status['State']}")
    expect(status["TracerPid"] == "0", "the target is left traced")


class Trials:
    def __init__(self, engine: str, folder: str, share: float) -> None:
        self.engine, self.share = engine, share
        self.out = os.path.join(folder, "stress.truestack")

    def times(self, full: int) -> int:
        return max(1, round(full * self.share))

    @contextlib.contextmanager
    def target(self, *habits: str) -> Iterator[int]:
        """A process that checks its own results, and must still be doing so at the end."""
        command = [interpreter("3.13"), str(HERE / "stress_target.py"), *habits]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                assert process.stdout
                process.stdout.readline()
                yield process.pid
                expect_free(process.pid)
                verdict = process.communicate("\n", timeout=60)[0]
                expect(verdict == "all results were right\n", f"the target said {verdict!r}")
            finally:
                process.kill()

    def start(self, pid: int, *options: str, out: str = "") -> subprocess.Popen[str]:
        command = [TRUESTACK, "record", "-q", "--engine", self.engine, "-p", str(pid), *options]
        return subprocess.Popen(
            [*command, "-o", out or self.out], stderr=subprocess.PIPE, text=True
        )

    def finish(self, profiler: subprocess.Popen[str]) -> None:
        errors = profiler.communicate(timeout=60)[1]
        expect(profiler.returncode == 0, f"the profiler gave {profiler.returncode}: {errors}")

    def quality(self) -> str:
        report = json.loads(subprocess.check_output([TRUESTACK, "report", "--json", self.out]))
        lost = report["quality"]["lost"]
        expect(report["samples"] > 0, "there are no samples")
        return f"{report['samples']:,} samples, {lost / (report['samples'] + lost):.1%} lost"

    def attaches(self) -> str:
        with self.target() as pid:
            for _ in range(self.times(1000)):
                self.finish(self.start(pid, "-d", "5ms", "-r", "10khz"))
                expect_free(pid)
        return f"{self.times(1000)} rounds"

    def kills(self) -> str:
        with self.target() as pid:
            for _ in range(self.times(200)):
                profiler = self.start(pid, "-r", "20khz")
                time.sleep(random.uniform(0, 0.2 if self.engine == "bpf" else 0.04))
                profiler.kill()
                profiler.communicate()
                expect_free(pid)
        return f"{self.times(200)} kills"

    def record(self, *habits: str, meanwhile: Callable[[int], None] | None = None) -> str:
        with self.target(*habits) as pid:
            profiler = self.start(pid, "-d", "2")
            while meanwhile and profiler.poll() is None:
                meanwhile(pid)
            self.finish(profiler)
        return self.quality()

    def threads(self) -> str:
        return self.record("crowd")

    def churn(self) -> str:
        return self.record("threads", "forks")

    def signals(self) -> str:
        def storm(pid: int) -> None:
            for number in (signal.SIGUSR1, signal.SIGWINCH, signal.SIGCHLD):
                os.kill(pid, number)
            time.sleep(0.0001)

        return self.record(meanwhile=storm)

    def stops(self) -> str:
        def stop_and_go(pid: int) -> None:
            for number in (signal.SIGSTOP, signal.SIGCONT):
                os.kill(pid, number)
                time.sleep(random.uniform(0, 0.003))

        return self.record(meanwhile=stop_and_go)

    def tracer(self) -> str:
        """A tracer comes and goes. It may be refused while `pause` holds a thread."""
        seize = "import ctypes, sys, time; ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0)"

        def trace(pid: int) -> None:
            if os.path.exists(self.out):
                subprocess.run([sys.executable, "-c", seize + "; time.sleep(0.1)", str(pid)])

        Path(self.out).unlink(missing_ok=True)
        return self.record(meanwhile=trace)

    def two_profilers(self) -> str:
        with self.target() as pid:
            outs = [self.out, self.out + "-2.truestack"]
            for profiler in [self.start(pid, "-d", "2", out=out) for out in outs]:
                self.finish(profiler)
        return self.quality()

    def exits(self) -> str:
        code = "import os, time\nwhile time.process_time() < {}: pass\nos._exit(7)"
        for _ in range(self.times(100)):
            command = [TRUESTACK, "record", "-q", "--engine", self.engine, "-r", "20khz"]
            python = [interpreter("3.13"), "-Sc", code.format(random.uniform(0.01, 0.03))]
            done = subprocess.run([*command, "-o", self.out, "--", *python], capture_output=True)
            expect(done.returncode == 7, f"status {done.returncode}: {done.stderr!r}")
        return f"{self.times(100)} exits"

    def endurance(self) -> str:
        seconds = self.times(600)
        with self.target() as pid:
            profiler = self.start(pid, "-r", "10khz")
            readings = []
            for share in (0.2, 0.8):
                time.sleep(share * seconds)
                resident = int(status_of(profiler.pid)["VmRSS"].split()[0]) / 1024
                readings.append((resident, len(os.listdir(f"/proc/{profiler.pid}/fd"))))
            profiler.terminate()
            self.finish(profiler)
        (early_mb, early_fds), (late_mb, late_fds) = readings
        expect(late_mb < early_mb + 2, f"memory grew from {early_mb:.1f} to {late_mb:.1f} MB")
        expect(late_fds <= early_fds + 2, f"descriptors grew from {early_fds} to {late_fds}")
        return (
            f"{seconds} s, {self.quality()}, {early_mb:.1f} then {late_mb:.1f} MB, "
            f"{early_fds} then {late_fds} descriptors"
        )


TRIALS = "attaches kills threads churn signals stops tracer two_profilers exits endurance"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=TRIALS.split(), help=TRIALS)
    parser.add_argument("--engines", nargs="+", default=["bpf", "pause", "peek"])
    parser.add_argument("--share", type=float, default=1, help="of the rounds and the ten minutes")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS.split()):
        parser.error(f"there is no trial {unknown.pop()}. Choose from: {TRIALS}")
    has_failed = False
    for trial in options.trials:
        for engine in options.engines:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    result = getattr(Trials(engine, folder, options.share), trial)()
                except Harm as harm:
                    result, has_failed = f"FAILED: {harm}", True
            print(f"{trial:14} {engine:6} {result}", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
