"""Runs programs under the hooks of --memory, launched or through the Python API."""

import subprocess
import textwrap
from collections import Counter

import api
import harness
import native_code
import recording
from recording import OUT, launch, script

MB = 1_000_000


def allocators():
    """Lines of Python that load native/allocators.c as `native`."""
    path = native_code.build_c("allocators.c", "allocators.so", "-pthread", "-fno-builtin")
    return f"import ctypes; native = ctypes.CDLL({str(path)!r})\n"


def hooked(source, setup="", way="launched", python=None, gap=None, native=False, **options):
    """Records the source, which runs after `setup`. Its warnings are on stderr either way."""
    python, source = python or recording.python(), textwrap.dedent(source)
    if way == "launched":
        flags = ["--memory", *[f"--memory-gap={gap}"] * bool(gap), *["--native"] * native]
        return launch(python, script(setup + source), options=flags, **options)
    arguments = f"{OUT!r}, memory=True, memory_gap={gap!r}, native={native}"
    setup += f"import truestack; recording = truestack.record({arguments}).start()\n"
    options["env"] = {**api.ENVIRONMENT, **options.get("env", {})}
    command = [python, script(setup + source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done


def bytes_in(mode, *options, column="total"):
    """By the name of a function or marker."""
    counts = Counter()
    for function in harness.report(OUT, "--mode", mode, *options)["functions"]:
        counts[function["name"]] += function[column]
    return counts
