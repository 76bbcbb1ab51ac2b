"""Runs a target under an engine, or under one dump after another, for stress.py."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from samplers import TRUESTACK

PIPES: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
DUMP_OPTIONS = [[], ["--locals", "--tasks"], [], ["--native"]]
PATIENCE = 120  # seconds


class Harm(Exception):
    pass


def expect(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Harm(otherwise)


def status_of(pid: int) -> dict[str, str]:
    try:
        rows = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        raise Harm(f"process {pid} is gone") from None
    return {key: value.strip() for key, _, value in (row.partition(":") for row in rows)}


def expect_free(pid: int) -> None:
    status = status_of(pid)
    expect(status["State"][0] not in "TtZ", f"the target is left as {status['State']}")
    expect(status["TracerPid"] == "0", "the target is left traced")


@dataclass
class Target:
    """It prints its pid, and after a last line of input, whether its results were right."""

    process: subprocess.Popen[str]  # itself, or the recorder that has launched it
    pid: int = 0

    def read(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        expect(line != "", "the target has ended early")
        return line

    def ask(self) -> str:
        print(file=self.process.stdin, flush=True)
        return self.read()


@dataclass
class Watcher:
    engine: str  # or "dump"
    out: Path
    program: str = TRUESTACK
    user: dict[str, Any] = field(default_factory=dict)  # the target's, as arguments of Popen
    dumps: int = 0

    @property
    def launches(self) -> bool:
        return self.engine == "timer"

    def record(self, *options: str) -> list[str]:
        return [
            self.program,
            "record",
            "-q",
            "-o",
            str(self.out),
            "--engine",
            self.engine,
            *options,
        ]

    def attach(self, pid: int, *options: str) -> subprocess.Popen[str]:
        """One recording, with these options, or one dump."""
        command = self.record("-p", str(pid), *options)
        if self.engine == "dump":
            self.dumps += 1
            more = DUMP_OPTIONS[self.dumps % len(DUMP_OPTIONS)]
            command = [self.program, "dump", "-p", str(pid), *more]
        user = {} if self.engine == "bpf" else self.user
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **user
        )

    def finish(self, profiler: subprocess.Popen[str]) -> None:
        errors = profiler.communicate(timeout=PATIENCE)[1]
        expect(profiler.returncode == 0, f"the profiler gave {profiler.returncode}: {errors}")

    @contextlib.contextmanager
    def target(self, command: list[str]) -> Iterator[Target]:
        with subprocess.Popen(command, **PIPES, **self.user) as process:
            target = Target(process)
            try:
                target.pid = int(target.read())
                yield target
                expect_free(target.pid)
                verdict = target.ask()
                expect(verdict == "all results were right\n", f"the target said {verdict!r}")
                if process.poll() != -signal.SIGKILL:  # a trial may kill the recorder
                    expect(process.wait(PATIENCE) == 0, f"the status is {process.returncode}")
            except BaseException:
                if target.pid not in (0, process.pid):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(target.pid, signal.SIGKILL)
                process.kill()
                raise

    @contextlib.contextmanager
    def watching(self, command: list[str], *options: str) -> Iterator[tuple[Target, int]]:
        """Gives the target and the pid of what watches it, once that has begun."""
        self.out.unlink(missing_ok=True)
        if self.launches:
            with self.target(self.record(*options, "--", *command)) as target:
                yield target, target.process.pid
            return
        with self.target(command) as target:
            how = self.dumping if self.engine == "dump" else self.recording
            with how(target.pid, *options) as watcher:
                yield target, watcher

    @contextlib.contextmanager
    def recording(self, pid: int, *options: str) -> Iterator[int]:
        profiler = self.attach(pid, *options)
        try:
            while not self.out.exists() and profiler.poll() is None:
                time.sleep(0.005)
            yield profiler.pid
        finally:
            profiler.terminate()
            self.finish(profiler)

    @contextlib.contextmanager
    def dumping(self, pid: int, *_: str) -> Iterator[int]:
        is_over, failures = threading.Event(), []

        def dump_again_and_again() -> None:
            try:
                for count in itertools.count():
                    if count > 0 and is_over.is_set():
                        return
                    self.finish(self.attach(pid))
            except (Harm, subprocess.TimeoutExpired) as failure:
                failures.append(str(failure))

        thread = threading.Thread(target=dump_again_and_again)
        thread.start()
        try:
            yield os.getpid()
        finally:
            is_over.set()
            thread.join()
        expect(not failures, "".join(failures))

    def harvest(self) -> str:
        """Shows that there was watching."""
        if self.engine == "dump":
            return f"{self.dumps:,} dumps"
        report = json.loads(subprocess.check_output([TRUESTACK, "report", "--json", self.out]))
        lost = report["quality"]["lost"]
        expect(report["samples"] > 0, "there are no samples")
        return f"{report['samples']:,} samples, {lost / (report['total'] + lost):.1%} lost"
