#!/usr/bin/env python3
"""Mistreats the profiler and its target, and checks that the target never notices.

    stress.py [--short] [TRIAL...]

Each trial runs for each default engine and for `dump`. `timer` launches its target, and the others
attach. `--engines pause` shows that the trials can fail. docs/benchmarks.md has the results. The
exit status is 1 if any trial fails.
"""

from __future__ import annotations

import argparse
import dataclasses
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from samplers import HERE, TRUESTACK, interpreter
from stress_watchers import Harm, Watcher, expect, expect_free, status_of

VERSIONS = ["3.9", "3.11", "3.12", "3.14t", "3.15"]
SHORT_SHARE = 0.02
NOBODY = 65534
AS_NOBODY: dict[str, Any] = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


class Skipped(Exception):
    pass


def checker(*habits: str, version: str = "3.13") -> list[str]:
    return [interpreter(version), str(HERE / "stress_target.py"), *habits]


class Trials:
    def __init__(self, engine: str, folder: Path, share: float) -> None:
        self.folder, self.share = folder, share
        self.watcher = Watcher(engine, folder / "stress.truestack")
        self.seconds = max(2 * min(share, 1), 0.4)

    def times(self, full: int) -> int:
        return max(1, round(full * self.share))

    def count_spoiled(self, command: list[str], kind: str, count: int, path: Path) -> str:
        with self.watcher.watching([*command, kind, str(count), str(path)]) as (target, _):
            spoiled = int(target.ask())
        expect(spoiled == 0, f"{spoiled:,} of {count:,} were spoiled")
        return f"0 of {count:,}; {self.watcher.harvest()}"

    def make_calls(self, kind: str) -> str:
        library = self.folder / "calls.so"
        flags = ["-O1", "-shared", "-fPIC", "-pthread"]
        subprocess.run(["cc", *flags, HERE / "stress_calls.c", "-o", library], check=True)
        command = [interpreter("3.13"), str(HERE / "stress_calls.py")]
        return self.count_spoiled(command, kind, self.times(1_000_000), library)

    def short_calls(self) -> str:
        return self.make_calls("long_calls")

    def eintr(self) -> str:
        return self.make_calls("waits")

    def setuid(self) -> str:
        """As nobody, with children that become another user who has no rights either."""
        if os.geteuid() != 0:
            raise Skipped("only root can become another user")
        os.chown(self.folder, NOBODY, NOBODY)
        program = Path(shutil.copy("/usr/bin/id", self.folder))
        os.chown(program, NOBODY - 1, -1)
        program.chmod(0o4755)
        if int(subprocess.check_output([program, "-u"], **AS_NOBODY)) == NOBODY:
            raise Skipped(f"setuid has no effect in {self.folder}")
        self.watcher.program = shutil.copy(TRUESTACK, str(self.folder))
        self.watcher.user = AS_NOBODY
        # The other interpreters may be where only root can reach them.
        command = ["/usr/bin/python3", shutil.copy(HERE / "stress_calls.py", str(self.folder))]
        return self.count_spoiled(command, "setuid", self.times(10_000), program)

    def attaches(self) -> str:
        if self.watcher.launches:
            raise Skipped("it doesn't attach")
        with self.watcher.target(checker()) as target:
            for _ in range(self.times(500)):
                self.watcher.finish(self.watcher.attach(target.pid, "-d", "5ms", "-r", "10khz"))
                expect_free(target.pid)
        return f"{self.times(500)} rounds"

    def kills(self) -> str:
        def kill_soon(profiler: subprocess.Popen[str]) -> None:
            longest = {"bpf": 0.3, "dump": 0.01}.get(self.watcher.engine, 0.04)
            time.sleep(random.uniform(0, longest))
            profiler.kill()
            profiler.wait()

        if self.watcher.launches:
            for _ in range(self.times(200)):
                with self.watcher.watching(checker("threads", "forks")) as (target, _):
                    kill_soon(target.process)
                    time.sleep(0.05)
        else:
            with self.watcher.target(checker()) as target:
                for _ in range(self.times(200)):
                    with self.watcher.attach(target.pid, "-r", "20khz") as profiler:
                        kill_soon(profiler)
                    expect_free(target.pid)
        return f"{self.times(200)} kills"

    def watch(self, command: list[str], meanwhile: Callable[[int], object] | None = None) -> str:
        with self.watcher.watching(command) as (target, _):
            end = time.monotonic() + self.seconds
            while time.monotonic() < end:
                meanwhile(target.pid) if meanwhile else time.sleep(0.05)
        return self.watcher.harvest()

    def threads(self) -> str:
        return self.watch(checker("crowd"))

    def timeouts(self) -> str:
        """Under bpf these wakes start timers in the kernel, and some are pending at the end."""
        results = [self.watch(checker("sleepers")) for _ in range(self.times(20))]
        return f"{len(results)} rounds; in the last, {results[-1]}"

    def crashes(self) -> str:
        """Threads and forks come and go, on each way that frames are linked."""
        versions = VERSIONS if self.share > SHORT_SHARE else VERSIONS[1::2]
        results = [self.watch(checker("threads", "forks", version=each)) for each in versions]
        return f"none on {len(versions)} versions; on the last, {results[-1]}"

    def signals(self) -> str:
        def storm(pid: int) -> None:
            for number in (signal.SIGUSR1, signal.SIGWINCH, signal.SIGCHLD):
                os.kill(pid, number)
            time.sleep(0.0001)

        return self.watch(checker(), storm)

    def stops(self) -> str:
        def stop_and_go(pid: int) -> None:
            for number in (signal.SIGSTOP, signal.SIGCONT):
                os.kill(pid, number)
                time.sleep(random.uniform(0, 0.003))

        return self.watch(checker(), stop_and_go)

    def tracer(self) -> str:
        """A tracer comes and goes."""
        seize = "import ctypes, sys, time; ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0)"
        command = [sys.executable, "-c", seize + "; time.sleep(0.1)"]
        return self.watch(checker(), lambda pid: subprocess.run([*command, str(pid)]))

    def two_profilers(self) -> str:
        engine = "peek" if self.watcher.launches else self.watcher.engine
        other = dataclasses.replace(self.watcher, engine=engine, out=self.folder / "2.truestack")
        return self.watch(checker(), lambda pid: other.finish(other.attach(pid, "-d", "0.3")))

    def exits(self) -> str:
        """The target ends at any moment, by itself or by a signal."""
        spin = "import os, time\nwhile time.process_time() < {}: pass\n"
        endings = {"os._exit(7)": [7], "os.kill(os.getpid(), 9)": [-9, 128 + 9]}
        for turn in range(self.times(100)):
            ending, statuses = list(endings.items())[turn % 2]
            command = [interpreter("3.13"), "-Sc", spin.format(random.uniform(0.01, 0.03)) + ending]
            if self.watcher.engine != "dump":
                command = self.watcher.record("-r", "20khz", "--", *command)
            with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
                while self.watcher.engine == "dump" and process.poll() is None:
                    dump = self.watcher.attach(process.pid)
                    errors = dump.communicate()[1]
                    expect(dump.returncode in (0, 2), f"dump gave {dump.returncode}: {errors}")
                said = process.communicate()[1]
            expect(process.returncode in statuses, f"status {process.returncode}: {said!r}")
        return f"{self.times(100)} exits"

    def endurance(self) -> str:
        if self.watcher.engine == "dump" or self.share <= SHORT_SHARE:
            raise Skipped("it is for long recordings")
        seconds = self.times(600)
        readings = []
        with self.watcher.watching(checker(), "-r", "10khz") as (_, recorder):
            for share in (0.2, 0.8):
                time.sleep(share * seconds)
                resident = int(status_of(recorder)["VmRSS"].split()[0]) / 1024
                readings.append((resident, len(os.listdir(f"/proc/{recorder}/fd"))))
        (early_mb, early_fds), (late_mb, late_fds) = readings
        expect(late_mb < early_mb + 2, f"memory grew from {early_mb:.1f} to {late_mb:.1f} MB")
        expect(late_fds <= early_fds + 2, f"descriptors grew from {early_fds} to {late_fds}")
        return (
            f"{seconds} s, {self.watcher.harvest()}, {early_mb:.1f} then {late_mb:.1f} MB, "
            f"{early_fds} then {late_fds} descriptors"
        )


TRIALS = (
    "short_calls eintr setuid crashes kills stops attaches threads timeouts signals tracer "
    "two_profilers exits endurance"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=TRIALS.split(), help=TRIALS)
    parser.add_argument("--engines", nargs="+", default=["bpf", "timer", "peek", "dump"])
    parser.add_argument("--share", type=float, default=1, help="of the rounds and the ten minutes")
    parser.add_argument(
        "--short", action="store_const", dest="share", const=SHORT_SHARE, help="about a minute"
    )
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS.split()):
        parser.error(f"there is no trial {unknown.pop()}. Choose from: {TRIALS}")
    has_failed = False
    for trial in options.trials:
        for engine in options.engines:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    result = getattr(Trials(engine, Path(folder), options.share), trial)()
                except Skipped as reason:
                    result = f"skipped: {reason}"
                except (Harm, subprocess.TimeoutExpired) as harm:
                    result, has_failed = f"FAILED: {harm}", True
            print(f"{trial:14} {engine:6} {result}", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
