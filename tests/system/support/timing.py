"""Runs programs under the timer engine, launched or through the Python API."""

import subprocess
import textwrap

import api
import harness
import native_code
import recording
from recording import BURN, OUT, launch, script

WAYS = ["launched", "api"]
FALLBACK = "the timer could not run"


def neighbours():
    """A line of Python that loads native/neighbours.c as `native`."""
    path = native_code.build_c("neighbours.c", "neighbours.so", "-pthread")
    return f"import ctypes; native = ctypes.CDLL({str(path)!r})\n"


def program(source, setup=""):
    return script(setup + textwrap.dedent(BURN) + textwrap.dedent(source))


def timed(way, source, setup="", python=None, **options):
    """Records the source, which runs after `setup`. Its warnings are on stderr either way."""
    python = python or recording.python()
    if way == "launched":
        return launch(python, program(source, setup), options=["--engine", "timer"], **options)
    setup += f"import truestack; truestack.record({OUT!r}, engine='timer').start()\n"
    options["env"] = {**api.ENVIRONMENT, **options.get("env", {})}
    command = [python, program(source, setup)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done


def cpu_ms(name):
    """Of the functions of that name, with what they call."""
    report = harness.report(OUT, "--mode", "cpu")
    total = sum(each["total"] for each in report["functions"] if each["name"] == name)
    return total * report["period_ns"] / 1e6
