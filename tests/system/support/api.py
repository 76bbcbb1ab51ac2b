"""Runs programs that use the Python package, from this checkout and its build folder."""

import json
import os
import subprocess
import textwrap

import harness
import recording

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(harness.ROOT / "python")}

# `spin` counts its own CPU time, so that a loaded machine gives it no fewer samples.
PRELUDE = """\
import json, os, sys, threading, time
import truestack

def spin(seconds=0.1):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))

def names(profile):
    return sorted(function.name for function in profile.functions)

def failure(job):
    try:
        job()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

result = None
"""


def program(source):
    return recording.script(f"{PRELUDE}{textwrap.dedent(source)}\nprint(json.dumps(result))\n")


def run(source, python=None, *, flags=(), prefix=(), **options):
    """What the program left in `result`. It must succeed, and print no warning."""
    options.setdefault("env", ENVIRONMENT)
    command = [*prefix, python or recording.python(), *flags, program(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)
