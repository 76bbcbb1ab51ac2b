"""Starts targets, records them, and reads what was recorded."""

import contextlib
import functools
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import truestack

TARGETS = Path(__file__).parents[1] / "targets"
ENGINES = ["bpf", "timer", "pause", "peek"]
EXACT_ENGINES = ["bpf", "timer", "pause"]
# What the helpers below pass to `record`. The `engine` fixtures set it.
ENGINE_OPTION = []
# One of each way that frames are laid out, for tests of what doesn't depend on the version.
FEW_VERSIONS = ["3.8", "3.12", "3.14t"]
OUT = "out.truestack"
# The start of a script that spends CPU time.
BURN = """
        import os, sys, threading, time
        def burn(seconds):
            start = time.thread_time()
            while time.thread_time() - start < seconds: pass
"""


def python():
    """For tests of what doesn't depend on the version."""
    path = harness.CACHE / "pythons/3.13/bin/python3"
    return str(path) if path.exists() else sys.executable


@functools.lru_cache(maxsize=None)
def why_no_bpf():
    """Only a reason that lies in the machine counts: a program that does not load is a fault."""
    lines = truestack("doctor").stdout.splitlines()
    at = next(i for i, line in enumerate(lines) if "engine bpf" in line)
    is_refused = lines[at].split()[0] == "no" and "TRUESTACK_BPF_LOG" not in lines[at + 1]
    return lines[at + 1].strip() if is_refused else None


def need_engine(engine):
    if engine == "bpf" and why_no_bpf():
        pytest.skip(f"no bpf engine here: {why_no_bpf()}")


def script(source, name="app.py"):
    Path(name).write_text(textwrap.dedent(source), encoding="utf-8")
    return str(Path(name).resolve())


@contextlib.contextmanager
def started(*command, **options):
    for stream in ("stdin", "stdout"):
        options.setdefault(stream, subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def ready(*command, **options):
    """A running target that has printed its first line, which is kept as `greeting`."""
    with started(*command, **options) as process:
        process.greeting = process.stdout.readline()
        assert process.greeting
        yield process


def profiler(*arguments, **options):
    options.setdefault("stderr", subprocess.PIPE)
    return started(harness.TRUESTACK, "record", "-o", OUT, *ENGINE_OPTION, *arguments, **options)


def attach(pid, *options, duration="150ms"):
    return truestack("record", "-p", pid, "-d", duration, "-o", OUT, *ENGINE_OPTION, *options)


def launch(*command, options=(), status=0, **more):
    return truestack(
        "record", "-o", OUT, *ENGINE_OPTION, *options, "--", *command, status=status, **more
    )


def stacks(*options):
    """Samples by stack: a tuple of frames as collapsed rows spell them, outermost first."""
    counts = Counter()
    for row in truestack("convert", OUT, "-f", "collapsed", *options).stdout.splitlines():
        frames, _, count = row.rpartition(" ")
        counts[tuple(frames.split(";"))] += int(count)
    return counts


def totals(*options):
    """Samples by function name, callees included."""
    counts = Counter()
    for function in harness.report(OUT, *options)["functions"]:
        counts[function["name"]] += function["total"]
    return counts


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
